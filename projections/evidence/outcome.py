"""What a verification that found nothing wrong has to say. Anything wrong is raised as `Unproven`."""

import msgspec

from ledger.domain.events import RestoreRecorded
from ledger.domain.misdating import is_ahead
from ledger.domain.registry import Registry
from ledger.domain.times import system_clock
from projections.evidence.precedents import ReviewStep
from projections.evidence.serials import CommandNumbers
from projections.evidence.signers import Acts
from projections.wording import moment, plural

ERASED = "inputs were erased"
WAIVER_ERASED = "what a waiver was for has been erased"
NO_MEMORY = "this machine has too little memory"
NO_KEY = "whose ledger this is: without --key, anyone could have made and signed this evidence"
CLOCK = "that the clock was right"
_MOST_CAUSES = 20


class Seen(msgspec.Struct, frozen=True, gc=False):
    """A command's own date, and the earliest time by which outsiders are shown to have seen it."""

    position: int
    type: str
    run: str | None
    time: str
    seen: str | None
    late: bool


class Verification(msgspec.Struct, kw_only=True):
    """What was proved, what could not be checked, and what rests on the operator's word."""

    subject: str
    proved: list[str]
    unchecked: list[str]
    on_trust: list[str]
    seen: list[Seen] = []
    """Where outsiders are named: each command of a run, and any other that was seen late or never."""


class AuditCounts(msgspec.Struct):
    """How much an audit went through."""

    events: int = 0
    runs: int = 0
    parts: int = 0
    decisions: int = 0
    waived: int = 0
    """How many outcomes a waiver excused or accepted."""
    older: int = 0
    """How many of `runs` an older scoring version decided."""
    unfolded: int = 0
    """How many runs this release could not even fold, so that nothing is known of their verdicts."""
    unselected: int = 0
    """How many runs of a period the filter passes over. A bundle has no content for them."""
    later: int = 0
    """How many runs that the filter chooses were submitted after the position that a bundle reports."""
    changed: int = 0
    """How many that it chooses, then or now, have changed since."""
    review_steps: list[ReviewStep] = []
    """What the cautions of approvals are checked by, once every run has been seen."""
    left: dict[str, tuple[int, list[str]]] = {}
    """By cause, how many runs could not be re-performed, and the first few of them."""
    sheets: list[str] = []
    """Each sheet whose rules could not be checked against its source, with the cause."""
    commands: CommandNumbers = msgspec.field(default_factory=CommandNumbers)
    acts: Acts = msgspec.field(default_factory=Acts)

    def add(self, other: "AuditCounts") -> None:
        """Take in the counts of one more page."""
        for name in set(self.__struct_fields__) - {"left", "commands", "acts", "review_steps"}:
            setattr(self, name, getattr(self, name) + getattr(other, name))
        self.commands.add(other.commands)
        self.acts.add(other.acts)
        self.review_steps += other.review_steps
        for cause, (count, first) in other.left.items():
            cause = cause if cause in self.left or len(self.left) < _MOST_CAUSES else "of further such causes"
            before, named = self.left.get(cause, (0, []))
            self.left[cause] = before + count, (named + first)[:5]

    def leave(self, run_id: str, cause: str) -> None:
        """Count a run that cannot be re-performed."""
        self.add(AuditCounts(left={cause: (1, [run_id])}))

    def proved(self) -> list[str]:
        """These counts as things proved."""
        waived = f"each of {self.waived:,} uses of waivers" if self.waived > 1 else "1 use of a waiver"
        older = f" ({self.older:,} under an older scoring version, which checks less)" if self.older else ""
        return [
            f"{plural(self.parts, 'piece')} of content, each matching its digest",
            f"{plural(self.runs, 'run')} decided again from the stored inputs, with the same outcomes{older}",
            f"{plural(self.decisions, 'decision')} had the right basis, separation of duties and recorded role",
            *self.acts.proved(),
            *([f"{waived} had its quorum, had not ended, and was for that finding"] if self.waived else []),
        ]

    def unchecked(self) -> list[str]:
        """The sheets, acts and runs that were beyond checking."""
        return [*self.sheets, *self.acts.unchecked()] + [
            f"{plural(count, 'run')} not re-performed, because {cause}: {', '.join(ids)}{', …' * (count > len(ids))}"
            for cause, (count, ids) in self.left.items()
        ]


def on_trust(registry: Registry, counts: AuditCounts) -> list[str]:
    """What no verification can show."""
    restores = [event.position for event in registry.history if isinstance(event, RestoreRecorded)]
    return [
        "who each principal really is",
        *counts.acts.on_trust(registry),
        CLOCK,
        "that what tools and people reported is true: the log shows only who reported it",
        *(f"why history was given up in the restore recorded at position {position}" for position in restores),
        *(
            f"that positions {one.first:,} to {one.position - 1:,}, dated ahead by a wrong clock, were written between "
            f"{moment(one.after) if one.after else 'the beginning'} and {moment(one.time)}"
            for one in registry.corrections
        ),
    ]


def dated_ahead(last_time: str) -> list[str]:
    """What cannot be checked of a log that ends in the future."""
    if not is_ahead(last_time, system_clock()):
        return []
    return [
        f"the dates: the last entry is dated {moment(last_time)}, which is in the future, so the ledger's clock or "
        "this one is wrong; the operator mends the first with `verdict correct-clock`"
    ]
