import os
import shutil
from pathlib import Path

import pytest
from playwright.sync_api import expect, sync_playwright

from skerry_client import Client
from skerry_console.web.server import serve
from tests.web.site import Site

OUTAGE_TIMEOUT = 60_000  # milliseconds
FLAGS = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    folder = tmp_path_factory.mktemp("site")
    with Client(folder / "home", cpus=8) as client, serve(client, folder) as console:
        yield Site(client, console, folder)


# Not for the session: Playwright's event loop would stand in the way of every later asynchronous test.
@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium") or shutil.which("chromium-browser")):
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)("Chromium is not on the PATH.")
    expect.set_options(timeout=OUTAGE_TIMEOUT)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=FLAGS)


@pytest.fixture
def page(browser, site):
    """Signed in. A test fails if a script throws, breaks the page's policy or asks any other host."""
    faults = []
    with browser.new_context(viewport={"width": 1360, "height": 900}, base_url=site.console.origin) as context:
        context.set_default_timeout(OUTAGE_TIMEOUT)
        page = context.new_page()
        page.on("pageerror", lambda error: faults.append(error.stack))
        page.on("console", lambda said: "Content Security Policy" in said.text and faults.append(said.text))
        page.on("request", lambda sent: sent.url.startswith(site.console.origin) or faults.append(sent.url))
        page.goto(site.console.url)
        expect(page.get_by_role("heading", name="Blocks")).to_be_visible()
        yield page
    assert faults == []


@pytest.fixture
def photograph(page):
    """Saves the page, light and dark, if SKERRY_SCREENSHOTS names a folder."""

    def save(name):
        if folder := os.environ.get("SKERRY_SCREENSHOTS"):
            for scheme in ("dark", "light"):
                page.emulate_media(color_scheme=scheme)
                page.evaluate("new Promise((drawn) => requestAnimationFrame(() => requestAnimationFrame(drawn)))")
                page.screenshot(path=Path(folder) / f"{name}-{scheme}.png", full_page=True)

    return save
