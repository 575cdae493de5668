"""Chromium, and pages that fail their test on any error in the browser's console."""

import re
import shutil
import subprocess
from types import SimpleNamespace

import pytest
from playwright.sync_api import expect, sync_playwright

from ledger.storage.folder import Folder
from tests.browser.desk import SHEETS
from tests.postgres import new_schema
from tests.shared import require
from tests.site import VERDICT, Site, User

_LOOPBACK_ONLY = [
    "--disable-background-networking",
    "--disable-quic",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE localhost, EXCLUDE 127.0.0.1",
]
_REFUSAL_OR_CUT = re.compile(
    r"Failed to load resource: .*(status of (400|401|403|404|409|422) |ERR_CONNECTION_RESET)"
    r"|htmx:(afterRequest|sendError)"
)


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
        # Chromium logs a refusal's status, and a cut connection. Their tests assert on them.
        if message.type == "error" and not _REFUSAL_OR_CUT.match(message.text):
            errors.append(message.text)

    def opened(**options):
        contexts.append(browser.new_context(**options))
        contexts[-1].set_default_timeout(20_000)
        page = contexts[-1].new_page()
        page.on("console", note)
        page.on("pageerror", errors.append)
        return page

    yield opened
    for context in contexts:
        context.close()
    assert errors == []


@pytest.fixture(scope="module", params=["sqlite", "postgres"])
def shared(request, tmp_path_factory):
    """One ledger on each database for all the tests of a file."""
    url = new_schema(request.getfixturevalue("postgres_url")) if request.param == "postgres" else None
    with Site(Folder(tmp_path_factory.mktemp("shared") / "data", url)) as site:
        for sheet in SHEETS:
            site.admin.register(sheet)
        yield site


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
