"""What legal holds cover."""

from collections.abc import Iterator

from ledger.domain.events import NOW
from ledger.domain.registry import Hold, Registry
from ledger.domain.run import Run, RunFinder
from ledger.errors import Conflict


def holds_on_person(registry: Registry, principal_id: str, at: int = NOW) -> list[Hold]:
    """The holds that named a principal and stood at a position."""
    return [hold for hold in registry.holds.values() if hold.placed.principal == principal_id and hold.is_active(at)]


def holds_on_run(registry: Registry, run: Run, at: int = NOW) -> list[Hold]:
    """The holds that stood at a position, on a run or on anyone who had a part in it."""
    standing = [hold for hold in registry.holds.values() if hold.is_active(at)]
    people = run.people() if standing and registry.format_at(at).holds_cover_runs else set()
    return [hold for hold in standing if hold.placed.run == run.id or hold.placed.principal in people]


def held_runs(registry: Registry, find_run: RunFinder, at: int) -> Iterator[tuple[Hold, Run]]:
    """Each hold that named a run and stood at a position, with that run if it is at hand."""
    for hold in registry.holds.values():
        if hold.placed.run and hold.is_active(at) and (run := find_run(hold.placed.run)):
            yield hold, run


def check_not_held(holds: list[Hold]) -> None:
    """Raise if there is any hold in the way of an erasure."""
    if holds:
        placed = holds[0].placed
        on = f" on {placed.principal}" if placed.principal else ""
        raise Conflict(f"the legal hold {placed.id}{on} forbids erasure until it is released")
