"""Where the pages ask a person: for a run's params, and for a signal."""

from playwright.sync_api import expect

from tests.local.harness import dag

from .harness import button, empty, link, state, submit

SCHEMA = {
    "$defs": {"place": {"enum": ["서울", "jp"]}},
    "required": ["region"],
    "properties": {
        "region": {"$ref": "#/$defs/place", "description": "<b>Whose</b>"},
        "days": {"type": "integer", "maximum": 90, "default": 7},
        "since": {"type": "string", "format": "date"},
        "dry": {"type": "boolean", "title": "Dry run", "default": True},
        "tables": {"type": "array"},
    },
}


def test_the_trigger_dialog_is_a_form_of_the_schema(page, dev, refusals):
    refusals.append(409)
    page.goto(dev.save(dag(empty("a"), name="typed", paramsSchema=SCHEMA, params={"other": 2**60 + 1})))
    button(page, "Trigger").click()
    dialog = page.get_by_role("dialog")
    expect(dialog).to_contain_text("Required. <b>Whose</b>")
    dialog.get_by_label("days").fill("")
    button(dialog, "Trigger").click()
    expect(dialog.get_by_role("alert")).to_contain_text("'region' is a required property")
    expect(dialog.get_by_role("alert")).to_contain_text("days needs a value")
    dialog.get_by_label("region").select_option(label="서울")
    dialog.get_by_label("Dry run").select_option("false")
    submit(page, "Trigger", {"days": "30", "since": "2024-02-29", "tables": '["a"]'})
    conf = {"region": "서울", "days": 30, "since": "2024-02-29", "dry": False, "tables": ["a"], "other": 2**60 + 1}
    assert dev.api("dags/typed/runs/latest")["conf"] == conf


def test_a_runs_conf_keeps_its_order_and_its_digits(page, dev):
    url = dev.save(dag(empty("a"), name="ordered"))
    dev.run("ordered", conf={"b": {"conf": "}"}, "10": 2**60 + 1, "2": []})
    page.goto(url)
    expect(page.get_by_role("region", name="Conf")).to_have_text(
        f'{{ "b": {{ "conf": "}}" }}, "10": {2**60 + 1}, "2": [] }}'
    )


def test_waits_come_to_the_list_and_are_answered_there_or_at_the_task(page, dev):
    ask = {"id": "ask", "forEach": ["서울", "jp"], "wait": {"signal": "go {{ item }}"}, "description": "<i>Sure?</i>"}
    dev.save(dag(ask, name="asking"))
    page.goto(f"{dev.url}/waiting")
    expect(page.get_by_text("Nothing waits in default")).to_be_visible()
    run = dev.trigger("asking")
    expect(button(page, "Answer")).to_have_count(2)
    button(page.get_by_role("row").filter(has_text="go 서울"), "Answer").click()
    expect(page.get_by_role("dialog")).to_contain_text("<i>Sure?</i>")
    submit(page, "Approve", {"Data": '{"n": 1}'})
    expect(button(page, "Answer")).to_have_count(1)

    link(page, "go jp").click()
    button(page.get_by_role("complementary"), "Answer").click()
    page.get_by_label("Reject").check()
    submit(page, "Reject")
    expect(state(page)).to_have_text("failed")
    button(page, "Close the task").click()
    expect(page.get_by_role("list", name="Actions").get_by_role("listitem")).to_contain_text(
        ["rejected go jp", "sent go 서울", "triggered the run"]
    )
    xcoms = dev.api(f"dags/asking/runs/{run}/tasks/ask/xcoms?map_index=0")["xcoms"]
    assert {each["key"]: each["text"] for each in xcoms}["return_value"] == '{"n":1}'
