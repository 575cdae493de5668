"""What a reader finds in a tool's report, before any sheet is applied to it."""

from collections.abc import Iterable
from hashlib import sha256
from typing import Any, TypeVar

import msgspec

from sheets import limits
from sheets.decoding import as_invalid
from sheets.engine.expressions.values import clip
from sheets.errors import TooLarge
from sheets.model import Tier
from sheets.outcomes import Evidence, Gap, Status, SubcheckStatus
from sheets.scoring_versions import ScoringVersion
from sheets.text import fold

T = TypeVar("T")

UNCOMPUTED = "\ud800"
"""The cell of a formula whose value was never stored. No decoded text can hold this character."""
SEVERITY_WORDS: dict[str, Tier] = {"critical": "high", "high": "high", "medium": "mid", "low": "low", "info": "low"}
DETAIL_CHARS = 300
RECORDS = 5 * limits.OUTCOMES
"""Many records may merge into one outcome, so they have a limit of their own."""


class Record(msgspec.Struct, gc=False):
    """One result in the tool's own terms. `also` holds the further subjects that it is about."""

    rule: str
    subject: str
    status: Status
    detail: str = ""
    evidence: Evidence = "direct"
    subchecks: dict[str, SubcheckStatus] | None = None
    blocker: bool = False
    also: tuple[str, ...] = ()
    tier: Tier | None = None
    """How grave the tool says that it is."""
    identity: str = ""
    """What tells it from other results of its rule and subject, where there can be several."""
    tool: str | None = None
    """Where one report holds the results of several tools."""
    unselected: bool = False
    """The tool knows the rule, and was told to leave it out."""
    report: int = 0
    """Which of the reports that were sent together it is from."""


class ToolRule(msgspec.Struct, frozen=True):
    """What a tool says about one of its rules. Only a draft sheet uses it."""

    label: str = ""
    tier: Tier = "mid"


class Scan(msgspec.Struct, frozen=True):
    """One pass of a tool that lists only what it finds."""

    tool: str
    complete: bool
    rules: dict[str, ToolRule]
    disabled: frozenset[str]
    blind_spots: tuple[tuple[str, str], ...] = ()
    """What the tool says that it did not report on, each as a subject and a detail."""


class ToolReport(msgspec.Struct, frozen=True):
    """A whole report. Its records can be gone through once, and may be refused on the way."""

    records: Iterable[Record]
    rules: dict[str, ToolRule] = {}
    scans: tuple[Scan, ...] = ()
    ruleset: tuple[int, int] | None = None
    blocked: str | None = None
    tools: frozenset[str] = frozenset()
    """The names by which a rule's `tool` may mean this report."""
    gap: Gap | None = None
    finished_exits: tuple[int, ...] | None = None
    """The exit codes of a run that went to its end, where the tool is known to have others."""


def check_records(count: int) -> None:
    """Refuse a report with too many results."""
    if count > RECORDS:
        raise TooLarge(f"the report is past the limit of {RECORDS:,} records")


def identifier(text: str) -> str:
    """A tool's name for something, made fit to record: control characters escaped, an excess replaced by a digest."""
    if not text.isprintable():
        text = limits.CONTROL_CHARACTER.sub(lambda found: f"\\u{ord(found[0]):04x}", text)
    if len(text) > limits.IDENTIFIER_CHARS:
        return f"{text[: limits.IDENTIFIER_CHARS - 33]}…{sha256(text.encode()).hexdigest()[:32]}"
    return text


def tool_key(name: str, scoring: ScoringVersion) -> str:
    """A tool's name, whatever its letter case."""
    name = identifier(name).strip()
    return fold(name) if scoring.fixes_report_words else name.casefold()


def brief(text: str) -> str:
    """A message on one line, of bounded length."""
    return clip(" ".join(text.lstrip()[: 4 * DETAIL_CHARS].split()), DETAIL_CHARS)


def convert(value: Any, shape: type[T]) -> T:
    """Decoded JSON as a struct, or a refusal that gives the path."""
    try:
        return msgspec.convert(value, shape)
    except msgspec.ValidationError as error:
        raise as_invalid(error) from None
