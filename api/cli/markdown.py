"""Markdown for a job summary or a pull request.

Users' text goes in a code span and never in a table, since only there is it safe from links, mentions and references.
"""

import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from api.cli.terminal import inert
from projections.report import Finding, Report
from projections.wording import figure, moment, plural, standing, waived, why

if TYPE_CHECKING:
    from projections.releases.gate import Gate

_MOST_ROWS, _MOST_CHARS = 25, 150
"""Together they keep a summary within the 65,536 characters of a comment on GitHub."""


def write_summary(path: Path, lines: Iterator[str]) -> None:
    """Write a summary. GitHub's own file is added to, since one step may run several commands."""
    shared = str(path) == os.environ.get("GITHUB_STEP_SUMMARY")
    with path.open("a" if shared else "w", encoding="utf-8") as file:
        file.write("\n".join(lines) + "\n\n")


def report_lines(report: Report) -> Iterator[str]:
    """A run."""
    rules = report.rules
    yield f"## {report.verdict.capitalize()}: {_code(report.sheet_name)}\n"
    yield f"{_code(why(report), 1_000)}\n"
    yield f"- Score {figure(report.score)} ({rules.satisfied:,} of {plural(rules.declared, 'rule')})"
    yield f"- Readiness {report.readiness.text}"
    facts = {
        "Incomplete": report.incomplete,
        "Blocked": report.blocked,
        "Sheet": f"{report.sheet.slug}@{report.sheet.version}",
        "Target": report.target,
        "Reference": report.reference,
        "Run": report.id,
    }
    yield from (f"- {name}: {_code(value)}" for name, value in facts.items() if value)
    yield f"- Review: {standing(report)}" if report.id else "- Not recorded: this was only a check"
    yield from _section("Findings", [_finding(finding) for finding in report.findings[:_MOST_ROWS]], report.findings)
    undecided = [f"**{u.tier}** {_rule(u.rule, u.label, u.subject)}: {u.status}" for u in report.undecided[:_MOST_ROWS]]
    yield from _section("Undecided", undecided, report.undecided)
    corrections = [
        f"{_rule(change.rule, change.label, change.subject)}: {change.before} → {change.after}"
        + (f", {_code(change.reason)}" if change.reason else "")
        for change in report.corrections[:_MOST_ROWS]
    ]
    yield from _section("Corrections", corrections, report.corrections)
    left_out = report.rules_not_applied()
    yield from _section("Rules that did not apply", list(map(_code, left_out[:_MOST_ROWS])), left_out)


def gate_lines(gate: "Gate") -> Iterator[str]:
    """A gate's answer."""
    yield f"## {'Cleared' if gate.cleared else 'Not cleared'}: {_code(gate.reference)}\n"
    yield f"As of {moment(gate.time)}, at position {gate.position:,}."
    yield from _section("Reasons", [_code(reason, 500) for reason in gate.reasons[:_MOST_ROWS]], gate.reasons)
    runs = [
        f"{_code(f'{run.sheet}@{run.version}')}: {run.verdict}, {run.review}, run {_code(run.id)}"
        + (f" of {_code(run.target)}" if run.target else "")
        + (f", with {plural(len(run.waivers), 'waiver')}" if run.waivers else "")
        for run in gate.runs[:_MOST_ROWS]
    ]
    yield from _section("Runs", runs, gate.runs)


def _section(title: str, shown: list[str], items: Sequence[object]) -> Iterator[str]:
    if items:
        yield f"\n### {title}: {len(items):,}\n"
        yield from (f"- {row}" for row in shown)
    if len(items) > len(shown):
        yield f"- … and {len(items) - len(shown):,} more"


def _finding(finding: Finding) -> str:
    detail = f": {_code(finding.detail)}" if finding.detail else ""
    waiver = f" ({waived(finding)})" if finding.waiver else ""
    return f"**{finding.tier}** {_rule(finding.rule, finding.label, finding.subject)}{detail}{waiver}"


def _rule(rule: str, label: str, subject: str) -> str:
    return " ".join(map(_code, filter(None, dict.fromkeys((rule, label, subject)))))


def _code(text: str, most: int = _MOST_CHARS) -> str:
    shown = re.sub("`{4,}", "```…", inert(" ".join(text[:most].split())))
    shown = shown[:most] + "…" * (max(len(shown), len(text)) > most)
    fence = "`" * (max(map(len, re.findall("`+", shown)), default=0) + 1)
    return f"{fence} {shown} {fence}" if "`" in shown or not shown else f"`{shown}`"
