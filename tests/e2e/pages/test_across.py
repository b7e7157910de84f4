"""The graph across Dags is live and leads to them, and runs lead to the runs that they are linked with."""

from playwright.sync_api import expect

from ..support.dags import dag
from .harness import bash, button, empty, link, panel, state, until_exists

MARKUP = "<img src=x onerror=alert(1)> 매출"


def trigger(id, target, **fields):
    return {"id": id, "trigger": {"dag": target}, **fields}


def test_the_graph_follows_states_and_edits_and_leads_to_each_dag(page, dev, tmp_path):
    dev.save(dag("alone"))
    dev.save(dag("report", assets=[MARKUP], dagId="보고서"))
    dev.save(dag("load", bash("work", until_exists(tmp_path / "go"), outlets=[MARKUP])))
    url = dev.save(dag("first", trigger("start", "load")))
    page.goto(f"{url}?view=dependencies")
    names, load = page.locator(".task .name"), page.locator(".task[data-task=load]")
    expect(names).to_have_text(["first", "load"])
    dev.trigger("first")
    expect(load).to_contain_text("running")
    page.get_by_label("How far").select_option("all")
    expect(names).to_have_text(["first", "load", MARKUP, "보고서"])

    link(page, "The whole namespace").click()
    expect(page.get_by_text("Not shown: 1 Dag with no dependency")).to_be_visible()
    (tmp_path / "go").touch()
    expect(page.locator(".task[data-task=report]")).to_contain_text("success")
    dev.save(dag("alone", trigger("start", "nowhere")))
    expect(page.locator(".task", has_text="nowhere")).to_contain_text("no such Dag")
    page.get_by_label("Find a Dag or an asset").fill("보고")
    page.get_by_label("Find a Dag or an asset").press("Enter")
    page.get_by_role("application").press("Enter")
    expect(page.get_by_role("heading", level=1)).to_contain_text("보고서")

    started_by = panel(page).get_by_label("Started by")
    expect(started_by).to_contain_text(MARKUP)
    link(started_by, "work").click()
    expect(panel(page).get_by_role("heading", level=2)).to_have_text("work")
    link(page.get_by_label("Sections"), "Dependencies").click()
    load.click()
    expect(page.get_by_role("heading", level=1)).to_contain_text("load")


def test_a_parent_and_its_many_children_lead_to_each_other_and_a_run_shows_its_commit(page, dev):
    dev.save(dag("part", {"id": "ask", "wait": {"signal": "go"}}, maxActiveRuns=30))
    parent = dag("whole", trigger("each", "part", forEach=list(range(25))), empty("other"))
    parent["metadata"]["annotations"] = {
        "kubedag.dev/commit": "0a1b2c3",
        "kubedag.dev/repository": "https://ann:secret@git.example/flows.git",
    }
    page.goto(f"{dev.save(parent)}/runs/{dev.run('whole')}")
    expect(panel(page).locator(".facts")).to_contain_text("0a1b2c3https://git.example/flows.git")
    children = page.get_by_role("list", name="Triggered runs").get_by_role("listitem")
    expect(children).to_have_count(20)
    button(panel(page), "Next page").click()
    expect(children).to_have_count(5)

    last = dev.api("dags/whole/runs/latest/children")["runs"][-1]
    dev.api(f"dags/part/runs/{last['name']}/signals", {"name": "go"})
    expect(children.last.get_by_role("img")).to_have_accessible_name("success")
    children.last.get_by_role("link").first.click()
    expect(page.get_by_role("heading", level=1)).to_contain_text("part")
    expect(state(page)).to_have_text("success")
    link(panel(page).get_by_label("Started by"), f"each [{last['map_index']}]").click()
    panel(page).get_by_role("link", name="Triggered runs").click()
    expect(children).to_have_count(1)
