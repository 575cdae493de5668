"""The PDF record of one run: what it says. `record.typ` lays it out."""

from bisect import bisect_right
from itertools import accumulate
from pathlib import Path
from typing import Any

from ledger.domain.registry import Registry
from ledger.domain.run import Run
from ledger.tlog.notes import to_base64
from ledger.view import View
from projections.exports.extract import named, or_erased
from projections.exports.streaming import encode
from projections.exports.typesetting import typeset
from projections.report import ERASED_TEXT, Finding, Report, Undecided, assessment_of, load_report
from projections.wording import (
    BUCKET_MEANINGS,
    DECIDED,
    DECISION_MEANINGS,
    VERDICT_MEANINGS,
    count_approvals,
    covered,
    despite,
    figure,
    moment,
    not_applied,
    plural,
    standing,
    waived,
    why,
)

_MOST_ROWS = 200
_CELL_CHARS = 600
_LIST_BYTES = 40_000
_TEMPLATE = Path(__file__).with_name("record.typ")


def write_pdf(view: View, run: Run) -> bytes:
    """The record of a run under the view's checkpoint."""
    registry, assessment = view.registry, assessment_of(run)
    report = load_report(run, registry, view.bodies, slice(_MOST_ROWS), view.moment())
    findings = [_outcome(run, found) | {"bucket": found.bucket} for found in report.findings]
    undecided = [
        _outcome(run, item) | {"status": f"inferred {item.status}" if item.evidence == "inferred" else item.status}
        for item in report.undecided
    ]
    data = {
        "id": report.id,
        "title": _cut(report.sheet_name),
        "verdict": report.verdict,
        "meaning": VERDICT_MEANINGS[report.verdict],
        "why": why(report),
        "notices": _notices(run, report),
        "facts": _facts(run, report, registry),
        "figures": _figures(report, len(assessment.flags)),
        "findings": _bounded(findings, len(assessment.flags), "finding"),
        "buckets": [pair for pair in BUCKET_MEANINGS.items() if any(f.bucket == pair[0] for f in report.findings)],
        "undecided": _bounded(undecided, len(assessment.undecided), "undecided outcome"),
        "decisions": _decisions(run, report, registry),
        "corrections": _bounded(_corrections(run, report), len(run.corrections), "correction"),
        "notes": _bounded(_notes(report), len(report.notes), "note"),
        "basis": to_base64(report.basis),
        "digest": to_base64(report.sheet.digest),
        "key": registry.keys[-1],
        "checkpoint": view.head.checkpoint.rstrip(),
        "position": view.position,
        "time": moment(view.head.time),
    }
    return typeset(_TEMPLATE, data, view.head.time)


def _notices(run: Run, report: Report) -> list[str]:
    caps = report.readiness.cap_reasons
    notices = [
        report.blocked and f"The run was blocked: {_cut(report.blocked)}",
        report.incomplete and f"The run is incomplete: {_cut(report.incomplete)}",
        report.self_approved and "The run was self-approved, which its sheet allows.",
        report.superseded_by and f"The run was superseded by run {report.superseded_by}.",
        report.newer_version and f"Version {report.newer_version} of the sheet was open when the run was submitted.",
        caps and f"Readiness is capped by: {_cut('; '.join(caps))}",
        run.erasures and f"The run's content was erased on {moment(run.erasures[-1].time)}. The verdict is unchanged.",
    ]
    return [notice for notice in notices if isinstance(notice, str) and notice]


def _facts(run: Run, report: Report, registry: Registry) -> list[tuple[str, str]]:
    labels, owner = report.labels or [], run.submitted.owner
    approvals = plural(count_approvals(report), "approval")
    facts = {
        "Run": report.id,
        "Sheet": f"{report.sheet.slug}, version {report.sheet.version}",
        "Target": report.target,
        "Reference": report.reference,
        "Labels": _cut("; ".join(map(": ".join, labels.items()) if isinstance(labels, dict) else labels)),
        "Submitted": f"{moment(report.time)}, by {named(registry, report.submitter.id)}",
        "Authors": _cut(", ".join(named(registry, author.id) for author in report.authors)),
        "Owner": owner and named(registry, owner),
        "Supersedes": report.supersedes,
        "Review": f"{standing(report).capitalize()}, with {approvals} of the {report.quorum} needed",
        "Attachments": _cut(", ".join(file.name or ERASED_TEXT for file in report.files if "attachment" in file.part)),
        "Did not apply": _cut(not_applied(report, _MOST_ROWS)),
        "Corrections": f"{len(run.corrections):,}" if run.corrections else "None",
    }
    return [(name, value) for name, value in facts.items() if value]


def _figures(report: Report, flags: int) -> list[tuple[str, str, str]]:
    rules, readiness = report.rules, report.readiness
    number, _, remark = readiness.text.partition(" ")
    if readiness.display == "insufficient_evidence":
        number, remark = "—", readiness.text
    return [
        ("Score", figure(report.score), f"{rules.satisfied:,} of {plural(rules.declared, 'rule')} satisfied"),
        ("Readiness", number, remark.strip("()") or "weighted, out of 100"),
        ("Coverage", f"{figure(readiness.coverage)}%", "directly assessed"),
        ("Flags", f"{flags:,}", f"in {plural(sum(map(len, report.risk_breakdown.values())), 'rule')}"),
        ("Undecided", f"{rules.undecided:,}", f"{plural(rules.not_applicable, 'rule')} not applicable"),
    ]


def _outcome(run: Run, item: Finding | Undecided) -> dict[str, str]:
    detail = or_erased(item.detail, run.outcomes.get((item.rule, item.subject)), "detail") or ""
    if type(item) is Finding and item.occurrences > 1:
        detail = f"{plural(item.occurrences, 'occurrence')}. {detail}"
    if type(item) is Finding and item.waiver:
        detail = f"({waived(item)}) {detail}"
    texts = {"label": item.label, "rule": item.rule, "subject": item.subject, "detail": detail}
    return {"tier": item.tier} | {name: _cut(text) for name, text in texts.items()}


def _decisions(run: Run, report: Report, registry: Registry) -> list[dict[str, Any]]:
    decisions = []
    latest = {given.person: given for given in report.approvals}
    for event, given in zip(run.decisions, report.approvals, strict=True):
        lapsed = (
            "a later decision replaced it" if latest[given.person] is not given else "the outcomes changed after it"
        )
        notes = [
            not given.counts and given.decision != "withdraw" and f"No longer counts: {lapsed}.",
            given.self_approval and "Self-approval.",
            given.despite and f"Approved{despite(given.despite)}.",
            given.on_behalf_of and f"Relayed by {named(registry, given.actor)}.",
            f"How sure: {given.assurance.describe()}.",
        ]
        decisions.append(
            {
                "name": given.name or ERASED_TEXT,
                "person": given.person,
                "time": moment(given.time),
                "decision": DECIDED[given.decision].capitalize(),
                "meaning": DECISION_MEANINGS[given.decision],
                "reason": or_erased(given.reason, event, "reason"),
                "notes": list(filter(None, notes)),
                "position": given.position,
                "basis": to_base64(given.basis),
            }
        )
    return decisions


def _corrections(run: Run, report: Report) -> list[dict[str, str]]:
    return [
        {
            "name": change.name or ERASED_TEXT,
            "person": change.actor,
            "time": moment(change.time),
            "label": _cut(change.label),
            "rule": _cut(change.rule),
            "subject": _cut(change.subject),
            "change": f"{change.before} → {change.after}",
            "reason": _cut(or_erased(change.reason, recorded.first, "reason") or ""),
        }
        for change, recorded in zip(report.corrections, run.corrections, strict=False)
    ]


def _notes(report: Report) -> list[dict[str, str]]:
    return [
        {
            "name": note.name or ERASED_TEXT,
            "person": note.actor,
            "time": moment(note.time),
            "answers": _cut(covered(note)),
            "text": _cut(note.text or ERASED_TEXT),
        }
        for note in report.notes[:_MOST_ROWS]
    ]


def _bounded(rows: list[dict[str, str]], total: int, noun: str) -> dict[str, object]:
    """Typesetting takes memory by the character, so wordy rows end a list sooner."""
    sizes = list(accumulate(len(encode(list(row.values()))) for row in rows))
    rows = rows[: bisect_right(sizes, _LIST_BYTES) + 1]
    rest = total - len(rows)
    left_out = f"Left out: {plural(rest, f'more {noun}')}, of {total:,}. The run's bundle has them all."
    return {"rows": rows, "left_out": left_out if rest else None}


def _cut(text: str) -> str:
    rest = len(text) - _CELL_CHARS
    return f"{text[:_CELL_CHARS]}… [{plural(rest, 'more character')} in the bundle]" if rest > 0 else text
