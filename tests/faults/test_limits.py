"""Each limit refuses under a memory cap, and the largest request that is allowed does not stall small ones."""

import json
import resource
import select
import socket
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import pytest

from ledger.storage.folder import Folder
from sheets import limits
from tests.faults.load import PATIENCE, Load, until
from tests.faults.relay import port_of
from tests.site import CLEAN, MEMO, MEMO_SHEET, Process, ok, refused, sheet_of

MEMORY = 1024 * 2**20
"""The server's heap and stacks. Past it an allocation fails, which would show as a 500 or a dead server."""
REPORTED = {"id": "r", "reported": True}


def cap(server, memory=MEMORY):
    resource.prlimit(server.process.pid, resource.RLIMIT_DATA, (memory, memory))
    server.admin.register(sheet_of(REPORTED))
    return server


@pytest.fixture(scope="module")
def capped(tmp_path_factory):
    with Process(Folder(tmp_path_factory.mktemp("capped") / "data")) as server:
        server.admin.register(MEMO_SHEET)
        yield cap(server)


def a_run(**fields):
    return "/v1/runs", json.dumps({"sheet": "s", **fields}).encode()


def a_document(text):
    return "/v1/runs", b'{"sheet":"s","document":%b}' % text


def a_sheet(slug, *rules):
    return "/v1/sheets", json.dumps(sheet_of(*rules, slug=slug)).encode()


def a_body(size):
    return a_document(b'"%b"' % (b"x" * (size - len(a_document(b'""')[1]))))


LIMITS = {
    "body": (limits.BODY_BYTES, a_body, "64 MB"),
    "nesting": (limits.NESTING, lambda n: a_document(b"[" * (n - 1) + b"]" * (n - 1)), "100 levels"),
    "outcomes": (
        limits.OUTCOMES,
        lambda n: a_run(outcomes=[{"rule": "r", "subject": str(i), "status": "fail"} for i in range(n)]),
        "200,000",
    ),
    "implied outcomes": (limits.OUTCOMES, lambda n: a_run(subjects=list(map(str, range(n)))), "200,000"),
    "labels": (limits.LABELS, lambda n: a_run(labels={f"k{i}": "v" for i in range(n)}), "20 labels"),
    "sub-checks": (
        limits.SUBCHECKS,
        lambda n: a_sheet("a", REPORTED | {"subchecks": [f"c{i}" for i in range(n)]}),
        "100",
    ),
    "rules": (
        limits.RULES,
        lambda n: a_sheet("b", *({"id": f"r{i}", "expr": f"a > {i} or b < c + {i} * d"} for i in range(n))),
        "20,000",
    ),
    "expression": (
        limits.EXPRESSION_CHARS,
        lambda n: a_sheet("c", {"id": "e", "expr": f'x == "{"y" * (n - 7)}"'}),
        "4,000",
    ),
    "identifier": (limits.IDENTIFIER_CHARS, lambda n: a_run(target="t" * n), "2,000"),
    "digits": (limits.NUMBER_DIGITS, lambda n: a_document(b"9" * n), "400 digits"),
    "exponent": (limits.NUMBER_EXPONENT, lambda n: a_document(b"1e%d" % n), "±400"),
}
FAR_PAST = {"nesting": 20_000, "digits": 10**7, "exponent": 10**15, "expression": 5 * 10**6, "labels": 10**5}


def post(server, request):
    path, body = request
    return server.admin.post(path, content=body, timeout=120)


@pytest.mark.parametrize("name", LIMITS)
def test_past_a_limit_is_refused_by_name_and_appends_nothing(capped, name):
    (most, make, saying), size = LIMITS[name], capped.size()
    for amount in {most + 1, FAR_PAST.get(name, most + 1)}:
        refused(post(capped, make(amount)), 413 if name == "body" else 422, saying)
    assert capped.size() == size


@pytest.mark.parametrize("name", [name for name in LIMITS if LIMITS[name][0] < limits.RULES])
def test_at_a_limit_is_accepted(capped, name):
    most, make, _ = LIMITS[name]
    assert ok(post(capped, make(most)), 201)["receipt"]


@pytest.mark.parametrize("name", ["body", "outcomes", "rules"])
def test_small_writes_keep_flowing_while_the_largest_request_is_handled(folder, serve, name):
    server, (most, make, _) = cap(serve(folder)), LIMITS[name]
    request = make(most)
    with Load(server, writers=2) as load:
        before = server.size()
        receipt = ok(post(server, request), 201)["receipt"]
    overtook = [small for small in load.receipts.values() if before < small["position"] < receipt["position"]]
    assert len(overtook) > 4, "a stalled server would let through only the writes that were in hand"
    assert not load.failures
    load.check()


def test_large_bodies_take_turns_so_that_together_they_fit_in_memory(tmp_path, serve):
    # Each of these takes about half of the cap while it is decoded.
    server, request = cap(serve(Folder(tmp_path / "data"))), a_document(b"[%b0]" % (b"1.0," * 3_500_000))
    with ThreadPoolExecutor(3) as threads:
        assert [answer.status_code for answer in threads.map(post, [server] * 3, [request] * 3)] == [201] * 3


def test_a_body_of_unstated_length_is_cut_off_at_the_limit(capped):
    refused(capped.admin.post("/v1/runs", content=(b" " * 2**20 for _ in range(65))), 413, "64 MB")


def test_stalled_bodies_that_fill_the_budget_give_way_and_small_ones_are_served(capped):
    def stall():
        connection = socket.create_connection(("127.0.0.1", port_of(capped.url)))
        head = f"POST /v1/runs HTTP/1.1\r\nhost: x\r\nauthorization: Bearer {capped.admin.token}\r\n"
        connection.sendall(f"{head}content-length: {limits.BODY_BYTES}\r\n\r\n".encode() + bytes(limits.BODY_BYTES - 9))
        return connection

    with ExitStack() as connections:
        stalled = [connections.enter_context(stall()) for _ in range(4)]
        [answered], _, _ = select.select(stalled, [], [], PATIENCE)
        assert answered.recv(12) == b"HTTP/1.1 408"
        capped.admin.submit(MEMO, CLEAN)
    until(lambda: post(capped, a_body(4 * 2**20)).status_code == 201)
