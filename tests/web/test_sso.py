"""Sign-in with a provider that misbehaves. tests/e2e/pages has a real one, and a browser."""

import asyncio
import base64
import hashlib
import json
import logging
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from types import SimpleNamespace
from unittest import mock

import jwt
import pytest
from cryptography.hazmat.primitives.asymmetric import ec
from sqlalchemy.exc import OperationalError

from kubedag.core.rates import RateLimit
from kubedag.engine.errors import Unavailable
from kubedag.kube.config import Config, ConfigError
from kubedag.resources.oidc import OidcSettings
from kubedag.store.sessions import MAX_FOR_ONE_USER
from kubedag.web.sso import sessions
from tests.e2e.support.environment import free_port
from tests.e2e.support.waiting import wait_until
from tests.engine import virtual_time
from tests.engine.world import World

from .sso import CLIENT_SECRET, TOKEN, ScriptedProvider, Site, Tab


@pytest.fixture
def provider(tmp_path):
    with ScriptedProvider(tmp_path).running() as running:
        yield running


@pytest.fixture
def site(tmp_path, provider):
    return Site(tmp_path, provider)


@pytest.fixture
def tab(site):
    with site.running():
        yield Tab(site.url)


@pytest.fixture
def pass_time(monkeypatch):
    def move(seconds):
        now = sessions.time.time() + seconds
        for module in ("sessions", "provider"):
            clock = SimpleNamespace(time=lambda: now, monotonic=time.monotonic)
            monkeypatch.setattr(f"kubedag.web.sso.{module}.time", clock)

    return move


def refusal(answer):
    return answer.status_code, answer.json()["reason"]


def test_a_sign_in_uses_pkce_and_gives_a_cookie_that_scripts_cannot_read(provider, tab):
    flow, asked = tab.start()
    answer = {"state": asked["state"], "code": f"code-{asked['nonce']}"}
    cookie = tab.send("POST", "/sso/finish", {"flow": flow, "answer": answer}).headers["Set-Cookie"]
    proof = hashlib.sha256(provider.asked[0]["code_verifier"].encode()).digest()
    assert asked["code_challenge"] == base64.urlsafe_b64encode(proof).decode().rstrip("=")
    assert cookie.split("; ")[1:] == ["HttpOnly", "Path=/", "SameSite=strict"]
    session = tab.session().json()
    assert (session["user"], session["groups"]) == ("oidc:ann@example.com", ["oidc:data"])
    assert tab.session({"Authorization": f"Bearer {TOKEN}"}).json()["user"] == "holder"


def test_under_https_the_cookie_is_secure_and_for_this_host_alone(site):
    with site.running(base_url="https://Dags.example.com:443/"):
        tab = Tab(site.url)
        tab.http.headers["Origin"] = "https://dags.example.com"
        assert tab.start()[1]["redirect_uri"] == "https://dags.example.com/sso/callback"
        cookie = tab.sign_in().headers["Set-Cookie"]
    assert cookie.startswith("__Host-") and cookie.endswith("; Secure")


def test_an_answer_to_another_sign_in_is_refused_before_its_code_is_used(provider, tab):
    (flow, asked), (_, other) = tab.start(), tab.start()
    for sealed, state in (flow, other["state"]), (flow, ""), ("", ""), (flow[:-9], asked["state"]), ("é", "é"):
        answer = tab.send("POST", "/sso/finish", {"flow": sealed, "answer": {"state": state, "code": "code"}})
        assert refusal(answer) == (401, "WrongState")
    assert provider.asked == []


def test_an_id_token_that_is_not_exactly_ours_is_refused(provider, tab):
    wrong = [{"iss": "https://other.example"}, {"aud": "other"}, {"aud": ["kubedag", "other"], "azp": "other"}]
    wrong += [{"exp": int(time.time()) - 600}, {"exp": None}, {"nonce": "other"}, {"nonce": None}]
    for provider.claims in wrong:
        assert refusal(tab.sign_in()) == (401, "SignInFailed"), provider.claims
    provider.claims = {}
    for key, method in (ec.generate_private_key(ec.SECP256R1()), "ES256"), (None, "none"), ("k" * 32, "HS256"):
        provider.sign = lambda claims, how=(key, method, {"kid": "only"}): jwt.encode(claims, *how)
        assert refusal(tab.sign_in()) == (401, "SignInFailed"), method
    provider.tokens = {"id_token": None}
    assert refusal(tab.sign_in()) == (401, "SignInFailed")
    assert not tab.http.cookies


def test_a_new_key_works_and_a_withdrawn_one_fails_at_once(provider, tab):
    assert tab.sign_in().ok
    old = provider.key
    provider.rotate()
    assert tab.sign_in().ok
    provider.sign = lambda claims: jwt.encode(claims, old, "ES256", {"kid": "only"})
    assert refusal(tab.sign_in()) == (401, "SignInFailed")


@pytest.mark.parametrize("prefix", ["", "sys"])
def test_no_claim_makes_anyone_one_of_kubernetes_own(provider, site, prefix):
    account, masters = (name.removeprefix(prefix) for name in ("system:serviceaccount:a:b", "system:masters"))
    with site.running(usernameClaim="name", usernamePrefix=prefix, groupsPrefix=prefix):
        tab = Tab(site.url)
        provider.claims = {"name": account}
        assert "is reserved" in tab.sign_in().json()["message"]
        provider.claims = {"name": "ann", "groups": [masters, "data", "", "a\nb"]}
        tab.sign_in()
        assert tab.session().json()["groups"] == [f"{prefix}data"]


def test_claims_that_name_nobody_are_refused_with_the_cause(provider, tab):
    for provider.claims, words in [
        ({"email_verified": False}, "has not verified"),
        ({"email_verified": "false"}, "has not verified"),
        ({"email": None}, "oidc.usernameClaim"),
        ({"email": ["ann"]}, "oidc.usernameClaim"),
        ({"email": "ann\nbob"}, "oidc.usernameClaim"),
        ({"groups": {"data": 1}}, "oidc.groupsClaim"),
    ]:
        assert words in tab.sign_in().json()["message"]
    assert not tab.http.cookies


def test_what_the_id_token_lacks_comes_from_userinfo_if_that_is_about_the_same_user(provider, tab):
    provider.claims, provider.userinfo = {"groups": None}, {"sub": "1", "email": "bob@example.com", "groups": "ops"}
    tab.sign_in()
    session = tab.session().json()
    assert (session["user"], session["groups"]) == ("oidc:ann@example.com", ["oidc:ops"])
    provider.userinfo["sub"] = "2"
    assert refusal(tab.sign_in()) == (401, "SignInFailed")


def test_an_address_that_only_userinfo_calls_unverified_is_refused(provider, tab):
    provider.metadata = {"claims_supported": ["email", "email_verified"]}
    provider.userinfo |= {"email": "ann@example.com", "email_verified": False}
    assert refusal(tab.sign_in()) == (403, "BadClaims")
    provider.userinfo["email_verified"] = True
    assert tab.sign_in().ok


@pytest.mark.parametrize("refresh_token", [None, "first"])
def test_userinfo_is_asked_with_an_access_token_that_lasts_only_a_minute(provider, tab, refresh_token):
    provider.claims, provider.tokens = {"groups": None}, {"expires_in": 59, "refresh_token": refresh_token}
    provider.userinfo["groups"] = ["ops"]
    assert tab.sign_in().ok
    assert tab.session().json()["groups"] == ["oidc:ops"]
    assert [each["grant_type"] for each in provider.asked] == ["authorization_code"]


def test_a_cookie_counts_only_in_a_request_of_our_own_pages(tab):
    tab.sign_in()
    for headers in (
        {"X-Kubedag-Page": None},
        {"Origin": "http://127.0.0.1:1"},
        {"Origin": "null"},
        {"Sec-Fetch-Site": "same-site"},
    ):
        assert refusal(tab.session(headers)) == (403, "CrossSite")
        assert refusal(tab.send("DELETE", "/sso/session", headers=headers)) == (403, "CrossSite")
        assert refusal(tab.send("POST", "/sso/start", {}, headers)) == (403, "CrossSite")
    assert tab.session().ok


def test_a_session_outlasts_a_restart_and_so_does_its_end(site):
    staying, leaving, copy = Tab(site.url), Tab(site.url), Tab(site.url)
    with site.running():
        assert staying.sign_in().ok and leaving.sign_in().ok
        copy.http.cookies.update(leaving.http.cookies)
        assert copy.session().ok
        leaving.send("DELETE", "/sso/session")
        assert not leaving.http.cookies
    with site.running():
        assert staying.session().ok
        assert refusal(copy.session()) == (401, "SessionEnded")
    for change in {"secret": "another"}, {"groupsPrefix": "another:"}, {"sessionLifetime": "1h"}:
        with site.running(**change):
            assert refusal(staying.session()) == (401, "SessionEnded")


def test_sessions_end_with_their_lifetime_and_do_not_pile_up(site, tab, pass_time):
    tab.sign_in()
    for _ in range(MAX_FOR_ONE_USER):
        (latest := Tab(site.url)).sign_in()
    assert site.execute("SELECT count(*) FROM sessions") == [(MAX_FOR_ONE_USER,)]
    assert refusal(tab.session()) == (401, "SessionEnded")
    pass_time(7.9 * 3600)
    assert latest.session().ok
    pass_time(0.2 * 3600)
    assert refusal(latest.session()) == (401, "SessionEnded")
    tab.sign_in()
    assert site.execute("SELECT count(*) FROM sessions") == [(1,)]


def test_a_session_follows_the_provider_and_outlasts_its_outage(provider, tab, pass_time):
    provider.tokens = {"refresh_token": "first"}
    tab.sign_in()
    provider.tokens, provider.claims = {"refresh_token": "second"}, {"groups": ["ops"]}
    pass_time(3600)
    with ThreadPoolExecutor(6) as threads:
        assert list(threads.map(lambda _: tab.session().json()["groups"], range(6))) == [["oidc:ops"]] * 6
    provider.tokens = {"id_token": None}
    pass_time(3600)
    assert tab.session().json()["groups"] == ["oidc:ops"]
    provider.failure = {"error": "down"}, 503
    pass_time(3600)
    assert tab.session().ok and tab.session().ok
    assert [each["refresh_token"] for each in provider.asked[1:]] == ["first", "second", "second"]
    provider.failure = {"error": "invalid_grant"}, 400
    pass_time(61)
    assert refusal(tab.session()) == (401, "SessionEnded")


@pytest.mark.parametrize("page", ["/keys", "/userinfo"])
def test_a_renewal_that_fails_halfway_keeps_the_new_refresh_token(provider, tab, pass_time, page):
    provider.claims, provider.tokens = {"groups": None}, {"refresh_token": "first"}
    tab.sign_in()
    provider.tokens, provider.pages_down = {"refresh_token": "second"}, {page}
    for seconds in 3600, 61:
        pass_time(seconds)
        assert tab.session().ok
    assert [each["refresh_token"] for each in provider.asked[1:]] == ["first", "second"]


def test_a_provider_that_limits_its_rate_ends_no_session(provider, tab, pass_time):
    provider.tokens = {"refresh_token": "first"}
    tab.sign_in()
    provider.failure = {"error": "too_many_requests"}, 429
    pass_time(3600)
    assert tab.session().ok and len(provider.asked) == 2


@pytest.mark.parametrize(("granted", "renewed"), [("email", "openid email"), (None, "openid email profile")])
def test_a_renewal_asks_for_the_scopes_that_were_granted(provider, tab, pass_time, granted, renewed):
    provider.tokens = {"refresh_token": "first", "scope": granted}
    tab.sign_in()
    provider.tokens = {}
    for _ in range(2):
        pass_time(3600)
        tab.session()
    assert [each["scope"] for each in provider.asked[1:]] == [renewed] * 2


def test_sign_ins_that_hang_do_not_save_a_session_that_the_provider_has_ended(provider, site, pass_time, monkeypatch):
    monkeypatch.setattr("kubedag.web.sso.provider._AT_ONCE", 1)
    monkeypatch.setattr("kubedag.web.sso.provider._PATIENCE", 60)
    provider.tokens, answering, tab = {"refresh_token": "first"}, threading.Event(), Tab(site.url)
    with site.running(), ThreadPoolExecutor() as threads:
        tab.sign_in()
        provider.failure, provider.on_code = ({"error": "invalid_grant"}, 400), answering.wait
        try:
            threads.submit(Tab(site.url).sign_in)
            wait_until(lambda: len(provider.asked) == 2, "a stranger's sign-in")
            assert refusal(tab.send("POST", "/sso/start", {})) == (429, "TooManyRequests")
            pass_time(3600)
            assert tab.session().status_code == 401
        finally:
            answering.set()


def test_a_stranger_cannot_have_megabytes_encoded_for_the_provider(provider, tab):
    flow, asked = tab.start()
    answer = {"state": asked["state"], "code": "%" * 1_000_000}
    assert refusal(tab.send("POST", "/sso/finish", {"flow": flow, "answer": answer})) == (422, "Invalid")
    assert provider.asked == []


def test_a_stranger_cannot_have_the_provider_called_without_end(provider, site, monkeypatch):
    monkeypatch.setattr("kubedag.web.sso.sign_on.RateLimit", lambda *_, **__: RateLimit(0.001, burst=2.5))
    provider.failure, tab = ({"error": "invalid_grant"}, 400), Tab(site.url)
    with site.running():
        assert [tab.sign_in().status_code for _ in range(4)] == [401, 401, 429, 429]
    assert len(provider.asked) == 2


def test_an_outage_of_the_database_loses_no_renewal_and_does_not_leave_the_controller_unready(tmp_path):
    outage = OperationalError("", None, ConnectionError("down"))

    async def main():
        await world.start()
        await asyncio.sleep(1)
        settings = OidcSettings.parse({"issuer": "https://sso", "clientId": "kubedag"}, "hush", "https://dags")
        grant, kept = (
            sessions.Grant("ann", [], "id-token", 0, "first", 0, {}),
            sessions.Sessions(settings, world.engine),
        )
        cookie = await kept.start(grant)
        with mock.patch.object(world.store, "_write", side_effect=outage):
            with pytest.raises(Unavailable):
                await kept.start(grant)
            with pytest.raises(Unavailable):
                await kept.change(cookie, replace(grant, refresh_token="second"))
            assert (await kept.find(cookie)).refresh_token == "second"
        await asyncio.sleep(5)
        assert (await sessions.Sessions(settings, world.engine).find(cookie)).refresh_token == "second"
        assert world.engine.stats()["store_ok"]
        await world.engine.close()

    world = World(f"sqlite:///{tmp_path}/kubedag.db")
    virtual_time.run(main())
    world.store.close()


def test_no_secret_is_in_the_log_or_readable_in_the_database(provider, site, tab, caplog):
    caplog.set_level(logging.DEBUG, "kubedag")
    provider.tokens = {"refresh_token": "refresh-token"}
    tab.sign_in()
    provider.failure = {"error": "invalid_grant", "error_description": "I do not know refresh-token"}, 400
    said = tab.sign_in().text + repr([vars(record) for record in caplog.records])
    stored = repr(site.execute("SELECT * FROM sessions"))
    assert "invalid_grant" in said and "ann@example.com" not in stored
    for secret in CLIENT_SECRET, "refresh-token", "access-token", provider.id_tokens[0], *tab.http.cookies.values():
        assert secret not in said + stored


@pytest.mark.parametrize(
    ("values", "metadata", "words"),
    [
        ({"issuer": f"https://127.0.0.1:{free_port()}"}, {}, "cannot use the provider"),
        ({"ca": ""}, {}, "oidc.ca"),
        ({}, {"issuer": "https://other.example"}, "oidc.issuer must match"),
        ({}, {"token_endpoint": "http://127.0.0.1:1/token"}, "https:// address as its token_endpoint"),
    ],
    ids=["down", "ca", "issuer", "plain"],
)
def test_a_provider_that_cannot_be_used_is_explained_and_tokens_still_work(provider, site, values, metadata, words):
    provider.metadata = metadata
    with site.running(**values):
        tab = Tab(site.url)
        assert words in tab.send("POST", "/sso/start", {}).json()["message"]
        assert tab.session({"Authorization": f"Bearer {TOKEN}"}).ok


def test_the_client_secret_goes_as_the_provider_asks_and_a_wrong_one_is_named(provider, site):
    provider.metadata = {"token_endpoint_auth_methods_supported": ["client_secret_post"]}
    with site.running():
        assert Tab(site.url).sign_in().ok
    assert provider.asked[0]["client_secret"] == CLIENT_SECRET
    with site.running(secret="wrong"):
        assert "oidc.clientId and the secret" in Tab(site.url).sign_in().json()["message"]


@pytest.mark.parametrize(
    ("values", "environment", "words"),
    [
        ({"issuer": "http://sso.example.com"}, {}, "oidc.issuer"),
        ({"clientId": ""}, {}, "oidc.clientId is missing"),
        ({"clientId": 1}, {}, "oidc.clientId must be text"),
        ({"groupsPrefix": "system:"}, {}, "oidc.groupsPrefix"),
        ({"sessionLifetime": "soon"}, {}, "oidc.sessionLifetime"),
        ({"ca": "-----BEGIN CERTIFICATE-----"}, {}, "oidc.ca"),
        ({}, {"KUBEDAG_OIDC_CLIENT_SECRET": ""}, "client secret is empty"),
        ({}, {"KUBEDAG_BASE_URL": "https://example.com/dags"}, "baseUrl"),
    ],
)
def test_a_bad_setting_stops_the_start_by_name(values, environment, words):
    values = {"issuer": "https://sso.example.com", "clientId": "kubedag"} | values
    good = {"KUBEDAG_OIDC_CLIENT_SECRET": "hush", "KUBEDAG_BASE_URL": "https://dags.example.com"}
    with pytest.raises(ConfigError, match=words):
        Config.from_env(good | {"KUBEDAG_OIDC": json.dumps(values)} | environment)


def test_the_library_is_not_loaded_before_the_first_sign_in():
    script = "import sys, kubedag.kube.controller, kubedag.web.app, kubedag.web.sso.sign_on; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout
    assert not {"authlib", "joserfc", "httpx2"}.intersection(loaded.split())
