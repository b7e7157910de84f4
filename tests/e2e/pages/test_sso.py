"""Sign-in at a real OIDC provider, with no cluster."""

import pytest
from playwright.sync_api import expect

from tests.web.sso import TOKEN, Site, Tab

from ..support.oidc import OidcProvider
from ..support.waiting import wait_until
from .harness import button, link, log_in, sign_in_as


@pytest.fixture(scope="module")
def provider(tmp_path_factory):
    provider = OidcProvider(tmp_path_factory.mktemp("provider"))
    provider.set_account("ann", ["data"])
    provider.set_account("bob")
    return provider


@pytest.fixture(scope="module")
def site(tmp_path_factory, provider):
    site = Site(tmp_path_factory.mktemp("site"), provider)
    scopes = ["email", "profile", "offline_access"]  # this provider does not grant the last, and still renews
    with provider.running(site.url, token_seconds=2), site.running(scopes=scopes):
        yield site


@pytest.fixture
def refusals():
    return [401]


def test_a_link_survives_sign_in_and_after_sign_out_a_copied_cookie_is_dead(page, site):
    opened = f"{site.url}/pools?namespace=sales#%2F%2Fexample.com"
    page.goto(opened)
    sign_in_as(page, "ann")
    assert (page.url, page.evaluate("document.cookie").count("kubedag")) == (opened, 0)
    copy = Tab(site.url)
    copy.http.cookies.update({each["name"]: each["value"] for each in page.context.cookies(site.url)})
    assert copy.session().json()["groups"] == ["oidc:data"]

    button(page, "Sign out").click()
    expect(page.get_by_role("alert")).to_have_text("You have signed out.")
    assert copy.session().status_code == 401
    page.reload()
    sign_in_as(page, "bob")  # the provider asks again, though it still knows ann


def test_a_wrong_state_signs_nobody_in_and_a_refusal_stays_text(page, site):
    page.goto(f"{site.url}/runs")
    page.add_init_script("history.replaceState(null, '', location.href.replace(/([?&]state=)/, '$1wrong'))")
    log_in(page, "ann")
    expect(page.get_by_role("alert")).to_contain_text("did not start in this tab")
    assert page.url == f"{site.url}/runs"
    assert not [each for each in page.context.cookies() if "kubedag" in each["name"]]

    page.context.clear_cookies()
    other = page.context.new_page()
    other.goto(site.url)
    log_in(other, "nobody")
    expect(other.get_by_role("alert")).to_contain_text("did not sign you in: <b>nobody</b> is unknown")


def test_an_open_page_whose_session_expires_leads_back_to_where_it_was(page, site):
    page.goto(f"{site.url}/pools?namespace=default")
    sign_in_as(page, "ann")
    button(page, "Add Pool").click()
    page.get_by_label("Name", exact=True).fill("late")
    page.get_by_label("Slots", exact=True).fill("1")
    site.execute("UPDATE sessions SET expires_at = 0")
    page.keyboard.press("Enter")
    expect(page.get_by_role("alert")).to_have_text("Your session has ended. Sign in again")
    button(page, "Sign in with SSO").click()
    expect(page.get_by_text("No Pools")).to_be_visible()
    assert page.url == f"{site.url}/pools?namespace=default"


def test_a_change_at_the_provider_reaches_the_session(page, site, provider):
    provider.set_account("eve", ["data"])
    page.goto(site.url)
    sign_in_as(page, "eve")
    groups = "fetch('/api/v1/session', {headers: {'X-Kubedag-Page': 1}}).then((it) => it.json())"
    provider.set_account("eve", ["ops"])
    wait_until(lambda: page.evaluate(groups)["groups"] == ["oidc:ops"], "her new group")
    provider.remove_account("eve")
    wait_until(lambda: page.evaluate(groups).get("reason") == "SessionEnded", "her session's end")


def test_a_token_still_works_and_another_address_points_to_the_one_for_sso(page, site):
    page.goto(site.url)
    page.get_by_text("Use a token instead").click()
    page.get_by_label("Kubernetes token").fill(TOKEN)
    button(page, "Sign in").click()
    expect(page.locator(".user")).to_have_text("holder")
    page.goto(f"{site.url.replace('127.0.0.1', 'localhost')}/runs")
    expect(link(page, site.url)).to_have_attribute("href", f"{site.url}/runs")
