"""Authors and invitations, signed with the real key by a writer that asked policy nothing."""

from datetime import timedelta

import pytest

from ledger.commands import people, reviews, runs
from ledger.commands.requests import Account, DecisionRequest
from ledger.domain.access import Caller
from projections.index.precedents import look_up_precedents
from tests.projections.evidence.forging import caught, period_bundle, run_bundle
from tests.projections.evidence.test_rules_of_acceptance import caught_everywhere, lawless  # noqa: F401
from tests.site import CLEAN, MEMO, MEMO_SHEET, ok

pytestmark = pytest.mark.usefixtures("lawless")


def test_an_approval_by_an_author(story):
    run = story.submitter.submit(MEMO, CLEAN, authors=[story.approver.id])
    ok(story.approver.decide(run))
    caught_everywhere(story, run, "is an author of")


def test_a_run_with_no_author_where_the_sheet_insists(story):
    story.admin.register(MEMO_SHEET | {"slug": "strict", "approval": {"require_authors": True}})
    caught_everywhere(story, story.submitter.submit("strict", CLEAN), "require_authors")


def test_an_author_who_is_nobody(story, monkeypatch):
    monkeypatch.setattr(runs, "find_authors", lambda *_: ("p_nobody",))
    caught_everywhere(story, story.submitter.submit(MEMO, CLEAN, authors=["anyone"]), "there is no principal")


def test_a_service_as_author_without_its_owner(story, monkeypatch):
    bot = story.user(kind="service", owner=story.approver.id)
    monkeypatch.setattr(runs, "find_authors", lambda *_: (bot.id,))
    caught_everywhere(story, story.submitter.submit(MEMO, CLEAN, authors=[bot.id]), "owns the service")


def test_a_superseding_run_that_sheds_an_author(story, monkeypatch):
    first = story.submitter.submit(MEMO, CLEAN, authors=[story.approver.id])
    monkeypatch.setattr(runs, "inherited_authors", lambda *_: ())
    monkeypatch.setattr(runs, "check_successor", lambda *_: None)
    story.submitter.submit(MEMO, CLEAN, supersedes=first["id"])
    for result in (period_bundle(story).verify(story), story.verify()):
        caught(result, "must include those of the run")


def invite(site, **more):
    expires = (site.ledger.clock() + timedelta(hours=1)).isoformat()
    issued = ok(site.admin.post("/v1/tokens", json={"principal": site.approver.id, "expires": expires, **more}))
    return Caller(site.approver.id, issued["id"])


def follow(site, invited, subject):
    site.ledger.execute(people.accept_invitation(site.ledger.registry, invited, Account("issuer", subject)))


def test_an_invitation_that_is_followed_once_verifies_and_twice_does_not(story):
    follow(story, invited := invite(story, invitation=True), "first")
    assert (run_bundle(story, story.honey).verify(story).exit_code, story.verify().exit_code) == (0, 0)
    follow(story, invited, "second")
    caught_everywhere(story, story.honey, "already used")


def test_an_invitation_that_is_followed_too_late(story):
    invited, story.shift = invite(story, invitation=True), timedelta(hours=2)
    follow(story, invited, "late")
    caught_everywhere(story, story.honey, "expired")


def test_an_account_linked_with_a_plain_link(story):
    follow(story, invite(story, link=True), "uninvited")
    caught_everywhere(story, story.honey, "only an invitation")


def test_an_approval_made_with_an_invitation(story, monkeypatch):
    run = story.submitter.typed().submit(MEMO, CLEAN)
    for check in ("require", "require_on", "check_visible"):
        monkeypatch.setattr(reviews, check, lambda *_: None)
    monkeypatch.setattr(
        "ledger.write.transaction.check_credential", lambda registry, who, _: registry.principal(who.id)
    )
    story.ledger.execute(
        reviews.record_decision(
            invite(story, invitation=True), run.id, DecisionRequest("approve", run.basis), look_up_precedents
        )
    )
    caught_everywhere(story, {"id": run.id}, "approver role")
