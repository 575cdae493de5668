"""Outcomes: what a caller may report, what is recorded, and which of them are flags or open."""

from collections.abc import Sequence
from hashlib import sha256
from operator import attrgetter
from typing import Literal, NamedTuple, Protocol, TypeVar

import msgspec

from sheets.errors import Invalid, did_you_mean, quoted
from sheets.limits import check_identifier
from sheets.model import Rule, Sheet, Tier, gravest

Status = Literal["pass", "fail", "not_applicable", "not_evaluated", "error"]
Evidence = Literal["direct", "inferred"]
SubcheckStatus = Literal["pass", "fail", "not_run", "not_applicable"]
Source = Literal["engine", "file", "submitter", "approver", "waiver", "implied"]
"""Who says so: the engine, a report, a principal in one of two roles, a waiver, or nobody (a subject left out)."""

OPEN: frozenset[Status] = frozenset({"not_evaluated", "error"})
BADNESS = {"not_applicable": 0, "pass": 1, "not_run": 2, "not_evaluated": 2, "error": 3, "fail": 4}

OFF_BY = "off by "
"""In the identity of a miss, what stands between where it is, if that needs saying, and its size."""

GapCause = Literal["stopped", "unlisted", "tool_error", "tool_exit"]
GAP_CAUSES: dict[GapCause, str] = {
    "stopped": "the report shows that its tool stopped early",
    "unlisted": "the report counts more than it lists",
    "tool_error": "the tool reported an error of its own",
    "tool_exit": "the tool exited with a code that its report does not account for",
}


class Gap(NamedTuple):
    """Why a tool's report is not whole, with the tool's own message."""

    cause: GapCause
    message: str


class Reported(msgspec.Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True, gc=False):
    """An outcome as a caller or a tool's report states it."""

    rule: str
    subject: str = ""
    status: Status | None = None
    evidence: Evidence = "direct"
    subchecks: dict[str, SubcheckStatus] | None = None
    blocker: bool = False
    detail: str | None = None


class Flagged(Reported, frozen=True, kw_only=True):
    """A failure as a reader found it, with the identity of each occurrence."""

    tier: Tier
    identities: list[str]


class Outcome(msgspec.Struct, frozen=True, gc=False):
    """An outcome that is ready to record. Only a fail has a tier: the rule's, the miss's or the tool's."""

    rule: str
    subject: str
    status: Status
    source: Source = "engine"
    evidence: Evidence = "direct"
    tier: Tier | None = None
    missing_input: bool = False
    blocker: bool = False
    subchecks: dict[str, SubcheckStatus] | None = None
    detail: str | None = None
    occurrences: int = 1
    """How many results or breaches a flag stands for, or how many items of a long list a pass does."""
    identities: str | None = None
    """One to a line, where the rule and subject alone do not tell the occurrences from others."""


class Facts(Protocol):
    """What scoring may know of an outcome. An `Outcome` has it, and so has the event that records one."""

    @property
    def rule(self) -> str: ...
    @property
    def subject(self) -> str: ...
    @property
    def status(self) -> Status: ...
    @property
    def evidence(self) -> Evidence: ...
    @property
    def source(self) -> Source: ...
    @property
    def tier(self) -> Tier | None: ...
    @property
    def missing_input(self) -> bool: ...
    @property
    def blocker(self) -> bool: ...
    @property
    def subchecks(self) -> dict[str, SubcheckStatus] | None: ...
    @property
    def occurrences(self) -> int: ...


facts = attrgetter("rule", "subject", "status", "evidence", "tier", "missing_input", "blocker", "subchecks")
"""The `Facts` of an outcome as a tuple, less who says so, for comparing two."""


def all_facts(of: Facts) -> tuple[object, ...]:
    """The same with nothing left out."""
    return (
        of.rule,
        of.subject,
        of.status,
        of.evidence,
        of.tier,
        of.missing_input,
        of.blocker,
        of.subchecks,
        of.source,
        of.occurrences,
    )


def digest(*parts: object) -> str:
    """A short name for some JSON values, as the identity of an occurrence."""
    return sha256(msgspec.json.encode(parts)).hexdigest()[:32]


def is_flag(outcome: Facts) -> bool:
    """A flag is a direct fail."""
    return outcome.status == "fail" and outcome.evidence == "direct"


class _Graded(Protocol):
    @property
    def status(self) -> Status: ...
    @property
    def evidence(self) -> Evidence: ...


def badness(outcome: _Graded) -> tuple[int, bool]:
    """By status, and among equals the evidence that is less kind to the run: a direct fail, or an inferred pass."""
    return BADNESS[outcome.status], (outcome.evidence == "direct") == (outcome.status == "fail")


def is_blocking(rule: Rule, outcome: Facts) -> bool:
    """Whether this outcome counts toward its rule's blocker."""
    blocker = rule.blocker
    if blocker is None or not is_flag(outcome) or (blocker.when == "marked" and not outcome.blocker):
        return False
    results = outcome.subchecks or {}
    return not blocker.subchecks or any(results.get(name) == "fail" for name in blocker.subchecks)


class _Sourced(Facts, Protocol):
    @property
    def source(self) -> Source: ...


S = TypeVar("S", bound=_Sourced)


def joined(rule: Rule, before: S, after: S) -> S:
    """What stands once a later report has spoken of the same rule and subject: the worse, and of equals the first."""
    if "implied" in (before.source, after.source):
        return before if after.source == "implied" else after
    worse = max(before, after, key=lambda outcome: (badness(outcome), is_blocking(rule, outcome)))
    if is_flag(before) and is_flag(after) and (tier := gravest(before.tier or rule.tier, after.tier)) != worse.tier:
        return msgspec.structs.replace(worse, tier=tier)  # type: ignore[type-var]
    return worse


def declared_rule(sheet: Sheet, rule_id: str, field: str) -> Rule:
    """The rule of that id, or a refusal that names the near match."""
    rule = sheet.by_id.get(rule_id)
    if rule is None:
        raise Invalid(f"sheet {sheet.slug} has no rule {quoted(rule_id)}{did_you_mean(rule_id, sheet.by_id)}", field)
    return rule


def accept(sheet: Sheet, reported: Sequence[Reported], source: Source, *, blocked: bool) -> list[Outcome]:
    """Check stated outcomes against the sheet, and derive the status of those that give sub-checks."""
    outcomes: dict[tuple[str, str], Outcome] = {}
    for index, item in enumerate(reported):
        try:
            if (item.rule, item.subject) in outcomes:
                raise Invalid(f"rule {quoted(item.rule)} and subject {quoted(item.subject)} appear twice", "subject")
            outcomes[item.rule, item.subject] = _accept_one(sheet, item, source, blocked)
        except Invalid as error:
            where = f"file, rule {quoted(item.rule)}: " if source == "file" else f"outcomes[{index}]."
            raise Invalid(error.cause, f"{where}{error.field}") from None
    return list(outcomes.values())


def _accept_one(sheet: Sheet, item: Reported, source: Source, blocked: bool) -> Outcome:
    rule = declared_rule(sheet, item.rule, "rule")
    check_identifier(item.subject, "subject")
    if item.subject and rule.scope == "run":
        raise Invalid(f"rule {quoted(rule.id)} is about the run as a whole and takes no subject", "subject")
    status, subchecks = item.status, None
    if item.subchecks is not None:
        subchecks = _complete_subchecks(rule, item.subchecks)
        derived = _derive_status(subchecks)
        if status not in (None, "error", derived):
            raise Invalid(f"is {status}, but the sub-checks make it {derived}", "status")
        status = status or derived
    if status is None:
        raise Invalid("is required unless subchecks are given", "status")
    if blocked and status in ("pass", "fail"):
        raise Invalid("a blocked run passes or fails nothing", "status")
    if item.blocker and status != "fail":
        raise Invalid("only a failing outcome can be marked as a blocker", "blocker")
    tier = rule.tier if status == "fail" else None
    outcome = Outcome(
        rule.id, item.subject, status, source, item.evidence, tier, False, item.blocker, subchecks, item.detail
    )
    if type(item) is not Flagged:
        return outcome
    identities = "\n".join(item.identities) if any(item.identities) else None
    return msgspec.structs.replace(outcome, tier=item.tier, occurrences=len(item.identities), identities=identities)


def _complete_subchecks(rule: Rule, given: dict[str, SubcheckStatus]) -> dict[str, SubcheckStatus]:
    complete = {subcheck.id: given.get(subcheck.id, "not_run") for subcheck in rule.subchecks}
    for name in given:
        if name not in complete:
            cause = f"rule {quoted(rule.id)} has no sub-check {quoted(name)}{did_you_mean(name, complete)}"
            raise Invalid(cause, "subchecks")
    if not complete:
        raise Invalid(f"rule {quoted(rule.id)} declares no sub-checks", "subchecks")
    return complete


def _derive_status(subchecks: dict[str, SubcheckStatus]) -> Status:
    results = set(subchecks.values())
    if "fail" in results:
        return "fail"
    if "not_run" in results:
        return "not_evaluated"
    return "pass" if "pass" in results else "not_applicable"
