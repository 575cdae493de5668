"""Chromium, and pages that fail their test on any error in the browser's console."""

import re
import shutil
import subprocess
from types import SimpleNamespace

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.shared import require
from tests.site import VERDICT, User

_LOOPBACK_ONLY = [
    "--disable-background-networking",
    "--disable-quic",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE localhost, EXCLUDE 127.0.0.1",
]
_REFUSED_FORM = re.compile(r"Failed to load resource: .* status of (401|409) ")


@pytest.fixture(scope="module")
def browser():
    path = require(shutil.which("chromium") or shutil.which("chromium-browser"), "Chromium")
    expect.set_options(timeout=20_000)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=_LOOPBACK_ONLY)


@pytest.fixture
def open_page(browser):
    contexts, errors = [], []

    def note(message):
        # Chromium logs the status of a page that shows a refusal. The tests that cause one assert on it.
        if message.type == "error" and not _REFUSED_FORM.match(message.text):
            errors.append(message.text)

    def opened(**options):
        contexts.append(browser.new_context(**options))
        page = contexts[-1].new_page()
        page.on("console", note)
        page.on("pageerror", errors.append)
        return page

    yield opened
    for context in contexts:
        context.close()
    assert errors == []


@pytest.fixture(scope="session")
def demo(tmp_path_factory):
    """`verdict demo`, with the link that it printed."""
    folder = tmp_path_factory.mktemp("browser") / "demo"
    command = [VERDICT, "demo", "--data", str(folder), "--port", "0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            link = next(line.strip() for line in process.stdout if "/demo?secret=" in line)
            url = link.partition("/demo?")[0]
            yield SimpleNamespace(link=link, url=url, api=User(url, (folder / "auditor.token").read_text().strip()))
        finally:
            process.terminate()
