"""The server dies, a reply is lost, the disk fills, or the clock goes back."""

import random
import resource
import subprocess
import tempfile
import time
from contextlib import contextmanager
from datetime import timedelta
from pathlib import Path

import pytest

from ledger.domain.events import decode_entries
from ledger.storage.folder import Folder
from tests.faults.load import Load, long_only, times, until
from tests.faults.relay import Relay, every, port_of
from tests.postgres import Postgres
from tests.site import CLEAN, MEMO, THIN, ok, refused


@pytest.mark.watched
def test_no_acknowledged_write_is_lost_or_doubled_when_the_server_is_killed(folder, serve):
    server, chance = serve(folder), random.Random(1)
    with Load(server) as load:
        for _ in range(times(3, 200)):
            time.sleep(chance.uniform(0, 0.05))
            server.kill()
            server = serve(folder, port=port_of(server.url))
            load.advance()
    assert load.failures["cut"]
    load.check()


def test_a_retry_after_a_lost_reply_appends_nothing(site):
    with (
        Relay(port_of(site.url), every(5, b"201 Created")) as relay,
        Load(site, [f"http://127.0.0.1:{relay.port}"]) as load,
    ):
        until(lambda: load.advance() and relay.cuts >= times(20, 1_000))
    load.check()


def test_a_retry_across_a_restart_gets_the_first_result_and_a_changed_body_is_refused(folder, serve):
    server, request = serve(folder), {"url": "/v1/runs", "headers": {"idempotency-key": "once"}}
    first = ok(server.admin.post(**request, json={"sheet": MEMO, "document": THIN}), 201)
    server.kill()
    server = serve(folder)
    server.admin.submit(MEMO, CLEAN)
    size = server.size()
    assert ok(server.admin.post(**request, json={"sheet": MEMO, "document": THIN}), 201) == first
    refused(server.admin.post(**request, json={"sheet": MEMO, "document": CLEAN}), 422, "different request")
    assert server.size() == size


@pytest.mark.watched
def test_writes_are_refused_while_files_cannot_grow_and_resume_when_they_can(tmp_path, serve):
    server = serve(Folder(tmp_path / "data"))
    unlimited = resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE)
    with Load(server) as load:
        for _ in range(times(2, 20)):
            room = (tmp_path / "data" / "ledger.db-wal").stat().st_size // 2
            resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE, (room, unlimited[1]))
            until(lambda goal=load.failures["503"] + 8: load.failures["503"] > goal)
            assert server.admin.get("/v1/runs").is_success
            resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE, unlimited)
            load.advance(30)
    load.check()


@contextmanager
def small_disk(megabytes):
    with tempfile.TemporaryDirectory() as path:
        mount = ["mount", "-t", "tmpfs", "-o", f"size={megabytes}m,mode=1777", "none", path]
        if subprocess.run(mount, capture_output=True).returncode:
            pytest.skip("mounting a tmpfs needs root")
        try:
            yield Path(path)
        finally:
            subprocess.run(["umount", "--lazy", path], check=True)


@contextmanager
def filled(disk):
    with pytest.raises(OSError, match="No space"), (disk / "ballast").open("wb", buffering=0) as ballast:
        while True:
            ballast.write(bytes(65_536))
    yield
    (disk / "ballast").unlink()


@long_only
@pytest.mark.watched
def test_sqlite_loses_nothing_on_a_full_disk(serve):
    with small_disk(128) as disk:
        server = serve(Folder(disk / "data"))
        with Load(server) as load:
            for _ in range(5):
                with filled(disk):
                    until(lambda goal=load.failures["503"] + 8: load.failures["503"] > goal)
                load.advance(50)
        load.check()


@long_only
@pytest.mark.watched
def test_postgres_loses_nothing_on_a_full_disk(tmp_path, serve):
    with small_disk(256) as disk, Postgres(within=disk) as cluster:
        server = serve(Folder(tmp_path / "data", cluster.url))
        with Load(server) as load:
            for _ in range(5):
                with filled(disk):
                    until(lambda goal=load.failures["503"] + 8: load.failures["503"] > goal)
                # PostgreSQL stops for good if it is the write-ahead log that finds no room.
                cluster.stop()
                cluster.start()
                load.advance(50)
        load.check()


def test_times_never_go_back_when_the_clock_does(site):
    approver, run = site.user("approver"), site.admin.submit(MEMO, CLEAN)
    with Load(site) as load:
        approved = ok(approver.decide(run))
        site.shift = -timedelta(hours=1)
        withdrawn = ok(approver.decide(run, "withdraw", reason="Too soon"))
        load.advance(times(20, 2_000))
    load.check()
    events = decode_entries([entry for page in site.ledger.view().pages() for entry in page])
    assert [event.time for event in events] == sorted(event.time for event in events)
    assert site.admin.report(run)["review"] == "awaiting"
    for report, review in (approved, "approved"), (withdrawn, "awaiting"):
        position = report["receipt"]["position"]
        moment = events[position - 1].time
        assert site.admin.report(run, at=moment)["review"] == review
        assert ok(site.admin.get("/v1/runs", params={"at": moment}))["position"] == position
