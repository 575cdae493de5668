"""The words that the command line, the console and the PDF all use for a report."""

from collections.abc import Sequence
from decimal import ROUND_HALF_UP, Decimal
from typing import Protocol

from ledger.domain.cautions import caution_text
from ledger.domain.events import Caution, Decision, WaiverKind
from ledger.domain.run import Review
from ledger.domain.times import date_of
from projections.notes import Note
from projections.report import Bucket, Finding, Report
from projections.scoring import Verdict
from sheets.engine.expressions.values import clip

VERDICT_MEANINGS: dict[Verdict, str] = {
    "honey": "clean: no flags, nothing undecided, and approved",
    "jelly": "flawed: mid or low flags only",
    "propolis": "stopped: at least one high flag",
    "pending": "open: a person or a missing outcome could still change it",
}
BUCKET_MEANINGS: dict[Bucket, str] = {
    "work-defect": "the work is wrong: correct it and resubmit",
    "deal-finding": "the work is right, and the rule says no",
    "stack-fit": "the tool was not up to the job",
}
DECISION_MEANINGS: dict[Decision, str] = {
    "approve": "I reviewed this run as shown and approve it. Any flags remain.",
    "reject": "I reviewed this run as shown and reject it.",
    "escalate": "I reviewed this run as shown and pass it on for another's decision.",
    "withdraw": "I take back my earlier decision on this run.",
}
DECIDED: dict[Decision, str] = {
    "approve": "approved",
    "reject": "rejected",
    "escalate": "escalated",
    "withdraw": "withdrew",
}
WAIVER_MEANINGS: dict[WaiverKind, str] = {
    "accepted_risk": "the flag stays, and gates let it through",
    "not_an_issue": "later runs record the outcome as excused",
}
WAIVER_ACTS = {"request": "requested", "approve": "granted", "reject": "rejected", "revoke": "revoked"}
_UNAPPROVED = {
    "awaiting": "it awaits review",
    "escalated": "it was escalated for another approver's decision",
    "rejected": "it was rejected",
    "superseded": "it was superseded before it was approved",
}
SCOPE_REASONS = {
    "scoring_version": "the scoring version differs",
    "ruleset": "the sheet or its major.minor version differs",
    "subject_set": "other rules or subjects were directly assessed",
}


def figure(value: float | None) -> str:
    """A percentage to one place, rounded half away from zero. Only a true 100 or 0 is shown as such."""
    if value is None:
        return "none"
    rounded = Decimal(repr(value)).quantize(Decimal("0.1"), ROUND_HALF_UP)
    if 0 < value < 100:
        rounded = min(max(rounded, Decimal("0.1")), Decimal("99.9"))
    return str(rounded).removesuffix(".0")


def signed(delta: float | None) -> str:
    """A change in a figure."""
    if delta is None:
        return "has no delta"
    return f"{'+' if delta > 0 else '−'}{figure(abs(delta))}" if delta else "unchanged"


def moment(time: str) -> str:
    """A ledger time, to the second."""
    return f"{date_of(time)} {time[11:19]} UTC"


def duration(seconds: float) -> str:
    """A length of time, in its largest unit."""
    size, unit = next((pair for pair in ((86_400, "d"), (3_600, "h"), (60, "min")) if seconds >= pair[0]), (1, "s"))
    return f"{seconds / size:,.1f}".removesuffix(".0") + f" {unit}"


def waived(finding: Finding) -> str | None:
    """What a waiver does for a flag, or did."""
    if (waiver := finding.waiver) is None:
        return None
    if finding.accepted:
        return f"accepted until {date_of(waiver.expires)}, by the waiver {waiver.id}"
    return f"its waiver {waiver.id} " + ("was revoked" if waiver.revoked else f"expired on {date_of(waiver.expires)}")


def plural(count: int, noun: str, nouns: str = "") -> str:
    """`1 rule`, `2 rules`."""
    return f"{count:,} {noun if count == 1 else nouns or noun + 's'}"


def why(report: Report) -> str:
    """One sentence on why the verdict is what it is and, short of honey, what would change it."""
    cause, remedy = _pending(report) if report.verdict == "pending" else _settled(report)
    if report.superseded_by:
        remedy = "the run that superseded it takes the decisions now"
    elif report.rejection_is_final:
        remedy = "whoever rejected it can no longer decide again, so the way on is to supersede it with a new run"
    return f"{report.verdict.capitalize()} because {cause}{'; ' + remedy if remedy else ''}."


def _settled(report: Report) -> tuple[str, str]:
    risks = report.risk_breakdown
    if report.verdict == "honey":
        people = plural(count_approvals(report), "person", "people")
        own = ", by self-approval" if report.self_approved else ""
        return f"every applicable rule is satisfied and {people} approved{own}", ""
    flagged = risks["high"] or risks["mid"] + risks["low"]
    return (
        f"{_names(flagged)} failed {'at' if risks['high'] else 'below'} high tier",
        "no approval changes that: it takes a new run that passes or, where a person or a tool raised the flag, "
        "an approver lifting it",
    )


def _pending(report: Report) -> tuple[str, str]:
    undecided = report.rules.undecided
    if report.blocked:
        return "the run was blocked and assessed nothing", "a new run that reaches the target would change it"
    if report.incomplete:
        return "a tool's report is incomplete", "no approval changes that: it takes a new run with whole reports"
    if not (undecided or report.rules.satisfied):
        return "no rule applies, so nothing was shown", "a run that at least one rule applies to would change it"
    state = _UNAPPROVED[standing(report)] if report.review != "approved" else ""
    if undecided:
        waiting = _names(list(dict.fromkeys(item.label for item in report.undecided)), undecided)
        also = f", and {state}" if state and standing(report) != "awaiting" else ""
        cause = f"{waiting} {'is' if undecided == 1 else 'are'} undecided{also}"
    else:
        cause = f"{state}, with every applicable rule satisfied"
    return cause, _way_to_honey(report)


def _way_to_honey(report: Report) -> str:
    if report.erased:
        return "its content was erased and cannot be approved, so it takes a new run"
    if any(report.risk_breakdown.values()):
        return "direct passes would make it jelly, given its flags"
    if report.review == "rejected":
        return (
            f"{'it needs direct passes, and ' if report.rules.undecided else ''}whoever rejected it must decide again"
        )
    if report.rules.undecided:
        return "direct passes would make it honey once it is approved"
    given = count_approvals(report)
    return f"{plural(report.quorum - given, 'more approval' if given else 'approval')} would make it honey"


def covered(note: Note) -> str:
    """The answers that a note is about."""
    answers = [
        f"{clip(one.label, 80)}{f' [{clip(one.subject, 80)}]' if one.subject else ''}: {one.status.replace('_', ' ')}"
        for one in note.answers
    ]
    rest = note.answer_count - len(answers)
    return "; ".join(answers) + (f"; and {rest:,} more" if rest else "")


def not_applied(report: Report, most: int | None) -> str:
    """The ids of the rules that did not apply."""
    return listed(report.rules_not_applied(), most)


def listed(names: list[str], most: int | None) -> str:
    """Some names, and how many more there are."""
    rest = len(names) - len(names[:most])
    return ", ".join(names[:most]) + (f", and {rest:,} more" if rest else "")


def despite(cautions: Sequence[Caution]) -> str:
    """What an approval was given despite, to follow the word `approved`."""
    return f", despite this: {'; '.join(map(caution_text, cautions))}" if cautions else ""


class Reviewed(Protocol):
    """A report, a row or a step of a replay."""

    @property
    def review(self) -> Review:
        """Where the decisions stand."""

    @property
    def superseded_by(self) -> str | None:
        """The run that took its place."""


def standing(run: Reviewed) -> str:
    """Where the people stand. A superseded run awaits nobody."""
    return "superseded" if run.superseded_by and run.review in ("awaiting", "escalated") else run.review


def count_approvals(report: Report) -> int:
    """How many approvals still count."""
    return sum(approval.counts and approval.decision == "approve" for approval in report.approvals)


def _names(labels: list[str], total: int = 0) -> str:
    shown = [f"“{clip(label, 80)}”" for label in labels[:3]]
    if (rest := max(total, len(labels)) - len(shown)) > 0:
        shown.append(plural(rest, "other rule"))
    return " and ".join(filter(None, [", ".join(shown[:-1]), *shown[-1:]]))


def review_standing(standing: str, accepted: int, needs: int) -> str:
    """Where a sheet's version stands, to follow its name."""
    return {
        "awaiting": f"awaits review, and takes no runs yet: {accepted:,} of {plural(needs, 'approver')} accepted it",
        "rejected": "takes no runs while an approver's rejection stands",
        "open": "takes runs",
        "retired": "is retired",
    }[standing]
