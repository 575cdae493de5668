"""The verifier claims no more completeness than a bundle proves."""

from datetime import timedelta

from tests.projections.evidence.forging import period_bundle, run_bundle
from tests.site import CLEAN, MEMO, ok


def test_a_bundle_cut_at_a_position_says_how_much_came_later(story):
    result = period_bundle(story, at=story.withdrawn["position"]).verify(story)
    assert result.exit_code == 3
    assert "3 more runs that the filter chooses came after" in result.stdout
    assert "1 run that the filter chooses changed after" in result.stdout
    assert "none was left out" not in result.stdout


def test_a_run_that_matched_only_for_a_while_after_the_cut_is_counted(story):
    result = period_bundle(story, at=story.honey["position"], verdict="honey", target="withdrawn").verify(story)
    assert (result.exit_code, "1 run that the filter chooses changed" in result.stdout) == (3, True)


def test_later_runs_that_the_filter_passes_over_take_nothing_away(story):
    result = period_bundle(story, at=story.thin["position"], target="thin").verify(story)
    assert (result.exit_code, "exactly 1 run: none was left out" in result.stdout) == (0, True)
    assert "3 unselected runs, which were not decided again" in result.stdout


def test_a_period_that_had_not_ended_is_not_whole(story):
    end = (story.ledger.clock() + timedelta(days=1)).isoformat()
    result = period_bundle(story, to=end).verify(story)
    assert (result.exit_code, "the rest of the period" in result.stdout) == (3, True)
    story.shift = timedelta(days=2)
    quiet = period_bundle(story, to=end).verify(story)
    assert (quiet.exit_code, "that nothing was recorded from" in quiet.stdout) == (0, True)
    ok(story.approver.decide(story.submitter.submit(MEMO, CLEAN)))
    closed = period_bundle(story, to=end).verify(story)
    assert (closed.exit_code, "that nothing was recorded from" in closed.stdout) == (0, False)


def test_what_rests_on_the_key_is_said(story):
    _, _, trusted = run_bundle(story, story.honey).verify(story).stdout.partition("On the operator's word")
    assert "roles" in trusted
    _, _, trusted = period_bundle(story, **{"from": story.thin["time"]}).verify(story).stdout.partition("word")
    assert "the start of the period" in trusted
