"""The signs, in a SARIF run, that the tool did not get to the end. Section numbers are the OASIS standard's."""

import re
from collections.abc import Iterator
from typing import Any

from sheets.outcomes import Gap
from sheets.readers.records import DETAIL_CHARS, brief
from sheets.readers.sarif_objects import Invocation, Notification, Run, items, member, words

_NOT_SCANNED = re.compile(
    r"syntax ?error|pars(e|ing) ?error|partial ?parsing|(failed to|unable to|could not|cannot) (be )?parse"
    r"|time(d )?out|out of memory",
    re.IGNORECASE | re.ASCII,
)


def states_failure(run: Run) -> bool:
    """Whether a run says so outright. A notification of level error means that it was cut short (3.20.21, 3.20.22)."""
    return run.results is None or any(
        invocation.execution_successful is False or any(note.level == "error" for note in _notifications(invocation))
        for invocation in run.invocations or ()
    )


def first_gap(run: Run) -> Gap | None:
    """Why a run is not whole, in the tool's own words where it has any."""
    gap = next(_gaps(run), None)
    return gap and Gap(gap.cause, ": ".join(filter(None, [run.tool.driver.name, gap.message])))


def blind_spots(run: Run) -> Iterator[tuple[str, str]]:
    """What a finished run admits that it left out. Each subject has a count, so that no waiver covers one more."""
    metrics = member(run.properties, "metrics")
    for path, counts in metrics.items() if type(metrics) is dict else ():
        # These are Bandit's counts of the results that a `# nosec` comment took away.
        silenced = sum(n for key in ("nosec", "skipped_tests") if type(n := member(counts, key)) is int)
        if silenced > 0 and path != "_totals":
            yield f"(silenced in the code: {silenced}) {path.removeprefix('./')}", "results are counted and not listed"
    notes = (note for invocation in run.invocations or () for note in _notifications(invocation))
    warnings = (note for note in notes if note.level in (None, "warning"))
    said = (f"{words(member(note.descriptor, 'id'))} {words(member(note.message, 'text'))}" for note in warnings)
    if unread := [text for text in said if _NOT_SCANNED.search(text[:DETAIL_CHARS])]:
        yield f"(not fully scanned: {len(unread)})", "; ".join(map(brief, unread[:10]))


def _gaps(run: Run) -> Iterator[Gap]:
    defaults = _default_levels(run)
    for invocation in run.invocations or ():
        overrides = {
            key: member(override, "configuration", "level")
            for override in items(invocation.notification_configuration_overrides)
            for key in _keys(member(override, "descriptor"))
        }
        for note in _notifications(invocation):
            levels = (table.get(key) for table in (overrides, defaults) for key in _keys(note.descriptor))
            if (note.level or next(filter(None, levels), None)) == "error":
                said = member(note.message, "text"), member(note.exception, "message"), member(note.descriptor, "id")
                yield Gap("tool_error", next(filter(None, map(words, said)), ""))
        if signal := invocation.exit_signal_name or invocation.exit_signal_number:
            yield Gap("stopped", f"ended by signal {signal if type(signal) in (str, int) else ''}")
        said_how = words(invocation.process_start_failure_message)
        # A tool that vouches for its run may use its exit code to say that it found something (3.20.14).
        unexplained = invocation.execution_successful is None and invocation.exit_code and not run.results
        if invocation.execution_successful is False or said_how or unexplained:
            yield Gap("tool_error", said_how or words(invocation.exit_code_description) or "its execution failed")
    if run.results is None:
        yield Gap("stopped", "the run has no list of results")
    # Bandit finishes without complaint on a path that holds no code, and says so only here.
    if member(run.properties, "metrics", "_totals", "loc") == 0 and not run.results:
        yield Gap("stopped", "it found no code to scan")


def _notifications(invocation: Invocation) -> list[Notification]:
    return [*(invocation.tool_execution_notifications or ()), *(invocation.tool_configuration_notifications or ())]


def _default_levels(run: Run) -> dict[tuple[Any, ...], Any]:
    """The level of each kind of notification, under each key by which one may refer to it (3.58.6)."""
    levels = {}
    for place, component in enumerate([run.tool.driver, *(run.tool.extensions or ())], -1):
        for index, descriptor in enumerate(items(component.notifications)):
            for key in [*_keys(descriptor), (place, index)]:
                levels[key] = member(descriptor, "defaultConfiguration", "level")
    return levels


def _keys(reference: Any) -> list[tuple[Any, ...]]:
    index, place = member(reference, "index"), member(reference, "toolComponent", "index")
    by_index = [(place if type(place) is int else -1, index)] if type(index) is int and index >= 0 else []
    return by_index + [(name, text) for name in ("guid", "id") if (text := words(member(reference, name)))]
