"""Requests that are allowed and costly, and a way to see what they do to a server and to its other callers.

Each takes a server and a scale, and returns what it was answered. At scale 1 they are the benchmark's.
"""

import json
import os
import resource
import socket
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import urlsplit

import httpx

from tests.site import CLEAN, MEMO, User, ok, sheet_of

MB = 2**20
MEMORY_CAP = 3 * 2**30
EACH = {"id": "each", "math": {"each": "calculations"}}
CHECKLIST = {"id": "c", "checklist": True}
SLOW_DRAFT = json.dumps(
    sheet_of({"id": "e", "expr": "all(sum(a * b for a in l) >= 0 for b in l)"}, slug="slow")
).encode()


def capped():
    """For `preexec_fn`: past the cap, the server's allocations fail."""
    resource.setrlimit(resource.RLIMIT_DATA, (MEMORY_CAP, MEMORY_CAP))


def peak_megabytes(pid):
    return int(Path(f"/proc/{pid}/status").read_text().split("VmHWM:")[1].split()[0]) >> 10


def cpu_seconds(pid):
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


@dataclass
class Others:
    """The seconds that each probe, quick read and small write took, and those that were refused."""

    seconds: dict = field(default_factory=lambda: {"probe": [], "read": [], "write": []})
    refused: list = field(default_factory=list)


@contextmanager
def meanwhile(site):
    """Keep sending small requests, at least one of each kind, while the block runs."""
    others, done, user = Others(), threading.Event(), User(site.url, site.admin.token)
    run = user.submit(MEMO, CLEAN)
    kinds = {
        "probe": lambda: user.get("/readyz"),
        "read": lambda: user.get(f"/v1/runs/{run['id']}"),
        "write": lambda: user.post("/v1/runs", json={"sheet": MEMO, "document": CLEAN}),
    }

    def keep_sending(kind):
        while not (others.seconds[kind] and done.wait(0.05)):
            started, answer = time.perf_counter(), kinds[kind]()
            others.seconds[kind].append(time.perf_counter() - started)
            others.refused += [] if answer.is_success else [answer.text]

    with ThreadPoolExecutor(len(kinds)) as pool:
        senders = [pool.submit(keep_sending, kind) for kind in kinds]
        try:
            yield others
        finally:
            done.set()
    for sender in senders:
        sender.result()


def open_request(site, line, *headers, body=b""):
    """A socket that has sent a request's head and this much of its body, and reads nothing unless it is told to."""
    connection = socket.socket()
    connection.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4096)
    connection.settimeout(120)
    connection.connect(("127.0.0.1", urlsplit(site.url).port))
    lines = [f"{line} HTTP/1.1", "host: localhost", f"authorization: Bearer {site.admin.token}", *headers, "", ""]
    with suppress(ConnectionError):
        connection.sendall("\r\n".join(lines).encode())
        connection.sendall(body)
    return connection


def read_to_the_end(connection):
    """What came before the server closed or cut the connection."""
    received = bytearray()
    with connection, suppress(ConnectionError):
        while data := connection.recv(MB):
            received += data
    return bytes(received)


def _sheet(site, slug, *rules):
    return site.admin.post("/v1/sheets", json=sheet_of(*rules, slug=slug), timeout=300)


def _decide(site, slug, rules, document=b"{}", **fields):
    """Register, submit and replay, for as long as the server goes along."""
    answers = [_sheet(site, slug, *rules)]
    if answers[-1].is_success:
        head = json.dumps({"sheet": slug, **fields}).encode()[:-1]
        answers.append(site.admin.post("/v1/runs", content=b'%b,"document":%b}' % (head, document), timeout=300))
    if answers[-1].is_success:
        answers.append(site.admin.get(f"/v1/runs/{answers[-1].json()['id']}/replay", timeout=300))
    return answers


def _at_once(count, send):
    with ThreadPoolExecutor(count) as pool:
        return list(pool.map(lambda _: send(), range(count)))


def _crowd(site):
    headers = site.admin.headers
    return httpx.Client(base_url=site.url, headers=headers, timeout=300, limits=httpx.Limits(max_connections=None))


def _own_formulas(count, formula, inputs):
    entries = [{"name": f"c{number}", "formula": formula, "inputs": inputs, "result": 1} for number in range(count)]
    return json.dumps({"calculations": entries}).encode()


def _long_run(site, slug, outcomes, status="pass"):
    ok(_sheet(site, slug, {"id": "r", "reported": True}))
    stated = [{"rule": "r", "subject": f"s{number}", "status": status} for number in range(outcomes)]
    return site.admin.post("/v1/runs", json={"sheet": slug, "outcomes": stated}, timeout=300)


def recursive_schema(site, scale):
    """A recursive `anyOf`, and a document 20 deep with a bad leaf"""
    branch = {"type": "object", "properties": {"a": {"$ref": "#"}}}
    schema, depth = {"anyOf": [branch, branch | {"required": ["a"]}, branch | {"minProperties": 1}]}, int(20 * scale)
    return _decide(site, "any-of", [{"id": "s", "schema": schema}], b'{"a":' * depth + b"1" + b"}" * depth)


def doubling_draft(site, scale):
    """A backtest of 45 nested `allOf: [$ref, $ref]`"""
    depth = int(45 * scale)
    levels = {f"d{n}": {"allOf": [{"$ref": f"#/$defs/d{n + 1}"}] * 2} for n in range(depth)}
    schema = {"$ref": "#/$defs/d0", "$defs": levels | {f"d{depth}": {"type": "object"}}}
    return [site.admin.post("/v1/backtests", json=sheet_of({"id": "s", "schema": schema}, slug=MEMO), timeout=300)]


def close_decimals(site, scale):
    """`uniqueItems` over 1,200 decimals that differ past float precision"""
    numbers = ",".join(f"1.{number:030}" for number in range(int(1_200 * scale)))
    return _decide(site, "unique", [{"id": "u", "schema": {"uniqueItems": True}}], f"[{numbers}]".encode())


def untaken_branches(site, scale):
    """1,000 own formulas with a costly branch that is not taken, and their replay"""
    formula = "x if true else sum(sum(sum(a for a in l) for b in l) for c in l)"
    return _decide(site, "branch", [EACH], _own_formulas(int(1_000 * scale), formula, {"x": 1, "l": [1] * 100}))


def slow_runs(site):
    """Record runs whose backtest takes minutes."""
    ok(_sheet(site, "slow", CHECKLIST))
    line = json.dumps({"run": {"sheet": "slow", "document": {"l": list(range(400))}}})
    ok(site.admin.post("/v1/batches", content=f"{line}\n" * 1_000))


def slow_backtest(site):
    return open_request(site, "POST /v1/backtests", f"content-length: {len(SLOW_DRAFT)}", body=SLOW_DRAFT)


def abandoned_backtests(site, scale):
    """Six slow backtests, whose callers leave after two seconds"""
    slow_runs(site)
    with ExitStack() as callers:
        for _ in range(max(int(6 * scale), 3)):
            callers.enter_context(slow_backtest(site))
        time.sleep(2 * min(scale, 1))
    return [site.admin.post("/v1/backtests?target=none", content=SLOW_DRAFT)]


def squared_text(site, scale):
    """An own formula of 7 KB that would make gigabytes of text"""
    inputs = {"t": "t" * int(5_000 * scale), "l": [1] * int(650 * scale)}
    return _decide(site, "text", [EACH], _own_formulas(1, "len(text([[t for a in l] for b in l]))", inputs))


def nested_comprehension(site, scale):
    """A duplicate check by nested comprehension over 1,400 ids"""
    rule = {"id": "d", "expr": "all(len([b for b in ids if b == a]) == 1 for a in ids)"}
    return _decide(site, "nested", [rule], json.dumps({"ids": list(range(int(1_400 * scale)))}).encode())


def wide_batch(site, scale):
    """A batch of 1,000 tiny runs under 5,000 rules"""
    answers = [_sheet(site, "wide", *({"id": f"r{n}", "expr": "x > 0"} for n in range(int(5_000 * min(scale, 4)))))]
    lines = b'{"run":{"sheet":"wide","document":{"x":1}}}\n' * int(1_000 * min(scale, 1))
    return [*answers, site.admin.post("/v1/batches", content=lines, timeout=300)]


def many_bodies(site, scale):
    """45 bodies of 4 MB at once"""
    ok(_sheet(site, "bodies", CHECKLIST))
    body = b'{"sheet":"bodies","document":[' + b"1.0," * int(MB * min(scale, 1) - 9) + b"1]}"
    with _crowd(site) as crowd:
        return _at_once(max(int(45 * scale), 9), lambda: crowd.post("/v1/runs", content=body))


def list_of_numbers(site, scale):
    """One list of numbers of 64 MB"""
    ok(_sheet(site, "numbers", CHECKLIST))
    pieces = [b'{"sheet":"numbers","document":[', *[b"1.0," * (MB // 4 - 1)] * int(64 * scale), b"1]}"]
    length = {"content-length": str(sum(map(len, pieces)))}
    return [site.admin.post("/v1/runs", content=iter(pieces), headers=length, timeout=300)]


def long_subjects(site, scale):
    """2,000 rules × 100 subjects of 2,000 characters"""
    rules = [{"id": f"r{number}", "reported": True} for number in range(2_000)]
    return _decide(site, "subjects", rules, subjects=[f"{number:02000}" for number in range(int(100 * scale))])


def one_more_outcome(site, scale):
    """One more outcome on a run of 50,000, twenty times, of which half are refused"""
    answers = [_long_run(site, "long", int(50_000 * min(scale, 4)) - 10)]
    run = ok(answers[0])
    for number in range(10):
        answers += [site.admin.record(run, "r", status, subject=f"new{number}") for status in ("pass", "fail")]
    return answers


def long_reads(site, scale):
    """Every way to read a run of 20,000 findings, twice and all at once"""
    run = ok(_long_run(site, "read", int(20_000 * scale), "fail"))["id"]
    paths = [f"/v1/runs/{run}{part}" for part in ("", "/replay", "/pdf", "/bundle")]
    paths += [f"/v1/exports/runs?sheet=read&format={name}" for name in ("xlsx", "oscal", "jsonl")]
    paths += [f"/v1/comparisons?before={run}&after={run}", "/v1/exceptions"]
    with _crowd(site) as crowd, ThreadPoolExecutor(2 * len(paths)) as pool:
        return list(pool.map(crowd.get, 2 * paths))


def stalled_uploads(site, scale):
    """Three uploads that stall near their end, and then a large one"""
    ok(_sheet(site, "after", CHECKLIST))
    start = b" " * int(63 * MB * min(scale, 1))
    stalled = _at_once(
        max(int(3 * scale), 3), lambda: open_request(site, "POST /v1/runs", f"content-length: {64 * MB}", body=start)
    )
    answer = site.admin.post("/v1/runs", json={"sheet": "after", "document": "d" * 8 * MB})
    for connection in stalled:
        connection.close()
    return [answer]


def run_with_attachment(site, size):
    files = {"run": (None, json.dumps({"sheet": MEMO})), "attachment": ("a", os.urandom(size))}
    return ok(site.admin.post("/v1/runs", files=files))


def unread_downloads(site, scale):
    """30 downloads of 60 MB that are never read, and then one that is"""
    run = run_with_attachment(site, int(60 * MB * min(scale, 1)))
    paths = [f"/v1/runs/{run['id']}/{part}" for part in ("files/attachment.1", "bundle")]
    with ExitStack() as unread:
        for path in paths * max(int(15 * scale), 2):
            unread.enter_context(open_request(site, f"GET {path}"))
        return [site.admin.get(paths[0])]


def half_headers(site, scale):
    """100 requests that stop halfway through a header, until the server hangs up"""
    connections = [socket.create_connection(("127.0.0.1", urlsplit(site.url).port), 60) for _ in range(100 * scale)]
    for connection in connections:
        connection.sendall(b"GET /healthz HTTP/1.1\r\nhost: local")
    assert not any(map(read_to_the_end, connections))
    return [site.admin.get("/healthz")]


@contextmanager
def following(site, count):
    """So many followers, which start at the end of the log."""
    line = f"GET /v1/events?after={site.size()}"
    with ExitStack() as stack:
        yield [stack.enter_context(open_request(site, line, "accept: text/event-stream")) for _ in range(count)]


def idle_followers(site, scale):
    """200 followers of the log for five seconds"""
    with following(site, int(200 * scale)):
        time.sleep(5 * min(scale, 1))
    return [site.admin.get("/healthz")]


COSTLY = [
    recursive_schema,
    doubling_draft,
    close_decimals,
    untaken_branches,
    abandoned_backtests,
    squared_text,
    nested_comprehension,
    wide_batch,
    many_bodies,
    list_of_numbers,
    long_subjects,
    one_more_outcome,
    long_reads,
    stalled_uploads,
    unread_downloads,
    half_headers,
    idle_followers,
]
