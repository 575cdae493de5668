"""Wiring: a ledger with its projections and tables."""

from api.service import sessions
from ledger import lifecycle
from ledger.application import LONG_RUN, Ledger
from ledger.domain.run import Run
from ledger.domain.times import Clock, system_clock
from ledger.storage import sightings
from ledger.storage.folder import Folder
from ledger.write.writer import Projection
from projections.index.rebuild import ensure_index
from projections.index.rows import project_runs
from projections.report import report_slots

PROJECTIONS: tuple[Projection, ...] = (project_runs,)
"""What commits with the events, in this order."""


def open_ledger(folder: Folder, clock: Clock = system_clock, *, standby: bool = False) -> Ledger:
    """Open a ledger that exists, changing nothing."""
    return lifecycle.open_ledger(folder, clock, PROJECTIONS, standby=standby)


def start_ledger(folder: Folder, clock: Clock = system_clock, origin: str | None = None) -> Ledger:
    """Open a ledger to serve it, creating whatever is missing."""
    lifecycle.create_ledger(folder, clock, origin)
    ledger = open_ledger(folder, clock)
    ledger.view()
    ensure_index(ledger)
    ledger.database.create(*sessions.TABLES, *sightings.TABLES)
    ledger.upgrade()
    return ledger


def shown_slots(run: Run) -> list[int]:
    """The details and reasons in a report. Those of a long run are left to be read outside the write lock."""
    return report_slots(run) if is_small(run) else []


def is_small(run: Run) -> bool:
    """Whether a run's report costs little to make."""
    return len(run.outcomes) < LONG_RUN and len(run.sheet.rules) < LONG_RUN
