"""Deciding past runs under a draft sheet. Nothing is appended."""

from collections import Counter
from collections.abc import Callable

import msgspec

from ledger.domain.content import Bodies
from ledger.domain.run import Pair, Run
from ledger.storage.streams import with_bodies
from ledger.view import View
from projections.index.listing import each_batch
from projections.redecide import as_reported, has_inputs, input_slots, redecide_run
from projections.report import assessment_of
from projections.scoring import Assessment, Verdict, assess
from projections.summary import RunFilter
from sheets.errors import VerdictError
from sheets.language.versions import unchanged_rules
from sheets.model import Sheet, Tier
from sheets.outcomes import Facts, Outcome, Status, accept, is_flag, joined

MOST_LISTED = 1_000
_MOST_DIFFERENCES = 20


class Difference(msgspec.Struct, frozen=True):
    """A rule and subject that comes out otherwise. A null status means that the rule is not in that sheet."""

    rule: str
    subject: str
    before: Status | None
    after: Status | None
    tier: Tier | None
    detail: str | None


class ChangedRun(msgspec.Struct, frozen=True):
    """A run whose verdict would change, with the first few differences that cause it."""

    id: str
    target: str | None
    reference: str | None
    before: Verdict
    after: Verdict
    score_before: float | None
    score_after: float | None
    differences: list[Difference]
    note: str | None


class Untested(msgspec.Struct, frozen=True):
    """A run that cannot be decided under the draft."""

    id: str
    cause: str


class Move(msgspec.Struct, frozen=True):
    """How many runs would go from one verdict to another."""

    before: Verdict
    after: Verdict
    runs: int


class RuleEffect(msgspec.Struct, frozen=True):
    """How many runs a rule would flag that it does not now, and the reverse."""

    id: str
    label: str
    newly_flagged: int = 0
    no_longer_flagged: int = 0


class Backtest(msgspec.Struct, kw_only=True):
    """The counts are of all chosen runs. `changed` and `untested` list up to 1,000 that the caller may read.

    `narrowed` says each way in which this is less than every run of the sheet, shown in full.
    """

    position: int
    tested: int = 0
    changed_count: int = 0
    untested_count: int = 0
    narrowed: list[str] = []
    moves: list[Move] = []
    rules: list[RuleEffect] = []
    changed: list[ChangedRun] = []
    untested: list[Untested] = []


def backtest(view: View, draft: Sheet, chosen: RunFilter, may_read: Callable[[Run], bool] = lambda _: True) -> Backtest:
    """What people recorded is kept for rules that the draft leaves unchanged, and their approvals are kept too."""
    result = Backtest(position=view.position)
    unchanged: dict[Sheet, set[str]] = {}
    moves: Counter[tuple[Verdict, Verdict]] = Counter()
    effects = _Effects(draft)
    for runs in each_batch(view, chosen):
        wanted = list(map(input_slots, runs))
        for run, bodies in zip(runs, with_bodies(view.ledger.database, wanted), strict=True):
            if run.sheet not in unchanged:
                unchanged[run.sheet] = unchanged_rules(run.sheet, draft)
            try:
                changed = _retry(run, draft, unchanged[run.sheet], bodies, effects)
            except VerdictError as error:
                result.untested_count += 1
                if len(result.untested) < MOST_LISTED and may_read(run):
                    result.untested.append(Untested(run.id, str(error)))
                continue
            result.tested += 1
            if changed:
                moves[changed.before, changed.after] += 1
                if len(result.changed) < MOST_LISTED and may_read(run):
                    result.changed.append(changed)
    result.changed_count, result.rules = moves.total(), effects.listed()
    result.moves = [Move(*verdicts, count) for verdicts, count in moves.most_common()]
    return result


class _Effects:
    """Counts runs by the rules that would flag them otherwise."""

    def __init__(self, draft: Sheet) -> None:
        self._draft = draft
        self._gained, self._lost = Counter[str](), Counter[str]()
        self._labels: dict[str, str] = {}

    def add(self, run: Run, old: Assessment, new: Assessment) -> None:
        before, after = ({rule for rule, _ in one.flags} for one in (old, new))
        self._gained.update(after - before)
        self._lost.update(before - after)
        self._labels |= {rule: (self._draft.by_id.get(rule) or run.sheet.by_id[rule]).label for rule in before ^ after}

    def listed(self) -> list[RuleEffect]:
        most_first = sorted(self._labels, key=lambda rule: (-self._gained[rule] - self._lost[rule], rule))
        return [RuleEffect(rule, self._labels[rule], self._gained[rule], self._lost[rule]) for rule in most_first]


def _retry(run: Run, draft: Sheet, unchanged: set[str], bodies: Bodies, effects: _Effects) -> ChangedRun | None:
    if not has_inputs(run, bodies):
        raise VerdictError("its inputs were erased")
    outcomes, incomplete = redecide_run(draft, run, bodies)
    closed = {
        o.rule for o in outcomes.values() if o.source == "engine" and o.status != "not_evaluated" and not o.subject
    }
    kept = [
        as_reported(event)
        for event in run.outcomes.values()
        if (event.source in ("submitter", "approver") or (event.waiver and event.rule in unchanged))
        and event.rule not in closed
        and (rule := draft.by_id.get(event.rule))
        and (event.rule in unchanged or rule.kind == run.sheet.by_id[rule.id].kind == "reported")
    ]
    for said in accept(draft, kept, "submitter", blocked=run.submitted.blocked):
        read = outcomes.get((said.rule, said.subject))
        again = read and is_flag(read) and is_flag(said)
        outcomes[said.rule, said.subject] = joined(draft.by_id[said.rule], said, read) if read and again else said

    old, new = assessment_of(run), assess(draft, outcomes.values(), incomplete=incomplete)
    effects.add(run, old, new)
    review, note = run.review_under(draft.approval.quorum), None
    if review != run.review:
        note = f"the draft's quorum is {draft.approval.quorum}, which makes its review {review}"
    elif incomplete and not run.incomplete:
        note = "read as a new run would be, one of its reports is incomplete"
    before, after = old.verdict(run.review), new.verdict(review)
    if before == after:
        return None
    pairs = dict.fromkeys([*new.flags, *old.flags, *new.undecided, *old.undecided, *outcomes, *run.outcomes])
    differences = (_difference(pair, run, draft, outcomes.get(pair)) for pair in pairs)
    causes = [difference for difference in differences if difference][:_MOST_DIFFERENCES]
    return ChangedRun(
        run.id, run.submitted.target, run.submitted.reference, before, after, old.score, new.score, causes, note
    )


def _difference(pair: Pair, run: Run, draft: Sheet, new: Outcome | None) -> Difference | None:
    def standing(sheet: Sheet, outcome: Facts | None) -> tuple[Status | None, Tier | None]:
        rule = sheet.by_id.get(pair[0])
        if outcome is None or outcome.status == "not_evaluated":
            return ("not_evaluated", rule.tier) if rule else (None, None)
        return outcome.status, outcome.tier

    before, after = standing(run.sheet, run.outcomes.get(pair)), standing(draft, new)
    return None if before == after else Difference(*pair, before[0], *after, new.detail if new else None)
