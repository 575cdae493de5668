"""A witness's HTTP interface: `add-checkpoint` of C2SP tlog-witness, and an `add-rotation` of our own."""

import asyncio
import socket
from collections.abc import Iterator
from contextlib import contextmanager
from threading import Thread
from typing import Any

import uvicorn
from litestar import Litestar, Request, Response, get, post

from api.witnessing.witness import OtherSize, Witness
from ledger.errors import Forbidden, NotFound, Unproven
from sheets.errors import Unreadable, VerdictError

_MOST_BYTES = 16 * 1024
_STATUSES: dict[type[Exception], int] = {Unreadable: 400, Forbidden: 403, NotFound: 404, Unproven: 422}

_Request = Request[Any, Any, Any]


def witness_server(witness: Witness) -> uvicorn.Server:
    """A server for a witness, to be run on a listening socket."""

    @get("/")
    async def get_key() -> str:
        return f"{witness.key}\n"

    @post("/add-checkpoint", status_code=200)
    async def add_checkpoint(request: _Request) -> str:
        return await asyncio.to_thread(witness.add_checkpoint, await _text(request))

    @post("/add-rotation")
    async def add_rotation(request: _Request) -> Response[None]:
        await asyncio.to_thread(witness.add_rotation, await _text(request))
        return Response(None, status_code=204)

    app = Litestar(
        [get_key, add_checkpoint, add_rotation],
        exception_handlers={VerdictError: _refusal},
        request_max_body_size=_MOST_BYTES,
        openapi_config=None,
        logging_config=None,
    )
    config = uvicorn.Config(
        app,
        ws="none",
        log_config=None,
        access_log=False,
        server_header=False,
        timeout_keep_alive=75,
        timeout_graceful_shutdown=5,
    )
    return uvicorn.Server(config)


@contextmanager
def in_thread(witness: Witness) -> Iterator[str]:
    """Serve a witness on a free port of loopback for as long as the block lasts. It gives the address."""
    server = witness_server(witness)
    with socket.create_server(("127.0.0.1", 0)) as listener:
        url = f"http://127.0.0.1:{listener.getsockname()[1]}"
        thread = Thread(target=server.run, args=([listener],), name="witness", daemon=True)
        thread.start()
        try:
            yield url
        finally:
            server.should_exit = True
            thread.join()


async def _text(request: _Request) -> str:
    try:
        return (await request.body()).decode()
    except UnicodeDecodeError:
        raise Unreadable("the body is not UTF-8 text") from None


def _refusal(request: _Request, error: Exception) -> Response[str]:
    if isinstance(error, OtherSize):
        return Response(f"{error.size}\n", status_code=409, headers={"content-type": "text/x.tlog.size"})
    return Response(f"{error}\n", status_code=_STATUSES.get(type(error), 500), media_type="text/plain")
