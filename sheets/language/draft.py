"""A first sheet for tools' reports, as YAML for a person to edit."""

import json
import re
from collections.abc import Iterator, Sequence

from sheets import library, limits
from sheets.model import Tier, gravest
from sheets.readers.records import ToolReport, ToolRule, brief, identifier
from sheets.readers.reports import Upload, naming, open_report
from sheets.scoring_versions import NEWEST, scoring_version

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
    # A result that its tool calls graver than this tier keeps the tool's.
    - id: {id}
      label: Other results
      tier: mid
      reported: true
      match: ["*"]
      optional: true
"""


def draft_sheet(uploads: Sequence[Upload], slug: str) -> str:
    """A sheet that accepts these reports, and later ones from the same tools."""
    tools: dict[str, dict[str, ToolRule]] = {}
    scanners, ruleset = [], None
    for upload in uploads:
        with naming(upload.name if uploads[1:] else ""):
            reader, report = open_report(upload.data, scoring_version(NEWEST))
            ruleset = ruleset or report.ruleset
            for tool, rule_id, rule in _rules(reader.partition("/")[0], report):
                known = tools.setdefault(tool, {}).setdefault(rule_id, rule)
                tools[tool][rule_id] = ToolRule(known.label or rule.label, gravest(known.tier, rule.tier))
            scanners += [identifier(scan.tool).strip() for scan in report.scans]
    for tool in filter(None, scanners):
        tools.setdefault(tool, {"scan-finished": ToolRule("The scan ran to its end")})

    if ruleset:
        tools.pop("geo-report", None)
        head = _site_sheet(slug, ruleset)
    else:
        sole = _TOOL.format(tool=_scalar(scanners[0])) if len(tools) == 1 and any(scanners[:1]) else ""
        head = f"{_HEAD.format(slug=_scalar(slug))}{sole}eval_spec:\n  rules:\n"
    taken: set[str] = set()
    entries = [
        _entry(_unused(rule_id, taken, f"-{tool}"), rule_id, rule, tool if ruleset or len(tools) > 1 else "")
        for tool, rules in tools.items()
        for rule_id, rule in rules.items()
    ]
    return head + "".join(entries[: limits.RULES - 1]) + _CATCH_ALL.format(id=_unused("other-results", taken, "-"))


def _rules(kind: str, report: ToolReport) -> Iterator[tuple[str, str, ToolRule]]:
    """Each rule that was in force, with its tool and its id."""
    reported: dict[str, Tier] = {}
    for record in report.records:
        if not record.unselected:
            reported[record.rule] = gravest(record.tier or "mid", reported.get(record.rule))
    found = [
        (identifier(scan.tool).strip(), rule_id, rule)
        for scan in report.scans
        for rule_id, rule in scan.rules.items()
        if rule_id in reported or rule_id not in scan.disabled
    ] or [
        (kind, rule_id, ToolRule(report.rules.get(rule_id, ToolRule()).label, tier))
        for rule_id, tier in reported.items()
    ]
    return ((tool, identifier(rule_id), rule) for tool, rule_id, rule in found if rule_id.strip())


def _unused(rule_id: str, taken: set[str], ending: str) -> str:
    while rule_id in taken:
        rule_id = identifier(rule_id + ending)
    taken.add(rule_id)
    return rule_id


def _site_sheet(slug: str, ruleset: tuple[int, int]) -> str:
    """The format has fixed rules, whose weights and blockers a report does not state."""
    sheet = library.files("site-readiness")["sheet.yaml"].decode()
    sheet = sheet.replace("\nversion: 1.0.0", "\nversion: {}.{}.0".format(*ruleset))
    return sheet.replace("\nslug: site-readiness", f"\nslug: {_scalar(slug)}")


def _entry(rule_id: str, tool_id: str, rule: ToolRule, tool: str) -> str:
    label = identifier(brief(rule.label))
    fields = {
        "label": label and _scalar(label),
        "tier": rule.tier,
        "reported": "true",
        "tool": tool and _scalar(tool),
        "match": "" if rule_id == tool_id else f"[{_scalar(tool_id)}]",
    }
    return f"    - id: {_scalar(rule_id)}\n" + "".join(f"      {key}: {text}\n" for key, text in fields.items() if text)


def _scalar(text: str) -> str:
    """Always quoted, so that an id such as `1.10`, `no` or `*x` stays text."""
    literal = json.dumps(text, ensure_ascii=False)
    return re.sub(r"[^ -~]", lambda found: found[0] if found[0].isprintable() else f"\\U{ord(found[0]):08x}", literal)
