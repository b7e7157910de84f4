"""Human-in-the-loop operators end as they do in Airflow."""

import json
from importlib.resources import files

from tests.airflow.support import write

from .support import run

HEAD = """
from datetime import timedelta
from airflow.providers.standard.operators.empty import EmptyOperator as Empty
from airflow.providers.standard.operators.hitl import *
from airflow.sdk import DAG, Param
"""
ENDINGS = f"""{HEAD}
SOON = timedelta(seconds=1)
class Drafting(HITLOperator):
    def execute(self, context):
        context["ti"].xcom_push("draft", "text")
        super().execute(context)
def note(context): print("failed with", type(context["exception"]).__name__)
def after(task):
    task >> Empty(task_id=task.task_id + "_1") >> Empty(task_id=task.task_id + "_2", trigger_rule="all_done")
with DAG("endings"):
    after(ApprovalOperator(task_id="no", subject="s"))
    after(ApprovalOperator(task_id="never", subject="s", ignore_downstream_trigger_rules=True))
    ApprovalOperator(task_id="fails", subject="s", fail_on_reject=True, on_failure_callback=note)
    HITLOperator(task_id="late", subject="s", options=["a"], response_timeout=SOON, on_failure_callback=note)
    HITLEntryOperator(task_id="default", subject="s", params={{"n": 3}}, execution_timeout=SOON)
    HITLOperator.partial(task_id="each", options=["a", "b"]).expand(subject=["x", "y"])
    Drafting(task_id="own", subject="s", options=["a"])
    HITLOperator(task_id="nobody", subject="s", options=["a"])
    pick = HITLBranchOperator(task_id="pick", subject="s", options=["L", "right"], options_mapping={{"L": "left"}})
    pick >> [Empty(task_id="left"), Empty(task_id="right")]
"""


def signals(**answers):
    return [word for name, data in answers.items() for word in ("--signal", f"{name}={json.dumps(data)}")]


def test_airflows_own_example_runs(tmp_path):
    name = "example_hitl_operator.py"
    write(tmp_path, {name: (files("airflow.providers.standard") / "example_dags" / name).read_text()})
    answers = signals(
        wait_for_input={"params_input": {"information": "안녕"}},
        wait_for_option="option 2",
        wait_for_multiple_options=["option 4", "option 6"],
        valid_input_and_options=None,
        choose_a_branch_to_run="task_2",
    )
    ran = run(tmp_path / name, *answers)
    assert [name for name, state in sorted(ran.states.items()) if state != "success"] == ["task_1", "task_3"]
    for line in ("Input: 안녕", "Multiple Options: ['option 4', 'option 6']", "Timeout Option: ['option 7']"):
        assert ran.log.count(line) == 1  # the notifier is not called again with the answer
    assert ran.result("wait_for_option")["responded_by_user"] == {"id": "kubedag run", "name": "kubedag run"}
    assert "/tasks/wait_for_option\n" in ran.log


def test_rejections_timeouts_branches_and_items_end_as_in_airflow(tmp_path):
    write(tmp_path, {"endings.py": ENDINGS})
    answers = signals(no="Reject", never="Reject", fails="Reject", each="a", own="a", pick="L", **{"each[1]": "b"})
    ran = run(tmp_path / "endings.py", *answers, exit_code=1)
    assert {name: state for name, state in ran.states.items() if state != "success"} == {
        **dict.fromkeys(("no_1", "never_1", "never_2", "right"), "skipped"),
        **dict.fromkeys(("fails", "late", "nobody"), "failed"),
    }
    for line in ("failed with HITLRejectException", "failed with HITLTimeoutError", "Pass --signal"):
        assert line in ran.log
    default = ran.result("default")
    assert (default["chosen_options"], default["params_input"], default["responded_by_user"]) == (
        ["OK"],
        {"n": 3},
        None,
    )
    assert [each["chosen_options"] for each in ran.result("each")] == [["a"], ["b"]]
    assert ran.tasks["own"]["xcom"].keys() == {"draft", "return_value"}
