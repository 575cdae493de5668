"""The signs, in a SARIF run, that the tool did not get to the end. Section numbers are the OASIS standard's."""

from collections.abc import Iterator
from typing import Any

from sheets.outcomes import Gap
from sheets.readers.sarif_objects import Invocation, Notification, Run, items, member, words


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
