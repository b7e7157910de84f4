import email
import email.policy
import json
import socket

import apprise
import pytest
from aiosmtpd.controller import Controller

from kubedag.agent.notify import apprise_url
from tests.agent.harness import job_of


def send(pod, connection, **spec):
    pod.secret("connections", "team", connection)
    spec = {"connection": "team", "title": "매출 failed", "body": "see <!channel> & log", **spec}
    return pod.run(job_of("notify", spec, xcom=False))


@pytest.mark.parametrize(
    ("connection", "path", "header"),
    [
        ("json://HOST/hook", "/hook", None),
        ("http://HOST/a/hook?sig=x%2By", "/a/hook?sig=x%2By", None),
        ('{"conn_type": "http", "host": "http://HOST/hook", "extra": {"X-Key": "a b+c"}}', "/hook", "a b+c"),
    ],
)
def test_a_webhook_gets_the_title_and_body(pod, web, connection, path, header):
    assert send(pod, connection.replace("HOST", web.address)).verdict == "success", pod.log
    [request] = web.requests
    sent = json.loads(request.body)
    assert (request.path, request.headers["X-Key"]) == (path, header)
    assert (sent["title"], sent["message"]) == ("매출 failed", "see <!channel> & log")


def test_a_slack_webhook_gets_text_that_mentions_nobody(pod, web):
    connection = {"conn_type": "slackwebhook", "schema": "http", "host": f"{web.address}/services", "password": "T/B/X"}
    assert send(pod, json.dumps(connection)).verdict == "success", pod.log
    assert web.requests[0].path == "/services/T/B/X"
    assert json.loads(web.requests[0].body) == {"text": "*매출 failed*\nsee &lt;!channel&gt; &amp; log"}


def test_a_failed_send_fails_the_task_and_keeps_the_token(pod, web):
    web.status = 500
    outcome = send(pod, f"json://{web.address}/a-very-long-secret-token")
    assert (outcome.verdict, outcome.reason) == ("failed", "NotSent")
    assert "500" in outcome.message and "secret-token" not in outcome.message + pod.log


def test_an_email_goes_through_airflows_smtp_connection(pod):
    class Inbox(list):
        async def handle_DATA(self, server, session, envelope):
            self.append(envelope)
            return "250 OK"

    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    server = Controller(inbox := Inbox(), hostname="127.0.0.1", port=port)
    server.start()
    try:
        outcome = send(pod, f"smtp://127.0.0.1:{port}?from_email=etl%40example.com", to=["ops+etl@example.com"])
    finally:
        server.stop()
    assert outcome.verdict == "success", pod.log
    message = email.message_from_bytes(inbox[0].content, policy=email.policy.default)
    assert (inbox[0].mail_from, inbox[0].rcpt_tos) == ("etl@example.com", ["ops+etl@example.com"])
    assert (message["Subject"], message.get_content().strip()) == ("매출 failed", "see <!channel> & log")


@pytest.mark.parametrize(
    ("connection", "to", "expected"),
    [
        ("slack://:xoxb-1234-abcd@", ["#data"], {"access_token": "xoxb-1234-abcd", "channels": ["#data"]}),
        ("slack://TA1/BB2/cc3", ["#data"], {"token_a": "TA1", "channels": ["data"]}),
        ("slackwebhook://:TA1%2FBB2%2Fcc3@", [], {"host": "hooks.slack.com", "fullpath": "/services/TA1/BB2/cc3"}),
        ("pagerduty-events://:routing1@", [], {"integration_key": "routing1"}),
        ("pagerduty://:api1@?routing_key=routing1", [], {"integration_key": "routing1", "apikey": "api1"}),
        ("pagerduty://routing1@api1", [], {"integration_key": "routing1", "apikey": "api1"}),
        (
            "smtp://me%40gmail.com:p%2Fw@relay.example.com:2525",
            ["a@example.com"],
            {"secure_mode": "starttls", "smtp_host": "relay.example.com", "port": 2525, "user": "me@gmail.com"},
        ),
        ("smtp://me:p%2Fw@example.com", ["a@example.com"], {"secure_mode": "ssl", "port": 465, "password": "p/w"}),
    ],
)
def test_airflows_connections_become_the_right_apprise_service(connection, to, expected):
    service = apprise.Apprise.instantiate(apprise_url("team", connection, to))
    assert {name: getattr(service, name) for name in expected} == expected


def test_a_page_is_cut_to_what_pagerduty_takes():
    service = apprise.Apprise.instantiate(apprise_url("pager", "pagerduty-events://:0123456789abcdef@", []))
    [part] = service._apply_overflow("log " * 500, "title")
    assert part["body"].startswith("title") and len(part["body"]) <= 1024
