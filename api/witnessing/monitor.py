"""The monitor: it asks the ledger for its head, and holds it to what it showed before.

Beside the kept checkpoint, `NAME.seen` gains a line `<time> <size>` for each size that it sees. Whatever follows that
size was written after that time, so an entry that is dated earlier is backdated.
"""

import os
import re
from datetime import datetime, timedelta
from functools import cache
from pathlib import Path

import msgspec

from api.client import Client
from api.witnessing.memory import Memory
from ledger.domain.times import Clock, format_time, system_clock
from ledger.errors import Forbidden, Unproven
from ledger.storage.files import write_private
from ledger.tlog.checkpoints import Checkpoint
from ledger.tlog.merkle import Frontier, frontier_in, leaf_hashes
from projections.evidence.dates import read_dates

_PAGE = 1_000
_QUIET = timedelta(minutes=1)
"""A size that has not changed is recorded again only this often."""


class Look(msgspec.Struct, frozen=True):
    """What one look found."""

    kept: Checkpoint | None
    now: Checkpoint
    dated: bool
    """Whether the token may read entries, without which their dates are not checked."""


class Monitor:
    """A monitor with its state. `skew` is how far the ledger's clock may be behind this one."""

    def __init__(self, client: Client, state: Path, skew: timedelta, clock: Clock = system_clock) -> None:
        self._client, self._skew, self._clock = client, skew, clock
        self._seen = state.with_name(f"{state.name}.seen")
        conflict = state.with_name(f"{state.name}.conflict")
        self._memory = Memory(state, lambda _, now: write_private(conflict, now.note))

    def look(self) -> Look:
        """Check the log and keep its checkpoint. Raises "rolled back", "forked", "backdated" or "dated ahead"."""
        kept, asked = self._memory.kept(), self._clock()
        last = self._last_seen() if kept else None
        now, prove = self._client.checkpoint(), cache(self._client.consistency)
        if kept:
            self._memory.check(kept, now, prove)
        dated = not {"auditor", "auditor:*"}.isdisjoint(self._client.me().roles)
        if last and not dated:
            raise Forbidden("this monitor checks dates, and its token has lost the auditor role for every sheet")
        if kept and last and kept.size < now.size:
            try:
                self._check_dates(frontier_in(kept.size, kept.root, now.size, prove(kept.size, now.size)), now, *last)
            except Unproven:
                self._memory.save_conflict(kept, now)
                raise
        if dated:
            self._check_not_ahead(now)
        if now != kept:
            self._memory.keep(now.note)
        if dated and (last is None or last[1] != now.size or asked - last[0] >= _QUIET):
            with self._seen.open("ab") as file:
                file.write(f"{format_time(asked)} {now.size}\n".encode())
                file.flush()
                os.fsync(file.fileno())
        return Look(kept, now, dated)

    def _check_dates(self, frontier: Frontier, now: Checkpoint, seen: datetime, seen_size: int) -> None:
        earliest, backdated = format_time(seen - self._skew), None
        while frontier.size < now.size:
            after = frontier.size
            if not (entries := self._client.entries(after, min(_PAGE, now.size - after))):
                break
            frontier.extend(leaf_hashes(entries))
            for position, entry in enumerate(read_dates(entries), after + 1):
                if backdated is None and position > seen_size and entry.time < earliest:
                    backdated = position, entry.time
        if (frontier.size, frontier.root()) != (now.size, now.root):
            raise Unproven("the entries that the server gives are not those that it signed")
        if backdated:
            raise Unproven(
                f"backdated: the entry at position {backdated[0]} is dated {backdated[1]}, "
                f"but at {format_time(seen)} the log still ended at position {seen_size}"
            )

    def _check_not_ahead(self, now: Checkpoint) -> None:
        """Dates only go back at a correction, so the last entry shows whether one is owed."""
        for last in read_dates(self._client.entries(now.size - 1, 1)):
            if last.time > format_time(self._clock() + self._skew):
                raise Unproven(
                    f"dated ahead: the entry at position {last.position} is dated {last.time}, in the future"
                )

    def _last_seen(self) -> tuple[datetime, int] | None:
        if not self._seen.exists():
            return None
        with self._seen.open("rb") as file:
            file.seek(max(self._seen.stat().st_size - 1024, 0))
            lines = re.findall(rb"(\d{4}-\d\d-\d\dT[\d:.]{15}Z) (\d+)\r?\n", file.read())
        return (datetime.fromisoformat(lines[-1][0].decode()), int(lines[-1][1])) if lines else None
