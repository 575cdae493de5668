"""A load generator that is light enough to share two cores with the server, and the memos that it sends."""

import asyncio
import json
import time
from dataclasses import dataclass, field
from random import Random

import uvloop

from tests.site import MEMO


def memo(chance):
    """A lending memo of about 2 KB. About one in five fails a rule."""
    noi, loan = chance.randrange(810_000, 1_200_000), chance.randrange(7_000_000, 9_900_000)
    claims = [
        {
            "claim": f"Tenant {chance.getrandbits(48):x} pays {chance.randrange(10**5):,}",
            "evidence_reference": f"Rent roll, lease and bank receipts, page {chance.randrange(99)}",
        }
        for _ in range(16)
    ]
    return {
        "deal": {"noi": noi, "debt_service": 700_000, "loan": loan, "value": 12_000_000},
        "calculations": [
            {"name": "DSCR", "result": round(noi / 700_000, 3)},
            {"name": "LTV", "result": round(loan / 12e6, 3)},
        ],
        "claims": claims,
    }


def run_bodies(count, seed=1):
    chance = Random(seed)
    runs = (
        {"sheet": MEMO, "document": memo(chance), "target": f"deal-{chance.randrange(5_000)}"} for _ in range(count)
    )
    return [json.dumps(run, separators=(",", ":")).encode() for run in runs]


def post(path, body, token="", key=None):
    headers = {"host": "localhost", "authorization": f"Bearer {token}", "content-type": "application/json"}
    headers |= {"content-length": len(body)} | ({"idempotency-key": key} if key else {})
    lines = [f"POST {path} HTTP/1.1", *(f"{name}: {value}" for name, value in headers.items()), "", ""]
    return "\r\n".join(lines).encode() + body


@dataclass
class Result:
    seconds: float = 0
    answers: list = field(default_factory=list)
    latencies: list = field(default_factory=list)

    @property
    def rate(self):
        return len(self.answers) / self.seconds

    @property
    def p99(self):
        return sorted(self.latencies)[len(self.latencies) * 99 // 100]


class _Client(asyncio.Protocol):
    def __init__(self, requests, result):
        self.requests, self.result, self.received = requests, result, b""
        self.done = asyncio.get_running_loop().create_future()

    def connection_made(self, transport):
        self.transport = transport

    def connection_lost(self, error):
        if not self.done.done():
            self.done.set_exception(error or ConnectionError("the server hung up"))

    def send_next(self):
        self.sent = time.perf_counter()
        if request := next(self.requests, None):
            self.transport.write(request)
        else:
            self.done.set_result(None)

    def data_received(self, data):
        self.received += data
        head, gap, body = self.received.partition(b"\r\n\r\n")
        if gap and len(body) == int(head.partition(b"content-length: ")[2].partition(b"\r")[0]):
            if not head.startswith(b"HTTP/1.1 20"):
                self.done.set_exception(RuntimeError(self.received))
                return
            self.result.latencies.append(time.perf_counter() - self.sent)
            self.result.answers.append(body)
            self.received = b""
            self.send_next()


def send(url, requests, clients):
    """Send every request once, over this many kept-alive connections to a server on loopback."""

    async def run():
        loop, result, pending = asyncio.get_running_loop(), Result(), iter(requests)
        port = int(url.rpartition(":")[2])
        connected = [
            (await loop.create_connection(lambda: _Client(pending, result), "127.0.0.1", port))[1]
            for _ in range(clients)
        ]
        started = time.perf_counter()
        for client in connected:
            client.send_next()
        await asyncio.wait_for(asyncio.gather(*(client.done for client in connected)), 600)
        result.seconds = time.perf_counter() - started
        for client in connected:
            client.transport.close()
        return result

    return uvloop.run(run())
