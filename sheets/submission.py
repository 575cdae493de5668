"""From what was submitted to the outcomes that a new run starts with.

The ledger, `verdict check`, a backtest and the offline verifier all come through here.
"""

from collections.abc import Sequence
from typing import Any

from sheets import limits
from sheets.engine.program import decide
from sheets.errors import Invalid, quoted
from sheets.model import Sheet
from sheets.outcomes import OPEN, Outcome, Reported, accept
from sheets.reading import NO_REPORTS, Reading

ENGINE_KINDS = frozenset({"schema", "expr", "math"})


def resolve(
    sheet: Sheet,
    document: Any,
    *,
    decided: list[Outcome] | None = None,
    stated: Sequence[Reported] = (),
    reading: Reading = NO_REPORTS,
    subjects: Sequence[str] = (),
    blocked: bool = False,
    today: str | None = None,
    terse: bool = False,
) -> list[Outcome]:
    """The engine's outcomes, then the file's, then the stated ones, then one for each listed subject left out."""
    from_file = reading.outcomes
    check_count(len(stated) + len(from_file))
    if blocked:
        outcomes = [Outcome(rule.id, "", "not_evaluated") for rule in sheet.rules if rule.kind in ENGINE_KINDS]
    else:
        outcomes = decide(sheet, document, today, terse=terse) if decided is None else decided
    if not (stated or from_file or subjects):
        return outcomes

    closed = {outcome.rule for outcome in outcomes if outcome.status not in OPEN}
    # A reader fills in passes and not-applicables by itself, without knowing which rules `when` has switched off.
    from_file = [item for item in from_file if item.rule not in closed or item.status not in ("pass", "not_applicable")]
    given = accept(sheet, from_file, "file", blocked=blocked) + accept(sheet, stated, "submitter", blocked=blocked)
    pairs = {(outcome.rule, outcome.subject) for outcome in outcomes}
    for outcome in given:
        kind = sheet.by_id[outcome.rule].kind
        if kind != "reported":
            decider = "an approver settles it" if kind == "checklist" else "the engine decides it"
            raise Invalid(f"rule {quoted(outcome.rule)} takes no outcome from a submitter: {decider}", "outcomes")
        if outcome.rule in closed:
            raise Invalid(f"rule {quoted(outcome.rule)} takes no outcome: its `when` does not hold", "outcomes")
        if (outcome.rule, outcome.subject) in pairs:
            raise Invalid(f"rule {quoted(outcome.rule)} and subject {quoted(outcome.subject)} appear twice", "outcomes")
        pairs.add((outcome.rule, outcome.subject))
    outcomes = outcomes + given + _implied(sheet, subjects, pairs, closed | reading.elsewhere)
    check_count(len(outcomes))
    return outcomes


def check_count(outcomes: int) -> None:
    """Refuse a run with too many outcomes."""
    if outcomes > limits.OUTCOMES:
        raise Invalid(f"a run may have {limits.OUTCOMES:,} outcomes, implied ones included, no more", "outcomes")


def _implied(sheet: Sheet, subjects: Sequence[str], pairs: set[tuple[str, str]], closed: set[str]) -> list[Outcome]:
    rules = [r.id for r in sheet.rules if r.kind == "reported" and r.scope == "subject" and r.id not in closed]
    listed = dict.fromkeys(subjects)
    check_count(max(len(rules), 1) * len(listed))
    for index, subject in enumerate(subjects):
        if not subject:
            raise Invalid("is empty", f"subjects[{index}]")
        limits.check_identifier(subject, f"subjects[{index}]")
    return [
        Outcome(rule, subject, "not_evaluated", "implied")
        for rule in rules
        for subject in listed
        if (rule, subject) not in pairs
    ]
