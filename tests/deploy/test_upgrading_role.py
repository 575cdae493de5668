"""Upgrading where servers run under the role of deploy/role.sql, and set-ups in which that script cannot do its job."""

import os
import subprocess
from dataclasses import replace

import pytest

from ledger.storage.folder import Folder
from tests.deploy.test_role import ROLE
from tests.ledger.released.thawing import thaw
from tests.ledger.test_upgrade import check_whole, succeeds
from tests.postgres import Postgres, find_binaries
from tests.shared import require
from tests.site import folder_flags, verdict


@pytest.fixture
def cluster():
    require(find_binaries(), "PostgreSQL")
    with Postgres() as server:
        yield server


def grant(cluster, url):
    command = [cluster.binaries / "psql", url, "-X", "-f", ROLE]
    return subprocess.run(command, env=os.environ | {"APP_PASSWORD": "secret"}, capture_output=True, text=True)


def test_a_server_under_the_role_says_what_the_owner_must_run_until_both_steps_are_done(cluster, tmp_path):
    owner = Folder(tmp_path / "data", cluster.url)
    limited = replace(owner, database_url=cluster.url.replace("postgres@", "verdict_app@"))
    expected = thaw(owner)
    assert grant(cluster, cluster.url).returncode == 0

    def check_refused():
        result = verdict("serve", "--port", 0, *folder_flags(limited))
        assert (result.exit_code, "verdict init" in result.output, "role.sql" in result.output) == (2, True, True)

    check_refused()
    assert cluster.sql("SELECT checkpoint FROM head") == [(expected["checkpoint"],)]
    succeeds("init", *folder_flags(owner))
    check_refused()
    assert grant(cluster, cluster.url).returncode == 0
    check_whole(limited, expected)


def test_the_script_fails_where_the_owner_cannot_take_away_the_right_to_create_tables(cluster, tmp_path):
    # As every database begins before PostgreSQL 15.
    cluster.sql("ALTER SCHEMA public OWNER TO postgres; GRANT ALL ON SCHEMA public TO PUBLIC")
    cluster.sql("CREATE ROLE owner LOGIN CREATEROLE")
    url = cluster.url.replace("postgres@", "owner@")
    succeeds("init", *folder_flags(Folder(tmp_path / "data", url)))
    refusal = grant(cluster, url)
    assert (refusal.returncode, "ALTER SCHEMA public OWNER TO owner" in refusal.stderr) == (3, True), refusal.stderr
    cluster.sql("ALTER SCHEMA public OWNER TO owner")
    assert grant(cluster, url).returncode == 0
