"""Waivers, the gate and the figures of a period."""

import time
from collections.abc import Sequence
from typing import Literal

import msgspec
from msgspec.structs import replace

from api.calls.connection import ALL_RUNS, At, filter_query, path
from api.calls.signing import Sign, SigningCalls
from api.transport import Query
from ledger.commands.requests import ReasonRequest, WaiverDecisionRequest, WaiverRequest
from projections.analysis.controls import ControlsReport
from projections.analysis.statistics import Statistics
from projections.releases.gate import Gate
from projections.releases.waivers import Register, WaiverFilter, WaiverView
from projections.summary import RunFilter

_ALL_WAIVERS = WaiverFilter()
_LONGEST_PAUSE = 2.0


class ReleaseCalls(SigningCalls):
    """What a pipeline asks, and what its approvers answer."""

    def gate(self, sheets: Sequence[str], reference: str, *, attest: bool = False, wait: float = 0) -> Gate:
        """Whether the work with a reference may ship. With `wait`, ask for that many seconds or until it may."""
        query: Query = {"sheet": sheets, "reference": reference, "attest": attest}
        deadline, pause = time.monotonic() + wait, 0.1
        while not (answer := self.transport.get(Gate, "/v1/gate", query)).cleared:
            if (left := deadline - time.monotonic()) <= 0:
                break
            time.sleep(min(pause, left))
            pause = min(pause * 2, _LONGEST_PAUSE)
        return answer

    def request_waiver(self, request: WaiverRequest) -> WaiverView:
        """Ask for a waiver of one finding of a run."""
        return self._write(WaiverView, "POST", "/v1/waivers", request)

    def decide_waiver(
        self,
        waiver_id: str,
        decision: Literal["approve", "reject"],
        reason: str | None = None,
        *,
        sign: Sign | None = None,
    ) -> WaiverView:
        """Grant a waiver, or reject the request for it."""
        request = WaiverDecisionRequest(decision, reason)
        if sign:
            request = replace(request, signing=self._sign_waiver(sign, waiver_id, self.waiver(waiver_id), request))
        return self._write(WaiverView, "POST", path("waivers", waiver_id, "approvals"), request)

    def revoke_waiver(self, waiver_id: str, reason: str) -> WaiverView:
        """End a waiver."""
        return self._write(WaiverView, "POST", path("waivers", waiver_id, "revocation"), ReasonRequest(reason))

    def waiver(self, waiver_id: str, at: At = None) -> WaiverView:
        """One waiver, now or as it stood."""
        return self.transport.get(WaiverView, path("waivers", waiver_id), {"at": at})

    def waivers(
        self, chosen: WaiverFilter = _ALL_WAIVERS, *, at: At = None, limit: int = 100, cursor: str | None = None
    ) -> Register:
        """A page of the register."""
        query = {**msgspec.to_builtins(chosen), "at": at, "limit": limit, "cursor": cursor}
        return self.transport.get(Register, "/v1/waivers", query)

    def controls(self, chosen: RunFilter = ALL_RUNS, at: At = None) -> ControlsReport:
        """For each control, the chosen runs with their passes, flags, waivers and gaps."""
        return self.transport.get(ControlsReport, "/v1/controls", filter_query(chosen, at=at))

    def stats(self, chosen: RunFilter = ALL_RUNS, by: str = "month", at: At = None) -> Statistics:
        """The figures of the chosen runs, by day, week, month, quarter, year, sheet, target or `label:NAME`."""
        return self.transport.get(Statistics, "/v1/stats", filter_query(chosen, by=by, at=at))
