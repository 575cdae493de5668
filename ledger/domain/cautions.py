"""Cautions: what an approver must be shown beside a run, and give a reason to approve despite.

Some follow from the run alone. The others follow from its *precedents*, the earlier runs of the same *line* that were
approved or rejected. A run is in two lines: the runs of its sheet and target (or, with no target, reference), and the
chain of runs that superseded one another.
"""

from collections.abc import Callable
from functools import lru_cache
from hashlib import sha256
from typing import Literal

import msgspec

from ledger.domain.events import Caution, RunSubmitted
from ledger.domain.run import Review, Run

Line = tuple[Literal["work", "chain"], int]
"""A kind of line, and a digest of which one."""


class Precedent(msgspec.Struct, frozen=True, gc=False, order=True):
    """A run that was submitted at `position` and is approved or rejected, with how many things it assessed."""

    position: int
    run: str
    review: Review
    assessed: int


PrecedentFinder = Callable[[Line, int, bool], Precedent | None]
"""The last precedent of a line that was submitted before a position; if the flag is set, the last approved one."""


class Candidate(msgspec.Struct, frozen=True, gc=False):
    """What is compared with the precedents, of a run that is up for approval."""

    position: int
    lines: tuple[Line, ...]
    assessed: int

    def cautions(self, find: PrecedentFinder) -> tuple[Caution, ...]:
        """The cautions that its precedents give."""
        rejected, approved = set(), []
        for line in self.lines:
            last = find(line, self.position, False)
            if last and last.review == "rejected":
                rejected.add(last)
                last = find(line, self.position, True)
            approved += [last] if last else []
        found = [Caution("earlier_rejection", precedent.run) for precedent in sorted(rejected)]
        if approved and self.assessed < max(approved).assessed:
            found.append(Caution("fewer_assessed", max(approved).run))
        return tuple(found)


def candidate_of(run: Run) -> Candidate:
    """A run as a candidate."""
    lines = _lines(run.submitted, in_chain=bool(run.submitted.supersedes))
    return Candidate(run.submitted.position, lines, run.tally.assessed if lines else 0)


def precedent_of(run: Run) -> tuple[Precedent | None, tuple[Line, ...]]:
    """The precedent that a run now sets, if any, and the lines in which later runs would look for it."""
    lines = _lines(run.submitted, in_chain=bool(run.superseded_by))
    if not lines or run.review not in ("approved", "rejected"):
        return None, lines
    return Precedent(run.submitted.position, run.id, run.review, run.tally.assessed), lines


def own_cautions(run: Run) -> tuple[Caution, ...]:
    """The cautions that follow from the run alone."""
    older: tuple[Caution, ...] = (Caution("older_version"),) if run.submitted.newer_version else ()
    if not run.has_report:
        return older
    if not run.sheet.scoring.finds_gaps:
        older += (Caution("older_reader"),)
    vouched = any(rule.vouched for rule in run.tally.alike)
    return (*older, Caution("vouched_outcomes")) if vouched else older


def cautions_of(run: Run, find: PrecedentFinder) -> tuple[Caution, ...]:
    """All cautions of a run, as an approval records them."""
    return candidate_of(run).cautions(find) + own_cautions(run)


def caution_text(caution: Caution) -> str:
    """A caution as a clause."""
    return {
        "earlier_rejection": f"the earlier run {caution.run} was rejected",
        "fewer_assessed": f"fewer things were assessed than in the last approved run, {caution.run}",
        "older_version": "a newer version of the sheet was open when the run was submitted",
        "older_reader": "an earlier release read the report, and did not notice when a tool stopped early",
        "vouched_outcomes": "some passes are the submitter's own word, and are not in the tool's report",
    }[caution.kind]


def _lines(submitted: RunSubmitted, *, in_chain: bool) -> tuple[Line, ...]:
    work = _work_line(submitted.sheet, submitted.target, submitted.reference)
    first = submitted.chain or submitted.supersedes or submitted.stream
    return (*work, ("chain", _digest(first))) if in_chain else work


@lru_cache(1024)
def _work_line(sheet: str, target: str | None, reference: str | None) -> tuple[Line, ...]:
    if target:
        return (("work", _digest(f"{sheet}\n{target}")),)
    return (("work", _digest(f"{sheet}\n\n{reference}")),) if reference else ()


def _digest(text: str) -> int:
    return int.from_bytes(sha256(text.encode()).digest()[:8], signed=True)
