"""Ledgers and servers for tests. `folder` and `site` run a test on both databases; `lite` on SQLite alone."""

import os
from datetime import timedelta

import pytest

from ledger.domain.times import system_clock
from ledger.storage.folder import Folder
from projections.evidence import outcome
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


def serving(folder, monkeypatch):
    with Site(folder) as running:
        # Time that passes for the server passes for the verifier too, or it would find entries in the future.
        monkeypatch.setattr(outcome, "system_clock", lambda: system_clock() + max(running.shift, timedelta()))
        running.admin.register(MEMO_SHEET)
        yield running


@pytest.fixture
def site(folder, monkeypatch):
    yield from serving(folder, monkeypatch)


@pytest.fixture
def lite(tmp_path, monkeypatch):
    yield from serving(Folder(tmp_path / "lite"), monkeypatch)


@pytest.fixture(autouse=True)
def no_agent(monkeypatch):
    """Tests sign only with keys and agents of their own making."""
    monkeypatch.delenv("SSH_AUTH_SOCK", raising=False)
