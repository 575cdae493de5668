"""Ledgers and servers for tests. `folder` and `site` run a test on both databases; `lite` on SQLite alone."""

import os

import pytest

from ledger.storage.folder import Folder
from tests.postgres import Postgres, find_binaries, new_schema
from tests.shared import require
from tests.site import MEMO_SHEET, Site

pytest.register_assert_rewrite("tests.faults.load")


@pytest.fixture(scope="session")
def postgres_url():
    if url := os.environ.get("VERDICT_TEST_DATABASE"):
        yield url
        return
    require(find_binaries(), "PostgreSQL (or a URL in VERDICT_TEST_DATABASE)")
    with Postgres() as server:
        yield server.url


@pytest.fixture(params=["sqlite", "postgres"])
def folder(request, tmp_path):
    url = new_schema(request.getfixturevalue("postgres_url")) if request.param == "postgres" else None
    return Folder(tmp_path / "data", url)


@pytest.fixture
def site(folder):
    with Site(folder) as running:
        running.admin.register(MEMO_SHEET)
        yield running


@pytest.fixture
def lite(tmp_path):
    with Site(Folder(tmp_path / "lite")) as running:
        running.admin.register(MEMO_SHEET)
        yield running
