"""A person answers a human-in-the-loop operator in a form."""

from playwright.sync_api import expect

from ...pages.harness import button, link, panel, state, submit
from ...support.waiting import wait_until
from ..test_questions import HEAD

FILE = f"""{HEAD}
with DAG("asking", params={{"of_the_dag": "<b>plan</b>"}}):
    params = {{
        "days": Param(7, type="integer", maximum=90),
        "code": Param("ab", type="string", pattern="^(?!x)"),
        "note": "none",
        "big": 2**60 + 1,
    }}
    where = HITLOperator(
        task_id="where", subject="Ship {{{{ params.of_the_dag }}}}?", body="Run {{{{ dag.dag_id }}}}", params=params,
        options=["서울", "jp", "us"], defaults=["jp"], multiple=True, assigned_users={{"id": "1", "name": "ann"}},
    )
    where >> ApprovalOperator(task_id="sure", subject="Sure?", fail_on_reject=True)
"""


def test_options_and_params_are_a_form_and_a_wrong_answer_leaves_it_waiting(page, dev, refusals):
    refusals.append(409)
    dev.write("asking.py", FILE)
    wait_until(lambda: dev.api("dags")["dags"], "the Dag")
    run = dev.trigger("asking")
    page.goto(f"{dev.url}/waiting")
    expect(page.get_by_role("row").last).to_contain_text("Ship <b>plan</b>?Run askingFor 1, ann")
    button(page, "Answer").click()
    dialog = page.get_by_role("dialog")
    dialog.get_by_label("days").fill("365")
    button(dialog, "Send").click()
    expect(dialog.get_by_role("alert")).to_contain_text("365 is greater than the maximum of 90")
    submit(page, "Send", {"days": "1", "code": "xy"})  # a rule that only the task can check

    expect(page.get_by_role("row").last).to_contain_text("The last answer was refused: code: 'xy' does not match")
    button(page, "Answer").click()
    dialog.get_by_label("서울").check()
    submit(page, "Send", {"days": "30", "note": "plain text"})

    link(page, "sure").click()
    button(panel(page), "Answer").click()
    expect(button(dialog, "Send")).to_be_disabled()
    dialog.get_by_label("Reject").check()
    submit(page, "Send")
    expect(state(page)).to_have_text("failed")
    (xcom,) = dev.api(f"dags/asking/runs/{run}/tasks/where/xcoms")["xcoms"]
    params = f'{{"days":30,"code":"ab","note":"plain text","big":{2**60 + 1}}}'
    assert xcom["text"].startswith(f'{{"chosen_options":["서울","jp"],"params_input":{params}')
    audited = [(each["action"], each["details"].get("options")) for each in dev.api("audit")["actions"][:3]]
    assert audited == [("reject", ["Reject"]), ("signal", ["서울", "jp"]), ("signal", ["jp"])]
    page.goto(f"{dev.url}/dags/default/asking/runs/{run}")
    expect(page.get_by_role("list", name="Actions")).to_contain_text("answered sure with Reject")
