"""`verdict sheet review`, `accept` and `reject`, and how differences and backtests are printed."""

import sys
from contextlib import redirect_stdout
from typing import TYPE_CHECKING, get_args

import click

from api.cli.options import as_json, read_basis, signs, with_client
from api.cli.terminal import heading, print_json, say, table
from ledger.domain.events import SheetDecision
from ledger.tlog.notes import to_base64
from projections.wording import figure, moment, plural, review_standing
from sheets.language.versions import Change

if TYPE_CHECKING:
    from api.calls.signing import Sign
    from api.client import Client
    from projections.analysis.backtest import Backtest
    from projections.reviewing.sheet_review import SheetReview


def print_changes(changes: list[Change]) -> None:
    """Each difference between two sheets."""
    for change in changes:
        say(f"{change.path} ({change.bump})")
        for sign, colour, text in (("-", "red", change.before), ("+", "green", change.after)):
            if text is not None:
                say(f"{sign} {text}", indent=2, colour=colour)


def print_backtest(result: "Backtest") -> None:
    """The counts, the rules that would flag otherwise, and the runs that the reader may see."""
    say(f"{result.changed_count:,} of {plural(result.tested, 'verdict')} would change.", bold=True)
    for how in result.narrowed:
        say(f"Narrowed {how}.", colour="yellow")
    if result.moves:
        table(("now", "would be", "runs"), [(move.before, move.after, move.runs) for move in result.moves], indent=2)
    if result.rules:
        heading("Rules that would flag other runs")
        rows = [(rule.id, rule.newly_flagged, rule.no_longer_flagged) for rule in result.rules]
        table(("rule", "newly flagged", "no longer flagged"), rows, indent=2)
    for run in result.changed:
        scores = f"score {figure(run.score_before)} → {figure(run.score_after)}"
        heading(f"{run.id} {run.target or ''}: {run.before} → {run.after}, {scores}")
        causes = [
            (d.rule, d.subject, f"{d.before or 'absent'} → {d.after or 'absent'}", d.detail) for d in run.differences
        ]
        table((), causes, indent=2)
        if run.note:
            say(run.note, indent=2)
    if 0 < len(result.changed) < result.changed_count:
        say(f"Only {len(result.changed):,} are listed.", dim=True)
    if result.untested_count:
        heading(f"{plural(result.untested_count, 'run')} could not be tested")
        table((), [(run.id, run.cause) for run in result.untested], indent=2)


def _print_review(review: "SheetReview") -> None:
    accepted = sum(one.decision == "accept" for one in review.reviewers)
    say(f"{review.slug}@{review.version} {review_standing(review.standing, accepted, review.needs)}.", bold=True)
    rows = [
        (one.name or one.person, one.decision, moment(one.time), one.reason, one.assurance.describe())
        for one in review.reviewers
    ]
    table((), rows, indent=2)
    if review.against:
        heading(f"{plural(len(review.changes), 'change')} from {review.against}")
        print_changes(review.changes)
    say()
    print_backtest(review.backtest)


@click.command("review")
@click.argument("sheet")
@as_json
@with_client
def review_command(client: "Client", sheet: str, as_json: bool) -> None:
    """Show how SHEET, given as slug@version, differs from the rules in force, with a backtest and its reviewers."""
    review = client.sheet_review(sheet)
    if as_json:
        print_json(review)
        return
    _print_review(review)
    say(f"\nBasis: {to_base64(review.basis)}", dim=True)


def _decision_command(decision: SheetDecision) -> click.Command:
    manual = f"""{decision.capitalize()} SHEET, a version that awaits review, given as slug@version.

    Without --basis, which `sheet review` prints, the differences and the backtest are shown first, and a terminal asks.
    """

    @click.command(decision, help=manual)
    @click.argument("sheet")
    @click.option("--reason", required=decision == "reject", help="Why.")
    @click.option("--basis", help="The basis in the review that you read.")
    @signs
    @as_json
    @with_client
    def command(
        client: "Client", sheet: str, reason: str | None, basis: str | None, sign: "Sign | None", as_json: bool
    ) -> None:
        if basis is None:
            review = client.sheet_review(sheet)
            with redirect_stdout(sys.stderr if as_json else sys.stdout):
                _print_review(review)
                say()
            if sys.stdin.isatty():
                click.confirm(f"{decision.capitalize()} these rules?", abort=True, err=True)
        done = client.review_sheet(
            sheet, decision, review.basis if basis is None else read_basis(basis), reason, sign=sign
        )
        standing = review_standing(done.standing, done.accepted, done.needs)
        print_json(done) if as_json else say(f"{done.slug}@{done.version} {standing}.")

    return command


COMMANDS = [review_command, *map(_decision_command, get_args(SheetDecision))]
