"""An Airflow file's Params, question and deadline alert, on pods and PostgreSQL, for a viewer and an editor."""

from playwright.sync_api import expect

from ...pages.harness import button, log, panel, state, submit
from ...pages.test_team import actions, team
from ..test_on_pods import deploy

__all__ = ["team"]

FILE = """
from datetime import timedelta
from airflow.providers.standard.operators.hitl import ApprovalOperator
from airflow.sdk import DAG, Param
from airflow.sdk.definitions.deadline import DeadlineAlert, DeadlineReference, SyncCallback

def page(text):
    print("paged:", text)

call = SyncCallback(page, {"text": "release is late"})
alert = DeadlineAlert(DeadlineReference.DAGRUN_QUEUED_AT, timedelta(seconds=1), call)
with DAG("release", deadline=alert, params={"days": Param(7, type="integer", maximum=90)}):
    ApprovalOperator(task_id="sure", subject="Ship {{ params.days }} days?")
"""


def test_both_see_the_question_and_the_alert_and_only_an_editor_triggers_and_answers(page, team, refusals, tmp_path):
    refusals.append(401)
    (tmp_path / "release.py").write_text(FILE)
    deploy(team.solo.namespace, tmp_path)
    team.solo.condition("Dag", "release", "Ready")
    team.visit(page, "editor", "/dags/NS/release")
    button(page, "Trigger").click()
    assert team.post("editor", "dags/release/runs", {"conf": {"days": 365}}).status_code == 409
    submit(page, "Trigger", {"days": "30"})

    for role in ("viewer", "editor"):
        team.visit(page, role, "/dags/NS/release")
        expect(button(page, "Trigger")).to_be_enabled(enabled=role == "editor")
        panel(page).get_by_role("link", name="onLate").click()
        expect(log(page)).to_contain_text("paged: release is late")
        page.goto(f"{team.url}/waiting?namespace={team.solo.namespace}")
        expect(page.get_by_role("row").last).to_contain_text("Ship 30 days?")
        expect(button(page, "Answer")).to_be_enabled(enabled=role == "editor")
    team.solo.no_task_pods()
    button(page, "Answer").click()
    page.get_by_role("dialog").get_by_label("Approve").check()
    submit(page, "Send")

    team.visit(page, "viewer", "/dags/NS/release")
    expect(state(page)).to_have_text("success")
    expect(actions(page).first).to_contain_text(":editor answered sure with Approve")
