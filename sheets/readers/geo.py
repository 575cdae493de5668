"""`geo-report/v1`, a site's readiness evaluations: a subject for each route group or file."""

import re
from typing import Any, Literal

import msgspec

from sheets.decoding import decode_json
from sheets.errors import Invalid, quoted
from sheets.outcomes import Status, SubcheckStatus
from sheets.readers.records import Record, ToolReport, brief, convert
from sheets.scoring_versions import ScoringVersion

_UNSCORED = frozenset({"GEO-010", "GEO-102"})


class _Object(msgspec.Struct, rename="camel", gc=False):
    """The properties that are read."""


class _Subject(_Object):
    kind: Literal["site", "routeGroup", "file"]
    route: str | None = None
    path: str | None = None


class _Subcheck(_Object):
    id: str
    status: SubcheckStatus


class _Finding(_Object):
    message: str | None = None
    cap_reason: str | None = None


class _Evaluation(_Object):
    rule_id: str
    subject: _Subject
    status: Status
    status_reason: str | None = None
    evidence_quality: Literal["direct", "partial", "inferred"] = "direct"
    sub_checks: list[_Subcheck] = []
    findings: list[_Finding] = []


class _Tool(_Object):
    ruleset_version: str


class _Report(_Object):
    schema_version: Literal["geo-report/v1"]
    tool: _Tool
    evaluations: list[_Evaluation]
    blocked: str | bool | dict[str, Any] | None = None


def read(data: bytes, _scoring: ScoringVersion) -> ToolReport:
    """The scored evaluations, the ruleset that they were made under, and whether the scan was blocked."""
    report = convert(decode_json(data), _Report)
    version = re.fullmatch(r"(\d{1,9})\.(\d{1,9})(\..*)?", report.tool.ruleset_version, re.ASCII)
    if version is None:
        raise Invalid(f"{quoted(report.tool.ruleset_version)} is not a version such as 1.0.0", "tool.rulesetVersion")
    records = (
        _record(evaluation, f"evaluations[{index}]")
        for index, evaluation in enumerate(report.evaluations)
        if evaluation.rule_id not in _UNSCORED
    )
    ruleset = int(version[1]), int(version[2])
    return ToolReport(records, ruleset=ruleset, blocked=_reason(report.blocked), tools=frozenset({"geo-report"}))


def _reason(blocked: str | bool | dict[str, Any] | None) -> str | None:
    if blocked is None or blocked is False:
        return None
    parts = blocked.values() if isinstance(blocked, dict) else [blocked]
    return brief("; ".join(part for part in parts if isinstance(part, str))) or "the scan was blocked"


def _record(evaluation: _Evaluation, field: str) -> Record:
    about, status = evaluation.subject, evaluation.status
    subject = {"site": "", "routeGroup": about.route, "file": about.path}[about.kind]
    if subject is None:
        raise Invalid("is required", f"{field}.subject.{'path' if about.kind == 'file' else 'route'}")
    if not evaluation.rule_id:
        raise Invalid("is empty", f"{field}.ruleId")
    subchecks = {subcheck.id: subcheck.status for subcheck in evaluation.sub_checks}
    if len(subchecks) < len(evaluation.sub_checks):
        raise Invalid("names one sub-check twice", f"{field}.subChecks")
    if "fail" in subchecks.values() and status not in ("fail", "error"):
        raise Invalid(f"is {status}, but a sub-check failed", f"{field}.status")
    if "not_run" in subchecks.values() and status == "pass":
        raise Invalid("is pass, but a sub-check was not run", f"{field}.status")
    return Record(
        evaluation.rule_id,
        subject,
        status,
        "; ".join(filter(None, (finding.message for finding in evaluation.findings))) or evaluation.status_reason or "",
        "inferred" if evaluation.evidence_quality == "inferred" else "direct",
        subchecks or None,
        status == "fail" and any(finding.cap_reason for finding in evaluation.findings),
    )
