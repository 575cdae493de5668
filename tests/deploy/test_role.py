"""The application role of deploy/role.sql, on a real PostgreSQL."""

import os
import re
import subprocess
from dataclasses import replace
from pathlib import Path

import httpx
import psycopg
import pytest

from ledger.storage.folder import Folder
from tests.postgres import Postgres, find_binaries
from tests.shared import require
from tests.site import CLEAN, MEMO, MEMO_SHEET, Site, folder_flags, ok, verdict

ROLE = Path(__file__).parents[2] / "deploy" / "role.sql"


@pytest.fixture(scope="module")
def limited(tmp_path_factory):
    """A server under the role, on tables that their owner created."""
    require(find_binaries(), "PostgreSQL")
    with Postgres() as cluster:
        owner = Folder(tmp_path_factory.mktemp("role") / "data", cluster.url)
        for _ in "install", "upgrade":
            assert verdict("init", *folder_flags(owner)).exit_code == 0
            command = [cluster.binaries / "psql", cluster.url, "-X", "-f", ROLE]
            subprocess.run(command, env=os.environ | {"APP_PASSWORD": "it's secret"}, check=True)
        with Site(replace(owner, database_url=cluster.url.replace("postgres@", "verdict_app@"))) as site:
            site.admin.register(MEMO_SHEET)
            site.admin.submit(MEMO, CLEAN, labels={"kept": "yes"})
            yield site


def test_the_role_can_serve_erase_rebuild_rotate_and_back_up(limited, tmp_path):
    run = limited.admin.submit(MEMO, CLEAN)
    assert ok(limited.user("approver").decide(run))["verdict"] == "honey"
    ok(limited.admin.post(f"/v1/runs/{run['id']}/erasure", json={"reason": "Asked"}))
    for command in ["rebuild"], ["rotate-key"], ["backup", tmp_path / "backup.db"]:
        assert verdict(*command, *folder_flags(limited.folder)).exit_code == 0
    assert limited.verify().exit_code == 3


def test_the_role_can_sign_in_to_the_console_and_out(limited):
    with httpx.Client(base_url=limited.url, follow_redirects=True) as browser:

        def send(path, **fields):
            page = browser.get("/")
            assert page.is_success, page.text
            csrf = re.search(r'name="csrf" value="([^"]+)"', page.text)[1]
            return browser.post(path, data={"csrf": csrf, **fields}).text

        assert "/sign-out" in send("/sign-in", token=limited.admin.token)
        assert "/sign-out" not in send("/sign-out")


@pytest.mark.parametrize(
    "statement",
    [
        "UPDATE events SET entries = ''",
        "DELETE FROM events",
        "TRUNCATE events",
        "INSERT INTO events SELECT * FROM events ON CONFLICT (position) DO UPDATE SET entries = ''",
        "UPDATE contents SET body = 'other text'",
        "UPDATE contents SET slot = -slot",
        "DELETE FROM contents",
        "UPDATE nodes SET hash = ''",
        "DELETE FROM requests",
        "DELETE FROM head",
        "DROP TABLE events",
        "DROP TRIGGER events_no_update ON events",
        "ALTER TABLE events DISABLE TRIGGER ALL",
        "DROP FUNCTION refuse_change CASCADE",
        "CREATE OR REPLACE FUNCTION refuse_change() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RETURN NEW; END'",
        "SET session_replication_role = replica",
    ],
)
def test_the_role_cannot_change_history_or_what_protects_it(limited, statement):
    refusal = pytest.raises(psycopg.Error, match=r"permission denied|must be owner|append-only")
    with psycopg.connect(limited.folder.database_url, autocommit=True) as connection, refusal:
        connection.execute(statement)
