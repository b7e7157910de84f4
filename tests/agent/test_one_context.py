"""A template and a function see the same names, with the same values."""

import re
import sys
import typing
from pathlib import Path

import pendulum
import pytest

from kubedag.protocol import context as definition
from kubedag.protocol import job
from kubedag.protocol.context import EVERYDAY_NAMES
from kubedag.templates.dates import neighbouring_dates
from kubedag.templates.names import Names
from kubedag.templates.renderer import Renderer
from tests.agent.harness import CONTEXT, python, values

FACTS = CONTEXT | {
    "namespace": "shop",
    "description": "Sells",
    "owner": "data",
    "tags": ["a"],
    "schedule": "@daily",
    "timezone": "America/New_York",
    "run_type": "scheduled",
    "run_name": "sales-1",
    "run_state": "failed",
    "run_started_at": "2024-03-02T00:00:00+00:00",
    "triggering_assets": ["s3://a"],
    "item": {"items": 1},
    "retries": 2,
    "max_tries": 5,
    "object": {},
    "retried_on": {"OOMKilled": 1},
    "last_reason": "OOMKilled",
    "retries_left": {"OOMKilled": 0},
    "pool": "db",
    "upstream": list("qwerty"),
    "downstream": ["load"],
    "task_started_at": "2024-03-02T00:00:01+00:00",
    "task_ended_at": "2024-03-02T00:00:03.500000+00:00",
    "log_url": "https://k.example/dags/shop/sales/runs/sales-1/tasks/work",
    "ended_cleanly": True,
    "short_ids": [],
    "state": "failed",
    "reason": "Error",
    "exception": "boom",
    "log_tail": "last",
    **dict.fromkeys(["question", "answer"], "{}"),
    **dict.fromkeys(["deadline_time", "queued_at", "run_start", "run_end"], "2024-03-02T00:00:00+00:00"),
    "poked_since": "2024-03-02T00:00:01+00:00",
    "not_before": 1709337600.0,
    "clear_number": 0,
    "width": 2,
    "is_undated": False,
    "triggered_by": "timetable",
    "asset_events": [None, None],
}
FACTS |= neighbouring_dates(FACTS)
TIMES = {"started_at": "2024-03-01T00:00:00+00:00", "ended_at": "2024-03-01T00:00:02+00:00"}
ANSWERS = {
    "runs": [TIMES | {name: FACTS[name] for name in ("logical_date", "data_interval_start", "data_interval_end")}],
    "task_states": [TIMES | {"task_id": "a b", "map_index": 1, "try_number": 0, "state": "none"}],
    "variable_get": '{"max": 3}',
}
OTHER = "dag_run.get_task_instance('a b', 1)"
CALLS = [
    *("ti.get_dagrun()", "dag_run.get_task_instances()", "dag_run.get_task_instances([None])", "var.value.k"),
    *("dag_run.get_task_instances('failed')", "var.json.k", "macros.ds_add(ds, 1)", "macros.json.dumps(params)"),
    *("ti.xcom_pull('a', default=logical_date)", "ti.xcom_pull('a', map_indexes=[0, 1], default=7, run_id='r')"),
    "ti.xcom_pull(task.upstream_task_ids, default='?')",
]


def answer(method, arguments):
    if method != "xcom_pull":
        return ANSWERS[method]
    wanted = arguments["map_indexes"] or arguments["task_ids"]
    return [arguments["default"], arguments["run_id"], *wanted] if isinstance(wanted, list) else arguments["default"]


def in_function(pod, source, **fields):
    for method in (*ANSWERS, "xcom_pull"):
        pod.api.methods[method] = lambda method=method, **arguments: {"result": answer(method, arguments)}
    outcome = pod.run(python(source, context=FACTS, **fields))
    assert outcome.verdict == "success", pod.log
    return values(outcome)["return_value"]


def every_expression():
    context = Names(FACTS, answer)
    expressions = [name for name in context.names if name not in ("var", "conn")]
    records = {name: context.get(name) for name in ("dag", "task", "ti", "dag_run")}
    for name, record in (records | {OTHER: records["dag_run"].get_task_instance("a b", 1)}).items():
        expressions += [f"{name}.{member}" for member in dir(record) if not callable(getattr(record, member))]
    return [*expressions, *CALLS]


async def in_template(expressions):
    async def look_up(method, arguments):
        return answer(method, arguments)

    renderer = Renderer()
    facts = {key: value for key, value in FACTS.items() if not key.endswith("_execution_date")}
    try:
        return await renderer.render({each: f"{{{{ {each} }}}}" for each in expressions}, facts, look_up)
    finally:
        await renderer.close()


@pytest.mark.parametrize("has_pendulum", [True, False])
async def test_every_name_and_member_is_the_same_in_a_template_and_a_function(pod, has_pendulum):
    expressions = every_expression()
    if has_pendulum:
        pod.env["PYTHONPATH"], pod.python = str(Path(pendulum.__file__).parent.parent), [sys.executable]
    source = "def main(context, texts): return {each: str(eval(each, {}, context)) for each in texts}"
    from_function = in_function(pod, source, kwargs={"texts": expressions})
    from_template = await in_template(expressions)
    if not has_pendulum:  # pendulum's zone has a description of its own
        assert from_function.pop("dag.timezone") in from_template.pop("dag.timezone")
    assert from_function == from_template
    assert len(expressions) > 100


async def test_members_show_what_they_are_named_for():
    expected = {
        "task.retries": "2",
        "ti.max_tries": "5",
        "task.pool": "db",
        "task.upstream_task_ids | join": "eqrtwy",
        "task.downstream_task_ids": "{'load'}",
        "dag.description": "Sells",
        "dag_run.state": "failed",
        "ti.duration": "2.5",
        "ts_nodash_with_tz": "20240229T110000-0500",
        "prev_end_date_success": "2024-02-29 19:00:02-05:00",
        f"{OTHER}.state": "None",
        f"{OTHER}.log_url": "https://k.example/dags/shop/sales/runs/sales-1/tasks/a%20b?map_index=1",
        "ti.xcom_pull('a', map_indexes=[0], default=7, run_id='r')": "[7, 'r', 0]",
    }
    assert await in_template(expected) == expected


def test_a_functions_own_option_keeps_its_default_beside_an_everyday_name(pod):
    source = (
        "def main(namespace, owner='me', test_mode=True, ds=None, **rest): return [namespace, owner, test_mode, ds]"
    )
    assert in_function(pod, source) == ["shop", "me", True, "2024-02-29"]


def test_taking_the_whole_context_does_not_depend_on_the_controller(pod):
    names = in_function(pod, "def main(context, **rest): return list(rest)")
    assert {call["method"] for call in pod.api.calls} <= {"ended"}
    assert EVERYDAY_NAMES.isdisjoint(names), "they would replace the defaults of what the function passes them on to"
    assert all(name.endswith("_success") for name in set(Names(FACTS, answer).names) - set(names) - EVERYDAY_NAMES)


def test_the_context_reads_only_declared_keys_and_these_tests_give_them_all():
    declared = set(typing.get_type_hints(job.Context))
    assert set(FACTS) == declared
    assert set(re.findall(r"""fact\(["'](\w+)""", Path(definition.__file__).read_text())) <= declared


def test_the_counts_of_retries_print_as_counts(pod):
    assert "'OOMKilled': 1" in in_function(pod, "def main(ti): return str(ti.retried_on)")
