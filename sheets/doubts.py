"""Whether a result of scoring version 1 rested on its platform, so that another one may honestly differ.

Only a difference is ever put to these questions, and only the rule that differs is looked at.
"""

from functools import cached_property
from typing import Any

from msgspec.json import encode
from msgspec.structs import replace

from sheets.engine.expressions.budget import RUN_STEPS
from sheets.engine.expressions.platform import UNICODE, doubts_in_source
from sheets.engine.program import Decision
from sheets.engine.schemas.library import LIBRARY, library_schema
from sheets.errors import Unsupported, VerdictError
from sheets.language.dependencies import calcs_in
from sheets.language.shapes import UNUSABLE
from sheets.model import Sheet
from sheets.outcomes import Facts
from sheets.text import has_recent_letter

_OF_PARSING = ("expected ", "unknown function", "<", ">", "must be true, false or a currency")


def rested_on(cause: str) -> Unsupported:
    """The reason why a record cannot be re-performed."""
    return Unsupported(f"a result of scoring version 1 rested on {cause}")


class Doubts:
    """The doubts about the engine's outcomes for one document."""

    def __init__(self, sheet: Sheet, document: Any) -> None:
        self._sheet, self._document = sheet, document

    def about(self, recorded: Facts | None, expected: Facts | None) -> str | None:
        """What could make one platform give the first outcome and another the second. None stands for no outcome."""
        known = recorded or expected
        if known is None or self._sheet.scoring.fixed_text:
            return None
        rule = self._sheet.by_id[known.rule]
        if causes := self._noted.get((rule.id, known.subject)) or self._noted.get((rule.id, "")):
            return min(causes)
        names_calculations = (rule.math and not rule.math.claim) or calcs_in(*rule.trees)
        if names_calculations and any(map(has_recent_letter, self._names())):
            return UNICODE
        if rule.schema and recorded and expected and {recorded.status, expected.status} <= {"pass", "fail"}:
            alike = recorded.status == expected.status
            fits = recorded.tier == (rule.tier if recorded.status == "fail" else None)
            if fits and library_schema(rule.schema).is_in_doubt(self._document, only_the_kind=alike):
                return LIBRARY
        return None

    @cached_property
    def _noted(self) -> dict[tuple[str, str], set[str]]:
        decision = Decision(self._sheet, self._document, None, RUN_STEPS)
        decision.outcomes()
        return decision.doubts

    def _names(self) -> list[str]:
        entries = self._document.get("calculations") if type(self._document) is dict else None
        names = [entry.get("name") for entry in entries if type(entry) is dict] if type(entries) is list else []
        return [name for name in names if type(name) is str]


def doubt_about_refusal(stored: Sheet, refusal: VerdictError) -> str | None:
    """What could make another platform compile the source that this one refuses."""
    if stored.scoring.fixed_text:
        return None
    if refusal.cause.startswith(UNUSABLE):
        return LIBRARY if any(rule.schema for rule in stored.rules) else None
    causes = doubts_in_source(encode(stored.rules).decode()) if refusal.cause.startswith(_OF_PARSING) else set()
    return min(causes, default=None)


def doubt_about_rules(stored: Sheet, compiled: Sheet) -> str | None:
    """What could make two platforms compile one source to these two sheets."""
    alike = len(stored.rules) == len(compiled.rules) and encode(replace(stored, rules=())) == encode(
        replace(compiled, rules=())
    )
    if stored.scoring.fixed_text or not alike:
        return None
    differing = [encode(new).decode() for old, new in zip(stored.rules, compiled.rules, strict=True) if old != new]
    return UNICODE if differing and all(map(has_recent_letter, differing)) else None
