"""What every call rests on: the connection, the log, and receipts checked against a pinned key."""

import time
from collections.abc import Iterator
from contextlib import suppress
from typing import Any, Protocol, Self, TypeVar
from urllib.parse import quote

import msgspec

from api import schemas
from api.transport import Query, Transport
from ledger.errors import Unavailable, Unproven
from ledger.tlog.checkpoints import Checkpoint, check_proof, follow_rotations, open_checkpoint
from ledger.tlog.growth import check_growth
from ledger.tlog.notes import Verifier
from projections.report import Receipt
from projections.summary import RunFilter
from sheets.decoding import encode_json
from sheets.errors import Invalid


class _Written(Protocol):
    @property
    def receipt(self) -> Receipt | None: ...


W = TypeVar("W", bound=_Written)
At = int | str | None

ALL_RUNS = RunFilter()


class Connection:
    """One principal's connection to a ledger."""

    def __init__(self, url: str, token: str, *, key: str | None = None, patience: float = 30) -> None:
        self.transport = Transport(url, token, patience)
        self._keys = [Verifier.parse(key)] if key else []

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.transport.close()

    def entries(self, after: int = 0, limit: int = 1_000) -> list[bytes]:
        """Entries of the log, byte for byte."""
        return self.transport.send("GET", "/v1/events", {"after": after, "limit": limit}).content.split(b"\n")[:-1]

    def follow(self, after: int = 0) -> Iterator[bytes]:
        """Every entry after a position, without end, with no gap or repeat across reconnections."""
        while True:
            headers = {"accept": "text/event-stream", "last-event-id": str(after)}
            with suppress(Unavailable), self.transport.stream("/v1/events", headers=headers) as response:
                rest = b""
                for chunk in response.iter_bytes():
                    *messages, rest = (rest + chunk).split(b"\n\n")
                    for message in messages:
                        if message.startswith(b"id: "):
                            position, _, entry = message[4:].partition(b"\ndata: ")
                            after = int(position)
                            yield entry
            time.sleep(0.5)

    def log_text(self, *names: str) -> str:
        """The `key`, the `checkpoint`, or a `proof` and its position, as the server gives it."""
        return self.transport.send("GET", path("log", *names)).text

    def key(self) -> str:
        """The verifier key that signs now, as the server gives it."""
        return self.log_text("key").strip()

    def keys(self) -> schemas.Keys:
        """Every key so far, with the statements that lead from each to the next."""
        return self.transport.get(schemas.Keys, "/v1/log/keys")

    def proof(self, position: int) -> str:
        """The proof that the entry at a position is in the log, as the server gives it."""
        return self.log_text("proof", str(position))

    def checkpoint(self) -> Checkpoint:
        """The latest checkpoint, which the pinned key or one that it leads to must have signed."""
        return self._open(self.log_text("checkpoint"))

    def check_growth(self, kept: Checkpoint, now: Checkpoint) -> None:
        """Raise "rolled back" or "forked" unless the log only grew between two checkpoints."""
        check_growth(kept, now, self.consistency)

    def consistency(self, old_size: int, size: int) -> list[bytes]:
        """The proof that the tree of one size grew from that of another, as the server gives it."""
        return self.transport.get(schemas.Hashes, "/v1/log/consistency", {"from": old_size, "to": size}).hashes

    def check_receipt(self, receipt: Receipt) -> None:
        """Raise unless the pinned key signed the receipt's checkpoint, and its leaf is in that log at its position."""
        signed, proof = self._open(receipt.checkpoint), self.proof(receipt.position)
        self._open(proof.partition("\n\n")[2])
        if signed.size < receipt.position:
            raise Unproven("its checkpoint ends before its position", "receipt")
        self.check_growth(signed, check_proof(proof, receipt.leaf_hash, receipt.position, *self._keys))

    def _open(self, note: str) -> Checkpoint:
        if not self._keys:
            raise Invalid("is needed to check a signature; pin the ledger's verifier key", "key")
        with suppress(Unproven):
            return open_checkpoint(note, *self._keys)
        self._keys += follow_rotations(self._keys[-1], self.keys().rotations)[1:]
        return open_checkpoint(note, *self._keys)

    def _write(self, shape: type[W], method: str, route: str, body: Any = b"", key: str | None = None) -> W:
        content = body if isinstance(body, bytes) else encode_request(body)
        return self._checked(self.transport.write(shape, method, route, key, content=content))

    def _checked(self, answer: W) -> W:
        if self._keys and answer.receipt:
            self.check_receipt(answer.receipt)
        return answer


def path(*segments: str) -> str:
    """A route under /v1. Whatever a segment holds, it stays one segment."""
    if bad := [segment for segment in segments if not segment.strip(".") or "/" in segment]:
        raise Invalid(f"{bad[0]!r} is not an id or a sheet's name")
    return "/v1/" + "/".join(quote(segment, safe="@", errors="replace") for segment in segments)


def filter_query(chosen: RunFilter, **more: str | int | None) -> Query:
    """A filter as query parameters."""
    return {**msgspec.to_builtins(chosen), **more}


def encode_request(value: Any) -> bytes:
    """A request as JSON."""
    try:
        return encode_json(value)
    except UnicodeEncodeError:
        raise Invalid("some of the text is not valid Unicode") from None
