"""The auditor's commands: `export`, `sample` and `exceptions`."""

import sys
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import IO

import click
import msgspec

from api.calls.connection import filter_query, path
from api.cli.options import NEW_FILE, as_json, as_of, with_client, with_filter
from api.cli.saving import whole_file
from api.cli.terminal import heading, inert, print_json, progress, say, table
from api.client import Client
from api.transport import Query
from ledger.errors import Unavailable
from projections.exports.exceptions import ExceptionItem, ExceptionsReport
from projections.exports.sampling import CHECKPOINT, MOST_RUNS, RECORD, bundle_name
from projections.report import ERASED_TEXT
from projections.summary import RunFilter
from projections.wording import moment, plural
from sheets.errors import Invalid

_FORMATS = {".csv": "csv", ".xlsx": "xlsx", ".jsonl": "jsonl", ".json": "oscal", ".zip": "bundle", ".pdf": "pdf"}


@click.command("export")
@with_filter
@as_of
@click.option("--run", help="Export one run, as a bundle or a pdf.")
@click.option(
    "--format",
    type=click.Choice(list(_FORMATS.values()), case_sensitive=False),
    help=f"By default, that of the output's suffix: {', '.join(_FORMATS)}.",
)
@click.option("--output", "-o", type=NEW_FILE, help="The file to write. By default, standard output.")
@click.option(
    "--since", type=click.IntRange(1), metavar="SIZE", help="Prove a bundle against a kept checkpoint's size."
)
@click.option("--whole-log", is_flag=True, help="Put every sheet's entries in a bundle, although --sheet names one.")
@with_client
def export_command(
    client: Client,
    chosen: RunFilter,
    at: str | None,
    run: str | None,
    format: str | None,
    output: Path | None,
    since: int | None,
    whole_log: bool,
) -> None:
    """Export the chosen runs, or with --run one run. The file appears only once it is whole."""
    output = None if output == Path("-") else output
    format = format or _FORMATS.get(output.suffix.lower() if output else "")
    if format is None:
        raise click.UsageError(f"give --format, or an --output that ends in one of {', '.join(_FORMATS)}")
    if since and format != "bundle":
        raise click.UsageError("--since asks for a consistency proof, which only a bundle carries")
    if output is None and format in ("xlsx", "bundle", "pdf") and sys.stdout.isatty():
        raise click.UsageError(f"give --output: the format {format} is not text")
    if run is None:
        if format == "pdf":
            raise click.UsageError("a pdf is the record of one run; name it with --run")
        route, query = (
            "/v1/exports/runs",
            filter_query(chosen, format=format, at=at, since=since, whole_log="true" if whole_log else None),
        )
    elif format not in ("bundle", "pdf"):
        raise click.UsageError("one run is exported as a bundle or a pdf")
    elif at or whole_log or chosen != RunFilter():
        raise click.UsageError("--run takes neither filters nor --at nor --whole-log")
    else:
        route, query = path("runs", run, format), {"since": since}
    if output is None:
        _download(client, route, query, sys.stdout.buffer)
        return
    with whole_file(output) as file:
        summary = _download(client, route, query, file)
    click.echo(inert(f"Wrote {output}: {summary}"), err=True)


@click.command("sample")
@with_filter
@as_of
@click.option("--size", type=click.IntRange(1, MOST_RUNS), required=True, help="How many runs to draw.")
@click.option("--seed", required=True, help="Any text. Choose it yourself, once the period has ended.")
@click.option("--output", "-o", type=click.Path(file_okay=False, path_type=Path), required=True, help="A new folder.")
@as_json
@with_client
def sample_command(
    client: Client, chosen: RunFilter, at: str | None, size: int, seed: str, output: Path, as_json: bool
) -> None:
    """Draw a sample of the chosen runs, and save its record, its checkpoint and each run's bundle.

    The same filter, --seed, --size and --at give the same sample.
    """
    if output.exists() and any(output.iterdir()):
        raise Invalid("the folder is not empty, and two samples must not mix", str(output))
    if inert(seed) != seed:
        raise Invalid("must be printable text", "seed")
    sample = client.sample(seed, size, chosen, at)
    output.mkdir(parents=True, exist_ok=True)
    with progress("Fetching bundles") as advance:
        for done, run in enumerate(sample.runs, 1):
            with whole_file(output / bundle_name(run.id)) as file:
                client.run_bundle(run.id, file, sample.position)
            advance(done, len(sample.runs))
    # The record comes last, so a folder that has one has every bundle.
    record = msgspec.json.format(msgspec.json.encode(sample)) + b"\n"
    for name, data in ((CHECKPOINT, sample.checkpoint.encode()), (RECORD, record)):
        with whole_file(output / name) as file:
            file.write(data)
    if as_json:
        print_json(sample)
        return
    if sample.runs:
        rows = ((run.id, moment(run.time), run.sheet, run.target, run.verdict, run.review) for run in sample.runs)
        table(("run", "submitted", "sheet", "target", "verdict", "review"), rows)
    say(f"Drew {len(sample.runs):,} of {plural(sample.population, 'run')} ({sample.filter.describe()}) into {output}")
    say(f"To draw it again, give the same filter, seed and size with --at {sample.position}", dim=True)


@click.command("exceptions")
@with_filter
@as_of
@as_json
@with_client
def exceptions_command(client: Client, chosen: RunFilter, at: str | None, as_json: bool) -> None:
    """List what an auditor should look at in the chosen runs.

    That is self-approvals, rules that the submitter settled or wrote, relayed decisions, approvals over flags or
    despite a caution, credentials granted by the other side, corrections, withdrawals, erasures and unreviewed runs.
    """
    with client.transport.stream("/v1/exceptions", filter_query(chosen, at=at)) as response:
        lines = _lines(response.iter_bytes())
        if as_json:
            sys.stdout.writelines(inert(line.decode()) + "\n" for line in lines)
            return
        frame: list[bytes] = []
        items = _items(lines, frame)
        while some := list(islice(items, 1_000)):
            table(("kind", "run", "when", "who", "what"), map(_cells, some))
    try:
        report = msgspec.json.decode(b"".join(frame), type=ExceptionsReport)
    except msgspec.DecodeError:
        raise Unavailable("the answer was cut short") from None
    found, among = plural(sum(report.counts.values()), "exception"), plural(report.runs, "run")
    heading(f"{found} in {among} ({report.filter.describe()}) at position {report.position:,}")
    table((), ((kind, f"{count:,}") for kind, count in report.counts.items()), indent=2)
    if "name_erased" not in report.counts:
        say("Erased names are listed only for an auditor or an admin.", dim=True)


def _lines(chunks: Iterator[bytes]) -> Iterator[bytes]:
    rest = b""
    for chunk in chunks:
        *lines, rest = (rest + chunk).split(b"\n")
        yield from lines
    if rest:
        raise Unavailable("the answer was cut short")


def _items(lines: Iterator[bytes], frame: list[bytes]) -> Iterator[ExceptionItem]:
    """The items of a report. Its other lines go to `frame`, where they make a report with no items."""
    for line in lines:
        if line.startswith(b'{"kind":'):
            yield msgspec.json.decode(line.removesuffix(b","), type=ExceptionItem)
        else:
            frame.append(line)


def _cells(item: ExceptionItem) -> tuple[str | None, ...]:
    what = f"{item.detail}; reason: {item.reason}" if item.reason else item.detail
    return item.kind, item.run or item.sheet, moment(item.time)[:16], item.name or ERASED_TEXT, what


def _download(client: Client, route: str, query: Query, into: IO[bytes]) -> str:
    """Save an answer, and say what it was. Its length is not known ahead, so progress is the size so far."""
    size, shown = 0, sys.stderr.isatty() and not into.isatty()
    with client.transport.stream(route, query) as response:
        rows, position = (response.headers.get(f"x-export-{name}") for name in ("rows", "position"))
        about = f"{plural(int(rows), 'run')} at position {position}, " if rows else ""
        try:
            for chunk in response.iter_bytes():
                size += into.write(chunk)
                if shown:
                    click.echo(f"\rExporting {about}{size / 1e6:,.1f} MB so far", nl=False, err=True)
        finally:
            if shown:
                click.echo("\r\x1b[K", nl=False, err=True)
    return about + plural(size, "byte")
