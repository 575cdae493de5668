"""`compare` and `history`."""

import click

from api.cli.gate import all_option
from api.cli.options import as_json, as_of, with_client
from api.cli.runs import RUN_HEADER, run_cells
from api.cli.terminal import heading, print_json, say, table
from api.client import Client
from projections.analysis.comparison import SCOPE_CHANGED
from projections.summary import RunFilter
from projections.wording import SCOPE_REASONS, signed


@click.command("compare")
@click.argument("runs", nargs=-1, required=True, metavar="[BEFORE] AFTER")
@click.option("--approved", is_flag=True, help="Without BEFORE, take the target's last approved run.")
@as_of
@all_option
@as_json
@with_client
def compare_command(
    client: Client, runs: tuple[str, ...], approved: bool, at: str | None, everything: bool, as_json: bool
) -> None:
    """Compare two runs, or one with the run of the same sheet and target before it."""
    if len(runs) > 2:
        raise click.UsageError("name one run or two")
    comparison = client.compare(
        runs[0] if runs[1:] else None, runs[-1], at, baseline="approved" if approved else "previous"
    )
    if as_json:
        print_json(comparison)
        return
    if delta := comparison.delta:
        say(f"Comparable: readiness {signed(delta.readiness)}, score {signed(delta.score)}", bold=True)
    else:
        say(f"No delta: {comparison.message}", bold=True, colour="yellow")
        say("; ".join(SCOPE_REASONS[reason] for reason in comparison.reasons))
    say(f"{comparison.before} → {comparison.after}, at position {comparison.position:,}", dim=True)
    for note in comparison.notes:
        say(f"Note: {note}.")
    sections = {
        "New flags": comparison.new,
        "Persisting flags": comparison.persisting,
        "Resolved flags": comparison.resolved,
        "No longer reported by a finished scan": comparison.no_longer_reported,
        "Lifted by an approver (not fixed)": comparison.lifted,
        "Unverified (no longer flagged, but not shown to be fixed)": comparison.unverified,
        "Tests that a failure may have kept from running": comparison.cut_off,
        "Entered the scope": comparison.entered,
        "Left the scope": comparison.left,
    }
    for title, pairs in sections.items():
        if pairs:
            shown = pairs if everything else pairs[:50]
            heading(f"{title}: {len(pairs):,}{'' if len(shown) == len(pairs) else ', of which the first 50'}")
            table((), [(pair.rule, pair.subject) for pair in shown], indent=2)


@click.command("history")
@click.argument("target")
@click.option("--sheet", help="A slug, or slug@version.")
@as_of
@click.option("--limit", type=click.IntRange(1, 1_000), default=50, show_default=True)
@click.option("--cursor", help="Go on to earlier runs.")
@as_json
@with_client
def history_command(
    client: Client, target: str, sheet: str | None, at: str | None, limit: int, cursor: str | None, as_json: bool
) -> None:
    """Show the latest runs of TARGET, oldest first, split wherever they stop being comparable."""
    history = client.history(RunFilter(sheet=sheet, target=target), at=at, limit=limit, cursor=cursor)
    if as_json:
        print_json(history)
        return
    if not history.segments:
        say("This target has no runs.")
    if history.next:
        say(f"There are earlier runs: add --cursor {history.next}", dim=True)
    for segment in history.segments:
        if segment.reasons:
            heading(f"── {SCOPE_CHANGED}: {'; '.join(SCOPE_REASONS[reason] for reason in segment.reasons)} ──")
        table(RUN_HEADER, map(run_cells, segment.runs))
