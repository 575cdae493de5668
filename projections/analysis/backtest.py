"""Deciding past runs under a draft sheet. Nothing is appended."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from itertools import chain, islice

import msgspec

from ledger.domain.content import Bodies
from ledger.domain.registry import Registry
from ledger.domain.run import Pair, Run
from ledger.storage.database import Source
from ledger.storage.streams import load_runs, with_bodies
from ledger.view import View
from projections.index.listing import batched_ids
from projections.redecide import as_reported, has_inputs, input_slots, redecide_run
from projections.report import assessment_of
from projections.scoring import Assessment, Verdict, assess
from projections.sharing import STEPS_BESIDE_A_SERVER, Helpers, renew_allowance
from projections.summary import RunFilter
from sheets.errors import VerdictError
from sheets.language.versions import unchanged_rules
from sheets.model import Sheet, Tier
from sheets.outcomes import Facts, Outcome, Status, accept, is_flag, joined

MOST_LISTED = 1_000
_MOST_DIFFERENCES = 20
_BATCHES_WORTH_SHARING = 10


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


def backtest(view: View, draft: Sheet, chosen: RunFilter, may_read: Callable[[Run], bool]) -> Backtest:
    """What people recorded is kept for rules that the draft leaves unchanged, and their approvals are kept too.

    `may_read` must pickle, since a long backtest is shared with other processes.
    """
    job = _Job(view.ledger.database, view.registry, view.position, draft, may_read)
    batches, total = batched_ids(view, chosen), _Effects()
    first = list(islice(batches, _BATCHES_WORTH_SHARING))
    is_long = len(first) == _BATCHES_WORTH_SHARING
    items = ((run_ids, len(total.changed) < MOST_LISTED) for run_ids in chain(first, batches))
    with Helpers(__name__, is_long=is_long, steps=STEPS_BESIDE_A_SERVER) as helpers:
        for effects in helpers.map(job, items):
            total.add(effects)
    most_first = sorted(total.labels, key=lambda rule: (-total.gained[rule] - total.lost[rule], rule))
    return Backtest(
        position=view.position,
        tested=total.tested,
        changed_count=total.moves.total(),
        untested_count=total.untested_count,
        moves=[Move(*verdicts, count) for verdicts, count in total.moves.most_common()],
        rules=[RuleEffect(rule, total.labels[rule], total.gained[rule], total.lost[rule]) for rule in most_first],
        changed=total.changed,
        untested=total.untested,
    )


class _Effects:
    """What the draft does to some runs. `gained` and `lost` count them by the rules that would flag them otherwise."""

    def __init__(self) -> None:
        self.tested = self.untested_count = 0
        self.moves: Counter[tuple[Verdict, Verdict]] = Counter()
        self.gained, self.lost = Counter[str](), Counter[str]()
        self.labels: dict[str, str] = {}
        self.changed: list[ChangedRun] = []
        self.untested: list[Untested] = []

    def compare_flags(self, run: Run, draft: Sheet, old: Assessment, new: Assessment) -> None:
        if old.flagged_rules != new.flagged_rules:
            before = set(old.flagged_rules)
            for rule in before.symmetric_difference(new.flagged_rules):
                (self.lost if rule in before else self.gained)[rule] += 1
                self.labels[rule] = (draft.by_id.get(rule) or run.sheet.by_id[rule]).label

    def add(self, later: "_Effects") -> None:
        self.tested += later.tested
        self.untested_count += later.untested_count
        self.moves += later.moves
        self.gained += later.gained
        self.lost += later.lost
        self.labels |= later.labels
        self.changed += later.changed[: MOST_LISTED - len(self.changed)]
        self.untested += later.untested[: MOST_LISTED - len(self.untested)]


@dataclass(frozen=True)
class _Job:
    """Decides one batch of runs under the draft."""

    database: Source
    registry: Registry
    position: int
    draft: Sheet
    may_read: Callable[[Run], bool]
    unchanged: dict[Sheet, set[str]] = field(default_factory=dict)

    def __call__(self, batch: tuple[list[str], bool]) -> _Effects:
        run_ids, may_be_listed = batch
        with self.database.session() as session:
            found = load_runs(session, self.registry, run_ids, self.position)
        runs, effects = [found[run_id] for run_id in run_ids], _Effects()
        renew_allowance()
        for run, bodies in zip(runs, with_bodies(self.database, list(map(input_slots, runs))), strict=True):
            renew_allowance()
            if run.sheet not in self.unchanged:
                self.unchanged[run.sheet] = unchanged_rules(run.sheet, self.draft)
            try:
                changed = _retry(run, self.draft, self.unchanged[run.sheet], bodies, effects, may_be_listed)
            except VerdictError as error:
                effects.untested_count += 1
                if self.may_read(run):
                    effects.untested.append(Untested(run.id, str(error)))
                continue
            effects.tested += 1
            if changed and self.may_read(run):
                effects.changed.append(changed)
        return effects


def _retry(
    run: Run, draft: Sheet, unchanged: set[str], bodies: Bodies, effects: _Effects, may_be_listed: bool
) -> ChangedRun | None:
    """Count what the draft does to a run and, while the list has room, say why its verdict would change."""
    if not has_inputs(run, bodies):
        raise VerdictError("its inputs were erased")
    outcomes, incomplete = redecide_run(draft, run, bodies, terse=not may_be_listed)
    for said in _kept(run, draft, unchanged, outcomes):
        read = outcomes.get((said.rule, said.subject))
        again = read and is_flag(read) and is_flag(said)
        outcomes[said.rule, said.subject] = joined(draft.by_id[said.rule], said, read) if read and again else said

    old, new = assessment_of(run), assess(draft, outcomes.values(), incomplete=incomplete)
    effects.compare_flags(run, draft, old, new)
    review, note = run.review_under(draft.approval.quorum), None
    if review != run.review:
        note = f"the draft's quorum is {draft.approval.quorum}, which makes its review {review}"
    elif incomplete and not run.incomplete:
        note = "read as a new run would be, one of its reports is incomplete"
    before, after = old.verdict(run.review), new.verdict(review)
    if before != after:
        effects.moves[before, after] += 1
    if before == after or not may_be_listed:
        return None
    pairs = dict.fromkeys([*new.flags, *old.flags, *new.undecided, *old.undecided, *outcomes, *run.outcomes])
    differences = (_difference(pair, run, draft, outcomes.get(pair)) for pair in pairs)
    causes = [difference for difference in differences if difference][:_MOST_DIFFERENCES]
    return ChangedRun(
        run.id, run.submitted.target, run.submitted.reference, before, after, old.score, new.score, causes, note
    )


def _kept(run: Run, draft: Sheet, unchanged: set[str], outcomes: dict[Pair, Outcome]) -> list[Outcome]:
    """What people recorded, as far as it still stands under the draft."""
    said = [
        event
        for event in run.outcomes.values()
        if event.source in ("submitter", "approver") or (event.waiver and event.rule in unchanged)
    ]
    if not said:
        return []
    closed = {
        o.rule for o in outcomes.values() if o.source == "engine" and o.status != "not_evaluated" and not o.subject
    }
    kept = [
        as_reported(event)
        for event in said
        if event.rule not in closed
        and (rule := draft.by_id.get(event.rule))
        and (event.rule in unchanged or rule.kind == run.sheet.by_id[rule.id].kind == "reported")
    ]
    return accept(draft, kept, "submitter", blocked=run.submitted.blocked) if kept else []


def _difference(pair: Pair, run: Run, draft: Sheet, new: Outcome | None) -> Difference | None:
    before, after = _standing(run.sheet, pair[0], run.outcomes.get(pair)), _standing(draft, pair[0], new)
    return None if before == after else Difference(*pair, before[0], *after, new.detail if new else None)


def _standing(sheet: Sheet, rule_id: str, outcome: Facts | None) -> tuple[Status | None, Tier | None]:
    if outcome is None or outcome.status == "not_evaluated":
        rule = sheet.by_id.get(rule_id)
        return ("not_evaluated", rule.tier) if rule else (None, None)
    return outcome.status, outcome.tier
