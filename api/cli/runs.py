"""Reading runs: `runs`, `show` and `replay`."""

from functools import wraps
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click
from msgspec.structs import replace

from api.cli.gate import all_option
from api.cli.options import Command, as_json, as_of, connect, server_options, text_or_file, with_client, with_filter
from api.cli.reports import print_report
from api.cli.terminal import colour_of, inert, print_json, say, table
from api.cli.waivers import print_waiver
from api.client import Client
from ledger.domain.events import REGISTRY_STREAM, decode_entry
from ledger.domain.misdating import in_period
from ledger.tlog.checkpoints import parse_checkpoint
from ledger.tlog.notes import Verifier
from projections.replay import ReplayedEvent
from projections.summary import RunFilter, Summary
from projections.wording import figure, moment, standing

if TYPE_CHECKING:
    from projections.evidence.reading import BundleRuns

RUN_HEADER = ("run", "submitted", "sheet", "target", "verdict", "review", "score", "readiness")


def run_cells(run: Summary) -> tuple[str | None, ...]:
    """A run as a row under `RUN_HEADER`."""
    review = "superseded" if run.superseded_by else run.review
    sheet = f"{run.sheet}@{run.version}"
    return run.id, moment(run.time)[:16], sheet, run.target, run.verdict, review, figure(run.score), run.readiness_text


@click.command("runs")
@with_filter
@as_of
@click.option("--limit", type=click.IntRange(1, 1_000), default=25, show_default=True)
@click.option("--cursor", help="Go on from the page before.")
@click.option("--follow", is_flag=True, help="Print each run as it is submitted or changes. Needs the auditor role.")
@click.option(
    "--waiting-for-me",
    is_flag=True,
    help="Only runs that you can still decide on, and rejected ones that wait for you.",
)
@as_json
@with_client
def runs_command(
    client: Client,
    chosen: RunFilter,
    at: str | None,
    limit: int,
    cursor: str | None,
    follow: bool,
    waiting_for_me: bool,
    as_json: bool,
) -> None:
    """List runs, newest first."""
    if follow:
        if at or cursor or waiting_for_me:
            raise click.UsageError("--follow starts from now, so it takes none of --at, --cursor and --waiting-for-me")
        _follow(client, chosen, as_json)
        return
    if waiting_for_me and at:
        raise click.UsageError("--waiting-for-me is of the present, so it takes no --at")
    waiting = client.inbox(chosen, limit=limit, cursor=cursor) if waiting_for_me else None
    page = waiting or client.runs(chosen, at=at, limit=limit, cursor=cursor)
    if as_json:
        print_json(page)
    elif not page.items and page.next:
        say(f"None of these runs match. To search earlier ones, add --cursor {page.next}")
    elif not page.items:
        say("No runs wait for you." if waiting_for_me else "No runs match.")
    else:
        table(RUN_HEADER, map(run_cells, page.items))
        if page.next:
            say(f"There are more: add --cursor {page.next}", dim=True)
    if waiting and waiting.waivers and not as_json:
        say(f"Requests for waivers that wait for you: {waiting.waivers:,}. See verdict waiver list --state requested")
    for version in waiting.sheets if waiting and not as_json else ():
        say(f"A change of rules waits for you: verdict sheet review {version}")


def _follow(client: Client, chosen: RunFilter, as_json: bool) -> None:
    size = parse_checkpoint(client.log_text("checkpoint")).size
    click.echo(f"Following from position {size:,}; Ctrl-C stops.", err=True)
    last = None
    for event in map(decode_entry, client.follow(size)):
        if event.stream != REGISTRY_STREAM and (event.stream, event.end) != last:
            last = event.stream, event.end
            report = client.run(event.stream, at=event.end)
            # A run is found by its date, which no other command has. The server then applies the rest of the filter.
            dated = replace(chosen, start=report.time, end=report.time)
            rows = [row for row in client.runs(dated, at=event.end).items if row.id == report.id]
            if rows and in_period((), rows[0].position, report.time, chosen.start, chosen.end):
                print_json(report) if as_json else table((), map(run_cells, rows))


def _one_run(command: Command) -> Command:
    """Add the arguments that name a run on a server or in a bundle, and pass the command its `source` and id."""

    @click.argument("name", metavar="RUN|BUNDLE")
    @click.argument("run", required=False)
    @click.option("--key", envvar="VERDICT_KEY", help="For a bundle: the pinned verifier key, or a file that holds it.")
    @server_options
    @wraps(command)
    def located(name: str, run: str | None, key: str | None, url: str, token: str | None, **options: Any) -> None:
        if run is None and not name.lower().endswith(".zip") and not Path(name).is_file():
            with connect(url, token) as client:
                command(client, name, **options)
            return
        from projections.evidence.reading import BundleRuns
        from projections.evidence.verify_bundle import open_proven

        with open_proven(Path(name), None if key is None else Verifier.parse(text_or_file(key))) as proven:
            runs = BundleRuns(proven)
            command(runs, runs.pick(run), **options)
            for line in proven.result.unchecked:
                click.secho(inert(f"Not checked: {line}"), fg="yellow", err=True)

    return located


@click.command("show")
@as_of
@all_option
@as_json
@_one_run
def show_command(source: "Client | BundleRuns", run: str, at: str | None, everything: bool, as_json: bool) -> None:
    """Show the report of RUN, now or as it stood.

    A BUNDLE needs no server, and is verified first. If it has several runs, name one after it.
    """
    print_report(source.run(run, at), as_json=as_json, everything=everything)


@click.command("replay")
@as_of
@as_json
@_one_run
def replay_command(source: "Client | BundleRuns", run: str, at: str | None, as_json: bool) -> None:
    """Show each event of RUN in order: who, when, the rule, the values it read, the arithmetic, and the verdict.

    A BUNDLE needs no server, and is verified first. If it has several runs, name one after it.
    """
    replay = source.replay(run, at)
    if as_json:
        print_json(replay)
        return
    for step in replay.steps:
        say(f"{moment(step.time)}  {step.explanation}", bold=True)
        if step.credential:
            say(f"with {step.credential.provenance()}", indent=2, dim=True)
        if step.assurance:
            say(step.assurance.describe(), indent=2)
        if step.reason:
            say(f"reason: {step.reason}", indent=2)
        for event in step.events:
            if event.rule is not None:
                _print_outcome(event)
        after = f"{step.verdict}, score {figure(step.score)}, review {standing(step)}"
        say(f"→ {after} (position {step.position:,})", indent=2, colour=colour_of(step.verdict))
        say()
    for waiver in replay.waivers:
        print_waiver(waiver)
        say()
    if replay.erased_inputs:
        say(f"Erased, so the working cannot be shown: {', '.join(replay.erased_inputs)}")
    say(replay.conclusion, bold=True)


def _print_outcome(event: ReplayedEvent) -> None:
    say(f"#{event.position} {event.explanation}", indent=2, colour="red" if event.status == "fail" else None)
    for name, text in event.working().items():
        say(f"{name}  {text}", indent=6, dim=name == "rule")
