"""A headless Chromium, and `kubedag dev` on an empty folder."""

import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from .harness import Dev, serving

PATIENCE_MS = 180_000
FLAGS = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]


# Not for the session: Playwright keeps an event loop running, which async tests elsewhere could not share.
@pytest.fixture(scope="package")
def browser():
    program = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
    assert program, "Chromium is not on PATH: run tests/e2e/install-packages"
    expect.set_options(timeout=PATIENCE_MS)
    with sync_playwright() as playwright, playwright.chromium.launch(executable_path=program, args=FLAGS) as chromium:
        yield chromium


@pytest.fixture
def refusals():
    """The HTTP errors that a test expects the browser to log, by status or by Chromium's name."""
    return []


@pytest.fixture
def page(browser, refusals):
    """Any other error in its console fails the test. That includes whatever the CSP blocks."""
    errors = []
    size = {"width": 1400, "height": 800}
    # The OIDC provider has a private CA.
    with browser.new_context(viewport=size, reduced_motion="reduce", ignore_https_errors=True) as context:
        context.set_default_timeout(PATIENCE_MS)
        page = context.new_page()
        page.on("pageerror", lambda error: errors.append(error.stack))
        page.on("console", lambda line: line.type == "error" and errors.append(f"{line.text} {line.location['url']}"))
        yield page
    marks = [f"status of {each}" if isinstance(each, int) else each for each in refusals]
    assert [error for error in errors if not any(mark in error for mark in marks)] == []


@pytest.fixture(scope="module")
def dev(tmp_path_factory):
    folder = tmp_path_factory.mktemp("dags")
    with serving("dev", folder, "--port", "0") as url:
        yield Dev(folder, url)
