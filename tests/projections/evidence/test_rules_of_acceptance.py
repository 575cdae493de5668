"""Whatever the writer would refuse, the verifier refuses too, though it be signed with the real key."""

import json

import pytest
from msgspec.structs import replace

from ledger.commands import reviews, runs, sheets
from ledger.commands.drafts import draft, read_submission
from ledger.commands.requests import DecisionRequest
from ledger.domain.access import Caller
from ledger.domain.events import REGISTRY_STREAM, LedgerUpgraded, PrincipalChanged, TokenIssued
from ledger.write import transaction
from ledger.write.transaction import Command
from projections.index.precedents import look_up_precedents
from sheets.language.parsing import parse_sheet
from tests.ledger.test_frozen import KEYS, thaw
from tests.projections.evidence.forging import caught, period_bundle, run_bundle
from tests.site import CLEAN, MEMO, Site, ok, sheet_of


def gate(least, **more):
    return sheet_of({"id": "gate", "expr": f"ratio >= {least}"}, slug="gate", **more)


def caught_everywhere(site, run, *saying):
    for result in (run_bundle(site, run).verify(site), period_bundle(site).verify(site), site.verify()):
        caught(result, *saying)


@pytest.fixture
def lawless(monkeypatch):
    """The writer asks policy nothing. The verifier has its own names for the same functions."""
    monkeypatch.setattr(transaction, "check_registry_event", lambda *_: None)
    monkeypatch.setattr(transaction, "check_run_command", lambda *_: None)


def admin_of(site):
    [token] = [token for token in site.ledger.view().registry.tokens.values() if token.issued.position < 5]
    return Caller(token.issued.principal, token.issued.id)


def test_a_patch_that_moves_a_gate(story, lawless):
    story.admin.register(gate(2))
    story.admin.register(gate(1, version="1.0.1"))
    caught_everywhere(story, story.submitter.submit("gate", {"ratio": 1}), "minor bump")


def test_rules_that_differ_from_the_source(story, monkeypatch):
    lenient = parse_sheet(json.dumps(gate(1)).encode()).sheet
    monkeypatch.setattr(sheets, "parse_sheet", lambda source: replace(parse_sheet(source), sheet=lenient))
    story.admin.register(gate(2))
    run = story.submitter.submit("gate", {"ratio": 1})
    assert run["score"] == 100
    caught_everywhere(story, run, "not those that its source gives")


@pytest.mark.parametrize("kind", ["run", "period"])
def test_a_bundle_that_leaves_the_source_out(story, kind):
    bundle = run_bundle(story, story.honey) if kind == "run" else period_bundle(story)
    bundle.drop("content.jsonl", '"part":"source"')
    bundle.resign(story)
    caught(bundle.verify(story), "'source' is missing")


def test_a_name_erased_under_the_hold_of_a_run(story, lawless):
    ok(story.admin.post("/v1/holds", json={"run": story.honey["id"], "reason": "a dispute"}))
    ok(story.admin.post(f"/v1/principals/{story.approver.id}/erasure", json={"reason": "asked"}))
    caught_everywhere(story, story.honey, "legal hold")


def test_a_name_that_a_held_run_gains_only_after_its_erasure_is_no_forgery(story):
    newcomer = story.user("approver")
    ok(story.admin.post("/v1/holds", json={"run": story.thin["id"], "reason": "a dispute"}))
    ok(story.admin.post(f"/v1/principals/{newcomer.id}/erasure", json={"reason": "asked"}))
    ok(newcomer.decide(story.thin, "reject", reason="too thin"))
    assert story.verify().exit_code == run_bundle(story, story.thin).verify(story).exit_code == 0


def test_an_approval_with_no_credential(story, monkeypatch):
    run_id = story.submitter.submit(MEMO, CLEAN)["id"]
    run = story.ledger.view().run(run_id)
    monkeypatch.setattr(transaction, "check_credential", lambda registry, caller, *_: registry.principal(caller.id))
    approval = reviews.record_decision(
        Caller(story.approver.id), run.id, DecisionRequest("approve", run.basis), look_up_precedents
    )
    story.ledger.execute(approval)
    caught_everywhere(story, {"id": run.id}, "no credential")


def test_a_run_with_too_many_labels(story, lawless, monkeypatch):
    monkeypatch.setattr(runs, "check_identifiers", lambda *_: None)
    caught_everywhere(story, story.submitter.submit(MEMO, CLEAN, labels=list("abcdefghijklmnopqrstu")), "20 labels")


@pytest.mark.parametrize(
    ("event", "saying"),
    [
        (lambda admin: PrincipalChanged(principal=admin, roles=("auditor",)), "only admin"),
        (lambda admin: TokenIssued(id="t_1", principal=admin, digest=b"1", link=True), "required for a link"),
        (lambda admin: LedgerUpgraded(format=1), "cannot come from this actor"),
    ],
)
def test_other_changes_to_the_registry(story, lawless, event, saying):
    admin = admin_of(story)
    story.ledger.execute(Command(admin, lambda open: open.append((REGISTRY_STREAM, [draft(event(admin.id))]))))
    caught(story.verify(), saying)


def revoke_the_last_token(site):
    ok(site.admin.delete(f"/v1/tokens/{admin_of(site).token}"))


def erase_a_held_persons_run(site):
    run = ok(site.admin.get("/v1/runs"))["items"][0]
    person = site.admin.report(run)["submitter"]["id"]
    ok(site.admin.post("/v1/holds", json={"principal": person, "reason": "a dispute"}))
    ok(site.admin.post(f"/v1/runs/{run['id']}/erasure", json={"reason": "asked"}))


@pytest.mark.parametrize("upgraded", [False, True])
@pytest.mark.parametrize(("act", "saying"), [(revoke_the_last_token, "last token"), (erase_a_held_persons_run, "hold")])
def test_what_format_1_allowed_and_format_2_forbids(folder, lawless, monkeypatch, upgraded, act, saying):
    thaw(folder)
    if not upgraded:
        monkeypatch.setattr(transaction, "_upgrade", lambda _: None)
        monkeypatch.setattr(transaction, "numbered", lambda registry, given, taken, drafts, sheet: list(drafts))
    with Site(folder) as site:
        before = site.verify("--key", KEYS[0].verifier).exit_code
        act(site)
        result = site.verify("--key", KEYS[0].verifier)
    if upgraded:
        caught(result, saying)
    else:
        assert result.exit_code == before != 1, result.output


def submit_under(site, scoring_version, monkeypatch):
    monkeypatch.setattr(runs, "NEWEST", scoring_version)
    submission = read_submission(json.dumps({"sheet": "loan-memo", "document": CLEAN}).encode())
    site.ledger.execute(runs.submit(site.ledger.view().registry, admin_of(site), submission))


def test_a_new_run_under_the_old_scoring_version(folder, lawless, monkeypatch):
    thaw(folder)
    with Site(folder) as site:
        submit_under(site, 1, monkeypatch)
        caught(site.verify("--key", KEYS[0].verifier), "too old for format 2")


def test_a_field_of_format_2_before_the_upgrade(folder, lawless, monkeypatch):
    thaw(folder)
    monkeypatch.setattr(transaction, "_upgrade", lambda _: None)
    with Site(folder) as site:
        submit_under(site, 2, monkeypatch)
        caught(site.verify("--key", KEYS[0].verifier), "is not part of format 1")


def test_a_role_of_format_2_before_the_upgrade(folder, lawless, monkeypatch):
    thaw(folder)
    monkeypatch.setattr(transaction, "_upgrade", lambda _: None)
    with Site(folder) as site:
        site.user("gate")
        caught(site.verify("--key", KEYS[0].verifier), "gate is not part of format 1")
