"""The pages keep up with what happens, and do not disturb the user while they do."""

import re

import yaml
from playwright.sync_api import expect

from ..support.dags import dag
from .harness import Dev, bash, button, cells, empty, link, log, panel, serving, state, until_exists


def test_a_log_is_followed_and_updates_keep_selection_scroll_and_focus(page, dev, tmp_path):
    script = f"seq 300; {until_exists(tmp_path / 'a')}; seq 301 600; {until_exists(tmp_path / 'b')}; echo the end"
    url = dev.save(dag("talker", bash("talk", script), empty("after", "talk")))
    page.goto(f"{url}/runs/{dev.trigger('talker')}/tasks/talk")
    line = lambda text: log(page).get_by_text(text, exact=True)  # noqa: E731
    expect(line("300")).to_be_in_viewport()
    (tmp_path / "a").touch()
    expect(line("600")).to_be_in_viewport()

    log(page).evaluate("log => { log.scrollTop = 950 }")
    expect(button(page, "To the end")).to_be_visible()
    page.get_by_label("Find a task").focus()
    line("55").evaluate("line => getSelection().selectAllChildren(line)")
    top = line("55").bounding_box()["y"]
    (tmp_path / "b").touch()
    expect(cells(page, "after")).to_have_attribute("title", re.compile("success"))
    expect(state(page)).to_have_text("success")
    expect(log(page)).to_contain_text("the end")
    assert page.evaluate("getSelection().toString().trim()") == "55"
    assert line("55").bounding_box()["y"] == top
    expect(page.get_by_label("Find a task")).to_be_focused()
    button(page, "To the end").click()
    expect(line("the end")).to_be_in_viewport()


MOVED_AS_LINES_ARRIVE = """(log, text) => {
    log.scrollTop -= 100;
    log.firstChild.insertAdjacentHTML("beforeend", `<p>${"<br>".repeat(200)}</p><p>${text}</p>`);
    log.dispatchEvent(new Event("scroll"));
}"""


def test_while_lines_arrive_only_the_user_stops_the_following(page, dev):
    url = dev.save(dag("reflows", bash("talk", "seq 600")))
    page.goto(f"{url}/runs/{dev.run('reflows')}/tasks/talk")
    expect(log(page).get_by_text("600", exact=True)).to_be_in_viewport()
    log(page).evaluate(MOVED_AS_LINES_ARRIVE, "later")
    expect(log(page).get_by_text("later")).to_be_in_viewport()
    log(page).evaluate(f"log => {{ log.dispatchEvent(new WheelEvent('wheel')); ({MOVED_AS_LINES_ARRIVE})(log, '') }}")
    expect(button(page, "To the end")).to_be_visible()


def test_new_dags_and_runs_appear_around_the_focused_row_and_an_open_form(page, dev):
    dev.save(dag("row-m"))
    page.goto(f"{dev.url}/?search=row-")
    link(page, "row-m").focus()
    dev.save(dag("row-a"))
    expect(page.locator("tbody a.strong")).to_have_text(["row-a", "row-m"])
    expect(link(page, "row-m")).to_be_focused()
    button(page, "Trigger row-m").click()
    page.get_by_label("Conf").fill('{"half": ')
    dev.run("row-a")
    expect(page.locator("tr", has_text="row-a")).to_contain_text("success")
    page.keyboard.type("1}")
    expect(page.get_by_label("Conf")).to_have_value('{"half": 1}')


def test_an_edit_redraws_the_graph_and_a_broken_file_is_shown_in_place(page, dev):
    page.goto(dev.save(dag("edited", empty("one"))) + "?view=graph")
    expect(page.locator(".task")).to_have_count(1)
    dev.write("edited.yaml", yaml.safe_dump(dag("edited", empty("one"), empty("two", "onne"))))
    expect(page.locator(".problems")).to_contain_text(re.compile(r'edited\.yaml:\d+.*Did you mean "one"'))
    dev.save(dag("edited", empty("one"), empty("two", "one")))
    expect(page.locator(".task")).to_have_count(2)
    expect(page.locator(".problems")).to_have_count(0)


def test_a_page_says_when_its_server_is_gone_and_catches_up_when_it_is_back(page, tmp_path, refusals):
    refusals += ["net::ERR_", 503]
    with serving("dev", tmp_path, "--port", "0") as url:
        page.goto(url)
        expect(page.get_by_text("No Dags yet")).to_be_visible()
        page.goto(Dev(tmp_path, url).save(dag("steady")))
        expect(panel(page)).to_contain_text("No runs yet")
        expect(page.get_by_role("grid")).to_be_visible()
    expect(page.get_by_text("Not connected")).to_be_visible()
    expect(page.get_by_role("grid")).to_be_visible()
    with serving("dev", tmp_path, "--port", url.rstrip("/").rpartition(":")[2]):
        Dev(tmp_path, url).trigger("steady")
        expect(state(page)).to_have_text("success")
        expect(page.get_by_text("Not connected")).to_have_count(0)
