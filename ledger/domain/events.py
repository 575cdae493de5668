"""Every kind of event, and the entry that records one. Once released, names, fields and defaults are permanent.

An entry is one line of JSON with no free text. A field at its default is left out. Each run has a stream of its own;
everything else (keys, people, tokens, sheets, holds) is in the one stream `ledger`.
"""

import re
import sys
from collections.abc import Iterable, Sequence
from functools import reduce
from operator import or_
from typing import Literal, TypeVar

import msgspec

from ledger.errors import Unproven
from sheets.errors import Unsupported
from sheets.model import Tier
from sheets.outcomes import Evidence, GapCause, Source, Status, SubcheckStatus

NOW = sys.maxsize
"""A position after every other."""
ENTRY_BYTES = 65_535
REGISTRY_STREAM = "ledger"
OPERATOR = "operator"
"""The actor of what is done with the signing key and the database in hand, not with a token."""

Role = Literal["admin", "author", "submitter", "approver", "auditor", "relay", "gate"]
PrincipalKind = Literal["human", "service"]
Decision = Literal["approve", "reject", "escalate", "withdraw"]
SheetDecision = Literal["accept", "reject"]
WaiverKind = Literal["accepted_risk", "not_an_issue"]
CautionKind = Literal["earlier_rejection", "fewer_assessed", "older_version", "older_reader", "vouched_outcomes"]


class Caution(msgspec.Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True, gc=False):
    """Something that an approver must weigh, and the earlier run that it comes from, if any."""

    kind: CautionKind
    run: str | None = None


class Signed(msgspec.Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True, gc=False):
    """A person's own signature of a command, and the `previous` in its statement. See `statements`."""

    signature: bytes
    previous: int = 0


class Event(
    msgspec.Struct,
    frozen=True,
    kw_only=True,
    tag_field="type",
    omit_defaults=True,
    forbid_unknown_fields=True,
    gc=False,
):
    """What every entry has. The ledger fills in all but `content` when it appends."""

    position: int = 0
    stream: str = ""
    version: int = 0
    time: str = ""
    actor: str = ""
    end: int = 0
    """The position of the last event of the same command."""
    token: str | None = None
    """The id of the actor's token, on a command's first event in each stream."""
    serial: int = 0
    """Counts the commands of one sheet; see `numbering`."""
    content: dict[str, bytes] | None = None
    """The digest of each part that is stored apart, by name."""


EventType = TypeVar("EventType", bound=Event)


class LedgerCreated(Event, frozen=True, kw_only=True, tag="LedgerCreated"):
    """The first event."""

    format: int
    origin: str
    key: str


class LedgerUpgraded(Event, frozen=True, kw_only=True, tag="LedgerUpgraded"):
    """Later entries are in this format."""

    format: int


class KeyRotated(Event, frozen=True, kw_only=True, tag="KeyRotated"):
    """A new key signs from this commit on. `statement` is the old key's word for it."""

    key: str
    statement: str


class RestoreRecorded(Event, frozen=True, kw_only=True, tag="RestoreRecorded"):
    """The log was set back, and the history under the `abandoned` checkpoint is given up. Content: reason."""

    abandoned: str


class ClockCorrected(Event, frozen=True, kw_only=True, tag="ClockCorrected"):
    """Time goes back here, from `until`. The entries from position `first` on were dated ahead. Content: reason.

    They were written between `after`, the date of the entry before them, and this event.
    """

    first: int
    after: str
    until: str


class PrincipalCreated(Event, frozen=True, kw_only=True, tag="PrincipalCreated"):
    """A person or a service. `identity` is a digest of an OpenID issuer and subject. Content: name."""

    principal: str
    kind: PrincipalKind
    roles: tuple[Role, ...]
    owner: str | None = None
    identity: bytes | None = None


class PrincipalChanged(Event, frozen=True, kw_only=True, tag="PrincipalChanged"):
    """A principal's whole standing from now on."""

    principal: str
    roles: tuple[Role, ...]
    disabled: bool = False
    identity: bytes | None = None


class RolesScoped(Event, frozen=True, kw_only=True, tag="RolesScoped"):
    """A principal's roles, from now on, for the sheets that match a pattern.

    Each pattern has an entry of its own, so that evidence of some sheets need not name any other.
    """

    principal: str
    pattern: str
    roles: tuple[Role, ...]


class AliasesSet(Event, frozen=True, kw_only=True, tag="AliasesSet"):
    """The other names by which a run may give a principal as an author, from now on. Content: aliases, one a line."""

    principal: str


class AccountLinked(Event, frozen=True, kw_only=True, tag="AccountLinked"):
    """A person followed an invitation, which is this event's token, and signs in with this OpenID account."""

    principal: str
    identity: bytes


class PrincipalErased(Event, frozen=True, kw_only=True, tag="PrincipalErased"):
    """The content of the earlier events about a principal is gone. Content: reason."""

    principal: str


class PersonalKeyAdded(Event, frozen=True, kw_only=True, tag="PersonalKeyAdded"):
    """A key that a person signs with. `proof` is its own signature of this, and `signature` that of an earlier key."""

    principal: str
    change: int
    """Counts the changes to this person's keys."""
    key: str
    passkey: bytes | None = None
    """The id of its WebAuthn credential."""
    proof: bytes | None = None
    signature: bytes | None = None


class PersonalKeyRemoved(Event, frozen=True, kw_only=True, tag="PersonalKeyRemoved"):
    """A key stops signing, on the `signature` of one of the person's keys."""

    principal: str
    change: int
    key: str
    signature: bytes | None = None


class PersonalKeysReset(Event, frozen=True, kw_only=True, tag="PersonalKeysReset"):
    """On an admin's word, all of a person's keys stop signing. Content: reason."""

    principal: str
    change: int


class TokenIssued(Event, frozen=True, kw_only=True, tag="TokenIssued"):
    """A credential, known by the SHA-256 of its secret. A link signs in to the console once and does nothing else."""

    id: str
    principal: str
    digest: bytes
    expires: str | None = None
    link: bool = False
    invitation: bool = False
    """A link that signs nobody in by itself: it binds the OpenID account that follows it."""


class TokenRevoked(Event, frozen=True, kw_only=True, tag="TokenRevoked"):
    """A credential stops working."""

    id: str


class SheetRegistered(Event, frozen=True, kw_only=True, tag="SheetRegistered"):
    """A version of a sheet. Content: source, rules."""

    sheet: str
    sheet_version: str
    digest: bytes
    scoring_version: int


class SheetReviewed(Event, frozen=True, kw_only=True, tag="SheetReviewed"):
    """A person's decision on a version that awaits review, as set against the rules in `basis`. Content: reason."""

    sheet: str
    sheet_version: str
    decision: SheetDecision
    basis: bytes
    signed: Signed | None = None


class SheetRetired(Event, frozen=True, kw_only=True, tag="SheetRetired"):
    """A version takes no more runs."""

    sheet: str
    sheet_version: str


class HoldPlaced(Event, frozen=True, kw_only=True, tag="HoldPlaced"):
    """A run or a principal may not be erased. Content: reason."""

    id: str
    run: str | None = None
    principal: str | None = None
    sheet: str | None = None


class HoldReleased(Event, frozen=True, kw_only=True, tag="HoldReleased"):
    """A hold ends. Content: reason."""

    id: str
    sheet: str | None = None


class WaivedFinding(msgspec.Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True, gc=False):
    """How grave a waived finding was. A skipped test has no tier. `subchecks` are those that failed."""

    tier: Tier | None = None
    occurrences: int = 1
    blocker: bool = False
    missing_input: bool = False
    subchecks: tuple[str, ...] = ()


class WaiverRequested(Event, frozen=True, kw_only=True, tag="WaiverRequested"):
    """A waiver of one finding is asked for. It says all that a use needs of `run`. Content: reason, identities."""

    id: str
    kind: WaiverKind
    expires: str
    quorum: int
    run: str
    submitters: tuple[str, ...]
    sheet: str
    sheet_version: str
    scoring_version: int
    target: str | None = None
    rule: str
    subject: str
    finding: WaivedFinding


class WaiverDecided(Event, frozen=True, kw_only=True, tag="WaiverDecided"):
    """A person grants a waiver, or rejects the request for it. Content: reason."""

    id: str
    sheet: str
    decision: Literal["approve", "reject"]
    signed: Signed | None = None


class WaiverRevoked(Event, frozen=True, kw_only=True, tag="WaiverRevoked"):
    """A waiver ends. Content: reason."""

    id: str
    sheet: str


class WaiversErased(Event, frozen=True, kw_only=True, tag="WaiversErased"):
    """The content of the waivers that were requested from a run is gone. That run's erasure follows."""

    run: str
    sheet: str


WaiverEvent = WaiverRequested | WaiverDecided | WaiverRevoked


class RunSubmitted(Event, frozen=True, kw_only=True, tag="RunSubmitted"):
    """Work to be judged. Content, each optional: document, subjects, blocked, file, attachment.N and their names.

    Named documents are the parts document.N, in the order of `documents`.
    """

    sheet: str
    sheet_version: str
    newer_version: str | None = None
    owner: str | None = None
    target: str | None = None
    reference: str | None = None
    labels: dict[str, str] | list[str] | None = None
    supersedes: str | None = None
    chain: str | None = None
    """The first of the runs that superseded one another up to this one, unless that is `supersedes`."""
    blocked: bool = False
    reader: str | None = None
    scoring_version: int = 1
    tool_exit: int | None = None
    incomplete: GapCause | None = None
    scanners: tuple[str, ...] = ()
    authors: tuple[str, ...] = ()
    documents: dict[str, str] | None = None
    """The reader of each document that came as a file, by its name. That of the part `document` is empty."""


class ReportAdded(Event, frozen=True, kw_only=True, tag="ReportAdded"):
    """A further tool's report, in a submission or in a later command. Content: file, file.name, incomplete, subjects.

    The fields mean what a submission's do for its own `file`. The outcomes of a command follow all of its reports.
    """

    reader: str
    owner: str | None = None
    tool_exit: int | None = None
    """On a command's first event: how the tool that wrote its reports exited."""
    incomplete: GapCause | None = None
    """Why the report is not whole. The tool's own message is content."""
    scanners: tuple[str, ...] = ()
    """The tools whose scans in this report ran to their end."""


ReportEvent = RunSubmitted | ReportAdded


class WaiverUse(msgspec.Struct, frozen=True, forbid_unknown_fields=True, gc=False):
    """The waiver behind an excuse, and those whose grants counted for it."""

    id: str
    granters: tuple[str, ...]


class RuleOutcomeRecorded(Event, frozen=True, kw_only=True, tag="RuleOutcomeRecorded"):
    """How one rule came out for one subject. Content: detail, identities, and on a command's first event its reason."""

    rule: str
    subject: str
    status: Status
    evidence: Evidence
    source: Source
    tier: Tier | None = None
    missing_input: bool = False
    blocker: bool = False
    subchecks: dict[str, SubcheckStatus] | None = None
    occurrences: int = 1
    """How many of a report's results, or of the engine's breaches, a failure stands for."""
    excused: bool = False
    """An approver's word in place of what a tool's report left open."""
    waiver: WaiverUse | None = None
    signed: Signed | None = None


class ApprovalRecorded(Event, frozen=True, kw_only=True, tag="ApprovalRecorded"):
    """A person's decision on the run as it stood at `basis`. Content: reason."""

    decision: Decision
    basis: bytes
    on_behalf_of: str | None = None
    despite: tuple[Caution, ...] = ()
    """The cautions that stood when an approval was given."""
    signed: Signed | None = None

    @property
    def person(self) -> str:
        """Whose decision it is."""
        return self.on_behalf_of or self.actor


class RunSuperseded(Event, frozen=True, kw_only=True, tag="RunSuperseded"):
    """A newer run takes this one's place."""

    by: str


class RunErased(Event, frozen=True, kw_only=True, tag="RunErased"):
    """The content of the run's earlier events, and of holds on it, is gone. Content: reason."""


EVENTS = tuple(Event.__subclasses__())
"""Every kind of event that this release knows."""


class UnknownEvent(Event, frozen=True, kw_only=True):
    """Stands for an entry that a newer release wrote. It can be hashed and placed, and no fold will take it."""

    cause: str


def sheet_named(event: Event) -> str | None:
    """The sheet that an event is about, where it says. A registry event that does is scoped and numbered by it."""
    return getattr(event, "sheet", None)


def signature_of(event: Event) -> Signed | None:
    """The signature that a command's first event carries, if it is signed."""
    return getattr(event, "signed", None)


def person_behind(event: Event) -> str:
    """Whose act an event is: its actor's, unless a relay passed it on."""
    return event.person if type(event) is ApprovalRecorded else event.actor


def commands_of(events: Iterable[EventType]) -> list[list[EventType]]:
    """Events in log order, by command."""
    commands: list[list[EventType]] = []
    end = None
    for event in events:
        if event.end == end:
            commands[-1].append(event)
        else:
            commands.append([event])
            end = event.end
    return commands


def check_known(events: Sequence[Event]) -> None:
    """Raise if a newer release wrote one of these."""
    if UnknownEvent in set(map(type, events)):
        first = next(event for event in events if type(event) is UnknownEvent)
        raise Unsupported(f"the entry needs a newer release: {first.cause}", f"position {first.position}")


_decoder = msgspec.json.Decoder(reduce(or_, EVENTS))
_UNKNOWN = re.compile(r"Invalid (enum )?value|Object contains unknown field")
encode_entry = msgspec.json.Encoder().encode


def decode_entry(entry: bytes) -> Event:
    """Read an entry. An unknown type, field or word makes it an `UnknownEvent`, and is never skipped."""
    try:
        try:
            event: Event = _decoder.decode(entry)
        except msgspec.ValidationError as error:
            if not _UNKNOWN.match(str(error)):
                raise
            fields = msgspec.json.decode(entry).items()
            common = {name: value for name, value in fields if name in Event.__struct_fields__}
            event = msgspec.convert(common | {"cause": ascii(str(error))[1:-1][:200]}, UnknownEvent)
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        start = ascii(entry[:70].decode(errors="replace"))
        raise Unproven(f"the entry that starts {start} is damaged: {ascii(str(error))[1:200]}") from None
    return event


def decode_block(lines: bytes, count: int) -> list[Event]:
    """Read entries that were stored together, one to a line."""
    try:
        events: list[Event] = _decoder.decode_lines(lines)
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError):
        events = []
    return events if len(events) == count else decode_entries(lines.split(b"\n"))


def decode_entries(entries: Sequence[bytes]) -> list[Event]:
    """Read many entries."""
    try:
        return list(map(_decoder.decode, entries))
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError):
        return list(map(decode_entry, entries))
