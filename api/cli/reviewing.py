"""`settle`, and the four decisions."""

import sys
from contextlib import redirect_stdout
from typing import get_args

import click

from api.calls.signing import Sign
from api.cli.options import as_json, read_basis, signs, with_client
from api.cli.reports import print_report
from api.cli.terminal import inert
from api.client import Client
from ledger.domain.events import Decision
from projections.report import Report
from projections.wording import DECISION_MEANINGS
from sheets.outcomes import Reported, Status


@click.command("settle")
@click.argument("run")
@click.argument("rule")
@click.argument("status", type=click.Choice(get_args(Status), case_sensitive=False))
@click.option("--subject", default="", help="The subject, for a rule that has several.")
@click.option("--detail", help="What you found.")
@click.option("--reason", help="Why, if this changes a pass, fail or not_applicable, or excuses a skip.")
@signs
@as_json
@with_client
def settle_command(
    client: Client,
    run: str,
    rule: str,
    status: Status,
    subject: str,
    detail: str | None,
    reason: str | None,
    sign: Sign | None,
    as_json: bool,
) -> None:
    """Record STATUS for RULE in RUN: settle a checklist rule, or add, correct or excuse a reported outcome."""
    outcome = Reported(rule, subject, status, detail=detail)
    print_report(client.record_outcomes(run, [outcome], reason, sign=sign), as_json=as_json)


def _ask(report: Report, meaning: str) -> None:
    """Show what is being signed and ask, on the terminal, wherever the answer is going."""
    with redirect_stdout(sys.stdout if sys.stdout.isatty() else sys.stderr):
        print_report(report, as_json=False)
        click.confirm(f"\n“{meaning}” Sign?", abort=True)
        click.echo()


def _decision_command(decision: Decision) -> click.Command:
    meaning = DECISION_MEANINGS[decision]
    manual = f"""Sign this about RUN: “{meaning}”

    With --basis, from the report that you read, the decision is refused if the run has changed since. Without it, a
    terminal shows the run and asks first, and a script decides on the run as it stands.
    """

    @click.command(decision, help=manual)
    @click.argument("run")
    @click.option("--reason", help="Why. Only approving a run with every rule satisfied needs none.")
    @click.option("--basis", help="The basis in the report that you read.")
    @click.option("--on-behalf-of", metavar="PRINCIPAL", help="The approver whose decision a service is relaying.")
    @signs
    @as_json
    @with_client
    def command(
        client: Client,
        run: str,
        reason: str | None,
        basis: str | None,
        on_behalf_of: str | None,
        sign: Sign | None,
        as_json: bool,
    ) -> None:
        seen, cautions = None if basis is None else read_basis(basis), []
        if seen is None or sign:
            report = client.run(run)
            cautions = report.cautions if sign and decision == "approve" else []
            # A signature covers the cautions, which no basis does, so they are shown whenever there are any.
            if sys.stdin.isatty() and (seen is None or cautions):
                _ask(report, meaning)
            else:
                for caution in cautions:
                    click.echo(f"Signing despite this: {inert(caution.message)}", err=True)
            seen = report.basis if seen is None else seen
        decided = client.decide(run, decision, seen, reason, on_behalf_of, sign=sign, cautions=cautions)
        print_report(decided, as_json=as_json)

    return command


approve_command = _decision_command("approve")
reject_command = _decision_command("reject")
escalate_command = _decision_command("escalate")
withdraw_command = _decision_command("withdraw")
