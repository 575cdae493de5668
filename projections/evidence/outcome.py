"""What a verification that found nothing wrong has to say. Anything wrong is raised as `Unproven`."""

import msgspec

from ledger.domain.events import RestoreRecorded
from ledger.domain.registry import Registry
from projections.wording import plural


class Verification(msgspec.Struct, kw_only=True):
    """What was proved, what could not be checked, and what rests on the operator's word."""

    subject: str
    proved: list[str]
    unchecked: list[str]
    on_trust: list[str]


class AuditCounts(msgspec.Struct):
    """How much an audit went through."""

    events: int = 0
    runs: int = 0
    parts: int = 0
    decisions: int = 0
    erased: int = 0
    erased_runs: list[str] = []
    """The first few runs that could not be decided again."""

    def add(self, other: "AuditCounts") -> None:
        """Take in the counts of one more page."""
        self.events += other.events
        self.runs += other.runs
        self.parts += other.parts
        self.decisions += other.decisions
        self.erased += other.erased
        self.erased_runs = (self.erased_runs + other.erased_runs)[:5]

    def note_erased(self, run_id: str) -> None:
        """Count a run that cannot be decided again."""
        self.add(AuditCounts(erased=1, erased_runs=[run_id]))

    def proved(self) -> list[str]:
        """These counts as things proved."""
        return [
            f"{plural(self.parts, 'piece')} of content, each matching its digest",
            f"{plural(self.runs, 'run')} decided again from the stored inputs, with the same outcomes",
            f"{plural(self.decisions, 'decision')} had the right basis, role and separation of duties",
        ]

    def unchecked(self) -> list[str]:
        """What erasure put beyond checking."""
        named = ", ".join(self.erased_runs) + (", …" if self.erased > len(self.erased_runs) else "")
        return [f"{plural(self.erased, 'run')} not re-performed, because inputs were erased: {named}"] * bool(
            self.erased
        )


def on_trust(registry: Registry) -> list[str]:
    """What no verification can show."""
    restores = [event.position for event in registry.history if isinstance(event, RestoreRecorded)]
    return [
        "who each principal really is",
        "that the clock was right",
        "that what tools and people reported is true: the log shows only who reported it",
        *(f"why history was given up in the restore recorded at position {position}" for position in restores),
    ]
