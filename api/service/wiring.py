"""Wiring: a ledger with its projections and tables."""

from contextlib import ExitStack

from api.service import sessions
from api.service.upgrading import bring_up_to_date, naming_the_owners_steps
from ledger import lifecycle
from ledger.application import LONG_RUN, Ledger
from ledger.domain.run import Run
from ledger.domain.times import Clock
from ledger.storage import log, sightings
from ledger.storage.folder import Folder
from ledger.storage.schema import VERSIONS
from ledger.storage.tracking import FOLLOWERS
from ledger.write.clock import SteadyClock
from ledger.write.writer import Projection
from projections.index.rows import project_runs
from projections.report import report_slots

TABLES = (*log.TABLES, VERSIONS, FOLLOWERS, *sessions.TABLES, *sightings.TABLES)
"""Every table but the index's. Each is created, given the columns that it lacks, and backed up."""
PROJECTIONS: tuple[Projection, ...] = (project_runs,)
"""What commits with the events, in this order."""


def open_ledger(folder: Folder, clock: Clock | None = None, *, standby: bool = False) -> Ledger:
    """Open a ledger that exists. Unless it is a standby, bring it up to this release."""
    with naming_the_owners_steps(), ExitStack() as on_failure:
        ledger = lifecycle.open_ledger(folder, clock or SteadyClock(), PROJECTIONS, standby=standby)
        on_failure.callback(ledger.close)
        if not standby:
            bring_up_to_date(ledger, TABLES)
        on_failure.pop_all()
    return ledger


def start_ledger(folder: Folder, clock: Clock | None = None, origin: str | None = None) -> Ledger:
    """Open a ledger, creating it if there is none."""
    with naming_the_owners_steps():
        lifecycle.create_ledger(folder, clock or SteadyClock(), origin)
    return open_ledger(folder, clock)


def shown_slots(run: Run) -> list[int]:
    """The details and reasons in a report. Those of a long run are left to be read outside the write lock."""
    return report_slots(run) if is_small(run) else []


def is_small(run: Run) -> bool:
    """Whether a run's report costs little to make."""
    return len(run.outcomes) < LONG_RUN and len(run.sheet.rules) < LONG_RUN
