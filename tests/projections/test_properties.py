"""The eleven properties of scoring, each on 10,000 seeded cases."""

from random import Random

import pytest
from msgspec.structs import replace

from ledger.commands.drafts import draft_outcome
from ledger.domain.events import RunSubmitted, SheetRegistered
from ledger.domain.registration import SheetVersion
from ledger.domain.run import Run
from projections.analysis.comparison import compare
from projections.scoring import assess, assess_tally
from sheets.model import Approval, Blocker, Rule, Sheet, Subcheck
from sheets.outcomes import Outcome, Reported, accept, is_flag
from sheets.tally import tally_of

CASES = 10_000
STATUSES = ["pass"] * 4 + ["fail"] * 2 + ["not_applicable", "not_evaluated", "error"]


def random_sheet(chance):
    rules = []
    for number in range(chance.randint(1, 5)):
        when = chance.choice([None, None, "any", "all", "marked"])
        rules.append(
            Rule(
                id=f"r{number}",
                label=f"Rule {number}",
                tier=chance.choice(["high", "mid", "low"]),
                weight=chance.randint(1, 3),
                category="policy",
                kind="reported",
                subchecks=(Subcheck("offline"), Subcheck("live", live=True)),
                blocker=when and Blocker(when, chance.choice([(), ("offline",)])),
            )
        )
    fields = {"slug": "s", "name": "s", "version": "1.0.0", "scoring_version": 1, "headline": "score"}
    return Sheet(**fields, approval=Approval(), tool=None, rules=tuple(rules))


def random_outcomes(chance, sheet):
    reported = []
    for rule in sheet.rules:
        for subject in range(chance.randint(0, 4)):
            evidence = "inferred" if chance.random() < 0.15 else "direct"
            if chance.random() < 0.25:
                results = {
                    part.id: chance.choice(["pass", "pass", "fail", "not_run", "not_applicable"])
                    for part in rule.subchecks
                }
                reported.append(Reported(rule.id, str(subject), None, evidence, results))
            else:
                status = chance.choice(STATUSES)
                reported.append(
                    Reported(rule.id, str(subject), status, evidence, None, status == "fail" and chance.random() < 0.3)
                )
    return accept(sheet, reported, "submitter", blocked=False)


@pytest.fixture(scope="module")
def cases():
    """Each has a direct fail, at `flag`, so that no property holds only for want of one."""
    chance, made = Random(1), []
    sheets = [random_sheet(chance) for _ in range(500)]
    while len(made) < CASES:
        outcomes = random_outcomes(chance, sheet := chance.choice(sheets))
        if flags := [place for place, outcome in enumerate(outcomes) if is_flag(outcome)]:
            made.append((sheet, outcomes, assess(sheet, outcomes), chance.choice(flags)))
    return made


@pytest.fixture(scope="module")
def any_cases():
    chance = Random(2)
    sheets = [random_sheet(chance) for _ in range(500)]
    drawn = [(sheet, random_outcomes(chance, sheet)) for sheet in chance.choices(sheets, k=CASES)]
    return [(sheet, outcomes, assess(sheet, outcomes)) for sheet, outcomes in drawn]


def changed(outcomes, place, status):
    old = outcomes[place]
    return [*outcomes[:place], Outcome(old.rule, old.subject, status), *outcomes[place + 1 :]]


def run_of(sheet, outcomes):
    registered = SheetRegistered(sheet="s", sheet_version=sheet.version, digest=b"", scoring_version=1)
    submitted = RunSubmitted(
        sheet="s", sheet_version=sheet.version, end=len(outcomes), scoring_version=sheet.scoring_version
    )
    run = Run(submitted, SheetVersion(registered, b"", sheet))
    run.apply([submitted, *(draft_outcome(outcome)[0] for outcome in outcomes)], b"")
    return run


def test_every_figure_is_within_0_and_100(any_cases):
    for _, _, found in any_cases:
        ready = found.readiness
        figures = [found.score, ready.value, ready.uncapped, ready.coverage, ready.confidence]
        assert all(0 <= figure <= 100 for figure in figures if figure is not None)
        assert ready.range is None or 0 <= ready.range.low <= ready.range.high <= 100


def test_readiness_is_null_exactly_when_there_is_no_direct_evidence(any_cases):
    for _, outcomes, found in any_cases:
        direct = any(o.evidence == "direct" and o.status in ("pass", "fail") for o in outcomes)
        assert (found.readiness.value is not None) == direct


def test_turning_a_fail_into_a_pass_never_lowers_readiness_or_score(cases):
    for sheet, outcomes, before, flag in cases:
        after = assess(sheet, changed(outcomes, flag, "pass"))
        assert after.readiness.value >= before.readiness.value
        assert after.score >= before.score


def test_an_unassessed_subject_never_raises_coverage_or_readiness(any_cases):
    for number, (sheet, outcomes, before) in enumerate(any_cases):
        rule = sheet.rules[number % len(sheet.rules)]
        after = assess(sheet, [*outcomes, Outcome(rule.id, "new", "error" if number % 2 else "not_evaluated")])
        assert after.readiness.coverage <= before.readiness.coverage
        assert after.readiness.value == before.readiness.value


def test_inferred_evidence_never_moves_readiness(any_cases):
    for number, (sheet, outcomes, before) in enumerate(any_cases):
        rule = sheet.rules[number % len(sheet.rules)]
        guess = Outcome(rule.id, "new", "fail" if number % 3 else "pass", evidence="inferred", blocker=bool(number % 3))
        assert assess(sheet, [*outcomes, guess]).readiness.value == before.readiness.value


def test_order_does_not_matter(any_cases):
    chance = Random(3)
    for sheet, outcomes, before in any_cases:
        assert assess(sheet, chance.sample(outcomes, len(outcomes))) == before


def test_duplicating_every_subject_changes_no_figure(any_cases):
    for sheet, outcomes, before in any_cases:
        after = assess(sheet, outcomes + [replace(outcome, subject=outcome.subject + "'") for outcome in outcomes])
        assert (after.score, after.readiness, after.if_approved) == (before.score, before.readiness, before.if_approved)


def test_a_cap_never_raises_readiness_and_keeps_the_uncapped_value(cases):
    plain = {
        sheet: replace(sheet, rules=tuple(replace(rule, blocker=None) for rule in sheet.rules)) for sheet, *_ in cases
    }
    for sheet, outcomes, found, _ in cases:
        free = assess(plain[sheet], outcomes).readiness.value
        assert (found.readiness.uncapped, found.readiness.value) == (
            free,
            min(free, 40) if found.readiness.cap_reasons else free,
        )
    assert sum(found.readiness.value < found.readiness.uncapped for _, _, found, _ in cases) > CASES / 10


def test_a_fail_that_is_no_longer_assessed_is_never_resolved(cases):
    for sheet, outcomes, _, flag in cases:
        after = changed(outcomes, flag, "error" if flag % 2 else "not_evaluated")
        comparison = compare(run_of(sheet, outcomes), run_of(sheet, after), 0, lambda _slots: {})
        assert (comparison.resolved, len(comparison.unverified)) == ([], 1)


def test_different_direct_pairs_give_no_delta(cases):
    for sheet, outcomes, _, flag in cases:
        moved = [
            replace(outcome, subject="moved") if place == flag else outcome for place, outcome in enumerate(outcomes)
        ]
        comparison = compare(run_of(sheet, outcomes), run_of(sheet, moved), 0, lambda _slots: {})
        assert (comparison.delta, comparison.reasons, len(comparison.entered), len(comparison.left)) == (
            None,
            ["subject_set"],
            1,
            1,
        )


def test_another_scoring_version_or_ruleset_gives_no_delta(any_cases):
    changes = [
        ({"scoring_version": 3 - any_cases[0][0].scoring_version}, "scoring_version"),
        ({"version": "1.1.0"}, "ruleset"),
        ({"slug": "t"}, "ruleset"),
    ]
    for number, (sheet, outcomes, _) in enumerate(any_cases):
        change, reason = changes[number % 3]
        comparison = compare(run_of(sheet, outcomes), run_of(replace(sheet, **change), outcomes), 0, lambda _slots: {})
        assert (comparison.delta, comparison.reasons) == (None, [reason])


def test_honey_needs_every_applicable_subject_to_be_a_direct_pass(any_cases):
    for sheet, outcomes, found in any_cases:
        counted = [o for o in outcomes if o.status != "not_applicable"]
        earned = bool(counted) and all((o.status, o.evidence) == ("pass", "direct") for o in counted)
        earned = earned and {o.rule for o in outcomes} == set(sheet.by_id)
        assert (found.verdict("approved") == "honey") == earned
        assert found.verdict("awaiting") != "honey"


def test_counting_a_change_gives_what_counting_everything_does(any_cases):
    chance = Random(7)
    for sheet, outcomes, whole in any_cases:
        late = chance.sample(outcomes, len(outcomes) // 2)
        stand_ins = [Outcome(o.rule, o.subject, chance.choice(["pass", "fail", "error"])) for o in late[::2]]
        before = tally_of(sheet, [outcome for outcome in outcomes if outcome not in late] + stand_ins)
        after = assess_tally(before.changed(stand_ins, late))
        assert (after, after.flags, after.undecided) == (whole, whole.flags, whole.undecided)
