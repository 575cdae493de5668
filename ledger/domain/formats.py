"""Formats. One fixes which events there are and what policy allows.

A ledger starts in the newest, or moves to it with a `LedgerUpgraded`. Each entry is judged by the format in force at
its position, so all that sets an older format apart is here. Policy asks for the one difference that it cares about.
"""

from collections.abc import Sequence
from functools import cache
from typing import Any

import msgspec

from ledger.domain.events import Event, Role
from sheets.errors import Invalid, Unsupported


class Format(msgspec.Struct, frozen=True, kw_only=True, eq=False):
    """Each default is the newest format's."""

    number: int
    least_scoring_version: int = 2
    """No run or sheet may fall back on an older one."""
    guards_reports: bool = True
    """What a tool's report left open takes an approver to excuse."""
    guards_succession: bool = True
    """A superseding run is the same work, under rules that are no older."""
    records_cautions: bool = True
    """An approval names the cautions that it was given despite."""
    heeds_late_objections: bool = True
    """A superseded run still takes a rejection or a withdrawal."""
    trusts_not_applicable: bool = True
    """A rule that a tool's report found not applicable needs no reason to approve."""
    numbers_commands: bool = True
    """Each sheet's commands carry a `serial`."""
    keeps_erasure_reasons: bool = True
    """An erasure leaves the reasons for earlier ones."""
    limits_volume: bool = True
    """The text of a run's outcomes has a limit."""
    holds_cover_runs: bool = True
    """A hold on a principal covers the runs in which they had a part."""
    keeps_a_way_in: bool = True
    """The last token or account with which any admin can sign in stays."""
    later_roles: tuple[Role, ...] = ()
    """The roles that came with a later format."""
    vocabulary: dict[str, str] | None = None
    """The events, each with its own fields, where they are fewer than this release has."""

    def check_vocabulary(self, events: Sequence[Event]) -> None:
        """Raise if an event, a field of one or a role came with a later format."""
        for event in events if self.vocabulary else ():
            for name, default in _later_fields(self, type(event)):
                if getattr(event, name) != default:
                    raise Invalid(f"is not part of format {self.number}", name)
            for role in set(self.later_roles).intersection(getattr(event, "roles", ())):
                raise Invalid(f"{role} is not part of format {self.number}", "roles")


_FORMATS = (
    Format(
        number=1,
        least_scoring_version=1,
        guards_reports=False,
        guards_succession=False,
        records_cautions=False,
        heeds_late_objections=False,
        trusts_not_applicable=False,
        numbers_commands=False,
        keeps_erasure_reasons=False,
        limits_volume=False,
        holds_cover_runs=False,
        keeps_a_way_in=False,
        later_roles=("gate",),
        vocabulary={
            "LedgerCreated": "format origin key",
            "LedgerUpgraded": "format",
            "KeyRotated": "key statement",
            "RestoreRecorded": "abandoned",
            "PrincipalCreated": "principal kind roles owner identity",
            "PrincipalChanged": "principal roles disabled identity",
            "PrincipalErased": "principal",
            "TokenIssued": "id principal digest expires link",
            "TokenRevoked": "id",
            "SheetRegistered": "sheet sheet_version digest scoring_version",
            "SheetRetired": "sheet sheet_version",
            "HoldPlaced": "id run principal",
            "HoldReleased": "id",
            "RunSubmitted": "sheet sheet_version newer_version owner target reference labels supersedes blocked reader",
            "RuleOutcomeRecorded": "rule subject status evidence source tier missing_input blocker subchecks",
            "ApprovalRecorded": "decision basis on_behalf_of",
            "RunSuperseded": "by",
            "RunErased": "",
        },
    ),
    Format(number=2),
)
FORMAT = _FORMATS[-1]
"""The newest, which is the only one that this release writes."""
_OF_EVERY_ENTRY = "position stream version time actor end token content"


def format_of(number: int) -> Format:
    """The format of that number."""
    if number < 1:
        raise Invalid(f"there is no format {number}")
    if number > FORMAT.number:
        raise Unsupported(f"format {number} needs a newer release; this one has up to {FORMAT.number}")
    return _FORMATS[number - 1]


@cache
def _later_fields(older: Format, kind: type[Event]) -> list[tuple[str, Any]]:
    own = (older.vocabulary or {}).get(kind.__name__)
    if own is None:
        raise Invalid(f"a {kind.__name__} is not part of format {older.number}")
    known = f"{_OF_EVERY_ENTRY} {own}".split()
    return [(field.name, field.default) for field in msgspec.structs.fields(kind) if field.name not in known]
