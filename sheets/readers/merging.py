"""Several records for one rule and subject become one outcome."""

from sheets.model import Rule
from sheets.outcomes import Reported, Status, SubcheckStatus
from sheets.readers.records import Record, brief

_DETAILS = 10
_ORDER = {"not_applicable": 0, "pass": 1, "not_run": 2, "not_evaluated": 2, "error": 3, "fail": 4}
_DERIVED: dict[SubcheckStatus, Status] = {
    "not_applicable": "not_applicable",
    "pass": "pass",
    "not_run": "not_evaluated",
    "fail": "fail",
}


def merge(rule: Rule, subject: str, records: list[Record]) -> Reported:
    """The worst status stands, and the details of all but the passes are kept, worst first."""
    if len(records) > 1:
        records = sorted(records, key=_rank, reverse=True)
    worst = records[0]
    status, subchecks = _with_subchecks(rule, worst.status, records) if rule.subchecks else (worst.status, None)
    if status == "pass":
        return Reported(rule.id, subject, status, worst.evidence, subchecks)
    blocker = any(record.blocker and record.evidence == worst.evidence for record in records)
    return Reported(rule.id, subject, status, worst.evidence, subchecks, blocker, _detail(records))


def _rank(record: Record) -> tuple[int, bool]:
    """Among equals, the evidence that is less kind to the run: a direct fail, or an inferred pass."""
    return _ORDER[record.status], (record.evidence == "direct") == (record.status == "fail")


def _detail(records: list[Record]) -> str | None:
    details = list(dict.fromkeys(record.detail for record in records if record.detail and record.status != "pass"))
    more = [f"and {len(details) - _DETAILS:,} more"] if len(details) > _DETAILS else []
    return "; ".join([*map(brief, details[:_DETAILS]), *more]) or None


def _with_subchecks(
    rule: Rule, status: Status, records: list[Record]
) -> tuple[Status, dict[str, SubcheckStatus] | None]:
    """The declared sub-checks, where they account for the status. A pass that leaves one out is incomplete."""
    given = [record.subchecks for record in records if record.subchecks]
    if not given:
        return status, None
    subchecks: dict[str, SubcheckStatus] = {}
    for subcheck in rule.subchecks:
        results: list[SubcheckStatus] = [each.get(subcheck.id, "not_run") for each in given]
        subchecks[subcheck.id] = max(results, key=_ORDER.__getitem__)
    derived = _DERIVED[max(subchecks.values(), key=_ORDER.__getitem__)]
    if status == "pass" and derived == "not_evaluated":
        return derived, subchecks
    return status, subchecks if status in (derived, "error") else None
