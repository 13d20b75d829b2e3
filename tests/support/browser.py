"""Real Chromium, for tests of pages. Import the fixtures that you use into a conftest.py."""

import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

MAC = "/Applications/Google Chrome.app/Contents/MacOS/Google Chrome"
WINDOWS = r"C:\Program Files\Google\Chrome\Application\chrome.exe"
NAMES = ("chromium", "chromium-browser", "google-chrome", MAC, WINDOWS)
PATIENCE = 60_000  # milliseconds: only a failing test waits this long


def launch_chromium(playwright):
    path = next(filter(None, map(shutil.which, NAMES)), None)
    if not path:
        pytest.skip("Chromium is not installed")
    # No name resolves, so neither a page nor the browser itself can reach beyond loopback.
    offline = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1, EXCLUDE localhost"
    return playwright.chromium.launch(executable_path=path, args=[offline, "--no-proxy-server"])


@pytest.fixture(scope="module")
def browser():
    """For one module only: while it lives, asyncio tests cannot run in this process."""
    expect.set_options(timeout=PATIENCE)
    with sync_playwright() as playwright, launch_chromium(playwright) as launched:
        yield launched


@pytest.fixture
def page(browser):
    """The test fails if a script throws, or if the page does what its policy forbids."""
    context = browser.new_context(viewport={"width": 1200, "height": 800}, reduced_motion="reduce")
    context.set_default_timeout(PATIENCE)
    opened, faults = context.new_page(), []
    opened.on("pageerror", lambda error: faults.append(error.stack))
    opened.on("console", lambda it: "Security Policy" in it.text and faults.append(it.text))
    yield opened
    context.close()
    assert not faults
