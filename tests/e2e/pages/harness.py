"""Starts the commands that serve the pages, and names the parts of a page as a user would."""

import contextlib
import json
import subprocess
import sys
import threading
import urllib.request

import yaml
from playwright.sync_api import expect

from ..support.waiting import wait_until


@contextlib.contextmanager
def serving(*arguments):
    """The URL that the command prints first."""
    command = [sys.executable, "-m", "kubedag", *map(str, arguments)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            url = process.stdout.readline().strip()
            assert url.startswith("http"), f"kubedag {arguments[0]} printed {url!r}"
            threading.Thread(target=process.stdout.read, daemon=True).start()
            yield url
        finally:
            process.terminate()


class Dev:
    def __init__(self, folder, url):
        self.folder, self.url = folder, url.rstrip("/")

    def api(self, path, body=None, method=None):
        data = None if body is None else json.dumps(body).encode()
        url = f"{self.url}/api/v1/namespaces/default/{path}"
        request = urllib.request.Request(url, data, {"Content-Type": "application/json"}, method=method)
        with urllib.request.urlopen(request) as answer:
            return json.loads(answer.read() or "null")

    def save(self, manifest):
        """The address of the Dag's page, once it has loaded."""
        name = manifest["metadata"]["name"]
        self.write(f"{name}.yaml", yaml.safe_dump(manifest))
        wait_until(lambda: name in [dag["name"] for dag in self.api(f"dags?search={name}")["dags"]], f"Dag {name}")
        return f"{self.url}/dags/default/{name}"

    def write(self, name, text):
        draft = self.folder / "draft"
        draft.write_text(text)
        draft.replace(self.folder / name)

    def trigger(self, dag, **body):
        return self.api(f"dags/{dag}/runs", body)["name"]

    def run(self, dag, **body):
        """The name of a run that has ended."""
        name = self.trigger(dag, **body)
        wait_until(lambda: not self.api(f"dags/{dag}/runs/{name}")["is_open"], f"run {name}")
        return name


def bash(id, script, *upstream, **fields):
    return {"id": id, "bash": script, "upstream": list(upstream), **fields}


def empty(id, *upstream, **fields):
    return {"id": id, "empty": {}, "upstream": list(upstream), **fields}


def until_exists(path):
    return f"until [ -e {path} ]; do sleep 0.1; done"


def button(within, name):
    return within.get_by_role("button", name=name, exact=True)


def link(within, name):
    return within.get_by_role("link", name=name, exact=True)


def panel(page):
    return page.get_by_role("complementary")


def state(page):
    """Of the selected run or task."""
    return page.locator(".panel-head .badge")


def log(page):
    return page.get_by_role("region", name="Log", exact=True)


def cells(page, task):
    """The task's row of the grid, earliest run first."""
    row = page.get_by_role("row").filter(has=page.get_by_role("rowheader", name=task, exact=True))
    return row.get_by_role("gridcell")


def submit(page, action, fields=None):
    """Fills in the open dialog by label, and waits until it has done its work."""
    dialog = page.get_by_role("dialog")
    for label, value in (fields or {}).items():
        dialog.get_by_label(label, exact=True).fill(value)
    button(dialog, action).click()
    expect(dialog).to_have_count(0)


def log_in(page, name):
    """From the sign-in page through the form of support/oidc.py."""
    button(page, "Sign in with SSO").click()
    page.get_by_label("Login").fill(name)
    button(page, "Go").click()


def sign_in_as(page, name):
    log_in(page, name)
    expect(page.locator(".user")).to_have_text(f"oidc:{name}@example.com")
