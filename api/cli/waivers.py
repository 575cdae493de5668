"""`verdict waiver`."""

from typing import get_args

import click

from api.calls.signing import Sign
from api.cli.options import as_json, as_of, needs_reason, signs, with_client
from api.cli.terminal import print_json, say, table
from api.client import Client
from ledger.commands.requests import WaiverRequest
from ledger.domain.events import WaiverKind
from ledger.domain.times import date_of
from ledger.domain.waiver import State
from projections.releases.waivers import WaiverFilter, WaiverView
from projections.wording import WAIVER_ACTS, WAIVER_MEANINGS, moment, plural

_waiver = click.argument("waiver")


@click.group("waiver")
def waiver_group() -> None:
    """Waivers, which accept a finding's risk or excuse it in later runs, until they expire."""


@waiver_group.command("request")
@click.argument("run")
@click.argument("rule", required=False)
@click.argument("subject", required=False)
@click.option("--rule", "named_rule", help="In place of RULE.")
@click.option("--subject", "named_subject", help="In place of SUBJECT.")
@click.option("--kind", type=click.Choice(get_args(WaiverKind), case_sensitive=False), required=True)
@click.option("--expires", required=True, metavar="DATE", help="Its last day, or days from now (90d). At most a year.")
@needs_reason
@as_json
@with_client
def request_waiver(
    client: Client,
    run: str,
    rule: str | None,
    subject: str | None,
    named_rule: str | None,
    named_subject: str | None,
    kind: WaiverKind,
    expires: str,
    reason: str,
    as_json: bool,
) -> None:
    """Ask for a waiver of the finding that RUN has for RULE and SUBJECT.

    With accepted_risk the flag stays, and gates let it through. With not_an_issue later runs excuse it.
    """
    if (rule is None) == (named_rule is None) or None not in (subject, named_subject):
        raise click.UsageError("name the finding's RULE, and its SUBJECT if it has one, once")
    finding = {"rule": rule or named_rule or "", "subject": subject or named_subject or ""}
    _print(client.request_waiver(WaiverRequest(run=run, **finding, kind=kind, expires=expires, reason=reason)), as_json)


@waiver_group.command("grant")
@_waiver
@click.option("--reason", help="Why. It is recorded.")
@signs
@as_json
@with_client
def grant_waiver(client: Client, waiver: str, reason: str | None, sign: Sign | None, as_json: bool) -> None:
    """Grant a waiver. It is in force once the sheet's quorum has."""
    _print(client.decide_waiver(waiver, "approve", reason, sign=sign), as_json)


@waiver_group.command("reject")
@_waiver
@needs_reason
@signs
@as_json
@with_client
def reject_waiver(client: Client, waiver: str, reason: str, sign: Sign | None, as_json: bool) -> None:
    """Turn down the request for a waiver."""
    _print(client.decide_waiver(waiver, "reject", reason, sign=sign), as_json)


@waiver_group.command("revoke")
@_waiver
@needs_reason
@as_json
@with_client
def revoke_waiver(client: Client, waiver: str, reason: str, as_json: bool) -> None:
    """End a waiver. Gates close on the runs that rest on it."""
    _print(client.revoke_waiver(waiver, reason), as_json)


@waiver_group.command("show")
@_waiver
@as_of
@as_json
@with_client
def show_waiver(client: Client, waiver: str, at: str | None, as_json: bool) -> None:
    """Show a waiver, with who asked for it, granted it and ended it."""
    _print(client.waiver(waiver, at), as_json)


@waiver_group.command("list")
@click.option("--sheet", help="A slug.")
@click.option("--target")
@click.option("--run", help="Those that were requested for this run's findings.")
@click.option("--state", type=click.Choice(get_args(State), case_sensitive=False))
@click.option("--expires-by", metavar="DATE", help="Those in force that end by a date, or within some days (30d).")
@as_of
@click.option("--limit", type=click.IntRange(1, 1_000), default=100, show_default=True)
@click.option("--cursor", help="Go on from the page before.")
@as_json
@with_client
def list_waivers(
    client: Client, at: str | None, limit: int, cursor: str | None, as_json: bool, **chosen: State | None
) -> None:
    """List requests, then the waivers in force by how soon they end, and then those that have ended."""
    page = client.waivers(WaiverFilter(**chosen), at=at, limit=limit, cursor=cursor)
    if as_json:
        print_json(page)
    elif not page.items:
        say("No waivers match.")
    else:
        rows = (
            (w.id, w.describe(), date_of(w.expires), w.kind, w.sheet, w.target, w.rule, w.subject) for w in page.items
        )
        table(("waiver", "state", "expires", "kind", "sheet", "target", "rule", "subject"), rows)
        if page.next:
            say(f"There are {page.total:,} in all: add --cursor {page.next} --at {page.position}", dim=True)


def print_waiver(waiver: WaiverView) -> None:
    """A waiver, for a person at a terminal."""
    say(f"Waiver {waiver.id}: {waiver.describe()}", bold=True)
    what = f"{waiver.tier}, {plural(waiver.occurrences, 'occurrence')}" if waiver.tier else "skipped"
    facts = [
        ("kind", f"{waiver.kind}: {WAIVER_MEANINGS[waiver.kind]}"),
        ("finding", " ".join(filter(None, (waiver.rule, waiver.subject, f"({what})")))),
        ("covers", f"{waiver.sheet}, " + (f"target {waiver.target}" if waiver.target else "this run alone")),
        ("run", waiver.run),
        ("expires", moment(waiver.expires)),
    ]
    table((), facts, indent=2)
    for act in waiver.history:
        because = f": {act.reason}" if act.reason else ""
        say(f"{moment(act.time)}  {act.name or act.person} {WAIVER_ACTS[act.act]} it{because}", indent=2)
        if act.assurance:
            say(act.assurance.describe(), indent=4, dim=True)


def _print(waiver: WaiverView, as_json: bool) -> None:
    print_json(waiver) if as_json else print_waiver(waiver)
