"""The log: its entries, keys, checkpoint and proofs."""

import asyncio
from collections.abc import AsyncIterator
from typing import Annotated

import msgspec
from litestar import Router, get
from litestar.params import FromPath

from api.http.call import Bearer, Call, Given, quick
from api.http.parameters import NoQuery, Position
from api.http.replies import JSON_LINES, TEXT, Reply, Streamed
from api.http.requests import bearer_token, whole_number
from api.schemas import Hashes, Keys
from api.service.queries import Queries
from projections.feed import Placed
from sheets.errors import VerdictError

EVENT_STREAM = "text/event-stream"
_POLL_SECONDS = 0.1
_QUIET_POLLS = 100
_AT_ONCE = 1_000


class EventsQuery(NoQuery, frozen=True):
    """The entries that follow a position."""

    after: Position = 0
    limit: Annotated[int, msgspec.Meta(ge=1, le=10_000)] = 1_000


class ConsistencyQuery(NoQuery, frozen=True):
    """Two sizes of the tree. Without `to`, the present one."""

    old: Position = msgspec.field(name="from")
    to: Position | None = None


@get("/v1/events", guards=[Bearer("auditor")], gives={JSON_LINES: bytes, EVENT_STREAM: bytes})
@quick
def list_events(request: Call, queries: Given[Queries], params: Given[EventsQuery]) -> Reply | Streamed:
    """Entries, byte for byte, one to a line. `Accept: text/event-stream` follows the log, from `Last-Event-ID`."""
    if EVENT_STREAM.encode() not in request.sent.get(b"accept", b""):
        return Reply(
            b"".join(entry + b"\n" for _, entry in queries.entries_after(params.after, params.limit)), JSON_LINES
        )
    resumed = request.sent.get(b"last-event-id")
    after = whole_number(resumed.decode("latin-1"), "Last-Event-ID") if resumed else params.after
    queries.view.checked(after, "Last-Event-ID" if resumed else "after")
    return Streamed(_follow(request, after), EVENT_STREAM, [(b"x-accel-buffering", b"no")])


async def _follow(call: Call, after: int) -> AsyncIterator[bytes]:
    """Positions have no holes and commit in order, so asking for what follows the last one misses nothing."""
    secret, quiet = bearer_token(call.sent), 0
    yield b"retry: 1000\n\n"
    while not call.node.stopping:
        try:
            entries, after = await call.node.lanes.quick.run(_next_entries, call, secret, after)
        except VerdictError:
            return  # The client reconnects, and is then told what is wrong.
        if entries:
            yield b"".join(b"id: %d\ndata: %b\n\n" % placed for placed in entries)
            quiet = 0
        else:
            quiet += 1
            yield b"" if quiet % _QUIET_POLLS else b": still here\n\n"
            await asyncio.sleep(_POLL_SECONDS)


def _next_entries(call: Call, secret: str, after: int) -> tuple[list[Placed], int]:
    """What follows a position, and how far the log has then been looked through."""
    queries = call.node.queries(secret)
    entries = queries.entries_after(after, _AT_ONCE)
    return entries, entries[-1][0] if len(entries) == _AT_ONCE else queries.view.position


@get("/v1/log/key", guards=[Bearer()], gives={TEXT: bytes})
@quick
def get_key(queries: Given[Queries]) -> Reply:
    """The verifier key that signs now. Pin it once, by a way that you trust."""
    return Reply(f"{queries.view.registry.keys[-1]}\n".encode(), TEXT)


@get("/v1/log/keys", guards=[Bearer()])
@quick
def list_keys(queries: Given[Queries]) -> Keys:
    """Every key so far, with the signed statements that lead from each to the next."""
    return Keys(queries.view.registry.keys, queries.view.registry.rotations)


@get("/v1/log/checkpoint", guards=[Bearer()], gives={TEXT: bytes})
@quick
def get_checkpoint(queries: Given[Queries]) -> Reply:
    """The latest signed checkpoint (C2SP tlog-checkpoint)."""
    return Reply(queries.view.head.checkpoint.encode(), TEXT)


@get("/v1/log/proof/{position:str}", guards=[Bearer()], gives={TEXT: bytes})
@quick
def get_proof(queries: Given[Queries], position: FromPath[str]) -> Reply:
    """The proof that the entry at a position is under the latest checkpoint (C2SP tlog-proof)."""
    return Reply(queries.view.proof(whole_number(position, "position")).encode(), TEXT)


@get("/v1/log/consistency", guards=[Bearer()])
@quick
def get_consistency(queries: Given[Queries], params: Given[ConsistencyQuery]) -> Hashes:
    """The proof that the tree of size `to` grew from that of size `from`."""
    return Hashes(queries.view.consistency(params.old, queries.view.head.size if params.to is None else params.to))


router = Router(
    "/", route_handlers=[list_events, get_key, list_keys, get_checkpoint, get_proof, get_consistency], tags=["log"]
)
