"""PostgreSQL as others set it up: idle timeouts and poolers. And what an erasure leaves in its files."""

import os
import shutil
import subprocess
import time
from contextlib import contextmanager

import pytest

from ledger.storage.folder import Folder
from tests.faults.load import until
from tests.postgres import free_port
from tests.shared import require
from tests.site import CLEAN, MEMO, MEMO_SHEET, Site, folder_flags, ok, verdict

OURS = "FROM pg_stat_activity WHERE application_name = 'verdict-ledger'"


def test_idle_connections_that_time_out_or_are_ended_cost_no_request(tmp_path, cluster):
    cluster.sql("ALTER DATABASE postgres SET idle_session_timeout = '300ms'")
    with Site(Folder(tmp_path / "data", cluster.url)) as site:
        site.admin.register(MEMO_SHEET)
        time.sleep(0.6)
        assert cluster.sql(f"SELECT pg_terminate_backend(pid, 5000) {OURS}")
        site.admin.submit(MEMO, CLEAN)


@contextmanager
def pooler(cluster, mode):
    program = shutil.which("pgbouncer", path=f"{os.environ['PATH']}:/usr/sbin")
    require(program, "PgBouncer")
    port, settings = free_port(), cluster.folder / "pgbouncer.ini"
    settings.write_text(
        f"[databases]\npostgres = host=127.0.0.1 port={cluster.port} user=postgres\n"
        f"[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {port}\nunix_socket_dir =\n"
        f"auth_type = any\npool_mode = {mode}\n"
    )
    url = cluster.url.replace(str(cluster.port), str(port))
    with subprocess.Popen([program, "-q", settings], user=cluster.user) as running:
        try:
            until(lambda: cluster.run("pg_isready", "-d", url, check=False).returncode == 0)
            yield url
        finally:
            running.kill()


@pytest.mark.parametrize("mode", ["transaction", "statement"])
def test_a_pooler_that_shares_sessions_is_named(tmp_path, cluster, mode):
    with pooler(cluster, mode) as url:
        result = verdict("init", *folder_flags(Folder(tmp_path / "data", url)))
    assert (result.exit_code, "pool_mode = session" in result.output) == (2, True), result.output


def test_a_pooler_in_session_mode_works(tmp_path, cluster):
    with pooler(cluster, "session") as url, Site(Folder(tmp_path / "data", url)) as site:
        site.admin.register(MEMO_SHEET)
        site.admin.submit(MEMO, CLEAN)
        assert site.verify().exit_code == 0


def in_tables(cluster, text):
    cluster.sql("CHECKPOINT")
    return any(text.encode() in file.read_bytes() for file in (cluster.data / "base").rglob("*") if file.is_file())


def test_an_erasure_outlives_a_crash_reaches_the_standby_and_leaves_the_files_with_a_vacuum(tmp_path, cluster, serve):
    server = serve(Folder(tmp_path / "data", cluster.url))
    secret, kept = os.urandom(12).hex(), os.urandom(12).hex()
    run, _ = (server.admin.submit(MEMO, CLEAN | {"note": note}) for note in (secret, kept))
    assert in_tables(cluster, secret)
    with cluster.standby() as standby:
        ok(server.admin.post(f"/v1/runs/{run['id']}/erasure", json={"reason": "Asked"}))
        cluster.kill()
        cluster.start()
        cluster.sql("VACUUM FULL contents")
        [(written,)] = cluster.sql("SELECT pg_current_wal_insert_lsn()::text")
        cluster.sql("SELECT pg_switch_wal()")
        until(lambda: standby.sql(f"SELECT pg_last_wal_replay_lsn() >= '{written}'") == [(True,)])
        for copy in cluster, standby:
            assert (in_tables(copy, secret), in_tables(copy, kept)) == (False, True)
    assert server.admin.report(run)["erased"]
    assert server.verify().exit_code == 3
