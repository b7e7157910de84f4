"""What a team does on its second day, as a viewer and as an editor, on a controller with PostgreSQL."""

from dataclasses import dataclass

import pytest
import requests
from playwright.sync_api import expect

from ..support import users
from ..support.dags import dag, dag_run, manifest
from ..support.environment import AIRFLOW_IMAGE
from ..support.solo import Solo, solo_installed
from .harness import bash, button, cells, empty, link, log, panel, state, submit


@dataclass
class Team:
    solo: Solo
    url: str
    tokens: dict[str, str]

    def apply(self, *dags):
        self.solo.apply(*dags)
        for each in dags:
            self.solo.condition("Dag", each["metadata"]["name"], "Ready")

    def post(self, role, path, body):
        with requests.Session() as session:
            session.trust_env = False
            url = f"{self.url}/api/v1/namespaces/{self.solo.namespace}/{path}"
            return session.post(url, json=body, headers={"Authorization": f"Bearer {self.tokens[role]}"}, timeout=60)

    def visit(self, page, role, path):
        """Signs whoever is there out first."""
        if page.url.startswith(self.url):
            button(page, "Sign out").click()
            expect(page.get_by_label("Kubernetes token")).to_be_visible()
        page.goto(self.url + path.replace("NS", self.solo.namespace))
        page.get_by_label("Kubernetes token").fill(self.tokens[role])
        button(page, "Sign in").click()
        expect(button(page, "Sign out")).to_be_visible()


@pytest.fixture(scope="module")
def team(kube, postgres_server):
    with (
        postgres_server.fresh_database() as database,
        solo_installed(kube, database={"url": database.pod_url}, tasks={"airflowImage": AIRFLOW_IMAGE}) as solo,
    ):
        leader = kube.get("Pod", solo.start(), solo.namespace)
        tokens = {role: users.account(kube, solo.namespace, role) for role in ("viewer", "editor", "webhook")}
        yield Team(solo, f"http://{leader['status']['podIP']}:8080", tokens)


@pytest.fixture
def refusals():
    return [401]


def actions(page):
    return page.get_by_role("list", name="Actions").get_by_role("listitem")


def test_a_signal_is_seen_by_all_and_answered_by_an_editor_whom_the_audit_names(page, team):
    team.apply(dag("release", {"id": "ask", "wait": {"signal": "배포"}, "description": "Ship <b>it</b>?"}))
    team.solo.apply(dag_run("first", "release"))
    team.visit(page, "viewer", "/waiting?namespace=NS")
    expect(button(page.get_by_role("row").filter(has_text="Ship <b>it</b>?"), "Answer")).to_be_disabled()
    assert team.post("viewer", "dags/release/runs/first/signals", {"name": "배포"}).status_code == 403

    team.visit(page, "editor", "/waiting?namespace=NS")
    button(page.get_by_role("row").filter(has_text="배포"), "Answer").click()
    submit(page, "Approve", {"Data": '{"region": "kr"}'})
    for role in ("editor", "viewer"):
        team.visit(page, role, "/dags/NS/release")
        expect(state(page)).to_have_text("success")
        expect(actions(page)).to_contain_text([f"{team.solo.namespace}:editor sent 배포"])


def test_typed_params_are_a_form_for_an_editor_and_a_viewer_reads_what_was_sent(page, team, refusals):
    refusals.append(409)
    schema = {"required": ["days"], "properties": {"days": {"type": "integer", "maximum": 90}}}
    team.apply(dag("export", paramsSchema=schema))
    team.visit(page, "editor", "/dags/NS/export")
    button(page, "Trigger").click()
    dialog = page.get_by_role("dialog")
    button(dialog, "Trigger").click()
    expect(dialog.get_by_role("alert")).to_contain_text("'days' is a required property")
    submit(page, "Trigger", {"days": "30"})

    team.visit(page, "viewer", "/dags/NS/export")
    expect(panel(page)).to_contain_text('"days": 30')
    expect(button(page, "Trigger")).to_be_disabled()


def test_webhooks_start_runs_that_a_viewer_sees_come_and_an_editor_updates_an_asset(page, team):
    team.apply(dag("on-orders", assets=["s3://shop/주문"]))
    team.visit(page, "viewer", "/dags/NS/on-orders")
    expect(button(page, "Update asset")).to_be_disabled()
    assert team.post("webhook", "dags/on-orders/events", {"file": "a.csv"}).status_code == 201
    expect(actions(page)).to_contain_text([":webhook triggered the run"])
    assert team.post("viewer", "assets/events?asset=s3://shop/주문", {}).status_code == 403
    assert team.post("webhook", "assets/events?asset=s3://shop/주문", {}).status_code == 201
    expect(cells(page, "nothing")).to_have_count(2)

    team.visit(page, "editor", "/dags/NS/on-orders")
    button(page, "Update asset").click()
    submit(page, "Update", {"Data": '{"file": "b.csv"}'})
    expect(cells(page, "nothing")).to_have_count(3)


def test_a_late_runs_hook_is_read_by_both_and_only_an_editor_stops_the_run(page, team):
    hook = {"bash": "echo {{ exception }}"}
    team.apply(dag("slow", {"id": "stuck", "wait": {"for": "1h"}}, deadline="1s", onLate=hook))
    team.solo.apply(dag_run("slow", "slow"))
    for role in ("viewer", "editor"):
        team.visit(page, role, "/dags/NS/slow")
        panel(page).get_by_role("link", name="onLate").click()
        expect(log(page)).to_contain_text("1s after it was due")
        button(page, "Close the task").click()
        expect(button(panel(page), "Stop")).to_be_enabled(enabled=role == "editor")
    button(panel(page), "Stop").click()
    submit(page, "Stop the run")
    expect(actions(page)).to_contain_text([":editor stopped the run"])


def test_items_logs_and_pools_read_the_same_to_both_and_an_editor_reruns_only_the_failure(page, team):
    script = r"printf '\033[32mINFO\033[0m row {{ map_index }}\n'; test {{ map_index }} = 0 -o {{ try_number }} = 2"
    team.solo.apply(manifest("Pool", "one", slots=1))
    team.apply(
        dag("items", bash("each", script, forEach=["서울", "부산"], pool="one", xcom=False), empty("end", "each"))
    )
    team.solo.apply(dag_run("items", "items"))
    team.solo.finished("items")
    for role in ("viewer", "editor"):
        team.visit(page, role, "/pools?namespace=NS")
        expect(page.get_by_role("row", name="one")).to_contain_text("0 of 1")
        expect(button(page, "Edit one")).to_be_enabled(enabled=role == "editor")
        page.goto(f"{team.url}/dags/{team.solo.namespace}/items/runs/items/tasks/each?map_index=1")
        page.get_by_label("Filter lines").fill("INFO row 1")
        expect(log(page).locator(".log-line")).to_have_text(["INFO row 1"])
        cells(page, "each").click()
        expect(panel(page).locator(".instances .item")).to_contain_text(["서울", "부산"])
        expect(button(panel(page), "Clear")).to_be_enabled(enabled=role == "editor")
    button(panel(page), "Clear").click()
    expect(page.get_by_role("dialog").locator("code")).to_have_text(["each [1]", "end"])
    submit(page, "Clear")
    team.solo.until("DagRun", "items", state="success")


def test_both_follow_the_graph_across_dags_from_a_parent_to_its_child(page, team):
    parent = dag("parent", {"id": "start", "trigger": {"dag": "child"}})
    parent["metadata"]["annotations"] = {"kubedag.dev/commit": "0a1b2c3"}
    team.apply(dag("child"), parent)
    team.visit(page, "viewer", "/dags/NS/parent?view=dependencies")
    expect(page.locator(".task .name")).to_have_text(["parent", "child"])
    assert team.post("editor", "dags/parent/runs", {}).status_code == 201
    expect(page.locator(".task[data-task=child]")).to_contain_text("success")
    for role in ("viewer", "editor"):
        team.visit(page, role, "/dags/NS/parent?view=dependencies")
        page.locator(".task[data-task=child]").click()
        expect(page.get_by_role("heading", level=1)).to_contain_text("child")
        link(panel(page).get_by_label("Started by"), "start").click()
        button(page, "Close the task").click()
        expect(panel(page).locator(".facts")).to_contain_text("0a1b2c3")
        expect(page.get_by_role("list", name="Triggered runs").get_by_role("listitem")).to_have_count(1)
