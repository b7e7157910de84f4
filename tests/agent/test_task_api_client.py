from types import SimpleNamespace

import pytest

from kubedag.agent.api import Api
from kubedag.agent.errors import ApiError
from kubedag.agent.session import Session
from tests.agent.harness import job_of


@pytest.fixture
def token(tmp_path):
    (tmp_path / "token").write_text("old\n")
    return tmp_path / "token"


def test_a_call_outlasts_a_restart_and_uses_the_renewed_token(api, token):
    answers = [{"result": 10**30}, {"error": "loading", "retry": True}, None]

    def answer(key):
        token.write_text("new")
        return answers.pop()

    api.methods["variable_get"] = answer
    assert Api(api.address, "a", str(token), patience=60).call("variable_get", key="k") == 10**30
    assert [call["token"] for call in api.calls] == ["old", "new", "new"]


def test_a_refusal_is_final(api, token):
    api.methods["job"] = lambda: {"error": "not yours"}
    with pytest.raises(ApiError, match="not yours"):
        Api(api.address, "a", str(token), patience=60).call("job")
    assert len(api.calls) == 1


def test_the_wait_for_a_silent_controller_has_an_end(api, token):
    api.shutdown()
    with pytest.raises(ApiError, match="did not answer job"):
        Api(api.address, "a", str(token), patience=0.1, silence=0.05).call("job")


@pytest.mark.parametrize(("kind", "gap"), [("python", "?"), ("operator", None)])
def test_a_gap_in_a_pulled_list_never_shows_the_mark_that_stood_for_the_default(kind, gap):
    api = SimpleNamespace(call=lambda method, default, **_: [1, default])
    session = Session(job_of(kind, {}), api, None, None, None, None)
    assert session.xcom_pull("each", default="?") == [1, gap]
