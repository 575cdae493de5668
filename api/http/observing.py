"""Request ids, the structured log and Prometheus metrics. None of them ever holds a token, a query or content."""

import asyncio
import logging
import os
import re
import sys
import time
import traceback
from collections.abc import Callable, Iterator
from contextlib import suppress
from contextvars import ContextVar
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cache
from itertools import count
from typing import Any

import msgspec
from litestar import Router, get
from litestar.types import ASGIApp, Receive, Send
from prometheus_client import REGISTRY, CollectorRegistry, Histogram, generate_latest
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.multiprocess import MultiProcessCollector
from prometheus_client.registry import Collector

from api.http.call import Bearer, Call, Given, quick
from api.http.replies import TEXT, Reply
from api.notices.metrics import NoticeMetrics
from api.service.queries import Queries
from ledger.domain.access import PEOPLE_READERS, require_on
from ledger.storage.sightings import Standing

METRICS_FOLDER = "PROMETHEUS_MULTIPROC_DIR"

_REQUEST_SECONDS = Histogram(
    "verdict_request_seconds",
    "Time to answer a request",
    ("method", "route", "status"),
    buckets=(0.002, 0.01, 0.05, 0.25, 1, 5, 30),
)
_METHODS = {"GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "OPTIONS"}
_NO_SNIFF = [(b"x-content-type-options", b"nosniff")]
_NO_SNIFF_NO_STORE = [*_NO_SNIFF, (b"cache-control", b"no-store")]
_GIVEN_ID = re.compile(rb"[A-Za-z0-9-]{8,64}")
_request_id: ContextVar[str | None] = ContextVar("request_id", default=None)
_encode = msgspec.json.Encoder().encode


class Observed:
    """Wraps the application: gives each request an id, and logs and times it."""

    def __init__(self, app: ASGIApp, *, log_requests: bool) -> None:
        self._app = app
        self._log_requests = log_requests
        self._prefix, self._numbers = os.urandom(5).hex().encode(), count(1)
        self._lines: list[bytes] = []

    async def __call__(self, scope: Any, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await self._app(scope, receive, send)
            return self._flush()
        started, status = time.perf_counter(), 0
        request_id = scope["state"]["sent"].get(b"x-request-id")
        if not (request_id and _GIVEN_ID.fullmatch(request_id)):
            request_id = b"%b-%d" % (self._prefix, next(self._numbers))
        _request_id.set(request_id.decode())

        async def send_marked(message: Any) -> None:
            nonlocal status
            if message["type"] == "http.response.start":
                status = message["status"]
                more = _NO_SNIFF if scope["path"].startswith("/static/") else _NO_SNIFF_NO_STORE
                message["headers"] = [*message["headers"], (b"x-request-id", request_id), *more]
            await send(message)

        try:
            await self._app(scope, receive, send_marked)
        finally:
            seconds = time.perf_counter() - started
            method, route = scope["method"] if scope["method"] in _METHODS else "other", scope.get("path_template", "")
            _timer(method, route, status).observe(seconds)
            if self._log_requests:
                self._log({"method": method, "route": route, "status": status, "ms": int(seconds * 1e5) / 100})
        return None

    def _log(self, fields: dict[str, Any]) -> None:
        """Lines wait a moment, to share one write."""
        if not self._lines:
            asyncio.get_running_loop().call_later(0.05, self._flush)
        self._lines.append(_line("info", "request", fields))

    def _flush(self) -> None:
        lines, self._lines = self._lines, []
        with suppress(OSError):  # There is nowhere left to say that the log's disk is full.
            sys.stderr.buffer.write(b"".join(lines))
            sys.stderr.flush()


class JsonFormatter(logging.Formatter):
    """One line of JSON for each record. Of an exception it keeps type and frames: the message may be content."""

    def format(self, record: logging.LogRecord) -> str:
        fields: dict[str, Any] = {}
        if record.exc_info and (error := record.exc_info[1]):
            frames = [
                f"{frame.filename}:{frame.lineno} {frame.name}" for frame in traceback.extract_tb(error.__traceback__)
            ]
            fields = {"error": type(error).__name__, "frames": frames}
        return _line(record.levelname.lower(), record.getMessage().strip(), fields).decode().rstrip()


@get("/metrics", guards=[Bearer(*PEOPLE_READERS)], gives={TEXT: bytes})
@quick
def get_metrics(request: Call, queries: Given[Queries]) -> Reply:
    """Metrics, in the Prometheus text format. They count the work of all sheets, so a scoped role does not do."""
    require_on(queries.principal, None, *PEOPLE_READERS)
    registry = REGISTRY
    if METRICS_FOLDER in os.environ:
        MultiProcessCollector(registry := CollectorRegistry())  # type: ignore[no-untyped-call]
    gauges = {
        "verdict_log_size": ("Events in the log", queries.view.head.size),
        "verdict_writes_waiting": (
            "Commands in the write queue of the worker that answered",
            request.node.queue.waiting,
        ),
    }
    lines = (f"# HELP {name} {text}\n# TYPE {name} gauge\n{name} {value}\n" for name, (text, value) in gauges.items())
    witnesses = _Witnesses(request.node.offering.standings(), queries.view.head.size)
    notices = NoticeMetrics(request.node.deliveries.standings(), request.node.ledger.clock())
    return Reply(b"".join(map(generate_latest, (registry, witnesses, notices))) + "".join(lines).encode(), TEXT)


@dataclass(frozen=True)
class _Witnesses(Collector):
    standings: list[tuple[str, Standing]]
    size: int

    def collect(self) -> Iterator[GaugeMetricFamily]:
        gauges: dict[str, tuple[str, Callable[[Standing], int]]] = {
            "up": ("Whether the last offer was answered well", lambda one: bool(one.time) and not one.fault),
            "behind": ("Events that it has not vouched for", lambda one: max(self.size - one.size, 0)),
            "last_seen_seconds": ("The time of its last cosignature or timestamp", lambda one: one.time),
        }
        for name, (text, measure) in gauges.items() if self.standings else ():
            family = GaugeMetricFamily(f"verdict_witness_{name}", text, labels=["witness"])
            for witness, standing in self.standings:
                family.add_metric([witness], int(measure(standing)))
            yield family


@cache
def _timer(method: str, route: str, status: int) -> Histogram:
    return _REQUEST_SECONDS.labels(method, route, status)


def _line(level: str, message: str, fields: dict[str, Any]) -> bytes:
    head = {"time": datetime.now(UTC), "level": level, "message": message, "request_id": _request_id.get()}
    return _encode(head | fields) + b"\n"


router = Router("/", route_handlers=[get_metrics], tags=["observing"])
