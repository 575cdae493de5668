"""The log: its entries, keys, checkpoint and proofs."""

import time
from collections.abc import AsyncIterator, Iterator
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
from sheets.watching import charge_bytes

EVENT_STREAM = "text/event-stream"
_QUIET_SECONDS = 10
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
        queries.view.checked(params.after, "after")
        lines = _lines(queries, params.after, params.limit)
        return Streamed(lines, JSON_LINES) if params.limit > _AT_ONCE else Reply(b"".join(lines), JSON_LINES)
    resumed = request.sent.get(b"last-event-id")
    after = whole_number(resumed.decode("latin-1"), "Last-Event-ID") if resumed else params.after
    queries.view.checked(after, "Last-Event-ID" if resumed else "after")
    return Streamed(_follow(request, after), EVENT_STREAM, [(b"x-accel-buffering", b"no")])


def _lines(queries: Queries, after: int, limit: int) -> Iterator[bytes]:
    while limit and (entries := queries.entries_after(after, min(limit, _AT_ONCE))):
        after, limit = entries[-1][0], limit - len(entries)
        lines = b"".join(entry + b"\n" for _, entry in entries)
        charge_bytes(len(lines))
        yield lines


async def _follow(call: Call, after: int) -> AsyncIterator[bytes]:
    """Positions have no holes and commit in order, so asking for what follows the last one misses nothing."""
    node, secret = call.node, bearer_token(call.sent)
    yield b"retry: 1000\n\n"
    spoke = time.monotonic()
    while not node.stopping:
        try:
            entries, after = await node.lanes.following.run(_next_entries, call, secret, after)
        except VerdictError:
            return  # The client reconnects, and is then told what is wrong.
        if entries or time.monotonic() - spoke >= _QUIET_SECONDS:
            yield b"".join(b"id: %d\ndata: %b\n\n" % placed for placed in entries) or b": still here\n\n"
            spoke = time.monotonic()
        if len(entries) < _AT_ONCE and not node.stopping:
            await node.ledger.watch.beyond(after, _QUIET_SECONDS)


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
