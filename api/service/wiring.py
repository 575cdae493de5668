"""Wiring: a ledger with the run index hooked into its commits."""

from api.service import sessions
from ledger import lifecycle
from ledger.application import Ledger
from ledger.domain.times import Clock, system_clock
from ledger.storage.folder import Folder
from projections.index.rebuild import ensure_index
from projections.index.rows import update_index


def open_ledger(folder: Folder, clock: Clock = system_clock, *, standby: bool = False) -> Ledger:
    """Open a ledger that exists, changing nothing."""
    return lifecycle.open_ledger(folder, clock, update_index, standby=standby)


def start_ledger(folder: Folder, clock: Clock = system_clock, origin: str | None = None) -> Ledger:
    """Open a ledger to serve it, creating whatever is missing."""
    lifecycle.create_ledger(folder, clock, origin)
    ledger = open_ledger(folder, clock)
    ledger.view()
    ensure_index(ledger)
    ledger.database.create(*sessions.TABLES)
    ledger.upgrade()
    return ledger
