"""What a period's runs show of each control."""

from collections import defaultdict

import msgspec

from ledger.domain.coverage import Coverage
from ledger.domain.run import Run
from ledger.view import View
from projections.analysis.control_map import ControlMap, Controls
from projections.index.listing import each_batch
from projections.report import assessment_of
from projections.summary import RunFilter


class Control(msgspec.Struct):
    """Every figure is a number of runs. One may have a flag, a waiver and a gap, and passes with no flag or gap.

    A run has a gap where one of the control's rules is undecided, or where it is incomplete or blocked.
    """

    control: str
    rules: dict[str, list[str]]
    """By sheet."""
    runs: int = 0
    passes: int = 0
    flags: int = 0
    waivers: int = 0
    gaps: int = 0
    not_applicable: int = 0


class ControlsReport(msgspec.Struct, frozen=True):
    """The controls of the chosen runs at `position`, and with no runs those that the sheets then named."""

    filter: RunFilter
    position: int
    controls: list[Control]
    unmapped: int
    """How many of the runs are evidence for no control."""


def controls_report(view: View, chosen: RunFilter) -> ControlsReport:
    """Count the chosen runs by control."""
    mapping, unmapped = ControlMap(view), 0
    found: dict[str, Control] = {}
    by_version: dict[tuple[str, str], dict[str, list[str]]] = {}

    def declare(slug: str, controls: Controls) -> dict[str, list[str]]:
        rules_of: defaultdict[str, list[str]] = defaultdict(list)
        for rule, names in controls.items():
            for name in names:
                rules_of[name].append(rule)
        for name, rules in rules_of.items():
            known = found.setdefault(name, Control(name, {})).rules
            known[slug] = list(dict.fromkeys(known.get(slug, []) + rules))
        return rules_of

    for slug in view.registry.sheets:
        highest = view.registry.highest(slug, view.position + 1)
        if highest and chosen.sheet in (None, slug, f"{slug}@{highest.sheet.version}"):
            declare(slug, {rule.id: rule.controls for rule in highest.sheet.rules})
    for batch in each_batch(view, chosen):
        for run in batch:
            version = run.sheet.slug, run.sheet.version
            if version not in by_version:
                by_version[version] = declare(run.sheet.slug, mapping.of(run))
            waived = {outcome.rule for outcome, _ in Coverage(view.registry, run, view.position, view.bodies).uses()}
            for name, rules in by_version[version].items():
                _count(found[name], run, rules, waived)
            unmapped += not by_version[version]
    return ControlsReport(chosen, view.position, [found[name] for name in sorted(found)], unmapped)


def _count(control: Control, run: Run, rules: list[str], waived: set[str]) -> None:
    tallies = [tally for rule in rules if (tally := assessment_of(run).by_rule[rule]).applies]
    flagged = any(tally.failed for tally in tallies)
    gap = bool(run.incomplete or run.submitted.blocked) or any(tally.is_undecided for tally in tallies)
    control.runs += 1
    control.passes += bool(tallies) and not (flagged or gap)
    control.flags += flagged
    control.waivers += not waived.isdisjoint(rules)
    control.gaps += gap
    control.not_applicable += not (tallies or gap)
