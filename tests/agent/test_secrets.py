import json
import random

import pytest

from kubedag.agent.connection import Connection
from kubedag.agent.errors import Problem
from kubedag.agent.layout import lay_out
from kubedag.agent.masking import Masker
from kubedag.agent.secrets import Secrets
from tests.agent.harness import bash, job_of, python


def test_masking_does_not_depend_on_where_chunks_end():
    chance = random.Random(7)
    for _ in range(1000):
        secrets = ["".join(chance.choices("ab", k=chance.randint(4, 7))) for _ in range(3)]
        masker, data = Masker(secrets), "".join(chance.choices("aaabbb\n", k=40)).encode()
        shown, held, position = b"", b"", 0
        while position < len(data):
            size = chance.randint(1, 6)
            part, held = masker.hide(held + data[position : position + size], is_complete=False)
            shown, position = shown + part, position + size
        shown += masker.hide(held)[0]
        assert shown == masker.hide(data)[0]
        assert not any(secret.encode() in shown for secret in secrets)


def test_output_that_cannot_begin_a_secret_is_not_held_back():
    assert Masker(["hunter2"]).hide(b"50% done", is_complete=False) == (b"50% done", b"")


def test_the_secret_parts_of_connections_and_variables_are_masked_in_any_spelling():
    environment = {
        "AIRFLOW_CONN_DB": json.dumps({"host": "dbhost", "password": 'p@ss"wörd', "extra": {"api_key": "k-123"}}),
        "AIRFLOW_CONN_ODD": "mysql://me:un/escaped@host",
        "AIRFLOW_CONN_WEB": "https://example.com",
        "AIRFLOW_VAR_NAMED": '{"inner": "leaf-value"}',
        "AIRFLOW_VAR_REGION": "seoul",
    }
    masker = Masker(Secrets(bash("", secretVariables=["named"]), environment).to_mask())
    hidden = ['p@ss"wörd', "p%40ss%22w%C3%B6rd", 'p@ss\\"w\\u00f6rd', "k-123", "un/escaped", "leaf-value"]
    assert [masker.hide_text(text) for text in hidden] == ["***"] * len(hidden)
    assert masker.hide_text("dbhost seoul https://example.com") == "dbhost seoul https://example.com"


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("postgresql://me:p%40ss@Db:5432/sales?a=1", ("postgres", "Db", "me", "p@ss", 5432, "sales", {"a": "1"})),
        ("http://https://api.example.com:8443", ("http", "https://api.example.com", None, None, 8443, "", {})),
        ("google-cloud://?__extra__=%7B%22n%22%3A1%7D", ("google_cloud", "", None, None, None, "", {"n": 1})),
        ("redis://:pw@[::1]:6379/0", ("redis", "::1", "", "pw", 6379, "0", {})),
    ],
)
def test_both_forms_of_a_connection_have_airflows_attributes(text, expected):
    names = ("conn_type", "host", "login", "password", "port", "schema", "extra_dejson")
    as_json = Connection("c", json.dumps(dict(zip((*names[:-1], "extra"), expected, strict=True))))
    for connection in (Connection("c", text), as_json, Connection("c", as_json.get_uri())):
        assert tuple(getattr(connection, name) for name in names) == expected


def test_a_malformed_connection_is_reported_without_its_text():
    with pytest.raises(Problem, match="Percent-encode") as caught:
        Connection("db", "mysql://me:hunter2/x@host")
    assert "hunter2" not in str(caught.value)


def test_a_pod_mounts_only_the_keys_that_its_task_names():
    def mounts(job):
        return {mount.secret: mount.keys for mount in lay_out(job, "api:1", own_image=True).secrets}

    assert mounts(python("")) == {}
    assert mounts(bash("", connections=["db", "../x"], xcom=False)) == {"kubedag-connections": ["db"]}
    assert mounts(job_of("notify", {"connection": "chat"})) == {"kubedag-connections": ["chat"]}
    assert mounts(job_of("airflow", {}, secretVariables=None)) == {"kubedag-variables": None}
