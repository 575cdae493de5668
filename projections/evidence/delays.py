"""Holding entries' own dates against the times at which outsiders saw them."""

from collections.abc import Iterable, Sequence
from datetime import datetime, timedelta
from functools import lru_cache

from ledger.domain.events import REGISTRY_STREAM
from ledger.domain.times import format_time
from projections.evidence.dates import Dated, read_dates
from projections.evidence.outcome import CLOCK, Seen, Verification
from projections.evidence.outsiders import Timeline
from projections.wording import moment, plural

_MOST_NAMED = 20


def check_dates(
    result: Verification, timeline: Timeline, pages: Iterable[Sequence[bytes]], first: int = 1, start: str | None = None
) -> None:
    """Add to a result when each command was seen, and name those that were seen late or never.

    Entries before position `first`, or seen before a period's `start`, are only what the others rest on.
    """
    outsiders = timeline.outsiders
    late: list[Seen] = []
    unseen: list[Seen] = []
    timely, excused, earlier = 0, 0, False
    due = lru_cache(1)(lambda seen: format_time(datetime.fromisoformat(seen) - outsiders.max_delay))
    for entry in _commands(pages):
        seen = timeline.seen(entry.end)
        if entry.position < first or (start and seen and seen < start):
            earlier = True
            continue
        is_late = seen is not None and max(entry.time, outsiders.since) < due(seen)
        found = Seen(entry.position, entry.type, _run_of(entry), entry.time, seen, is_late)
        if seen is None or is_late:
            (late if is_late else unseen).append(found)
        elif entry.time < due(seen):
            excused += 1
        else:
            timely += 1
        if found.run or seen is None or is_late:
            result.seen.append(found)

    within = f"within {_span(outsiders.max_delay)}"
    result.unchecked += [
        f"the date of {_named(one)}: it is dated {moment(one.time)}, and was first seen {moment(one.seen or '')}"
        for one in late[:_MOST_NAMED]
    ]
    if more := late[_MOST_NAMED:]:
        result.unchecked.append(
            f"the dates of {plural(len(more), 'more command')}, up to position {more[-1].position}, not seen {within}; "
            "--json names them all"
        )
    if unseen:
        rest = f" and the {plural(len(unseen) - 1, 'command')} after it" if unseen[1:] else ""
        others = f" ({plural(timeline.strangers, 'sighting')} by others did not count)" if timeline.strangers else ""
        result.unchecked.append(
            f"{_named(unseen[0])}{rest}: not yet shown to have been seen by {outsiders.who}{others}, "
            "so the date may be false and others may be shown another history"
        )
    if timely:
        result.proved.append(f"{plural(timely, 'command was', 'commands were')} seen by {outsiders.who} {within}")
    if not late and not unseen:
        result.on_trust.remove(CLOCK)
        result.on_trust.append("that nothing is dated later than it was written")
    if earlier:
        result.on_trust.append("the dates of the earlier entries that this rests on, shown only to have come before")
    if excused:
        result.on_trust.append(
            f"the dates of {plural(excused, 'command')} from before witnessing began at {moment(outsiders.since)}"
        )
    if not outsiders.policy:
        result.on_trust.append("that others are shown the same history, which takes witnesses")


def _commands(pages: Iterable[Sequence[bytes]]) -> Iterable[Dated]:
    """The first entry of each command in each stream. The rest have its date, and are seen when its last one is."""
    last = None
    for page in pages:
        for entry in read_dates(page):
            if (entry.end, entry.stream) != last:
                last = entry.end, entry.stream
                yield entry


def _run_of(entry: Dated) -> str | None:
    return None if entry.stream == REGISTRY_STREAM else entry.stream


def _named(one: Seen) -> str:
    return f"position {one.position} ({one.type}{f' in run {one.run}' if one.run else ''})"


def _span(delay: timedelta) -> str:
    seconds = int(delay.total_seconds())
    units = {"day": 86_400, "hour": 3_600, "minute": 60, "second": 1}
    return next(plural(seconds // size, unit) for unit, size in units.items() if seconds % size == 0)
