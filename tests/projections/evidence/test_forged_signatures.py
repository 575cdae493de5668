"""Approving as someone else, with the ledger's key and its database in hand."""

import pytest
from msgspec.structs import replace

from ledger.domain.access import Caller
from ledger.domain.events import REGISTRY_STREAM, PersonalKeyAdded, PersonalKeyRemoved, WaiverDecided
from ledger.write import transaction
from ledger.write.transaction import Command
from tests.api.test_signatures import CHECKLIST, borrow, exceptions, succeeded
from tests.projections.evidence.forging import caught, period_bundle, run_bundle
from tests.projections.evidence.test_rules_of_acceptance import caught_everywhere
from tests.signing import Key, enrol, signed, signed_request
from tests.site import CLEAN, MEMO, MEMO_SHEET, THIN, ok


@pytest.fixture
def desk(lite, monkeypatch):
    """The writer asks policy nothing. Alice has a key."""
    lite.submitter, lite.alice = lite.user("submitter"), enrol(lite.user("approver", name="Alice Ames"))
    lite.run = lite.submitter.submit(MEMO, CLEAN)
    monkeypatch.setattr(transaction, "check_registry_event", lambda *_: None)
    monkeypatch.setattr(transaction, "check_run_command", lambda *_: None)
    return lite


def append(site, user, stream, event):
    """Write an event as a user, exactly as it is."""
    token = next(one for one in site.ledger.view().registry.tokens.values() if one.issued.principal == user.id)
    act = Command(Caller(user.id, token.issued.id), lambda writer: writer.append((stream, [(event, ())])), stream)
    site.ledger.execute(act)


def pins(site, *lines):
    (path := site.folder.path.with_name("signers")).write_text("\n".join(lines))
    return "--signers", path


def everywhere(site, *arguments):
    bundles = run_bundle(site, site.run), period_bundle(site), period_bundle(site, sheet=MEMO)
    return [*(bundle.verify(site, *arguments) for bundle in bundles), site.verify(*arguments)]


def not_clean(results, saying):
    for result in results:
        assert result.exit_code == 3 and saying in result.stdout, result.output


def test_an_admin_issues_an_approvers_token_approves_and_revokes_it(desk):
    borrowed = borrow(desk, desk.alice)
    assert ok(borrowed.decide(desk.run))["verdict"] == "honey"
    borrowed.revoke()
    for result in everywhere(desk):
        caught(result, "count only when signed")


def test_the_same_for_an_approver_with_no_key_is_an_exception_and_is_not_clean_under_pins(desk):
    borrowed = borrow(desk, bob := desk.user("approver", name="Bob"))
    ok(borrowed.decide(desk.run))
    borrowed.revoke()
    assert "borrowed_token" in exceptions(desk)
    assert all("an admin can issue a token for anyone" in succeeded(result) for result in everywhere(desk))
    not_clean(everywhere(desk, *pins(desk, f"Bob {Key().line}")), f"Bob ({bob.id}), whose key you pinned")
    not_clean(everywhere(desk, *pins(desk, f"Carol {Key().line}")), "whom --signers does not name")


def test_a_signature_moved_to_another_run(desk):
    request, other = signed_request(desk.alice, desk.run), desk.submitter.submit(MEMO, CLEAN)
    assert ok(desk.alice.decide(other, signing=request["signing"]))["verdict"] == "honey"
    caught_everywhere(desk, other, "was made for something else")


@pytest.mark.parametrize("change", [{"decision": "approve"}, {"reason": "Other words"}])
def test_a_signature_on_another_decision_or_reason(desk, change):
    request = signed_request(desk.alice, desk.run, "reject", "Wrong")
    ok(desk.alice.post(f"/v1/runs/{desk.run['id']}/approvals", json=request | change))
    caught_everywhere(desk, desk.run, "was made for something else")


def test_a_signature_for_another_ledger_or_person(desk):
    def swapping(old, new):
        return lambda statement: desk.alice.key(statement.replace(old, new))

    for old in (desk.key(), desk.alice.id):
        run = desk.submitter.submit(MEMO, CLEAN)
        signed(desk.alice, run, key=swapping(old, "another"))
        caught(run_bundle(desk, run).verify(desk), "was made for something else")


@pytest.mark.parametrize(("renumbered", "saying"), [(False, "played again"), (True, "was made for something else")])
def test_an_approval_played_again_after_its_withdrawal(desk, renumbered, saying):
    signed(desk.alice, desk.run)
    signed(desk.alice, desk.run, "withdraw", "Second thoughts")
    approval, withdrawal = desk.ledger.view().run(desk.run["id"]).decisions
    again = replace(approval.signed, previous=withdrawal.position) if renumbered else approval.signed
    append(desk, desk.alice, desk.run["id"], replace(approval, signed=again))
    assert desk.alice.report(desk.run)["verdict"] == "honey"
    caught_everywhere(desk, desk.run, saying)


def test_an_unsigned_settlement(desk):
    desk.admin.register(CHECKLIST)
    run = ok(borrow(desk, desk.alice).record(desk.submitter.submit("s"), "c", "pass"))
    caught_everywhere(desk, run, "count only when signed")


def test_an_unsigned_approval_where_the_sheet_insists(desk):
    desk.admin.register(MEMO_SHEET | {"slug": "strict", "approval": {"require_signature": True}})
    run = ok(desk.user("approver").decide(desk.submitter.submit("strict", CLEAN)))
    caught_everywhere(desk, run, "require_signature")


@pytest.mark.parametrize("moved", [False, True])
def test_a_waiver_granted_unsigned_or_with_the_signature_of_another(desk, moved):
    run = desk.submitter.submit(MEMO, THIN, target="deal")
    asked = {"run": run["id"], "rule": run["findings"][0]["rule"], "kind": "accepted_risk", "reason": "x"}
    brief, long = (ok(desk.submitter.post("/v1/waivers", json=asked | {"expires": days})) for days in ("1d", "300d"))
    with desk.alice.typed() as client:
        client.decide_waiver(brief["id"], "approve", sign=desk.alice.key)
    grant = desk.ledger.view().registry.history[-1]
    signature = replace(grant.signed, previous=grant.position) if moved else None
    forged = WaiverDecided(id=long["id"], sheet=MEMO, decision="approve", signed=signature)
    append(desk, desk.alice, REGISTRY_STREAM, forged)
    caught_everywhere(desk, run, "was made for something else" if moved else "count only when signed")


def test_a_key_slipped_in_without_the_old_one(desk):
    signed(enrol(borrow(desk, desk.alice)), desk.run)
    caught_everywhere(desk, desk.run, "takes one that you already have")


def test_an_enrolment_that_is_played_again_after_the_key_was_removed(desk):
    first, stolen = desk.alice.key, enrol(desk.alice, desk.alice.key).key
    with desk.alice.typed() as client:
        client.remove_key(stolen.line, first)
    added, removed = desk.ledger.view().registry.history[-2:]
    assert (type(added), type(removed)) == (PersonalKeyAdded, PersonalKeyRemoved)
    append(desk, desk.alice, REGISTRY_STREAM, replace(added, change=4))
    signed(desk.alice, desk.run, key=stolen)
    caught_everywhere(desk, desk.run, "was made for something else")


@pytest.mark.parametrize(
    "bundle_of", [lambda site: run_bundle(site, site.run), lambda site: period_bundle(site, sheet=MEMO)]
)
def test_a_bundle_that_leaves_the_enrolment_out_is_not_clean_under_pins(desk, bundle_of):
    ok(borrow(desk, desk.alice).decide(desk.run))
    bundle = bundle_of(desk)
    bundle.drop("entries.jsonl", "PersonalKeyAdded")
    bundle.cover_gaps(desk)
    bundle.resign(desk)
    assert "no later change to an approver's keys is left out" in succeeded(bundle.verify(desk))
    pinned = pins(desk, f'"Alice Ames" {desk.alice.key.line}')
    not_clean([bundle.verify(desk, *pinned)], "whose key you pinned, with no signature")


def test_a_bundle_cannot_hide_a_reset(desk):
    ok(desk.admin.post(f"/v1/principals/{desk.alice.id}/keys/reset", json={"reason": "Lost"}))
    signed(enrol(desk.alice), desk.run)
    bundle = run_bundle(desk, desk.run)
    bundle.drop("entries.jsonl", "PersonalKeysReset")
    bundle.cover_gaps(desk)
    bundle.resign(desk)
    caught(bundle.verify(desk), "this is change 3")


def test_pins_catch_an_admin_who_resets_a_key_and_enrols_their_own(desk):
    pinned = pins(desk, f"{desk.alice.id} {desk.alice.key.line}")
    ok(desk.admin.post(f"/v1/principals/{desk.alice.id}/keys/reset", json={"reason": "Lost, supposedly"}))
    signed(enrol(borrow(desk, desk.alice)), desk.run)
    for result in everywhere(desk, *pinned):
        caught(result, "which --signers does not give to Alice Ames")


def test_pins_catch_a_second_person_of_the_same_name(desk):
    signed(enrol(desk.user("approver", name="Alice Ames")), desk.run)
    for result in everywhere(desk, *pins(desk, f'"Alice Ames" {desk.alice.key.line}')):
        caught(result, "which --signers does not give")
    not_clean(everywhere(desk, *pins(desk, f"{desk.alice.id} {desk.alice.key.line}")), "does not name")


def test_pinned_keys_verify_clean_within_their_dates_and_a_key_that_one_signed_for_is_no_forgery(desk):
    first = desk.alice.key
    signed(enrol(desk.alice, first), desk.run)
    listed = succeeded(desk.admin.verdict("user", "key", "list", "Alice Ames", "--signers"))
    for result in everywhere(desk, *pins(desk, listed)):
        assert "1 by a key that you pinned" in succeeded(result) and "--signers pins" not in result.stdout
    not_clean(everywhere(desk, *pins(desk, f"{desk.alice.id} {first.line}")), "not pinned itself")
    caught(desk.verify(*pins(desk, f'{desk.alice.id} valid-before="20200101Z" {desk.alice.key.line}')), "does not give")
