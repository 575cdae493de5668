"""A first sheet for a tool's report, as YAML for a person to edit."""

import json
import re

from sheets import library, limits
from sheets.readers.records import ToolReport, ToolRule, brief, identifier
from sheets.readers.reports import open_report

_HEAD = """\
# A draft. Set each rule's tier (high, mid or low), then register it with `verdict sheet add`.
slug: {slug}
name: {slug}
version: 1.0.0
"""
_TOOL = """\
# A rule passes when this tool finishes and reports nothing for it.
tool: {tool}
"""
_CATCH_ALL = """\
    # Takes whatever the rules above do not, so a later report with a new id is still accepted.
    - id: {id}
      label: Other results
      tier: mid
      reported: true
      match: ["*"]
      optional: true
"""


def draft_sheet(data: bytes, slug: str) -> str:
    """A sheet that accepts this report and later ones from the same tool."""
    _, report = open_report(data)
    rules = _rules(report)
    catch_all = "other-results"
    while catch_all in rules:
        catch_all += "-"
    if report.ruleset:
        return _site_sheet(slug, report.ruleset) + _CATCH_ALL.format(id=catch_all)
    name = identifier(report.scans[0].tool).strip() if report.scans else ""
    tool = _TOOL.format(tool=_scalar(name)) if name else ""
    entries = "".join(_entry(rule_id, rule) for rule_id, rule in list(rules.items())[: limits.RULES - 1])
    return f"{_HEAD.format(slug=_scalar(slug))}{tool}eval_spec:\n  rules:\n{entries}{_CATCH_ALL.format(id=catch_all)}"


def _rules(report: ToolReport) -> dict[str, ToolRule]:
    rules = {record.rule: report.rules.get(record.rule, ToolRule()) for record in report.records}
    if report.scans:
        # Only the first tool's rules: its silence must not pass a rule that belongs to another tool in the log.
        own = [scan for scan in report.scans if scan.tool == report.scans[0].tool]
        rules = {
            rule_id: rule
            for scan in own
            for rule_id, rule in scan.rules.items()
            if rule_id in rules or rule_id not in scan.disabled
        } or {"scan-finished": ToolRule("The scan ran to its end")}
    return {identifier(rule_id): rule for rule_id, rule in rules.items() if rule_id.strip()}


def _site_sheet(slug: str, ruleset: tuple[int, int]) -> str:
    """The format has fixed rules, whose weights and blockers a report does not state."""
    sheet = library.files("site-readiness")["sheet.yaml"].decode()
    sheet = sheet.replace("\nversion: 1.0.0", "\nversion: {}.{}.0".format(*ruleset))
    return sheet.replace("\nslug: site-readiness", f"\nslug: {_scalar(slug)}")


def _entry(rule_id: str, rule: ToolRule) -> str:
    label = identifier(brief(rule.label))
    labelled = f"      label: {_scalar(label)}\n" if label else ""
    return f"    - id: {_scalar(rule_id)}\n{labelled}      tier: {rule.tier}\n      reported: true\n"


def _scalar(text: str) -> str:
    """Always quoted, so that an id such as `1.10`, `no` or `*x` stays text."""
    literal = json.dumps(text, ensure_ascii=False)
    return re.sub(r"[^ -~]", lambda found: found[0] if found[0].isprintable() else f"\\U{ord(found[0]):08x}", literal)
