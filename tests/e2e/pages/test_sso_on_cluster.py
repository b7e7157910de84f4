"""The recipe of docs/sso.md, on an install of its own with PostgreSQL. It speaks plain http, so no Sec-Fetch-Site."""

import re

import pytest
from playwright.sync_api import expect

from tests.web.sso import CLIENT_SECRET, Tab

from ..support import users
from ..support.dags import dag
from ..support.environment import HOST_IP, ROOT
from ..support.oidc import OidcProvider
from ..support.solo import solo_installed
from ..support.tools import run
from ..support.waiting import wait_until
from .harness import button, link, sign_in_as, state, submit

RECIPE = "".join(re.findall(r"```sh\n(.*?)```", (ROOT / "docs/sso.md").read_text(), re.DOTALL))
MANY = [f"department-of-many-long-words-{number:04}" for number in range(600)]


@pytest.fixture
def solo(kube, postgres, tmp_path):
    provider = OidcProvider(tmp_path, HOST_IP)
    provider.set_account("ann")
    provider.set_account("vic", [*MANY, "analysts"])
    provider.set_account("newcomer", ["<b>interns", "system:masters"])
    with solo_installed(kube, database={"url": postgres.pod_url}) as solo:
        solo.site = f"http://{solo.get('Service', 'kubedag')['spec']['clusterIP']}:8080"
        recipe = re.sub(r"-n \w+", f"-n {solo.namespace}", RECIPE)
        with_ca = f'helm() {{ command helm "$@" --set-file oidc.ca={tmp_path}/crt; }}\n'
        env = {"KUBEDAG": solo.site, "ISSUER": provider.issuer, "CLIENT_SECRET": CLIENT_SECRET}
        run("bash", "-ec", with_ca + recipe, env=env)
        solo.apply(dag("report"))
        solo.start()  # while the provider is down
        solo.condition("Dag", "report", "Ready")
        with provider.running(solo.site, keeps_tokens_small=False):
            yield solo


@pytest.fixture
def refusals():
    return [401, 403, 404, "ERR_", "CORS"]


def answer_of(tab):
    """Once the Service leads to the leader."""

    def ask():
        try:
            return [tab.http.get(f"{tab.url}/api/v1/session", timeout=5)]
        except OSError:
            return None

    return wait_until(ask, "the API")[0]


def open_page(page, solo, path):
    answer_of(Tab(solo.site))
    page.goto(solo.site + path)


@pytest.mark.slow
def test_the_recipe_signs_in_a_viewer_and_an_editor(page, solo):
    """One test, so that there is one install however the tests are shared out."""
    for step in (
        a_viewer_with_hundreds_of_groups_can_only_look_and_a_newcomer_learns_whom_to_bind,
        an_editor_acts_under_her_name_and_no_other_site_can_act_for_her,
        the_next_leader_knows_who_is_signed_in_and_who_has_left,
    ):
        step(page, solo)
        page.goto("about:blank")
        page.context.clear_cookies()


def a_viewer_with_hundreds_of_groups_can_only_look_and_a_newcomer_learns_whom_to_bind(page, solo):
    open_page(page, solo, f"/dags/{solo.namespace}/report")
    sign_in_as(page, "vic")
    expect(page.get_by_text("read-only")).to_be_visible()
    expect(button(page, "Trigger")).to_be_disabled()

    button(page, "Sign out").click()
    sign_in_as(page, "newcomer")
    for heading in "Not allowed", "No Dags that you may see":
        expect(page.get_by_role("main")).to_contain_text(heading)
        expect(page.get_by_role("main")).to_contain_text("to the user oidc:newcomer@example.com or")
        expect(page.get_by_label("Your groups").locator("li")).to_have_text(["oidc:<b>interns", "oidc:system:masters"])
        link(page, "Dags").first.click()


def an_editor_acts_under_her_name_and_no_other_site_can_act_for_her(page, solo):
    api = f"{solo.site}/api/v1/namespaces/{solo.namespace}"
    open_page(page, solo, "/")
    sign_in_as(page, "ann")
    button(page, "Trigger report").click()
    submit(page, "Trigger")
    expect(state(page)).to_have_text("success")
    link(page, "Variables").click()
    expect(page.get_by_text("the cluster does not accept this sign-in. Use `kubedag ui`")).to_have_count(2)
    expect(button(page, "Add Variable")).to_be_disabled()

    # Another port of the same host is the same site to a browser, which sends the cookie along.
    page.goto(solo.site.replace(":8080", ":9090/healthz"))
    attempts = """async (url) => {
        const json = { "Content-Type": "application/json", "X-Kubedag-Page": "1" };
        for (const how of [{ mode: "no-cors" }, { mode: "no-cors", headers: json }, { headers: json }])
            await fetch(url, { method: "POST", body: "{}", credentials: "include", ...how }).catch(() => null);
    }"""
    page.evaluate(attempts, f"{api}/dags/report/runs")
    with page.expect_response(f"{api}/dags") as read:
        page.evaluate("(url) => void location.assign(url)", f"{api}/dags")
    sent = read.value.request.all_headers()
    assert "kubedag-session" in sent["cookie"] and "sec-fetch-site" not in sent
    assert (read.value.status, read.value.json()["reason"]) == (403, "CrossSite")

    viewer = {"Authorization": f"Bearer {users.account(solo.kube, solo.namespace, 'viewer')}"}
    audit = Tab(solo.site).send("GET", f"/namespaces/{solo.namespace}/audit", headers=viewer).json()
    assert [(each["user"], each["action"]) for each in audit["actions"]] == [("oidc:ann@example.com", "trigger")]


def the_next_leader_knows_who_is_signed_in_and_who_has_left(page, solo):
    left, stays = Tab(solo.site), Tab(solo.site)
    open_page(page, solo, "/")
    for tab in left, stays:
        sign_in_as(page, "ann")
        tab.http.cookies.update({each["name"]: each["value"] for each in page.context.cookies(solo.site)})
        assert answer_of(tab).ok
        if tab is left:
            button(page, "Sign out").click()
    page.goto("about:blank")
    leader = solo.leader()
    log = solo.kube.logs(leader, solo.namespace)
    assert "signed in" in log and not any(each in log for each in (CLIENT_SECRET, "eyJ", *stays.http.cookies.values()))
    solo.delete("Pod", leader)
    solo.leader(other_than=leader)
    assert (answer_of(stays).json()["user"], answer_of(left).status_code) == ("oidc:ann@example.com", 401)
