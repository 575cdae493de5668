"""Statements: the text that a person signs. Once released, it is permanent. docs/signatures.md shows each kind.

A statement is never stored. The signer writes it from what they mean to do, and the writer and the verifier write it
again from the entries. It has free text only as the salted digests in those entries, so erasure leaves it whole.
"""

from collections.abc import Iterable, Sequence
from typing import Protocol

import msgspec

from ledger.domain.events import (
    ApprovalRecorded,
    Event,
    PersonalKeyAdded,
    PersonalKeyRemoved,
    RuleOutcomeRecorded,
    SheetReviewed,
    WaiverDecided,
)
from ledger.tlog.notes import to_base64

Line = tuple[str, str | int | bytes | None]


class Signatory(msgspec.Struct, frozen=True):
    """A person at a ledger, which is known by its first key.

    `previous` is the position of their last decision on the run, or outside a run of their last signed one, or 0.
    """

    ledger: str
    person: str
    previous: int = 0


class WaiverTerms(Protocol):
    """What a waiver says, as both its request and its view have it."""

    @property
    def kind(self) -> str: ...
    @property
    def run(self) -> str: ...
    @property
    def rule(self) -> str: ...
    @property
    def subject(self) -> str: ...
    @property
    def expires(self) -> str: ...


def of_decision(by: Signatory, run_id: str, event: ApprovalRecorded) -> str:
    """An approval, a rejection, an escalation or a withdrawal. Who carries it is no part of it."""
    despite = (("despite", " ".join(filter(None, (caution.kind, caution.run)))) for caution in event.despite)
    return _of_act(by, event.decision, event, ("run", run_id), ("basis", event.basis), *despite)


def of_settlement(by: Signatory, run_id: str, basis: bytes, outcomes: Sequence[RuleOutcomeRecorded]) -> str:
    """Outcomes that an approver records on the run as it stood at `basis`."""
    lines = (line for outcome in outcomes for line in _of_outcome(outcome))
    return _of_act(by, "settle", outcomes[0], ("run", run_id), ("basis", basis), *lines)


def of_waiver(by: Signatory, event: WaiverDecided, terms: WaiverTerms, basis: bytes) -> str:
    """Granting a waiver, or rejecting the request whose entry has the hash `basis`."""
    action = "grant-waiver" if event.decision == "approve" else "reject-waiver"
    finding = f"{_quoted(terms.rule)} {_quoted(terms.subject)}"
    lines = ("kind", terms.kind), ("run", terms.run), ("finding", finding), ("expires", terms.expires)
    return _of_act(by, action, event, ("waiver", event.id), *lines, ("basis", basis))


def of_sheet_review(by: Signatory, event: SheetReviewed) -> str:
    """Accepting or rejecting a change of rules."""
    version = f"{event.sheet}@{event.sheet_version}"
    return _of_act(by, f"{event.decision}-rules", event, ("sheet", version), ("basis", event.basis))


def of_key_change(ledger: str, event: PersonalKeyAdded | PersonalKeyRemoved) -> str:
    """A key that comes or goes. Changes are counted, not placed, so that one holds when a restore repeats it."""
    action = "add-key" if type(event) is PersonalKeyAdded else "remove-key"
    passkey = [("passkey", event.passkey)] if type(event) is PersonalKeyAdded and event.passkey else []
    return _text(Signatory(ledger, event.principal), action, [("key", event.key), *passkey, ("change", event.change)])


def _of_outcome(outcome: RuleOutcomeRecorded) -> Iterable[Line]:
    """A signer need not have the sheet, so what only the sheet gives is left out. The verifier derives it again."""
    derived = outcome.subchecks is not None and outcome.status != "error"
    results = [f"{_quoted(name)}={result}" for name, result in sorted((outcome.subchecks or {}).items())]
    marks = [
        "by-subchecks" if derived else outcome.status,
        *(["inferred"] if outcome.evidence == "inferred" else []),
        *(["blocker"] if outcome.blocker else []),
        *(result for result in results if not result.endswith("=not_run")),
    ]
    yield "outcome", " ".join([_quoted(outcome.rule), _quoted(outcome.subject), *marks])
    if detail := (outcome.content or {}).get("detail"):
        yield "detail", detail


def _of_act(by: Signatory, action: str, first: Event, *lines: Line) -> str:
    return _text(by, action, [*lines, ("reason", (first.content or {}).get("reason")), ("previous", by.previous)])


def _text(by: Signatory, action: str, lines: list[Line]) -> str:
    lines = [("statement", 1), ("ledger", by.ledger), ("person", by.person), ("action", action), *lines]
    return "".join(f"{name} {_word(value)}\n" for name, value in lines)


def _word(value: str | int | bytes | None) -> str:
    word = "none" if value is None else to_base64(value) if isinstance(value, bytes) else str(value)
    return _quoted(word) if "\n" in word else word


def _quoted(text: str) -> str:
    return msgspec.json.encode(text).decode()
