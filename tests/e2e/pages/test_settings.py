"""Editing Variables, Connections and Pools loses nothing that the user did not mean to change."""

import re

import pytest
from playwright.sync_api import expect

from ..support.dags import dag
from .harness import bash, button, link, log, panel, submit, until_exists


def test_a_new_password_leaves_the_rest_of_a_connection(page, dev):
    dev.api("entries/connections", {"entries": {"shop": {"value": "postgresql://me:old@db:5/s?a=b"}}}, "PATCH")
    page.goto(f"{dev.url}/connections")
    button(page, "Edit shop").click()
    submit(page, "Save", {"Password": "n@w"})
    check = 'test "$AIRFLOW_CONN_SHOP" = "postgresql://me:n%40w@db:5/s?a=b" && echo intact'
    url = dev.save(dag("shop", bash("check", check, connections=["shop"])))
    page.goto(f"{url}/runs/{dev.trigger('shop')}/tasks/check")
    expect(log(page)).to_contain_text("intact")


@pytest.mark.parametrize("refusals", [[409, 422]])
def test_add_replaces_nothing_that_was_added_meanwhile_and_a_bad_name_is_explained(page, dev):
    dialog = page.get_by_role("dialog")

    def refused(label, name, why):
        dialog.get_by_label(label, exact=True).fill(name)
        button(dialog, "Save").click()
        expect(dialog.get_by_role("alert")).to_contain_text(why)

    page.goto(f"{dev.url}/variables")
    button(page, "Add Variable").click()
    dev.api("entries/variables", {"entries": {"zone": {"value": "theirs"}}}, "PATCH")
    refused("Key", "zone", "exists already")
    assert dev.api("entries/variables")["entries"][0]["value"] == "theirs"

    page.goto(f"{dev.url}/pools")
    button(page, "Add Pool").click()
    dev.api("pools/theirs", {"slots": 9, "description": "Soon gone"}, "PUT")
    refused("Name", "창고/A", "Use lowercase letters")
    refused("Name", "theirs", "exists already")
    page.keyboard.press("Escape")
    button(page, "Edit theirs").click()
    submit(page, "Save", {"Description": ""})
    (pool,) = (each for each in dev.api("pools")["pools"] if each["name"] == "theirs")
    assert (pool["slots"], pool["description"]) == (9, None)


def test_a_pool_names_the_tasks_that_wait_and_frees_a_slot_with_no_announcement(page, dev, tmp_path):
    dev.api("pools/one", {"slots": 1}, "PUT")
    url = dev.save(dag("queue", bash("each", until_exists(tmp_path / "go"), forEach=["a", "b"], pool="one")))
    dev.trigger("queue")
    page.route(re.compile(r"/changes\?.*since"), lambda route: None)
    page.goto(f"{dev.url}/pools")
    row = page.get_by_role("row").filter(has=button(page, "Edit one"))
    row.get_by_text("1 task").click()
    address = link(row, "queue › each [1]").get_attribute("href")  # noqa: RUF001
    expect(row).to_contain_text("1 of 1")
    (tmp_path / "go").touch()
    expect(row).to_contain_text("0 of 1")
    page.goto(dev.url + address)
    assert page.url.startswith(url)
    expect(panel(page).get_by_role("heading", level=2)).to_have_text("each [1]")


def test_long_names_and_their_buttons_fit_on_a_phone(page, dev):
    def fits(locator):
        box = locator.bounding_box()
        return box["x"] + box["width"] <= 390 and box["height"] < 100

    page.set_viewport_size({"width": 390, "height": 800})
    name = "warehouse-connections-for-the-nightly-finance-reconciliation"
    key, about = name.replace("-", "_"), "For the nightly reconciliation. Ask before you change it."
    dev.api(f"pools/{name}", {"slots": 1, "description": about}, "PUT")
    dev.api("entries/connections", {"entries": {key: {"value": "postgresql://db", "description": about}}}, "PATCH")
    dev.api("entries/variables", {"entries": {key: {"value": "v" * 200}}}, "PATCH")
    for path, each in ("pools", name), ("connections", key), ("variables", key):
        page.goto(f"{dev.url}/{path}")
        assert fits(page.get_by_text(each, exact=True)) and fits(button(page, f"Delete {each}")), path

    asset = f"s3://shop/{key}/year=2027/part.parquet"
    page.goto(dev.save(dag("long", bash("a", "true"), assets=["short", asset])))
    button(page, "Update asset").click()
    assert fits(page.get_by_role("dialog").get_by_text(asset))
