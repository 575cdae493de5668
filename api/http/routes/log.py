"""The log: its entries, keys, checkpoint and proofs."""

import asyncio
from collections.abc import AsyncIterator
from typing import Annotated

import msgspec

from api.http.endpoint import Call, NoQuery, reads
from api.http.queries import Position
from api.http.replies import JSON_LINES, TEXT, Reply, Streamed
from api.http.requests import bearer_token, whole_number
from api.schemas import Hashes, Keys
from api.service.queries import Reader
from sheets.errors import VerdictError

EVENT_STREAM = "text/event-stream"
_POLL_SECONDS = 0.1
_QUIET_POLLS = 100


class EventsQuery(NoQuery, frozen=True):
    """The entries that follow a position."""

    after: Position = 0
    limit: Annotated[int, msgspec.Meta(ge=1, le=10_000)] = 1_000


class ConsistencyQuery(NoQuery, frozen=True):
    """Two sizes of the tree. Without `to`, the present one."""

    old: Position = msgspec.field(name="from")
    to: Position | None = None


@reads("/v1/events", "auditor", query=EventsQuery, gives=(JSON_LINES, EVENT_STREAM))
def list_events(reader: Reader, call: Call) -> Reply | Streamed:
    """Entries, byte for byte, one to a line. `Accept: text/event-stream` follows the log, from `Last-Event-ID`."""
    if EVENT_STREAM.encode() not in call.headers.get(b"accept", b""):
        return Reply(
            b"".join(entry + b"\n" for entry in reader.entries(call.query.after, call.query.limit)), JSON_LINES
        )
    resumed = call.headers.get(b"last-event-id")
    after = whole_number(resumed.decode("latin-1"), "Last-Event-ID") if resumed else call.query.after
    reader.view.checked(after, "Last-Event-ID" if resumed else "after")
    return Streamed(_follow(call, after), EVENT_STREAM, [(b"x-accel-buffering", b"no")])


async def _follow(call: Call, after: int) -> AsyncIterator[bytes]:
    """Positions have no holes and commit in order, so asking for what follows the last one misses nothing."""
    secret, quiet = bearer_token(call.headers), 0
    yield b"retry: 1000\n\n"
    while not call.service.stopping:
        try:
            entries = await asyncio.to_thread(lambda last: call.service.reader(secret).entries(last, 1_000), after)
        except VerdictError:
            return  # The client reconnects, and is then told what is wrong.
        if entries:
            yield b"".join(b"id: %d\ndata: %b\n\n" % numbered for numbered in enumerate(entries, after + 1))
            after, quiet = after + len(entries), 0
        else:
            quiet += 1
            yield b"" if quiet % _QUIET_POLLS else b": still here\n\n"
            await asyncio.sleep(_POLL_SECONDS)


@reads("/v1/log/key", gives=(TEXT,))
def get_key(reader: Reader, call: Call) -> Reply:
    """The verifier key that signs now. Pin it once, by a way that you trust."""
    return Reply(f"{reader.view.registry.keys[-1]}\n".encode(), TEXT)


@reads("/v1/log/keys")
def list_keys(reader: Reader, call: Call) -> Keys:
    """Every key so far, with the signed statements that lead from each to the next."""
    return Keys(reader.view.registry.keys, reader.view.registry.rotations)


@reads("/v1/log/checkpoint", gives=(TEXT,))
def get_checkpoint(reader: Reader, call: Call) -> Reply:
    """The latest signed checkpoint (C2SP tlog-checkpoint)."""
    return Reply(reader.view.head.checkpoint.encode(), TEXT)


@reads("/v1/log/proof/{position}", gives=(TEXT,))
def get_proof(reader: Reader, call: Call) -> Reply:
    """The proof that the entry at a position is under the latest checkpoint (C2SP tlog-proof)."""
    return Reply(reader.view.proof(whole_number(call.path["position"], "position")).encode(), TEXT)


@reads("/v1/log/consistency", query=ConsistencyQuery)
def get_consistency(reader: Reader, call: Call) -> Hashes:
    """The proof that the tree of size `to` grew from that of size `from`."""
    return Hashes(
        reader.view.consistency(call.query.old, reader.view.head.size if call.query.to is None else call.query.to)
    )
