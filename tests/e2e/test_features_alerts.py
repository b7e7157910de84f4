"""Hooks and `notify`, sent from real pods to servers that the test runs."""

import json

from tests.e2e.support.dags import Tenant, connections, core, dag, dag_run
from tests.e2e.support.ledger import ledger_running
from tests.e2e.support.smtp import smtp_running
from tests.e2e.support.web import inbox_running

PAGERDUTY = "events.pagerduty.com"
HOG = "def main():\n    print('growing ' * 200, flush=True)\n    return len(b'x' * 2**30)"


def notify(connection, **fields):
    return {"notify": {"connection": connection, **fields}}


def pager(inbox):
    """Apprise has PagerDuty's address built in, so the inbox plays that host as the pod's proxy."""
    main = {"name": "main", "volumeMounts": [{"name": "trust", "mountPath": "/trust"}]}
    pod = {
        "containers": [main],
        "volumes": [{"name": "trust", "configMap": {"name": "trust"}}],
        "hostAliases": [{"ip": "127.0.0.1", "hostnames": [PAGERDUTY]}],  # never the real one, even with no proxy
    }
    env = [{"name": "HTTPS_PROXY", "value": inbox.url}, {"name": "REQUESTS_CA_BUNDLE", "value": "/trust/crt"}]
    return {**notify("pager"), "env": env, "podTemplate": {"spec": pod}}


def test_each_hook_alerts_once_by_each_channel_whatever_ended_the_task(kube, namespace, tmp_path):
    user = Tenant(kube, namespace)
    with inbox_running(tmp_path, plays=[PAGERDUTY]) as inbox, smtp_running() as mailbox, ledger_running() as ledger:
        flaky = {"bash": "echo shaky; [ {{ ti.try_number }} = 2 ]", "xcom": False, "retries": 1, "retryDelay": 0}
        hog = {"python": {"source": HOG}, "resources": {"limits": {"memory": "64Mi"}}}
        # The alert must not fail for the same reasons as its task.
        bad_env = [
            {"name": "A", "value": "{{ params.absent }}"},
            {"name": "B", "valueFrom": {"secretKeyRef": {"name": "absent", "key": "b"}}},
        ]
        bad = {"bash": "true", "env": bad_env, "envFrom": [{"configMapRef": {"name": "absent"}}]}
        user.apply(
            core("ConfigMap", "trust", data={"crt": inbox.certificate}),
            connections(
                mail=f"smtp://{mailbox.host}:{mailbox.port}",
                hook=f"{inbox.url}/hook",
                broken=f"{inbox.url}/broken",
                slack=json.dumps({"conn_type": "slackwebhook", "password": f"{inbox.url}/slack"}),
                pager="pagerduty-events://:0123456789abcdef@",
            ),
            dag(
                "good",
                {"id": "flaky", **flaky, "onRetry": notify("slack"), "onSuccess": notify("hook")},
                {"id": "tell", **notify("mail", to=["team@example.com"], title="Sales of {{ ds }}")},
                onSuccess=notify("broken"),
            ),
            dag(
                "bad",
                {"id": "hog", **hog, "onFailure": notify("mail", to=["oncall@example.com"])},
                ledger.task("evicted", hold=True, onFailure=notify("slack")),
                {"id": "misconfigured", **bad, "onFailure": notify("hook")},
                onFailure=pager(inbox),
            ),
            *(dag_run(name, name) for name in ("good", "bad")),
        )
        ledger.reached("evicted")
        pod = kube.list("Pod", namespace, "kubedag.dev/task=evicted")[0]["metadata"]["name"]
        eviction = {"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": pod}}
        kube.request("POST", kube.path("Pod", pod, namespace, "eviction"), eviction)

        assert user.finished("bad")["failedTasks"] == 3
        good = kube.wait_for("DagRun", "good", namespace, lambda it: "hook" in it.get("status", {}).get("message", ""))
        assert good["status"]["state"] == "success"
        assert "not sent" in good["status"]["message"]
        pages = inbox.wait_for(f"{PAGERDUTY}/v2/enqueue")
        inbox.wait_for("/slack", 2)
        inbox.wait_for("/hook", 2)
        oom = mailbox.wait_for("bad.hog: failed").get_content()
        user.no_task_pods()

    assert sorted(each["Subject"] for each in mailbox.messages) == ["Sales of 2024-03-01", "bad.hog: failed"]
    for fact in ("Dag: bad", "Task: hog", "Date: 2024-03-01", "OOMKilled", "growing"):
        assert fact in oom
    evicted, retry = sorted(post["text"] for post in inbox.posts["/slack"])
    assert "bad.evicted: failed" in evicted and "Reason: Evicted" in evicted
    assert "good.flaky: up_for_retry" in retry and "shaky" in retry
    assert sorted(post["title"] for post in inbox.posts["/hook"]) == [
        "bad.misconfigured: failed",
        "good.flaky: success",
    ]
    [page] = pages
    assert (page["routing_key"], page["event_action"]) == ("0123456789abcdef", "trigger")
    assert "3 tasks failed" in page["payload"]["summary"]
    assert len(inbox.posts["/broken"]) == 1
