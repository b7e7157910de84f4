"""Made-up secrets, encoded by the real encoders, must not be found in masked output."""

import base64
import json
import random
import subprocess
from urllib.parse import quote, quote_plus

import pytest

from kubedag.agent.errors import Problem
from kubedag.agent.masking import Masker
from kubedag.agent.secrets import Secrets
from kubedag.protocol.sensitive import holds_secret, is_sensitive
from tests.agent.harness import bash


def passwords(count):
    """Each begins with Zq7x and ends with Wk9y, so that what is left of one can be found."""
    chance = random.Random(3)
    middles = ("".join(chance.choices("''\"\\ /+@$`!%&#a1é한\t", k=chance.randint(1, 6))) for _ in range(count))
    return [f"Zq7x{middle}Wk9y" for middle in middles]


def in_chunks(masker, data, chance):
    shown, held = b"", b""
    while data:
        size = chance.randint(1, 9)
        part, held = masker.hide(held + data[:size], is_complete=False)
        shown, data = shown + part, data[size:]
    return shown + masker.hide(held)[0]


ENCODINGS = {
    "url": lambda text: quote(text, safe=""),
    "path": quote,
    "form": quote_plus,
    "json": json.dumps,
    "json as it is": lambda text: json.dumps(text, ensure_ascii=False),
    "repr": repr,
    "repr of a longer text": lambda text: repr(f'"{text}"'),
    "bytes": lambda text: repr(text.encode()),
    "json in a repr": lambda text: repr(json.dumps({"password": text})),
    "repr in json": lambda text: json.dumps(repr([text])),
}


@pytest.mark.parametrize("name", ENCODINGS)
def test_an_escaped_secret_is_masked_wherever_chunks_end(name):
    chance = random.Random(1)
    for secret in passwords(100):
        shown = in_chunks(Masker([secret]), f"before {ENCODINGS[name](secret)} after".encode(), chance)
        assert b"Zq7x" not in shown and b"Wk9y" not in shown, secret
        assert shown.startswith(b"before ") and shown.endswith(b" after")


@pytest.mark.parametrize("locale", ["C", "C.UTF-8"])
@pytest.mark.parametrize("shell", ["bash", "dash"])
def test_a_secret_is_masked_as_a_shell_shows_it(shell, locale):
    secrets = [*passwords(60), "'Zq7xWk9y", "Zq7xWk9y'"]
    script = 'set -x; for S; do export S; : --password "$S" "--password=$S."; export -p; done'
    if shell == "bash":
        script += '; printf "%q\\n" "$@"'
    done = subprocess.run(
        [shell, "-c", script, "-", *secrets], env={"LC_ALL": locale}, stdout=subprocess.PIPE, stderr=subprocess.STDOUT
    )
    assert done.stdout.count(b"Zq7x") > len(secrets)
    shown = Masker(secrets).hide(done.stdout)[0]
    assert [line for line in shown.splitlines() if b"Zq7x" in line or b"Wk9y" in line] == []


@pytest.mark.parametrize("encode", [base64.b64encode, base64.urlsafe_b64encode])
def test_a_secret_is_masked_in_base64_whatever_stands_around_it(encode):
    chance = random.Random(2)
    for secret in passwords(50):
        masker = Masker([secret])
        for ending in ("", "\n"):
            assert in_chunks(masker, encode(f"{secret}{ending}".encode()), chance) == b"***"
        for login in ("a:", "ab:", "abc:"):
            before, _, after = in_chunks(masker, encode(f"{login}{secret}!".encode()), chance).partition(b"***")
            assert len(before) <= 6 and len(after) <= 5


def test_a_long_secret_is_masked_in_base64_that_is_wrapped():
    secret = "".join(passwords(20))
    assert set(Masker([secret]).hide(base64.encodebytes(secret.encode()))[0].split()) == {b"***"}


@pytest.mark.parametrize(
    "name",
    [
        "access_key",
        "access_token",
        "api_key",
        "apikey",
        "auth_header",
        "authorization",
        "bearer",
        "connection_string",
        "dsn",
        "passphrase",
        "passwd",
        "password",
        "private_key",
        "proxy",
        "proxies",
        "secret",
        "service_account",
        "service_key",
        "token",
        "keyfile_dict",
        "webhook_url",
    ],
)
def test_each_name_that_airflow_hides_is_sensitive_anywhere_in_a_key(name):
    assert all(map(is_sensitive, [name, f"my{name}s", f"prod-{name.replace('_', '-').upper()}.2"]))


def test_names_are_judged_by_their_words():
    assert all(map(is_sensitive, ["db_pwd", "dbpass", "db-pass-2", "sshKey", "connectionString", "fernet_key"]))
    assert all(map(is_sensitive, ["primary_key", "s3_key", "passkey"]))
    assert not any(map(is_sensitive, ["bypass_cache", "passengers", "partition_key", "leads_new", "region", "key"]))


def test_a_value_can_show_that_it_is_secret():
    secret = ['{"db": [{"password": "x"}]}', "mysql://me:x@db", "-----BEGIN RSA PRIVATE KEY-----"]
    plain = ['{"use_proxy": "false", "max_tokens": 5}', "https://example.com:8443/@me", "git://me@host", "{"]
    assert [holds_secret("config", value) for value in secret + plain] == [True] * 3 + [False] * 4


def test_sensitive_extras_are_masked_and_settings_are_not():
    extra = {
        "private_key_content": "made-up-1",
        "connection_string": "made-up-2",
        "keyfile_dict": json.dumps({"id": "made-up-3"}),
        "mirror": "https://me:made-up-4@host",
        "use_proxy": "true",
        "region": "seoul",
    }
    masker = Masker(Secrets(bash(""), {"AIRFLOW_CONN_X": json.dumps({"extra": extra})}).to_mask())
    assert masker.hide_text("made-up-1 made-up-2 made-up-3 made-up-4 true seoul") == "*** *** *** *** true seoul"


@pytest.mark.parametrize("names", [{"connections": ["wh", "WH"]}, {"secretVariables": ["db-pass", "db_pass"]}])
def test_a_script_cannot_name_two_keys_that_would_be_one_variable(names):
    with pytest.raises(Problem, match=r"would both be \$AIRFLOW_.*Rename one"):
        Secrets(bash("", **names), {"AIRFLOW_CONN_WH": "a://b", "AIRFLOW_VAR_DB_PASS": "x"}).for_shell()
