"""`verdict sheet`."""

import re
import sys
from itertools import groupby
from pathlib import Path
from typing import TYPE_CHECKING

import click
import msgspec

from api.cli.folders import FILE_OR_FOLDER, read_paths
from api.cli.options import FILE, as_json, as_of, connect, read_file, server_options, with_client, with_filter
from api.cli.rule_changes import COMMANDS, print_backtest, print_changes
from api.cli.terminal import heading, inert, print_json, say, table
from projections.summary import RunFilter
from projections.wording import moment, plural, review_standing
from sheets import library
from sheets.decoding import encode_json
from sheets.errors import Invalid
from sheets.language.lint import lint
from sheets.language.mistakes import find_mistakes
from sheets.language.parsing import parse_sheet
from sheets.language.schema import sheet_schema
from sheets.language.versions import diff
from sheets.model import Sheet, load_sheet
from sheets.scoring_versions import CURRENT

if TYPE_CHECKING:
    from api.client import Client


@click.group("sheet", commands=COMMANDS)
def sheet_group() -> None:
    """Rulebooks. `lint`, `convert`, `read`, `init`, `library` and `schema` need no server."""


@sheet_group.command("lint")
@click.argument("file", type=FILE)
@as_json
def lint_sheet(file: Path, as_json: bool) -> None:
    """Check a sheet, explain each rule, run its examples and recompute its answer keys. Exits 1 if it has a problem."""
    source = read_file(file)
    try:
        result = lint(source)
    except Invalid:
        if (mistakes := find_mistakes(source))[1:]:
            for mistake in mistakes:
                click.echo(inert(str(mistake)), err=True)
            raise Invalid(f"the sheet has these {len(mistakes)} mistakes") from None
        raise
    if as_json:
        print_json(result)
    else:
        waiting = sum(rule.waits is not None for rule in result.rules)
        say(f"{result.slug}@{result.version}: {plural(len(result.rules), 'rule')}, {waiting:,} for a person", bold=True)
        for rule in result.rules:
            _print_rule(rule.id, rule.label, f"{rule.tier}, {rule.kind}", rule.description)
            if rule.waits:
                say(f"Waits for a person: {rule.waits}", indent=4, colour="yellow")
        heading(plural(result.examples, "example"))
        if result.never_failed:
            say(f"No example makes these rules fail: {', '.join(result.never_failed)}", indent=2, colour="yellow")
        found = {
            "Wrong work could pass": result.advice,
            "Not recomputed": result.unchecked,
            "Problems": result.problems,
        }
        for title, problems in found.items():
            if problems:
                heading(title)
                for problem in problems:
                    say(f"{problem.field}: {problem.message}", indent=2)
    sys.exit(1 if result.problems else 0)


def _print_rule(rule_id: str, label: str, marks: str, description: str) -> None:
    say()
    say(f"{rule_id}{'' if label == rule_id else f': {label}'} ({marks})", indent=2)
    say(description, indent=4, dim=True)


@sheet_group.command("convert")
@click.argument("file", type=FILE)
def convert_sheet(file: Path) -> None:
    """Print a Flight Sheet as a native one, with the checks that still need a person marked."""
    from sheets.language.conversion import convert

    click.echo(convert(read_file(file)).encode(), nl=False)


@sheet_group.command("read")
@click.argument("file", type=FILE)
def read_document(file: Path) -> None:
    """Print a document as JSON, as rules read it. A part that cannot be read is left out, with the reason."""
    from sheets.readers.documents.files import choose_reader, read_source
    from sheets.readers.reports import naming

    source = choose_reader(read_file(file), file.name, CURRENT)
    with naming(file.name):
        value, faults = read_source(source, CURRENT)
    click.echo(msgspec.json.format(encode_json(value)))
    for fault, places in groupby(faults, faults.__getitem__):
        click.echo(inert(f"Left out, {', '.join(map('.'.join, places))}: {fault}"), err=True)


@sheet_group.command("init")
@click.argument("files", nargs=-1, required=True, type=FILE_OR_FOLDER, metavar="FILE...")
@click.option("--slug", help="The sheet's name. By default it is made from the first file's.")
def init_sheet(files: tuple[Path, ...], slug: str | None) -> None:
    """Print one draft sheet for tools' reports, or folders of them: SARIF, JUnit, XCCDF, tables or a geo report."""
    from sheets.language.draft import draft_sheet
    from sheets.readers.reports import Upload

    slug = slug or re.sub(r"[^a-z0-9]+", "-", files[0].resolve().stem.lower()).strip("-")[:100] or "report"
    click.echo(draft_sheet([Upload(file.data, file.name) for file in read_paths(files)], slug).encode(), nl=False)


@sheet_group.command("library")
@click.argument("name", type=click.Choice(library.names()), required=False)
def copy_from_library(name: str | None) -> None:
    """List the ready-made sheets, or copy one with its samples into a new folder of its name."""
    if name is None:
        table(("name", "files"), [(name, ", ".join(library.files(name))) for name in library.names()])
        return
    Path(name).mkdir()
    for filename, data in library.files(name).items():
        Path(name, filename).write_bytes(data)
        say(f"{name}/{filename}")


@sheet_group.command("schema")
def print_schema() -> None:
    """Print the JSON Schema of sheets, for an editor."""
    click.echo(msgspec.json.format(msgspec.json.encode(sheet_schema())))


@sheet_group.command("add")
@click.argument("file", type=FILE)
@as_json
@with_client
def add_sheet(client: "Client", file: Path, as_json: bool) -> None:
    """Register a version. It never changes afterwards; adding the same content again does nothing."""
    sheet = client.register_sheet(read_file(file))
    name = f"{sheet.slug}@{sheet.version}"
    done = (
        f"Registered {name}, with {plural(sheet.rule_count, 'rule')}."
        if sheet.receipt
        else f"{name} is already registered."
    )
    if sheet.standing != "open":
        done += f" It {review_standing(sheet.standing, sheet.accepted, sheet.needs)}."
    print_json(sheet) if as_json else say(done)


@sheet_group.command("list")
@as_json
@with_client
def list_sheets(client: "Client", as_json: bool) -> None:
    """List every registered version."""
    sheets = client.sheets()
    marks = [s.standing if s.standing != "open" else "takes no new runs" if s.refusal else "" for s in sheets.items]
    rows = [
        (s.slug, s.version, s.name, s.rule_count, moment(s.time), mark)
        for s, mark in zip(sheets.items, marks, strict=True)
    ]
    print_json(sheets) if as_json else table(("slug", "version", "name", "rules", "registered", ""), rows)


@sheet_group.command("show")
@click.argument("sheet")
@click.option("--source", is_flag=True, help="Print the sheet as it was registered.")
@as_json
@with_client
def show_sheet(client: "Client", sheet: str, source: bool, as_json: bool) -> None:
    """Show the rules of SHEET, a slug or slug@version, in plain words."""
    detail = client.sheet(sheet)
    if as_json:
        print_json(detail)
    elif source:
        text = "\n".join(map(inert, detail.source.splitlines())) + "\n" if sys.stdout.isatty() else detail.source
        click.echo(text.encode(), nl=False)
    else:
        found = detail.sheet
        say(
            f"{found.name}, {found.slug}@{found.version}{'' if found.standing == 'open' else f' ({found.standing})'}",
            bold=True,
        )
        if found.refusal:
            say(f"It takes no new runs. Register a minor version that mends this: {found.refusal}", colour="red")
        for rule in detail.rules:
            _print_rule(rule.id, rule.label, f"{rule.tier}, {rule.kind}", rule.description)


@sheet_group.command("retire")
@click.argument("sheet")
@as_json
@with_client
def retire_sheet(client: "Client", sheet: str, as_json: bool) -> None:
    """Close SHEET, given as slug@version, to new runs."""
    retired = client.retire_sheet(sheet)
    print_json(retired) if as_json else say(f"Retired {retired.slug}@{retired.version}.")


@sheet_group.command("diff")
@click.argument("old")
@click.argument("new")
@as_json
@server_options
def diff_sheets(old: str, new: str, as_json: bool, url: str, token: str | None) -> None:
    """Say what changed and which bump that needs. OLD and NEW are files, or registered as slug or slug@version."""

    def load(name: str) -> tuple[Sheet, bytes]:
        if Path(name).is_file() or name.lower().endswith((".json", ".yaml", ".yml")):
            parsed = parse_sheet(read_file(Path(name)))
            return parsed.sheet, parsed.source
        with connect(url, token) as client:
            detail = client.sheet(name)
        return load_sheet(bytes(detail.compiled)), detail.source.encode()

    (before, old_source), (after, new_source) = load(old), load(new)
    result = diff(before, after, (old_source, new_source))
    if as_json:
        print_json(result)
        return
    print_changes(result.changes)
    say("The rules are the same." if result.bump == "none" else f"This needs a {result.bump} bump.", bold=True)


@sheet_group.command("backtest")
@click.argument("file", type=FILE)
@with_filter
@as_of
@as_json
@with_client
def backtest_sheet(client: "Client", file: Path, chosen: RunFilter, at: str | None, as_json: bool) -> None:
    """Decide past runs under the draft in FILE, and list the verdicts that would change. Nothing is recorded.

    The runs are those of the draft's slug, unless --sheet names another. An author sees counts and rules, and no run.
    """
    result = client.backtest(read_file(file), chosen, at)
    print_json(result) if as_json else print_backtest(result)
