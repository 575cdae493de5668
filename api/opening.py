"""Wiring: a ledger with the run index hooked into its commits."""

from api.web import sessions
from ledger.application import Ledger
from ledger.folder import Folder
from ledger.times import Clock, system_clock
from projections.index.rebuild import ensure_index
from projections.index.rows import update_index


def open_ledger(folder: Folder, clock: Clock = system_clock, *, standby: bool = False) -> Ledger:
    """Open a ledger that exists, changing nothing."""
    return folder.open(clock, update_index, standby=standby)


def start_ledger(folder: Folder, clock: Clock = system_clock, origin: str | None = None) -> Ledger:
    """Open a ledger to serve it, creating whatever is missing."""
    folder.create(clock, origin)
    ledger = open_ledger(folder, clock)
    ledger.view()
    ensure_index(ledger)
    ledger.database.create(*sessions.TABLES)
    return ledger
