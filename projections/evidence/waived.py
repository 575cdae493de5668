"""Checking a run's waivers by their content. Policy has checked all that their entries can show."""

from ledger.domain.content import Bodies, BodyReader, slots_of
from ledger.domain.coverage import Coverage
from ledger.domain.events import NOW
from ledger.domain.findings import raised_flag
from ledger.domain.registry import Registry
from ledger.domain.run import Run, each_state
from ledger.errors import Unproven
from ledger.storage.streams import Stream
from projections.evidence.outcome import WAIVER_ERASED, AuditCounts
from sheets.errors import quoted


def check_waivers(registry: Registry, run: Run, stream: Stream, bodies: Bodies, counts: AuditCounts) -> None:
    """Each excuse must be of the very occurrences that were waived, and each request name those that its run had."""
    if not registry.waivers:
        return
    excuses = {change.after.position: change.after for change in run.corrections if change.after.waiver}
    requests = registry.waivers_of(run.id)[::-1]
    uses = sum(1 for _ in Coverage(registry, run, NOW, bodies).uses())
    if not (excuses or requests):
        counts.waived += uses
        return
    events, erased = stream[0], False
    for state in each_state(registry, *stream):
        following = events[state.version] if state.version < len(events) else None
        while requests and (following is None or requests[-1].requested.position < following.position):
            waiver = requests.pop()
            asked = waiver.requested
            found = raised_flag(state, (asked.rule, asked.subject), bodies).identities
            if waiver.identities not in (None, found):
                raise Unproven(f"the waiver {waiver.id} names other occurrences than this run's finding has")
        coverage = Coverage(registry, state, state.position)
        for position in range(following.position, following.end + 1) if following else ():
            if (excuse := excuses.get(position)) and excuse.waiver:
                waiver = registry.waivers[excuse.waiver.id]
                if waiver.identities is None and waiver.erased:
                    erased = True
                elif not coverage.is_same(waiver, (excuse.rule, excuse.subject), bodies):
                    cause = f"the waiver {waiver.id} is for other occurrences of rule {quoted(excuse.rule)}"
                    raise Unproven(cause, f"position {position}")
    if erased:
        counts.leave(run.id, WAIVER_ERASED)
    else:
        counts.waived += uses


def check_reasons(coverage: Coverage, read: BodyReader) -> None:
    """A bundle holds the content of its runs' waivers."""
    for waiver in coverage.related():
        slots = slots_of(waiver.unerased())
        if len(read(slots)) < len(slots):
            raise Unproven("its content is missing, and no erasure accounts for it", f"waiver {waiver.id}")
