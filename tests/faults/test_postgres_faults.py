"""PostgreSQL dies, hangs, fails over, or loses the reply to a commit."""

import io
import shutil
import signal
import zipfile
from dataclasses import replace

import pytest

from ledger.storage.folder import Folder
from tests.faults.load import Load, answers, times, until
from tests.faults.relay import Relay, every
from tests.site import CLEAN, MEMO, verdict


@pytest.mark.watched
def test_nothing_is_lost_when_postgres_is_killed_and_restarted(tmp_path, cluster, serve):
    server = serve(Folder(tmp_path / "data", cluster.url))
    with Load(server) as load:
        for _ in range(times(2, 25)):
            cluster.kill()
            assert answers(server.url, "/healthz", 200)
            cluster.start()
            load.advance(30)
    assert load.failures["503"]
    load.check()


@pytest.mark.parametrize("attempt", range(times(1, 5)))
def test_nothing_is_lost_when_a_synchronous_standby_takes_over(tmp_path, cluster, serve, attempt):
    with cluster.standby() as standby:
        cluster.sql("ALTER SYSTEM SET synchronous_standby_names = '*'")
        cluster.sql("SELECT pg_reload_conf()")
        until(lambda: cluster.sql("SELECT sync_state FROM pg_stat_replication") == [("sync",)])
        both = f"postgresql://postgres@127.0.0.1:{standby.port},127.0.0.1:{cluster.port}/postgres"
        nodes = [serve(Folder(tmp_path / "data", both))]
        nodes.append(serve(Folder(shutil.copytree(tmp_path / "data", tmp_path / "own-guard"), both)))
        with Load(nodes[0], [node.url for node in nodes]) as load:
            load.advance(100)
            cluster.kill()
            standby.promote()
            load.advance(100)
        assert load.failures["503"]
        load.check()


@pytest.mark.watched
def test_a_commit_whose_reply_is_lost_is_found_by_the_retry(tmp_path, cluster, serve):
    folder, armed, chosen = Folder(tmp_path / "data", cluster.url), [], every(7, b"COMMIT\0")
    with Relay(cluster.port, lambda reply: armed and chosen(reply)) as relay:
        server = serve(replace(folder, database_url=cluster.url.replace(str(cluster.port), str(relay.port))))
        with Load(server) as load:
            armed.append(True)
            until(lambda: load.advance() and relay.cuts >= times(8, 300))
        assert load.failures["503"] >= relay.cuts
        load.check(folder)


def test_a_node_is_alive_but_not_ready_while_its_database_is_away(tmp_path, cluster, serve):
    server = serve(Folder(tmp_path / "data", cluster.url))
    assert answers(server.url, "/readyz", 200)
    cluster.stop()
    assert answers(server.url, "/readyz", 503)
    assert answers(server.url, "/healthz", 200)
    cluster.start()
    until(lambda: answers(server.url, "/readyz", 200))


@pytest.mark.watched
def test_a_node_stays_alive_while_its_database_hangs_and_then_carries_on(tmp_path, cluster, serve):
    server = serve(Folder(tmp_path / "data", cluster.url))
    with Load(server) as load:
        for _ in range(times(3, 50)):
            cluster.signal_all(signal.SIGSTOP)
            try:
                assert all(answers(server.url, "/healthz", 200) for _ in range(5))
            finally:
                cluster.signal_all(signal.SIGCONT)
            load.advance()
    load.check()


def test_long_reads_use_a_standby_only_while_it_has_every_acknowledged_write(tmp_path, cluster, serve):
    folder = Folder(tmp_path / "data", cluster.url)
    assert verdict("init", "--data", folder.path, "--database", cluster.url).exit_code == 0
    from_standby = bytearray()
    with cluster.standby() as standby, Relay(standby.port, from_standby.extend) as relay:
        server = serve(folder, "--standby", standby.url.replace(str(standby.port), str(relay.port)))

        def exported():
            bundle = zipfile.ZipFile(io.BytesIO(server.admin.get("/v1/exports/runs?format=bundle").content))
            return b"".join(map(bundle.read, bundle.namelist())).decode(errors="replace")

        run = server.admin.submit(MEMO, CLEAN)
        until(lambda: standby.sql("SELECT size FROM head") == [(server.size(),)])
        assert run["id"] in exported()
        assert run["id"].encode() in from_standby

        standby.sql("SELECT pg_wal_replay_pause()")
        until(lambda: standby.sql("SELECT pg_get_wal_replay_pause_state()") == [("paused",)])
        assert server.admin.submit(MEMO, CLEAN)["id"] in exported()
        checked = verdict("verify", "--standby", standby.url, "--key", server.key())
        assert checked.exit_code == 0, checked.output
        assert f"at size {run['receipt']['position']}" in checked.output
        assert verdict("backup", tmp_path / "copy.db", "--data", folder.path, "--database", standby.url).exit_code == 0

        standby.stop()
        assert server.admin.submit(MEMO, CLEAN)["id"] in exported()
