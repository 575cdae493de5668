"""Waivers, the gate and the figures of a period, with who may read them. These block, so call them in a thread."""

from collections.abc import Sequence
from functools import partial

from msgspec.structs import replace

from api.service.queries import Queries
from ledger.application import Ledger
from ledger.domain.access import GATE_ASKERS, RUN_READERS, find_waiver, is_visible, sees_waiver
from ledger.domain.run import Run
from ledger.domain.times import parse_expiry
from ledger.errors import no_such_waiver
from projections.analysis.controls import ControlsReport, controls_report
from projections.analysis.statistics import Statistics, statistics
from projections.releases.attestation import artifact_digest, attest
from projections.releases.gate import Gate, ask_gate
from projections.releases.waivers import Register, WaiverFilter, WaiverView, describe_waivers, register
from projections.summary import RunFilter


def gate(ledger: Ledger, queries: Queries, slugs: Sequence[str], reference: str, *, attested: bool = False) -> Gate:
    """The gate's answer. It is never a standby's. A log that was set back gives none: it may have lost a refusal."""
    view, principal = queries.acting_as(*GATE_ASKERS).view, queries.principal
    if attested:
        artifact_digest(reference)
    ledger.check_writable()

    def may_see(run: Run) -> bool:
        return "gate" in principal.on(run.submitted.sheet).roles or is_visible(principal, run)

    answer = ask_gate(view, slugs, reference, may_see)
    return replace(answer, attestation=attest(view, answer)) if attested and answer.cleared else answer


def waivers(queries: Queries, chosen: WaiverFilter, limit: int, skipped: int = 0, at: str | None = None) -> Register:
    """A page of the register."""
    view = queries.acting_as(*RUN_READERS).view.as_of(at)
    if chosen.expires_by is not None:
        chosen = replace(chosen, expires_by=parse_expiry(chosen.expires_by, view.moment().time, "expires_by"))
    visible = filter(partial(sees_waiver, queries.principal), view.registry.waivers.values())
    return register(view, visible, chosen, limit, skipped)


def waiver(queries: Queries, waiver_id: str, at: str | None = None) -> WaiverView:
    """One waiver."""
    view = queries.acting_as(*RUN_READERS).view.as_of(at)
    found = find_waiver(view.registry, queries.principal, waiver_id)
    if found.requested.position > view.position:
        raise no_such_waiver(waiver_id)
    return describe_waivers([found], view.registry, view.bodies, view.moment())[0]


def controls(queries: Queries, chosen: RunFilter, at: str | None = None) -> ControlsReport:
    """The chosen runs by control."""
    return controls_report(queries.acting_as(*RUN_READERS).long_view(at), queries.allowed(chosen))


def stats(queries: Queries, chosen: RunFilter, by: str, at: str | None = None) -> Statistics:
    """The figures of the chosen runs, in groups."""
    return statistics(queries.acting_as(*RUN_READERS).long_view(at), queries.allowed(chosen), by)
