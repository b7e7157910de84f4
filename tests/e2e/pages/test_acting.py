"""What can be done from the pages, by pointer and by keyboard alone."""

import re

from playwright.sync_api import expect

from ..support.dags import dag
from .harness import bash, button, cells, empty, link, log, panel, state, submit


def test_a_run_is_found_triggered_read_and_repaired_by_keyboard_alone(page, dev, tmp_path):
    fixed = tmp_path / "fixed"
    dev.save(dag("keys", empty("first"), bash("second", f"echo looking; cat {fixed}", "first")))
    keyboard, dialog = page.keyboard, page.get_by_role("dialog")
    page.goto(dev.url)
    expect(link(page, "keys")).to_be_visible()
    keyboard.type("/keys")
    keyboard.press("Enter")
    expect(button(page, "Trigger")).to_be_enabled()
    keyboard.press("t")
    expect(dialog.get_by_label("Conf")).to_be_focused()
    keyboard.press("Control+Enter")
    expect(state(page)).to_have_text("failed")
    expect(cells(page, "second")).to_have_count(1)
    for key in ("g", "ArrowDown", "ArrowDown"):
        keyboard.press(key)
    expect(log(page)).to_contain_text("looking")

    fixed.write_text("found it")
    keyboard.press("c")
    expect(dialog).to_contain_text("1 task in 1 run will run again")
    keyboard.press("Enter")
    expect(log(page)).to_contain_text("found it")
    expect(page.get_by_role("grid")).to_be_focused()

    keyboard.press("2")
    expect(page.get_by_role("application")).to_be_visible()
    for key in ("g", "ArrowLeft"):
        keyboard.press(key)
    expect(panel(page).get_by_role("heading", level=2)).to_have_text("first")
    keyboard.press("Escape")
    expect(panel(page)).to_have_count(0)


def test_a_conf_starts_as_the_params_is_checked_and_arrives_exactly(page, dev):
    url = dev.save(dag("conf", bash("say", "echo {{ params.id }} {{ ds }}"), params={"id": 9007199254740993}))
    dialog = page.get_by_role("dialog")
    page.goto(url)
    button(page, "Trigger").click()
    expect(dialog.get_by_label("Conf")).to_have_value(re.compile("9007199254740993"))
    dialog.get_by_label("Conf").fill("[1]")
    button(dialog, "Trigger").click()
    expect(dialog.get_by_role("alert")).to_contain_text("must be a JSON object")
    submit(page, "Trigger", {"Conf": '{"id": 9007199254740995}', "Logical date": "2024-03-01T10:00"})
    cells(page, "say").click()
    expect(log(page)).to_contain_text("9007199254740995 2024-03-01")


def test_clear_previews_what_each_choice_would_redo_and_changes_nothing_until_confirmed(page, dev):
    url = dev.save(dag("chain", empty("a"), bash("b", "exit 1", "a"), empty("c", "b")))
    run = dev.run("chain", logical_date="2024-03-01")
    dialog = page.get_by_role("dialog")
    page.goto(f"{url}/runs/{run}/tasks/a")
    button(panel(page), "Clear").click()
    expect(dialog.locator("code")).to_have_text(["a", "b", "c"])
    dialog.get_by_label("With its downstream tasks").uncheck()
    expect(dialog.locator("code")).to_have_text(["a"])
    dialog.get_by_label("Only failed tasks").check()
    expect(dialog).to_contain_text("Nothing matches")
    expect(button(dialog, "Clear")).to_be_disabled()
    page.keyboard.press("Escape")
    assert dev.api(f"dags/chain/runs/{run}/tasks/b")["attempt"] == 1

    button(page, "Clear runs").click()
    submit(page, "Clear", {"First logical date": "2024-03-01", "Last logical date": "2024-03-01"})
    cells(page, "b").click()
    expect(panel(page)).to_contain_text("2 attempts")


def test_a_waiting_task_says_why_and_can_be_marked_and_its_run_stopped(page, dev):
    naps = [{"id": "nap", "wait": {"for": "1h"}}, {"id": "doze", "wait": {"for": "1h"}, "upstream": ["nap"]}]
    url = dev.save(dag("naps", *naps))
    page.goto(f"{url}/runs/{dev.trigger('naps')}/tasks/doze")
    expect(panel(page).locator(".notice")).to_contain_text("nap")
    cells(page, "nap").click()
    button(panel(page), "Mark").click()
    submit(page, "Mark")
    expect(state(page)).to_have_text("success")
    expect(cells(page, "doze")).to_have_attribute("title", re.compile("deferred"))
    button(page, "Close the task").click()
    button(page, "Stop").click()
    submit(page, "Stop the run")
    expect(state(page)).to_have_text("failed")


def test_a_dag_is_paused_and_backfilled_after_a_preview(page, dev):
    page.goto(dev.save(dag("daily", schedule="@daily")))
    page.get_by_role("switch").click()
    expect(page.get_by_role("switch")).not_to_be_checked()
    assert dev.api("dags/daily")["is_paused"]
    page.get_by_role("switch").click()
    button(page, "Backfill").click()
    page.get_by_label("First logical date").fill("2024-03-01")
    page.get_by_label("Last logical date").fill("2024-03-03")
    expect(page.get_by_role("dialog")).to_contain_text("3 new runs")
    submit(page, "Start backfill")
    expect(page.get_by_role("columnheader", name=re.compile("2024-03-0.*success"))).to_have_count(3)
