"""The typed client.

    with Client("http://127.0.0.1:8000", token, key=pinned_key) as ledger:
        report = ledger.submit("loan-memo", {"deal": {...}}, target="deal-17")

Every write carries an idempotency key, so it is retried without being appended twice. A refusal is raised as a
`VerdictError`. With a pinned `key`, each receipt is checked before it is returned.
"""

import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import IO, Any, Protocol, Self, TypeVar
from urllib.parse import quote

import msgspec

from api import schemas
from api.transport import Query, Transport
from ledger.commands.drafts import File
from ledger.commands.requests import (
    DecisionRequest,
    HoldRequest,
    OutcomesRequest,
    PrincipalChange,
    PrincipalRequest,
    ReasonRequest,
    TokenRequest,
)
from ledger.domain.events import Decision
from ledger.errors import Unavailable, Unproven
from ledger.tlog.checkpoints import Checkpoint, check_proof, follow_rotations, open_checkpoint
from ledger.tlog.growth import check_growth
from ledger.tlog.notes import Verifier
from projections.backtest import Backtest
from projections.comparison import Comparison
from projections.history import History
from projections.index.listing import RunPage
from projections.replay import Replay
from projections.report import Receipt, Report
from projections.summary import RunFilter
from sheets.decoding import encode_json
from sheets.errors import Invalid
from sheets.outcomes import Reported


class _Written(Protocol):
    @property
    def receipt(self) -> Receipt | None: ...


W = TypeVar("W", bound=_Written)
At = int | str | None

_ALL_RUNS = RunFilter()


class Client:
    """One principal's connection to a ledger."""

    def __init__(self, url: str, token: str, *, key: str | None = None, patience: float = 30) -> None:
        self.transport = Transport(url, token, patience)
        self._keys = [Verifier.parse(key)] if key else []

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.transport.close()

    def submit(
        self,
        sheet: str,
        document: Any = None,
        *,
        outcomes: Sequence[Reported] = (),
        report: File | None = None,
        attachments: Sequence[File] = (),
        subjects: Sequence[str] | None = None,
        blocked: str | None = None,
        target: str | None = None,
        reference: str | None = None,
        labels: dict[str, str] | None = None,
        supersedes: str | None = None,
        idempotency_key: str | None = None,
    ) -> Report:
        """Submit a run. `document` is any JSON value, with `Decimal` for exact numbers, or JSON as `msgspec.Raw`."""
        fields = {"sheet": sheet, "document": document, "outcomes": outcomes or None, "subjects": subjects}
        fields |= {"blocked": blocked, "target": target, "reference": reference, "labels": labels}
        request = {name: value for name, value in (fields | {"supersedes": supersedes}).items() if value is not None}
        if report is None and not attachments:
            return self._write(Report, "POST", "/v1/runs", request, idempotency_key)
        parts = [("run", File("run.json", _encode(request))), *([("file", report)] if report else [])]
        parts += [("attachment", attachment) for attachment in attachments]
        files = [(name, (file.name, file.data)) for name, file in parts]
        return self._checked(self.transport.write(Report, "POST", "/v1/runs", idempotency_key, files=files))

    def submit_batch(self, lines: Sequence[bytes]) -> schemas.Batch:
        """Submit up to 1,000 runs. Each line is the JSON of a `BatchLine`."""
        return self._write(schemas.Batch, "POST", "/v1/batches", b"\n".join(lines))

    def record_outcomes(self, run_id: str, outcomes: list[Reported], reason: str | None = None) -> Report:
        """Add, settle or correct outcomes."""
        return self._write(Report, "POST", path("runs", run_id, "outcomes"), OutcomesRequest(outcomes, reason))

    def decide(
        self, run_id: str, decision: Decision, basis: bytes, reason: str | None = None, on_behalf_of: str | None = None
    ) -> Report:
        """Decide on a run. `basis` is that of the report which the person read."""
        request = DecisionRequest(decision, basis, reason, on_behalf_of)
        return self._write(Report, "POST", path("runs", run_id, "approvals"), request)

    def run(self, run_id: str, at: At = None) -> Report:
        """A run's report, now or as of a position or time."""
        return self.transport.get(Report, path("runs", run_id), {"at": at})

    def runs(
        self, chosen: RunFilter = _ALL_RUNS, *, at: At = None, limit: int = 50, cursor: str | None = None
    ) -> RunPage:
        """A page of runs, newest first."""
        return self.transport.get(RunPage, "/v1/runs", filter_query(chosen, at=at, limit=limit, cursor=cursor))

    def replay(self, run_id: str, at: At = None) -> Replay:
        """How a run's verdict was reached."""
        return self.transport.get(Replay, path("runs", run_id, "replay"), {"at": at})

    def compare(self, before: str | None, after: str, at: At = None) -> Comparison:
        """Compare two runs. With no `before`, it is the run of the same sheet and target that came before."""
        return self.transport.get(Comparison, "/v1/comparisons", {"before": before, "after": after, "at": at})

    def history(self, chosen: RunFilter, *, at: At = None, limit: int = 50, cursor: str | None = None) -> History:
        """A target's runs, in comparable segments."""
        return self.transport.get(History, "/v1/history", filter_query(chosen, at=at, limit=limit, cursor=cursor))

    def register_sheet(self, source: bytes) -> schemas.SheetView:
        """Register a sheet from its JSON or YAML."""
        return self._write(schemas.SheetView, "POST", "/v1/sheets", source)

    def retire_sheet(self, reference: str) -> schemas.SheetView:
        """Close `slug@version` to new runs."""
        return self._write(schemas.SheetView, "POST", path("sheets", reference, "retirement"))

    def sheets(self) -> schemas.Sheets:
        """Every version of every sheet."""
        return self.transport.get(schemas.Sheets, "/v1/sheets")

    def sheet(self, reference: str) -> schemas.SheetDetail:
        """One version, named as `slug` or `slug@version`."""
        return self.transport.get(schemas.SheetDetail, path("sheets", reference))

    def backtest(self, source: bytes, chosen: RunFilter = _ALL_RUNS, at: At = None) -> Backtest:
        """Decide past runs under a draft sheet."""
        response = self.transport.send("POST", "/v1/backtests", filter_query(chosen, at=at), content=source)
        return msgspec.json.decode(response.content, type=Backtest)

    def me(self) -> schemas.PrincipalView:
        """The principal of this token."""
        return self.transport.get(schemas.PrincipalView, "/v1/me")

    def create_principal(self, request: PrincipalRequest) -> schemas.PrincipalView:
        """Create a person or a service. If the first answer was lost, the token is too: issue another."""
        return self._write(schemas.PrincipalView, "POST", "/v1/principals", request)

    def change_principal(self, principal_id: str, change: PrincipalChange) -> schemas.PrincipalView:
        """Set a principal's roles, standing or account."""
        return self._write(schemas.PrincipalView, "PATCH", path("principals", principal_id), change)

    def principals(self) -> schemas.Principals:
        """Every principal."""
        return self.transport.get(schemas.Principals, "/v1/principals")

    def issue_token(self, request: TokenRequest) -> schemas.TokenView:
        """Issue a token or a sign-in link."""
        return self._write(schemas.TokenView, "POST", "/v1/tokens", request)

    def revoke_token(self, token_id: str) -> schemas.TokenView:
        """Revoke a token."""
        return self._write(schemas.TokenView, "DELETE", path("tokens", token_id))

    def tokens(self) -> schemas.Tokens:
        """Every token, without its secret."""
        return self.transport.get(schemas.Tokens, "/v1/tokens")

    def place_hold(self, request: HoldRequest) -> schemas.HoldView:
        """Place a legal hold."""
        return self._write(schemas.HoldView, "POST", "/v1/holds", request)

    def release_hold(self, hold_id: str, reason: str) -> schemas.HoldView:
        """Release a legal hold."""
        return self._write(schemas.HoldView, "POST", path("holds", hold_id, "release"), ReasonRequest(reason))

    def holds(self) -> schemas.Holds:
        """Every legal hold."""
        return self.transport.get(schemas.Holds, "/v1/holds")

    def erase_run(self, run_id: str, reason: str) -> schemas.Erased:
        """Erase a run's content."""
        return self._write(schemas.Erased, "POST", path("runs", run_id, "erasure"), ReasonRequest(reason))

    def erase_principal(self, principal_id: str, reason: str) -> schemas.Erased:
        """Erase a principal's name."""
        return self._write(schemas.Erased, "POST", path("principals", principal_id, "erasure"), ReasonRequest(reason))

    def download(self, route: str, query: Query, into: IO[bytes]) -> None:
        """Write a bundle, an export or a stored file to a file. One that was cut short raises."""
        with self.transport.stream(route, query) as response:
            into.writelines(response.iter_bytes())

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
        signed, proof = self._open(receipt.checkpoint), self.log_text("proof", str(receipt.position))
        self._open(proof.partition("\n\n")[2])
        if signed.size < receipt.position:
            raise Unproven("its checkpoint ends before its position", "receipt")
        self.check_growth(signed, check_proof(proof, receipt.leaf_hash, receipt.position, *self._keys))

    def _open(self, note: str) -> Checkpoint:
        if not self._keys:
            raise Invalid("is needed to check a signature; pin the ledger's verifier key", "key")
        with suppress(Unproven):
            return open_checkpoint(note, *self._keys)
        self._keys += follow_rotations(self._keys[-1], self.transport.get(schemas.Keys, "/v1/log/keys").rotations)[1:]
        return open_checkpoint(note, *self._keys)

    def _write(self, shape: type[W], method: str, route: str, body: Any = b"", key: str | None = None) -> W:
        content = body if isinstance(body, bytes) else _encode(body)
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


def _encode(value: Any) -> bytes:
    try:
        return encode_json(value)
    except UnicodeEncodeError:
        raise Invalid("some of the text is not valid Unicode") from None
