"""Checks that entries, taken in log order, are a well-formed log."""

import re

from ledger.domain.events import (
    REGISTRY_STREAM,
    ClockCorrected,
    Event,
    RunSubmitted,
    UnknownEvent,
    decode_entries,
    encode_entry,
)
from ledger.errors import Unavailable, Unproven
from ledger.storage.streams import is_run_id
from sheets.decoding import decode_json
from sheets.errors import Unsupported, VerdictError

_TIME = re.compile(r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d\.\d{6}Z", re.ASCII)


class blame:
    """Turn any refusal inside the block into a failed check that names a position or a run."""

    __slots__ = ("_where",)

    def __init__(self, where: str) -> None:
        self._where = where

    def __enter__(self) -> None:
        pass

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        if error is None or isinstance(error, Unavailable | Unsupported):
            return
        if isinstance(error, VerdictError):
            raise Unproven(str(error), self._where) from None
        if isinstance(error, LookupError | TypeError | ValueError):
            # A forger who holds the key can sign anything, such as compiled rules that no sheet would give.
            cause = f"it is so malformed that it cannot be re-performed ({type(error).__name__})"
            raise Unproven(cause, self._where) from error


def check_sequence(previous: Event | None, entries: list[bytes]) -> list[Event]:
    """Decode entries that follow an event. Positions must rise, though there may be gaps, and times may not fall."""
    events = decode_entries(entries)
    for event, entry in zip(events, entries, strict=True):
        if fault := _fault(previous, event):
            raise Unproven(fault, f"position {event.position}")
        # What this release would have written has no repeated key. Anything else must pass the strict decoder.
        if encode_entry(event) != entry:
            with blame(f"position {event.position}"):
                decode_json(entry)
        previous = event
    return events


def _follows(event: Event) -> str:
    """The latest date that the entry before this one may have."""
    return event.until if type(event) is ClockCorrected else event.time


def _fault(previous: Event | None, event: Event) -> str | None:
    if not (previous.position if previous else 0) < event.position <= event.end < 2**53:
        return "the entry is out of order, or repeated"
    if previous and event.position <= previous.end:
        if event.end != previous.end or event.time != previous.time or event.actor != previous.actor:
            return "the entry differs from the rest of its command"
        if event.stream == previous.stream:
            return None if event.version > 1 and type(event) is not RunSubmitted else "a run starts twice"
    elif not _TIME.fullmatch(event.time) or (previous and _follows(event) < previous.time):
        return "the time is malformed, or goes backwards"
    if not 0 < event.version <= event.position:
        return "the version is out of range"
    if event.stream != REGISTRY_STREAM and not (
        is_run_id(event.stream)
        and ((type(event) is RunSubmitted) == (event.version == 1) or type(event) is UnknownEvent)
    ):
        return "a run must have an id, and its submission as version 1"
    return None
