"""Flow between tasks and between Dags, on real pods. Each test packs many features into runs that go at once."""

import pytest

from tests.e2e.support.dags import Tenant, dag, dag_run
from tests.e2e.support.environment import BUSYBOX_IMAGE
from tests.e2e.support.reports import posting, python, reporting
from tests.e2e.support.web import inbox_running

# What a rule makes of two upstream tasks, as Airflow does. None: it runs.
PAIRS = [("good", "bad"), ("good", "skips"), ("bad", "bad"), ("skips", "skips")]
S, U = "skipped", "upstream_failed"
RULES = {
    "all_success": [U, S, U, S],
    "all_failed": [S, S, None, S],
    "all_done": [None, None, None, None],
    "all_done_min_one_success": [None, S, U, S],
    "all_done_setup_success": [None, None, None, None],
    "all_skipped": [S, S, S, None],
    "one_success": [None, None, U, S],
    "one_failed": [None, S, None, S],
    "one_done": [None, None, None, S],
    "none_failed": [U, None, U, None],
    "none_failed_min_one_success": [U, None, U, S],
    "none_skipped": [None, S, None, S],
    "always": [None, None, None, None],
}
# True from its second poke on.
SECOND_POKE = "def main(var):\n    seen = var.get('seen', None)\n    var.set('seen', 'yes')\n    return seen"
XCOMS = """
def main(ti, task_instance):
    return [
        ti.xcom_pull(task_ids=["items", "retried"]),
        task_instance.xcom_pull(key="extra"),
        ti.xcom_pull("retried", key="stale", default="gone"),
        ti.xcom_pull("each", map_indexes=1),
    ]
"""
RETRIED = """
def main(ti):
    ti.xcom_push("stale" if ti.try_number == 1 else "extra", {"try": ti.try_number})
    assert ti.try_number == 2
    return "second"
"""


@pytest.fixture
def inbox():
    with inbox_running() as inbox:
        yield inbox


def empty(id, *upstream, **fields):
    return {"id": id, "empty": {}, "upstream": [*upstream], **fields}


def run_alone(user, inbox, *tasks, **spec):
    user.apply(dag("flow", *tasks, **reporting(inbox), **spec), dag_run("flow", "flow"))
    [report] = inbox.wait_for("/flow")
    return report


def test_rules_branches_for_each_and_xcoms_follow_what_real_tasks_did(kube, namespace, inbox):
    cases = {
        f"{rule}-{'-'.join(pair)}": (rule, sorted(set(pair)), ending)
        for rule, endings in RULES.items()
        for pair, ending in zip(PAIRS, endings, strict=True)
    }
    report = run_alone(
        Tenant(kube, namespace),
        inbox,
        {"id": "good", "branch": True, "bash": "echo left"},
        *(empty(arm, "good") for arm in ("left", "right")),
        empty("join", "left", "right", triggerRule="none_failed_min_one_success"),
        {"id": "bad", "xcom": False, "bash": "exit 1"},
        {"id": "skips", "xcom": False, "bash": "exit 99"},
        # Through `join`, since the branch would skip its own children.
        *(
            empty(id, *(name.replace("good", "join") for name in upstream), triggerRule=rule)
            for id, (rule, upstream, _) in cases.items()
        ),
        python("none", "def main(): return []", shortCircuit=True),
        empty("cut", "none"),
        empty("cut_too", "cut", triggerRule="all_done"),
        python("items", "def main(): return ['a b', '$(c)']", shortCircuit=True),
        {"id": "each", "upstream": ["items"], "forEach": {"task": "items"}, "bash": "echo {{ map_index }} {{ item }}"},
        {"id": "no_items", "forEach": [], "bash": "exit 1"},
        python("retried", RETRIED, retries=1, retryDelay=1),
        python("pulls", XCOMS, upstream=["each", "retried"]),
    )
    assert report["state"] == "failed"
    assert report["results"] == {
        **{id: ending for id, (_, _, ending) in cases.items()},
        "good": "left",
        "left": None,
        "right": S,
        "join": None,
        "bad": "failed",
        "skips": S,
        "none": [],
        "cut": S,
        "cut_too": S,
        "items": ["a b", "$(c)"],
        "each": ["0 a b", "1 $(c)"],
        "no_items": S,
        "retried": "second",
        "pulls": [[["a b", "$(c)"], "second"], {"try": 2}, "gone", "1 $(c)"],
    }


def test_sensors_of_each_kind_poke_again_in_one_try_and_give_up_at_their_timeout(kube, namespace, inbox):
    def second_poke(name):
        return f"[ -e $KUBEDAG_WORKSPACE/{name} ] || ! touch $KUBEDAG_WORKSPACE/{name}"

    sensor = {"sensor": {"interval": 1}}
    operator = {"class": "airflow.providers.standard.sensors.bash.BashSensor", "args": {"bash_command": second_poke(3)}}
    report = run_alone(
        Tenant(kube, namespace),
        inbox,
        {"id": "bash", "bash": second_poke(1) + " && echo seen", **sensor},
        {"id": "container", "image": BUSYBOX_IMAGE, "container": {"command": ["sh", "-c", second_poke(2)]}, **sensor},
        {"id": "operator", "operator": operator, **sensor},
        python("python", SECOND_POKE, **sensor),
        {"id": "soft", "wait": {"dag": "absent"}, "sensor": {"timeout": 1, "softFail": True}},
        {"id": "hard", "wait": {"dag": "absent"}, "sensor": {"timeout": 1}, "retries": 1},
        workspace={},
    )
    seen = {"bash": "seen", "container": None, "operator": True, "python": "yes"}
    assert report["results"] == {**seen, "soft": S, "hard": "failed"}
    assert set(report["tries"].values()) == {1}


def test_dags_start_and_wait_for_each_other_by_trigger_wait_and_assets(kube, namespace, inbox):
    user = Tenant(kube, namespace)
    child = {"dag": "child", "conf": {"day": "{{ ds }}"}, "logicalDate": "{{ ts }}", "wait": True}
    user.apply(
        dag("child", posting("work", inbox, "/order", "child for {{ params.day }}", outlets=["orders"])),
        dag(
            "consumer", posting("use", inbox, "/order", "{{ triggering_assets | join(' ') }}"), assets=["orders", "fx"]
        ),
        dag(
            "follower",
            {"id": "task", "wait": {"dag": "child", "task": "work"}},
            {"id": "run", "wait": {"dag": "parent"}},
        ),
        dag_run("follower", "follower"),
    )
    user.until("Dag", "consumer", observedGeneration=1)
    user.until("DagRun", "follower", state="running", progress="0/2")
    user.apply(
        dag(
            "parent",
            {"id": "morning", "wait": {"until": "06:30"}},
            {"id": "start", "upstream": ["morning"], "trigger": child},
            empty("rates", "start", outlets=["fx"]),
        ),
        dag_run("parent", "parent"),
    )
    assert [user.finished(name)["state"] for name in ("parent", "follower")] == ["success"] * 2
    assert user.finished(user.made_run("consumer"))["runType"] == "asset_triggered"
    assert inbox.posts["/order"] == ["child for 2024-03-01", "orders fx"]
