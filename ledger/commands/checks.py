"""What several commands ask of their input."""

import os
from collections.abc import Sequence

from ledger.domain.content import Draft
from ledger.domain.events import ApprovalRecorded, SheetReviewed
from ledger.domain.volume import check_volume
from ledger.errors import Conflict
from sheets import limits
from sheets.errors import Invalid, TooLarge
from sheets.model import Sheet
from sheets.watching import charge

_STEPS_TO_RECORD = 100
_FEW_EVENTS = 100


def optional_reason(reason: str | None, field: str = "reason") -> str | None:
    """A reason exactly as it was given. A blank one is none."""
    if reason is not None and len(reason) > limits.REASON_CHARS:
        raise Invalid(f"is {len(reason):,} characters long; the limit is {limits.REASON_CHARS:,}", field)
    return reason if reason and not reason.isspace() else None


def required_reason(reason: str | None, field: str = "reason") -> str:
    """A reason that is not blank."""
    if given := optional_reason(reason, field):
        return given
    raise Invalid("must say why", field)


def new_id(prefix: str) -> str:
    """An id for a principal, token or hold."""
    return f"{prefix}_{os.urandom(8).hex()}"


def weigh(sheet: Sheet, drafts: Sequence[Draft]) -> None:
    """Count what these events will cost the writer, and refuse too much before it is encoded under the lock."""
    charge(_STEPS_TO_RECORD * len(drafts))
    if len(drafts) > _FEW_EVENTS:
        check_volume(sheet, [event for event, _ in drafts])
        if (size := sum(len(part) for _, parts in drafts for part in parts)) > limits.COMMAND_CONTENT_BYTES:
            most = limits.COMMAND_CONTENT_BYTES
            raise TooLarge(f"the files and details of this request come to {size:,} bytes; the limit is {most:,}")


def check_no_news(decisions: Sequence[ApprovalRecorded | SheetReviewed], person: str, seen: int | None) -> None:
    """Raise if a decision came after the position that a person read, since a basis covers no decision.

    Another's assent is let pass, so that a quorum can sign at one time.
    """
    if seen is None:
        return
    for later in decisions:
        by = later.person if isinstance(later, ApprovalRecorded) else later.actor
        if later.position > seen and (later.decision not in ("approve", "accept") or by == person):
            raise Conflict(f"a decision to {later.decision} was recorded since this was read; read it again", "seen")
