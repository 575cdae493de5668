"""A report, for a person at a terminal."""

import click

from api.cli.terminal import colour_of, heading, inert, print_json, say, table
from ledger.tlog.notes import to_base64
from projections.report import ERASED_TEXT, Report
from projections.wording import (
    BUCKET_MEANINGS,
    DECIDED,
    covered,
    despite,
    figure,
    listed,
    moment,
    not_applied,
    plural,
    standing,
    waived,
    why,
)

_MOST_ROWS = 50


def print_report(report: Report, *, as_json: bool, everything: bool = False) -> None:
    """The verdict and its reason first, then what a reader would ask next."""
    if as_json:
        print_json(report)
        return
    most = None if everything else _MOST_ROWS
    rules = report.rules
    score = f"score {figure(report.score)} ({rules.satisfied:,} of {plural(rules.declared, 'rule')})"
    readiness = f"readiness {report.readiness.text}"
    figures = f"{score}, {readiness}" if report.headline == "score" else f"{readiness}, {score}"
    click.echo(f"{click.style(report.verdict.upper(), colour_of(report.verdict), bold=True)}  {inert(figures)}")
    say(why(report))
    say()
    table((), [row for row in _facts(report) if row[1]], indent=2)

    if report.cautions:
        heading("Before you approve")
        for caution in report.cautions:
            say(caution.message, indent=2, colour="yellow")
    if report.findings:
        heading(plural(len(report.findings), "finding"))
        for finding in report.findings[:most]:
            subject = f" ({finding.rule})" if finding.rule != finding.label and finding.kind == "reported" else ""
            subject += f" [{finding.subject}]" if finding.subject else ""
            subject += f", {plural(finding.occurrences, 'occurrence')}" if finding.occurrences > 1 else ""
            tier = click.style(finding.tier.ljust(4), colour_of(finding.tier))
            click.echo(f"  {tier}  {inert(finding.label + subject)}  {click.style(f'({finding.bucket})', dim=True)}")
            if words := waived(finding):
                say(words, indent=8, colour="green" if finding.accepted else "yellow")
            for line in (finding.detail or "").splitlines()[: None if everything else 3]:
                say(line, indent=8)
        _say_rest(len(report.findings), most)
        for bucket in dict.fromkeys(finding.bucket for finding in report.findings):
            say(f"{bucket}: {BUCKET_MEANINGS[bucket]}", indent=2, dim=True)
    if report.undecided:
        heading(f"{len(report.undecided):,} undecided")
        rows = [
            (
                u.tier,
                u.rule,
                u.subject or u.label,
                f"inferred {u.status}" if u.evidence == "inferred" else u.detail or u.status,
            )
            for u in report.undecided[:most]
        ]
        table((), rows, indent=2)
        _say_rest(len(report.undecided), most)
    if rules.not_applicable:
        heading(f"{plural(rules.not_applicable, 'rule')} did not apply")
        say(not_applied(report, most), indent=2)
    if report.corrections:
        heading(plural(len(report.corrections), "correction"))
        changes = [
            (moment(c.time), c.name or c.actor, f"{c.label} {c.subject}".strip(), f"{c.before} → {c.after}", c.reason)
            for c in report.corrections[:most]
        ]
        table((), changes, indent=2)
        _say_rest(len(report.corrections), most)
    if report.notes:
        heading(plural(len(report.notes), "note"))
        for note in report.notes[:most]:
            say(f"{moment(note.time)}  {note.name or note.actor}: {note.text or ERASED_TEXT}", indent=2)
            say(f"on {covered(note)}", indent=4, dim=True)
        _say_rest(len(report.notes), most)
    if report.approvals:
        heading("Decisions")
        for approval in report.approvals:
            marks = {
                f"relayed by {approval.actor}": approval.on_behalf_of is not None,
                "self-approval": approval.self_approval,
                "no longer counts": not approval.counts and approval.decision != "withdraw",
            }
            noted = "".join(f" ({mark})" for mark, holds in marks.items() if holds) + despite(approval.despite)
            because = f": {approval.reason}" if approval.reason else ""
            who = approval.name or approval.person
            say(f"{moment(approval.time)}  {who} {DECIDED[approval.decision]}{noted}{because}", indent=2)
            say(approval.assurance.describe(), indent=4, dim=True)


def _facts(report: Report) -> list[tuple[str, str | None]]:
    ready, recorded = report.readiness, bool(report.id)
    newer = f" ({report.newer_version} existed when this was submitted)" if report.newer_version else ""
    spread = ready.range if ready.display != "insufficient_evidence" else None
    labels = [f"{k}={v}" for k, v in report.labels.items()] if isinstance(report.labels, dict) else report.labels
    evidence = f"coverage {figure(ready.coverage)}, confidence {figure(ready.confidence)}"
    if spread and spread.low != spread.high:
        evidence += f", readiness between {figure(spread.low)} and {figure(spread.high)}"
    return [
        ("run", report.id),
        ("sheet", f"{report.sheet_name}, {report.sheet.slug}@{report.sheet.version}{newer}"),
        ("target", report.target),
        ("reference", report.reference),
        ("labels", ", ".join(labels or ())),
        ("authors", ", ".join(author.name or author.id for author in report.authors)),
        ("submitted", f"{moment(report.time)} by {report.submitter.name or report.submitter.id}" if recorded else None),
        (
            "review",
            f"{standing(report)} (quorum {report.quorum})" if recorded else "not recorded: this was only a check",
        ),
        ("blocked", report.blocked),
        ("incomplete", report.incomplete),
        ("evidence", evidence if report.headline == "readiness" or ready.coverage < 100 else None),
        ("capped by", "; ".join(ready.cap_reasons)),
        ("files", listed([file.name or file.part for file in report.files], 10) if recorded else None),
        ("supersedes", report.supersedes),
        ("superseded by", report.superseded_by),
        ("content", "erased" if report.erased else None),
        ("basis", f"{to_base64(report.basis)} at position {report.position:,}" if recorded else None),
    ]


def _say_rest(total: int, most: int | None) -> None:
    if most is not None and total > most:
        say(f"… and {total - most:,} more; --all or --json lists them", indent=2, dim=True)
