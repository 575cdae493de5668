"""Several nodes and workers on one database, the write queue, and stopping."""

import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import replace

import httpx
import pytest

from api.server import default_workers
from ledger.domain.events import decode_entries
from ledger.storage.log import lock_head
from ledger.write.queue import WriteQueue
from tests.faults.load import Load, answers, times, until
from tests.site import CLEAN, MEMO, MEMO_SHEET, Site, User, folder_flags, ok, refused, verdict


def test_nodes_and_workers_that_start_at_once_on_nothing_make_one_tree(folder, serve):
    nodes = [serve(folder, "--workers", workers, wait=False) for workers in (1, 1, 2)]
    for node in nodes:
        node.wait().admin.register(MEMO_SHEET)
    with Load(nodes[0], [node.url for node in nodes], writers=6) as load:
        load.advance(times(100, 5_000))
    assert not load.failures
    load.check()
    assert nodes[2].admin.get("/v1/events").text.count("LedgerCreated") == 1
    assert len(ok(nodes[1].admin.get("/v1/principals"))["items"]) == 2


@pytest.mark.parametrize(("cores", "gigabytes", "workers"), [(1, 64, 1), (2, 8, 2), (64, 256, 4), (8, 5, 2), (8, 1, 1)])
def test_the_default_workers_follow_the_cores_as_far_as_memory_goes(cores, gigabytes, workers, monkeypatch):
    monkeypatch.setattr("api.server.cores_at_hand", lambda: cores)
    monkeypatch.setattr("api.server.memory_at_hand", lambda: gigabytes * 2**30)
    assert default_workers() == workers


def test_a_server_at_its_defaults_has_that_many_workers_and_loses_nothing(folder, serve):
    server = serve(folder, workers=None)
    with Load(server, [server.url], writers=6) as load:
        load.advance(times(100, 5_000))
    assert not load.failures
    load.check()
    spawned = subprocess.run(["pgrep", "-P", str(server.process.pid), "-f", "spawn_main"], capture_output=True)
    assert (len(spawned.stdout.split()) or 1) == default_workers()
    server.process.terminate()
    assert server.process.wait(60) == 0


def test_a_write_on_one_node_is_seen_at_once_on_another(site):
    with Site(site.folder) as other:
        for _ in range(10):
            person = site.user("submitter")
            there = User(other.url, person.token)
            run = there.submit(MEMO, CLEAN)
            assert person.report(run)["basis"] == run["basis"]
            assert ok(person.get("/v1/runs"))["items"][0]["id"] == run["id"]


def test_a_revoked_token_stops_at_once_on_every_node(site):
    with Site(site.folder) as other:
        for request in ("POST", "/v1/runs"), ("GET", "/v1/runs"):
            created = ok(site.admin.post("/v1/principals", json={"name": "CI", "roles": ["submitter"]}))
            there = User(other.url, created["token"])
            there.submit(MEMO, CLEAN)
            ok(site.admin.delete(f"/v1/tokens/{created['token_id']}"))
            refused(there.request(*request, json={"sheet": MEMO, "document": CLEAN}), 401, "revoked")


def test_running_nodes_take_up_a_rotated_key(site):
    first = site.key()
    with Site(site.folder) as other, Load(site, [site.url, other.url]) as load:
        for _ in range(2):
            assert verdict("rotate-key", *folder_flags(site.folder)).exit_code == 0
            load.advance()
        assert other.key() == site.key() != first
        assert other.admin.typed(key=first).submit(MEMO, CLEAN).receipt
    assert not load.failures
    load.check()


def test_a_node_without_the_new_key_is_not_ready_until_it_gets_the_file(site, tmp_path):
    secret = tmp_path / "secret.key"
    secret.write_bytes(site.folder.key_path.read_bytes())
    with Site(replace(site.folder, key_file=secret)) as other:
        assert verdict("rotate-key", *folder_flags(site.folder)).exit_code == 0
        refused(other.admin.get("/readyz"), 503, "does not hold")
        refused(other.admin.post("/v1/runs", json={"sheet": MEMO, "document": CLEAN}), 503, "does not hold")
        secret.write_bytes(site.folder.key_path.read_bytes())
        other.admin.submit(MEMO, CLEAN)


@contextmanager
def writes_held_up(folder):
    database = folder.connect()
    with database.session("write") as session:
        lock_head(session)
        yield
    database.close()


def post_run(server):
    with User(server.url, server.admin.token) as http:
        return http.post("/v1/runs", json={"sheet": MEMO, "document": CLEAN})


def test_a_node_that_waited_for_the_lock_sees_the_runs_and_keys_written_meanwhile(site):
    run, approver = site.admin.submit(MEMO, CLEAN), site.user("approver")

    def repeat(node):
        body = {"sheet": MEMO, "document": CLEAN}
        return ok(node.admin.post("/v1/runs", json=body, headers={"idempotency-key": "once"}))["id"]

    def reject(node):
        return len(ok(User(node.url, approver.token).decide(run, "reject", reason="no"))["approvals"])

    with Site(site.folder) as other, ThreadPoolExecutor() as threads:
        found = []
        for write in (repeat, reject):
            with writes_held_up(site.folder):
                sent = [threads.submit(write, node) for node in (site, other)]
                until(lambda: all(node.ledger.writer._lock.locked() for node in (site, other)))
                assert other.admin.get("/healthz").is_success
            found.append({request.result() for request in sent})
    assert (len(found[0]), found[1]) == (1, {1, 2})
    assert site.verify().exit_code == 0


def test_a_full_queue_answers_503_with_retry_after_and_appends_only_what_it_took(site):
    site.node.queue = WriteQueue(site.ledger.commit, most_waiting=3)
    with ThreadPoolExecutor(12) as threads:
        with writes_held_up(site.folder):
            sent = [threads.submit(post_run, site) for _ in range(12)]
            until(lambda: sum(request.done() for request in sent) >= 6)
            turned_away = post_run(site)
            refused(turned_away, 503, "already waiting")
            assert turned_away.headers["retry-after"] == "1"
            assert site.admin.get("/v1/runs").is_success
        statuses = [request.result().status_code for request in sent]
    assert set(statuses) == {201, 503}
    assert len(ok(site.admin.get("/v1/runs"))["items"]) == statuses.count(201)


def test_a_stop_drains_the_queue_and_exits_0_with_a_follower_connected(folder, serve):
    server = serve(folder)
    following = server.admin.stream("GET", "/v1/events", headers={"accept": "text/event-stream"})
    with ThreadPoolExecutor(6) as threads, following as feed:
        with writes_held_up(folder):
            sent = [threads.submit(post_run, server)]
            until(lambda: sent.append(threads.submit(post_run, server)) or len(sent) == 6)
            until(lambda: "verdict_writes_waiting 0" not in server.admin.get("/metrics").text)
            server.process.terminate()
            until(lambda: not answers(server.url, "/healthz", 200))
        assert b"LedgerCreated" in feed.read()
        acknowledged = {request.result().json()["id"] for request in sent if not request.exception()}
    assert server.process.wait(60) == 0
    assert len(acknowledged) >= 2
    assert all(isinstance(request.exception(), httpx.TransportError | None) for request in sent)
    with Site(folder) as again:
        events = decode_entries(again.admin.typed().entries())
    assert {event.stream for event in events} - {"ledger"} == acknowledged


def test_workers_stop_cleanly_under_load_and_the_next_server_carries_on(folder, serve):
    server = serve(folder, "--workers", 2)
    with Load(server) as load:
        load.advance(30)
        server.process.terminate()
        assert server.process.wait(60) == 0
        load.urls = [serve(folder).url]
        load.advance()
    load.check()
