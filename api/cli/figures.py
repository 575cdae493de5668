"""The figures of a period: `controls` and `stats`."""

from typing import get_args

import click

from api.cli.options import as_json, as_of, with_client, with_filter
from api.cli.terminal import heading, print_json, say, table
from api.client import Client
from projections.analysis.statistics import GROUPINGS, Group
from projections.scoring import Verdict
from projections.summary import RunFilter
from projections.wording import duration, figure, plural


@click.command("controls")
@with_filter
@as_of
@as_json
@with_client
def controls_command(client: Client, chosen: RunFilter, at: str | None, as_json: bool) -> None:
    """For each control that a rule names, count the chosen runs with their passes, flags, waivers and gaps.

    A run has a gap where one of the control's rules is undecided, or where it is incomplete or blocked.
    """
    report = client.controls(chosen, at)
    if as_json:
        print_json(report)
        return
    if not report.controls:
        say("No rule names a control. Add `controls: [SOC2:CC8.1]` to a rule, in a patch version.")
        return
    rows = (
        (c.control, c.runs or "no evidence", c.passes, c.flags, c.waivers, c.gaps, c.not_applicable, ", ".join(c.rules))
        for c in report.controls
    )
    table(("control", "runs", "passes", "flags", "waivers", "gaps", "n/a", "sheets"), rows)
    unmapped = f"; {plural(report.unmapped, 'run')} under no control" if report.unmapped else ""
    say(f"Of {report.filter.describe()}, at position {report.position:,}{unmapped}", dim=True)


@click.command("stats")
@with_filter
@as_of
@click.option("--by", default="month", show_default=True, help=f"{', '.join(GROUPINGS)} or label:NAME.")
@as_json
@with_client
def stats_command(client: Client, chosen: RunFilter, at: str | None, by: str, as_json: bool) -> None:
    """Give the verdicts, scores, most-flagged rules and time to approval of the chosen runs, in groups."""
    found = client.stats(chosen, by, at)
    if as_json:
        print_json(found)
        return
    rows = [(group.key or "(none)", *_cells(group)) for group in found.groups] + [("(all)", *_cells(found.total))]
    table((by, "runs", *get_args(Verdict), "mean score", "median to approval", "most flagged"), rows)
    if found.total.most_flagged:
        heading("Most-flagged rules")
        most = ((rule.runs, rule.sheet, rule.rule, rule.label) for rule in found.total.most_flagged)
        table(("runs", "sheet", "rule", "label"), most, indent=2)
    say(f"Of {found.filter.describe()}, at position {found.position:,}", dim=True)


def _cells(group: Group) -> tuple[object, ...]:
    score, wait = group.score, group.seconds_to_approval
    most = next((f"{rule.rule} ({rule.runs:,})" for rule in group.most_flagged), None)
    return group.runs, *group.verdicts.values(), score and figure(score.mean), wait and duration(wait.median), most
