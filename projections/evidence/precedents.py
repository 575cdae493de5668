"""Checking the cautions that approvals record against the runs before them. It takes every run of the log."""

from bisect import bisect_left, insort
from collections import defaultdict
from operator import attrgetter

import msgspec

from ledger.domain.cautions import Candidate, Line, Precedent, candidate_of, precedent_of
from ledger.domain.events import ApprovalRecorded, Caution, Event
from ledger.domain.run import Run
from ledger.errors import Unproven

_position_of = attrgetter("position")


class ReviewStep(msgspec.Struct, frozen=True, gc=False):
    """A command at `position` on a run that people have decided on, and the precedent that the run then set."""

    position: int
    submitted: int
    lines: tuple[Line, ...]
    precedent: Precedent | None
    claim: tuple[str, Candidate, tuple[Caution, ...]] | None
    """For an approval: the run, and the cautions about other runs that it records."""


def review_steps_of(run: Run, first: Event, *, cautious: bool) -> list[ReviewStep]:
    """What to remember of a command that has just been folded. `cautious` says that its format records cautions."""
    precedent, lines = precedent_of(run)
    claim = None
    if cautious and type(first) is ApprovalRecorded and first.decision == "approve":
        candidate, recorded = candidate_of(run), tuple(caution for caution in first.despite if caution.run)
        claim = (run.id, candidate, recorded) if candidate.lines or recorded else None
    return [ReviewStep(first.position, run.submitted.position, lines, precedent, claim)] if lines or claim else []


def check_review_steps(steps: list[ReviewStep]) -> None:
    """Raise unless each approval records the cautions that the precedents gave at its position."""
    book: defaultdict[Line, list[Precedent]] = defaultdict(list)

    def find(line: Line, before: int, approved: bool) -> Precedent | None:
        earlier = book[line]
        places = reversed(range(bisect_left(earlier, before, key=_position_of)))
        return next((earlier[place] for place in places if not approved or earlier[place].review == "approved"), None)

    for step in sorted(steps, key=_position_of):
        if step.claim and step.claim[1].cautions(find) != step.claim[2]:
            cause = "the approval does not record the cautions that earlier runs gave"
            raise Unproven(cause, f"run {step.claim[0]}: position {step.position}")
        for earlier in map(book.__getitem__, step.lines):
            place = bisect_left(earlier, step.submitted, key=_position_of)
            if place < len(earlier) and earlier[place].position == step.submitted:
                del earlier[place]
            if step.precedent:
                insort(earlier, step.precedent)
