"""What one request may take of a worker, and what becomes of the others meanwhile."""

import json
import signal
import socket
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from select import select
from urllib.parse import urlsplit

import pytest

from api.http.connections import Connection
from api.service import capacity
from ledger.storage.folder import Folder
from sheets import limits
from sheets.watching import charge
from tests.faults import costly
from tests.faults.costly import MB, open_request, read_to_the_end
from tests.faults.load import until
from tests.site import CLEAN, MEMO, MEMO_SHEET, Process, ok, refused, sheet_of

TESTED_APART = (costly.half_headers, costly.one_more_outcome)


@pytest.fixture(scope="module")
def worker(tmp_path_factory):
    with Process(Folder(tmp_path_factory.mktemp("costly") / "data"), preexec_fn=costly.capped) as server:
        server.admin.register(MEMO_SHEET)
        yield server


@pytest.mark.parametrize("request_", [one for one in costly.COSTLY if one not in TESTED_APART])
def test_a_costly_request_is_answered_or_refused_by_name_while_others_are_served(worker, request_):
    full_size = request_ in (costly.recursive_schema, costly.doubling_draft, costly.close_decimals, costly.squared_text)
    with costly.meanwhile(worker) as others:
        answers = request_(worker, 1 if full_size else 0.03)
    for answer in answers:
        assert answer.is_success or (answer.status_code in (413, 422) and "limit" in answer.json()["detail"])
    assert not others.refused
    assert costly.peak_megabytes(worker.process.pid) < 1_500


@pytest.fixture
def endless(monkeypatch):
    """Backtests never end by themselves. The set holds the threads that are in one as slow work."""
    working = set()

    def backtest(*_, **__):
        charge(capacity.MODERATE_STEPS + 1)
        working.add(threading.current_thread())
        try:
            while True:
                charge(0)
                time.sleep(0.01)
        finally:
            working.discard(threading.current_thread())

    monkeypatch.setattr("api.service.backtests.backtest", backtest)
    return working


def start_backtest(site):
    draft = json.dumps(MEMO_SHEET).encode()
    return open_request(site, "POST /v1/backtests", f"content-length: {len(draft)}", "connection: close", body=draft)


def test_slow_reads_keep_nothing_else_waiting_and_stop_when_their_callers_leave(lite, endless):
    with ExitStack() as callers:
        for _ in range(8):
            callers.enter_context(start_backtest(lite))
        until(lambda: len(endless) == 2)
        run = lite.admin.submit(MEMO, CLEAN | {"padding": "p" * 2 * MB})
        for path in ("/readyz", "/", "/v1/runs", f"/v1/runs/{run['id']}", f"/v1/runs/{run['id']}/bundle"):
            assert lite.admin.get(path).is_success
        assert len(endless) == 2
    until(lambda: not endless and not lite.node.capacity.busy)


def test_a_long_wait_is_refused_by_name_and_a_stopping_server_abandons_its_work(lite, endless, monkeypatch):
    monkeypatch.setattr(capacity, "WAITING_SECONDS", 0.5)
    callers = [start_backtest(lite) for _ in range(2)]
    until(lambda: len(endless) == 2)
    refused(lite.admin.post("/v1/backtests", json=MEMO_SHEET), 503, "for other slow work")
    next(iter(lite.node.capacity.busy))._watcher.get_loop().call_soon_threadsafe(lite.node.capacity.abandon_work)
    assert all(b"the server is stopping" in read_to_the_end(caller) for caller in callers)


def test_sigterm_is_obeyed_during_slow_work_and_with_a_stalled_upload(tmp_path, serve):
    server = serve(Folder(tmp_path / "data"))
    costly.slow_runs(server)
    with ExitStack() as callers:
        backtests = [callers.enter_context(costly.slow_backtest(server)) for _ in range(4)]
        callers.enter_context(open_request(server, "POST /v1/runs", "content-length: 10"))
        assert server.admin.get("/readyz").is_success
        server.process.send_signal(signal.SIGTERM)
        assert all(b"the server is stopping" in read_to_the_end(caller) for caller in backtests)
        assert server.process.wait(60) == 0


@pytest.fixture
def impatient(monkeypatch):
    monkeypatch.setattr("api.http.connections.HEAD_SECONDS", 0.3)
    monkeypatch.setattr(capacity, "SILENT_SECONDS", 0.3)


def test_half_a_header_is_timed_out_also_after_a_whole_request_and_an_endless_one_is_cut(lite, impatient, monkeypatch):
    costly.half_headers(lite, 1)
    second = open_request(lite, "GET /healthz")
    while not second.recv(4096).endswith(b"}"):
        pass
    second.sendall(b"GET /hea")
    assert read_to_the_end(second) == b""
    monkeypatch.setattr("api.http.connections.HEAD_SECONDS", 600)
    with (
        socket.create_connection(("127.0.0.1", urlsplit(lite.url).port), 60) as endless,
        pytest.raises(ConnectionError),
    ):
        endless.sendall(b"GET /healthz HTTP/1.1\r\nx: " + b"x" * 64 * MB)


def test_a_stalled_upload_is_408_and_appends_nothing(lite, impatient):
    size = lite.size()
    answer = read_to_the_end(open_request(lite, "POST /v1/runs", f"content-length: {2 * MB}", body=b" " * MB))
    assert answer.startswith(b"HTTP/1.1 408") and b"the request body stalled" in answer
    assert lite.size() == size


def test_a_body_that_trickles_is_408_too(lite, impatient):
    with open_request(lite, "POST /v1/runs", "content-length: 10000") as slow:
        for _ in range(1_000):
            if select([slow], [], [], 0.05)[0]:
                break
            slow.sendall(b" ")
        assert slow.recv(12) == b"HTTP/1.1 408"


def test_a_body_without_a_length_may_be_large_and_bodies_past_the_room_take_turns(lite, monkeypatch):
    monkeypatch.setattr(capacity, "HELD_BYTES", MB)
    body = json.dumps({"sheet": MEMO, "document": CLEAN | {"padding": "p" * 3 * MB}}).encode()
    with ThreadPoolExecutor(5) as pool:
        answers = pool.map(lambda _: lite.admin.post("/v1/runs", content=iter([body[:MB], body[MB:]])), range(5))
        assert [answer.status_code for answer in answers] == [201] * 5


@pytest.mark.parametrize("part", ["files/attachment.1", "bundle"])
def test_an_unread_download_is_cut_and_gives_back_what_it_held(lite, impatient, part):
    run = costly.run_with_attachment(lite, 16 * MB)
    unread = open_request(lite, f"GET /v1/runs/{run['id']}/{part}")
    assert unread.recv(12) == b"HTTP/1.1 200"
    until(lambda: not lite.node.capacity.busy)
    assert len(read_to_the_end(unread)) < 16 * MB


def test_a_short_answer_whose_end_lies_unread_is_cut_too(lite, impatient, monkeypatch):
    run, transports, made = costly.run_with_attachment(lite, 60_000), [], Connection.connection_made

    def narrowed(connection, transport):
        transport.get_extra_info("socket").setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, 4096)
        transports.append(transport)
        made(connection, transport)

    monkeypatch.setattr(Connection, "connection_made", narrowed)
    with socket.socket() as unread:
        unread.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4096)
        unread.connect(("127.0.0.1", urlsplit(lite.url).port))
        head = f"GET /v1/runs/{run['id']}/files/attachment.1 HTTP/1.1\r\nauthorization: Bearer {lite.admin.token}"
        unread.sendall(f"{head}\r\n\r\n".encode())
        assert unread.recv(12) == b"HTTP/1.1 200"
        until(transports[0].is_closing)
        assert len(read_to_the_end(unread)) < 60_000


def test_idle_followers_read_nothing_until_the_log_grows(lite, monkeypatch):
    looks, queries = [], lite.node.queries
    monkeypatch.setattr(lite.node, "queries", lambda credential: looks.append(1) or queries(credential))
    size = lite.size()
    with costly.following(lite, 20) as followers:
        until(lambda: len(looks) >= 2 + 2 * 20)
        time.sleep(0.5)
        assert len(looks) == 2 + 2 * 20
        lite.admin.submit(MEMO, CLEAN)
        for follower in followers:
            assert any(line.startswith(b"id: %d" % (size + 1)) for line in follower.makefile("rb"))


def test_an_item_of_an_array_that_repeats_a_key_fails_alone(lite):
    good = json.dumps({"run": {"sheet": MEMO, "document": CLEAN}})
    bad = json.dumps({"run": {"sheet": MEMO, "document": {"k": 1, "l": 2}}}).replace('"l"', '"k"')
    items = ok(lite.admin.post("/v1/batches", content=f"[{good},{bad},7,{good}]"))["items"]
    assert [item.get("verdict") or item["problem"]["status"] for item in items] == ["pending", 400, 422, "pending"]
    refused(lite.admin.post("/v1/batches", content="[" + "0," * 5_000 + "0]"), 422, "1,000 lines")


def test_a_full_batch_says_so_and_an_import_carries_on_in_another(lite, monkeypatch, tmp_path):
    monkeypatch.setattr(limits, "BATCH_OUTCOMES", 5_000)
    lite.admin.register(sheet_of(*({"id": f"r{number}", "expr": "x >= 0"} for number in range(1_000))))
    items = ok(lite.admin.post("/v1/batches", content='{"run":{"sheet":"s","document":{"x":1}}}\n' * 20))["items"]
    assert items[0]["verdict"] and (items[-1]["problem"]["status"], items[-1]["problem"]["field"]) == (413, "batch")
    (lines := tmp_path / "runs.jsonl").write_text("".join(f'{{"x":{number}}}\n' for number in range(20)))
    assert "20 runs recorded" in lite.admin.verdict("import", lines, "--sheet", "s").output
