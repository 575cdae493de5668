"""Cutting connections that stall where ASGI cannot see them: in a request's head, or with an answer unread.

uvicorn limits neither. This stands between it and the socket, and uses only asyncio's interface of a protocol.
"""

import asyncio
from collections.abc import Callable
from typing import Any, cast

from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

HEAD_SECONDS = 20.0
HEAD_BYTES = 2**20
"""What may arrive besides bodies. It is generous because the start of a body comes before its request is seen."""
LOOK_SECONDS = 0.5
_GATHERED_BYTES = 64 * 1024
"""Up to this much may wait for the loop's turn to end, so that an answer's head and body share a system call."""


class Connection(asyncio.Protocol):
    """uvicorn makes one for each client. Its requests find it as `connection` in their state."""

    def __init__(self, *, app_state: dict[str, Any], **options: Any) -> None:
        self._http = HttpToolsProtocol(app_state=app_state | {"connection": self}, **options)
        self._loop = asyncio.get_running_loop()
        self._requests = 0
        self._expected = HEAD_BYTES
        self._head_since: float | None = self._loop.time()
        self._unread_since: float | None = None
        self._patience: Callable[[], float] = lambda: HEAD_SECONDS
        self._body_check: Callable[[], None] | None = None
        self._timer: asyncio.TimerHandle | None = None

    def begin(self, patience: Callable[[], float], length: int) -> None:
        """A request's head is whole, and states this length. `patience` says for how long its answer may lie unread."""
        self._requests += 1
        self._head_since, self._patience = None, patience
        self._expected = max(self._expected, HEAD_BYTES) + length

    def expect(self, size: int) -> None:
        """Let this many more bytes of a body arrive."""
        self._expected += size

    def check_body(self, check: Callable[[], None] | None) -> None:
        """Call this at each look from now on, which spares a request a timer of its own."""
        self._body_check = check
        self._look_soon()

    def end(self) -> None:
        """The request has been answered."""
        self._requests -= 1
        self._look_soon()

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast("asyncio.Transport", transport)
        self._transport.set_write_buffer_limits(_GATHERED_BYTES, 0)
        self._http.connection_made(self._transport)
        self._look_soon()

    def data_received(self, data: bytes) -> None:
        self._expected -= len(data)
        if self._expected < 0:
            self._transport.abort()
            return
        if not self._requests and self._head_since is None:
            self._head_since = self._loop.time()
            self._look_soon()
        self._http.data_received(data)

    def pause_writing(self) -> None:
        self._unread_since = self._loop.time()
        self._look_soon()
        self._http.pause_writing()

    def resume_writing(self) -> None:
        self._unread_since = None
        self._http.resume_writing()

    def connection_lost(self, exc: Exception | None) -> None:
        if self._timer:
            self._timer.cancel()
        self._http.connection_lost(exc)

    def _look_soon(self) -> None:
        if self._timer is None:
            self._timer = self._loop.call_later(LOOK_SECONDS, self._look)

    def _look(self) -> None:
        self._timer = None
        if self._body_check:
            self._look_soon()
            self._body_check()
        if self._unread_since is None and self._transport.get_write_buffer_size():
            # This pauses the transport until all is sent, so the end of an answer cannot lie unread unnoticed.
            self._transport.set_write_buffer_limits(0)
            self._transport.set_write_buffer_limits(_GATHERED_BYTES, 0)
        for since, most in ((self._head_since, HEAD_SECONDS), (self._unread_since, self._patience())):
            if since is not None and self._loop.time() - since > most:
                self._transport.abort()
            elif since is not None:
                self._look_soon()
