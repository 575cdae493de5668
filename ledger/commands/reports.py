"""Adding tools' reports to a run."""

from collections.abc import Sequence

from ledger.commands.checks import weigh
from ledger.commands.drafts import File, draft_outcome, draft_reports, read_files
from ledger.commands.requests import ReportsRequest
from ledger.commands.waivers import use_waivers
from ledger.domain.access import Caller, check_visible, require_on
from ledger.domain.registry import Principal, Registry
from ledger.domain.report_policy import check_takes_reports
from ledger.domain.run import Run
from ledger.write.transaction import Command, Transaction
from sheets.additions import resolve_addition
from sheets.errors import Invalid


def add_reports(
    registry: Registry, caller: Caller, run: Run, request: ReportsRequest, files: Sequence[File]
) -> Command:
    """Read the reports now, outside the lock. What they say does not depend on what the run gains meanwhile."""
    actor = registry.principal(caller.id)
    _check_may_join(actor, run)
    if request.target not in (None, run.submitted.target or ""):
        raise Invalid("is not the run's", "target")
    check_takes_reports(run)
    reading = read_files(run.sheet, files, request.subjects, request.tool_exit)
    if reading.blocked:
        raise Invalid("the scan was blocked, so its report can only start a run of its own", "file")
    outcomes = resolve_addition(run.sheet, run.switched_off(), reading, request.subjects or ())
    drafts = draft_reports(files, reading.files, actor.owner, request) + list(map(draft_outcome, outcomes))
    weigh(run.sheet, drafts)

    def act(transaction: Transaction) -> None:
        transaction.append((transaction.run(run.id).id, drafts))
        use_waivers(transaction, run.id, drafts)

    return Command(caller, act, run.id)


def _check_may_join(actor: Principal, run: Run) -> None:
    """A sender comes to read the whole run, so a stranger may join only one that holds nothing but reports."""
    require_on(actor, run.sheet.slug, "submitter")
    private = any(part.startswith(("document", "attachment.")) for part in run.submitted.content or ())
    if private and not (actor.owner and actor.owner in run.senders):
        check_visible(actor, run)
