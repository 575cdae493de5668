"""What registering a draft would meet with, asked without registering it."""

from api.service.queries import Queries
from ledger.domain.registration import SheetVersion
from ledger.domain.registry_policy import check_version
from sheets.errors import VerdictError
from sheets.language.parsing import ParsedSheet
from sheets.model import Sheet


def predecessor(queries: Queries, draft: Sheet) -> SheetVersion | None:
    """The version that a draft changes: one of its major.minor, else the nearest below it, else the lowest."""
    versions = list(queries.view.registry.sheets.get(draft.slug, {}).values())
    siblings = [version for version in versions if version.sheet.ruleset == draft.ruleset] or versions
    lower = (version for version in siblings if version.sheet.version_key <= draft.version_key)
    return next(lower, siblings[-1] if siblings else None)


def is_registered(queries: Queries, draft: ParsedSheet) -> bool:
    """Whether the ledger has this very version."""
    taken = queries.view.registry.sheets.get(draft.sheet.slug, {}).get(draft.sheet.version)
    return taken is not None and taken.registered.digest == draft.digest


def version_refusal(queries: Queries, draft: ParsedSheet) -> VerdictError | None:
    """What the ledger has against the draft's version."""
    try:
        if not is_registered(queries, draft):
            check_version(queries.view.registry, draft.sheet)
    except VerdictError as refusal:
        return refusal
    return None
