"""Submitting a run."""

import os
import time

from msgspec.structs import replace

from ledger.commands.checks import weigh
from ledger.commands.drafts import Submission, draft, draft_run
from ledger.commands.waivers import use_waivers
from ledger.domain.access import Caller, check_visible, find_sheet
from ledger.domain.authors import find_authors, inherited_authors
from ledger.domain.events import NOW, RunSubmitted, RunSuperseded
from ledger.domain.formats import FORMAT
from ledger.domain.registry import Registry
from ledger.domain.run_policy import check_identifiers, check_may_submit, check_successor, newer_version
from ledger.domain.times import date_of, system_date
from ledger.errors import Outdated
from ledger.write.transaction import Command, Transaction
from sheets.scoring_versions import NEWEST
from sheets.watching import PastAllowance, watched

_STEPS_UNDER_LOCK = 200_000


def submit(registry: Registry, caller: Caller, submission: Submission) -> Command:
    """Decide the rules now, outside the lock; the command records them."""
    request, actor = submission.request, registry.principal(caller.id)
    check_may_submit(actor, request.supersedes)
    registration = find_sheet(registry, actor, request.sheet)
    check_may_submit(actor, request.supersedes, registration.sheet.slug)
    check_identifiers(request.target, request.reference, request.labels)
    sheet = registration.under(NEWEST)
    today = system_date() if sheet.reads_today else ""
    drafts = draft_run(sheet, submission, today, actor.owner)
    weigh(sheet, drafts)
    run_id = _new_run_id()

    def act(transaction: Transaction) -> None:
        nonlocal today
        if today and today != date_of(transaction.now):
            # The day has turned since the rules were decided. A long decision goes back to be made outside the lock.
            try:
                with watched(steps=_STEPS_UNDER_LOCK):
                    drafts[:] = draft_run(sheet, submission, date_of(transaction.now), actor.owner)
            except PastAllowance:
                raise Outdated from None
            today = date_of(transaction.now)
        submitted, bodies = drafts[0]
        assert isinstance(submitted, RunSubmitted)
        if transaction.registry is not registry or "@" in request.sheet:
            if find_sheet(transaction.registry, transaction.actor, request.sheet).leaf != registration.leaf:
                raise Outdated
            newer = newer_version(transaction.registry, sheet.slug, sheet.version, NOW)
            submitted = replace(submitted, newer_version=newer)
        old = None if request.supersedes is None else transaction.run(request.supersedes)
        if old or request.authors:
            inherited = inherited_authors(old.submitted, submitted) if old else ()
            submitted = replace(submitted, authors=find_authors(transaction.registry, request.authors, inherited))
        drafts[0] = submitted, bodies
        if old is None:
            transaction.append((run_id, drafts))
        else:
            check_visible(transaction.actor, old)
            submitted = replace(submitted, chain=old.submitted.chain or old.submitted.supersedes)
            check_successor(FORMAT, old.submitted, submitted)
            transaction.append(
                (old.id, [draft(RunSuperseded(by=run_id))]), (run_id, [(submitted, bodies), *drafts[1:]])
            )
        use_waivers(transaction, run_id, drafts)

    return Command(caller, act, request.supersedes)


def _new_run_id() -> str:
    """A version 7 UUID. Ids that grow with time keep inserts at the end of the index of streams."""
    milliseconds, nanoseconds = divmod(time.time_ns(), 1_000_000)
    digits = (
        (milliseconds << 80 | 7 << 76 | nanoseconds >> 8 << 64 | 2 << 62 | int.from_bytes(os.urandom(7)))
        .to_bytes(16)
        .hex()
    )
    return f"{digits[:8]}-{digits[8:12]}-{digits[12:16]}-{digits[16:20]}-{digits[20:]}"
