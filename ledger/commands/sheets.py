"""Registering and retiring sheets."""

from ledger.commands.checks import check_no_news, optional_reason
from ledger.commands.drafts import draft
from ledger.commands.requests import SheetDecisionRequest
from ledger.commands.signing import salts_of, with_signature
from ledger.domain.access import Caller, find_sheet, require, require_on
from ledger.domain.events import REGISTRY_STREAM, SheetRegistered, SheetRetired, SheetReviewed
from ledger.write.transaction import Command, Transaction
from sheets.errors import Invalid
from sheets.language.examples import check_examples
from sheets.language.parsing import parse_sheet
from sheets.model import dump_sheet


def register_sheet(caller: Caller, source: bytes) -> Command:
    """Register a version. The same content again appends nothing."""
    parsed = parse_sheet(source)
    check_examples(parsed)
    sheet = parsed.sheet
    event = SheetRegistered(
        sheet=sheet.slug, sheet_version=sheet.version, digest=parsed.digest, scoring_version=sheet.scoring_version
    )
    drafts = [draft(event, source=source, rules=dump_sheet(sheet))]

    def act(transaction: Transaction) -> int | None:
        require_on(transaction.actor, sheet.slug, "author")
        taken = transaction.registry.sheets.get(sheet.slug, {}).get(sheet.version)
        if taken and taken.registered.digest == parsed.digest:
            return taken.registered.position
        transaction.append((REGISTRY_STREAM, drafts))
        return None

    return Command(caller, act)


def review_sheet(caller: Caller, reference: str, request: SheetDecisionRequest) -> Command:
    """Accept or reject a version that awaits review."""
    if "@" not in reference:
        raise Invalid("name the version to review, as slug@1.0.0", "sheet")
    reason = optional_reason(request.reason)

    def act(transaction: Transaction) -> None:
        require(transaction.actor, "approver")
        version = find_sheet(transaction.registry, transaction.actor, reference)
        check_no_news(version.reviews, caller.id, request.seen)
        sheet = version.sheet
        event = SheetReviewed(
            sheet=sheet.slug, sheet_version=sheet.version, decision=request.decision, basis=request.basis
        )
        reviewed = draft(event, salts_of(request.signing), reason=reason)
        previous = transaction.registry.last_signed.get(caller.id, 0)
        transaction.append((REGISTRY_STREAM, [with_signature(reviewed, request.signing, previous)]))

    return Command(caller, act)


def retire_sheet(caller: Caller, reference: str) -> Command:
    """Close a version to new runs."""
    if "@" not in reference:
        raise Invalid("name the version to retire, as slug@1.0.0", "sheet")

    def act(transaction: Transaction) -> None:
        require(transaction.actor, "author")
        sheet = find_sheet(transaction.registry, transaction.actor, reference).sheet
        transaction.append((REGISTRY_STREAM, [draft(SheetRetired(sheet=sheet.slug, sheet_version=sheet.version))]))

    return Command(caller, act)
