"""Running the application under uvicorn, in this process or in several."""

import asyncio
import gc
import logging
import multiprocessing
import os
import signal
import socket
import sys
import threading
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, closing, suppress
from dataclasses import replace
from functools import partial
from tempfile import TemporaryDirectory
from types import FrameType
from typing import Any

import uvicorn
from litestar import Litestar
from litestar.types import ASGIApp
from uvicorn.supervisors import Multiprocess

from api.http.app import Lifespan, create_app
from api.http.connections import Connection
from api.http.observing import METRICS_FOLDER, JsonFormatter
from api.service.node import Node
from api.service.wiring import open_ledger, start_ledger
from api.settings import Settings, address
from api.web.astray import answer_astray
from api.web.console import console_router
from ledger.application import Ledger
from ledger.errors import Unavailable
from ledger.machine import cores_at_hand, memory_at_hand
from sheets.errors import Invalid, VerdictError

_WORKING_SECONDS, _ANSWERING_SECONDS, _LIVING_SECONDS = 10, 15, 28
"""After a signal to stop: when requests' work is abandoned, when their answers are, and when the process is killed."""
_MOST_WORKERS = 4
"""By default. Workers take turns to commit, so more would mostly wait, and each may take 16 database connections."""
_WORKER_BYTES = 2 * 10**9
_LOGGING = {
    "version": 1,
    "disable_existing_loggers": False,
    "formatters": {"json": {"()": JsonFormatter}},
    "handlers": {"stderr": {"class": "logging.StreamHandler", "formatter": "json"}},
    "root": {"handlers": ["stderr"], "level": "WARNING"},
}


def default_workers() -> int:
    """One for each core at hand, as far as there is memory for each to be handling the largest request."""
    return max(min(cores_at_hand(), memory_at_hand() // _WORKER_BYTES, _MOST_WORKERS), 1)


def serve(settings: Settings, announce: Callable[[str], None]) -> None:
    """Serve until a signal says to stop. `announce` gets the address, once the ledger is open and the port is ours."""
    with listen(settings.host, settings.port) as listener:
        with closing(start_ledger(settings.folder, origin=settings.origin)) as ledger:
            ledger.keyring.signer(ledger.view().registry.keys[-1])
            # A crash may have come between an erasure's commit and its scrub.
            with suppress(Unavailable):
                ledger.database.scrub()
        announce(address_of(listener, settings.host))
        config = uvicorn.Config(
            partial(build, replace(settings, port=listener.getsockname()[1])),
            factory=True,
            workers=settings.workers,
            loop="uvloop",
            http=Connection,
            ws="none",
            lifespan="on",
            access_log=False,
            server_header=False,
            log_config=_LOGGING,
            proxy_headers=False,
            timeout_keep_alive=75,
            timeout_graceful_shutdown=_ANSWERING_SECONDS,
            timeout_worker_healthcheck=60,
        )
        if settings.workers == 1:
            # uvicorn raises the signal again once it has stopped. By then all is well, so it must not kill us.
            for stop in (signal.SIGINT, signal.SIGTERM):
                signal.signal(stop, lambda *_: None)
            uvicorn.Server(config).run([listener])
        else:
            with TemporaryDirectory(prefix="verdict-metrics-") as metrics:
                # A new Python would import first from the working folder.
                os.environ |= {METRICS_FOLDER: metrics, "PYTHONSAFEPATH": "1"}
                Multiprocess(config, [listener]).run()


def build(settings: Settings) -> ASGIApp:
    """The application of one worker."""
    node = Node(
        open_ledger(settings.folder),
        _open_standby(settings),
        settings.observers,
        settings.destinations,
        settings.console_url,
    )
    node.ledger.view()
    return assemble(node, settings, partial(_lifespan, node))


def assemble(node: Node, settings: Settings, lifespan: Lifespan) -> ASGIApp:
    """The API and the console over one node."""
    console = console_router(with_demo=settings.demo_secret is not None)
    return create_app(node, console, answer_astray(console), lifespan, settings)


def _open_standby(settings: Settings) -> Ledger | None:
    if settings.standby is None:
        return None
    try:
        return open_ledger(replace(settings.folder, database_url=settings.standby), standby=True)
    except VerdictError as error:
        logging.getLogger("verdict").warning("long reads will use the primary, since the standby fails: %s", error)
        return None


@asynccontextmanager
async def _lifespan(node: Node, app: Litestar) -> AsyncIterator[None]:
    for stop in (signal.SIGINT, signal.SIGTERM):
        signal.signal(stop, partial(_note_stop, node, asyncio.get_running_loop(), signal.getsignal(stop)))
    if parent := multiprocessing.parent_process():
        threading.Thread(target=_stop_with, args=(parent,), daemon=True).start()
    # What start-up made is never garbage, and requests make few cycles: spare the collector both.
    gc.freeze()
    gc.set_threshold(20_000, 20, 100)
    # A small write takes the GIL dozens of times, and by default waits 5 ms for each while a large one is decided.
    sys.setswitchinterval(0.0005)
    try:
        yield
    finally:
        await node.close()


def _note_stop(node: Node, loop: asyncio.AbstractEventLoop, handler: Any, number: int, frame: FrameType | None) -> None:
    """uvicorn waits for open answers before it stops, so those that would go on must learn of the signal first."""
    if not node.stopping:
        node.stopping = True
        # A thread that is stuck outside Python cannot be stopped, and nothing that was acknowledged needs it.
        signal.alarm(_LIVING_SECONDS)
        loop.call_soon_threadsafe(node.stop)
        loop.call_soon_threadsafe(loop.call_later, _WORKING_SECONDS, node.capacity.abandon_work)
    handler(number, frame)


def _stop_with(parent: multiprocessing.process.BaseProcess) -> None:
    parent.join()
    os.kill(os.getpid(), signal.SIGTERM)


def listen(host: str, port: int) -> socket.socket:
    """A socket that listens. Port 0 takes any that is free."""
    try:
        listener = socket.create_server(
            (host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET, backlog=2048
        )
    except OSError as error:
        raise Invalid(f"cannot listen on {host}:{port}: {os.strerror(error.errno or 0)}", "port") from None
    listener.set_inheritable(True)
    return listener


def address_of(listener: socket.socket, host: str) -> str:
    """The URL at which a socket listens."""
    return address(host, listener.getsockname()[1])
