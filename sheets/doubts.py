"""Whether a result of scoring version 1 rested on its platform, so that another platform may honestly differ.

Each check is for a difference that has already been found. It raises `Unsupported` if the platform can account for
all of that difference, and otherwise returns, which leaves the record to be called false.
"""

from collections.abc import Callable, Sequence
from typing import Any

from msgspec.json import encode
from msgspec.structs import replace

from sheets.engine.expressions.budget import RUN_STEPS
from sheets.engine.expressions.platform import UNICODE, doubts_in_source, rested_on
from sheets.engine.program import Decision, Pair
from sheets.engine.schemas.library import LIBRARY, library_schema
from sheets.errors import TooLarge, Unsupported, VerdictError
from sheets.language.dependencies import calcs_in
from sheets.language.shapes import UNUSABLE
from sheets.model import Rule, Sheet
from sheets.outcomes import Facts, facts
from sheets.text import has_recent_letter

_OF_PARSING = ("expected ", "unknown function", "<", ">")


def check_outcomes_are_sure(sheet: Sheet, document: Any, recorded: Sequence[Facts], again: Sequence[Facts]) -> None:
    """For outcomes that deciding again does not give."""
    if sheet.scoring.fixed_text:
        return
    old, new = ({(outcome.rule, outcome.subject): outcome for outcome in side} for side in (recorded, again))
    noted, causes = _noted(sheet, document), set[str]()
    odd_names = any(map(has_recent_letter, _calculation_names(document)))
    for pair in old.keys() | new.keys():
        rule, before, after = sheet.by_id[pair[0]], old.get(pair), new.get(pair)
        if before and after and (facts(before), before.source) == (facts(after), after.source):
            continue
        found = noted.get(pair) or noted.get((rule.id, "")) or set()
        if odd_names and ((rule.math and not rule.math.claim) or calcs_in(*rule.trees)):
            found = {UNICODE}
        if not found and before and after and _rests_on_library(rule, document, before, after):
            found = {LIBRARY}
        if not found:
            return
        causes |= found
    if causes and len(old) == len(recorded):
        raise rested_on(causes)


def check_run_refusal_is_sure(sheet: Sheet, read_document: Callable[[], Any], refusal: VerdictError) -> None:
    """For a recorded submission that is refused when it is decided again."""
    if not sheet.scoring.whole_budget and isinstance(refusal, TooLarge):
        raise Unsupported(f"scoring version 1 took more than this release reads: {refusal.cause}")
    if not sheet.scoring.fixed_text and refusal.cause.endswith("its `when` does not hold"):
        noted = _noted(sheet, read_document())
        causes = {
            cause for (rule, _), found in noted.items() if sheet.by_id[rule].kind == "reported" for cause in found
        }
        if causes:
            raise rested_on(causes)


def check_refusal_is_sure(stored: Sheet, refusal: VerdictError) -> None:
    """For a registered sheet whose source is refused."""
    if stored.scoring.fixed_text:
        return
    try:
        for schema in filter(None, (rule.schema for rule in stored.rules)):
            library_schema(schema)
    except ValueError:
        if refusal.cause.startswith(UNUSABLE):
            raise rested_on({LIBRARY}) from None
    if refusal.cause.startswith(_OF_PARSING) and (causes := doubts_in_source(encode(stored.rules).decode())):
        raise rested_on(causes)


def check_rules_are_sure(stored: Sheet, compiled: Sheet) -> None:
    """For a registered sheet whose source compiles to other rules."""
    if stored.scoring.fixed_text or encode(replace(stored, rules=())) != encode(replace(compiled, rules=())):
        return
    old, new = set(stored.rules), set(compiled.rules)
    if new - old and len(old) == len(new) and all(has_recent_letter(encode(rule).decode()) for rule in new - old):
        raise rested_on({UNICODE})


def _noted(sheet: Sheet, document: Any) -> dict[Pair, set[str]]:
    decision = Decision(sheet, document, None, RUN_STEPS)
    decision.outcomes()
    return decision.doubts


def _calculation_names(document: Any) -> list[str]:
    entries = document.get("calculations") if type(document) is dict else None
    names = [entry.get("name") for entry in entries if type(entry) is dict] if type(entries) is list else []
    return [name for name in names if type(name) is str]


def _rests_on_library(rule: Rule, document: Any, recorded: Facts, again: Facts) -> bool:
    is_possible = (recorded.status, recorded.tier) in (("pass", None), ("fail", rule.tier))
    if not (rule.schema and is_possible and recorded.source == "engine" and again.status in ("pass", "fail")):
        return False
    return library_schema(rule.schema).is_in_doubt(document, only_the_kind=recorded.status == again.status)
