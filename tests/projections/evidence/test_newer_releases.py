"""An honest record that this release cannot re-perform is not checked, and is never called a forgery."""

import json

import pytest

from ledger.domain.events import decode_block, decode_entries
from ledger.storage import streams
from ledger.write import transaction
from tests.projections.evidence.conftest import JUNIT
from tests.projections.evidence.forging import Bundle, caught, period_bundle, run_bundle
from tests.site import CLEAN, MEMO, ok


def not_checked(result, *saying):
    assert result.exit_code == 3, result.output
    assert all(words in result.stdout for words in saying), result.stdout
    assert "FAILED" not in result.output


def as_a_newer_release(monkeypatch, old, new):
    """Entries are spelled another way, while the server that writes them goes on as if they were not."""
    encode = transaction.encode_entry
    monkeypatch.setattr(transaction, "encode_entry", lambda event: encode(event).replace(old, new))


NOVELTIES = {
    "scoring version": (b'"scoring_version":2', b'"scoring_version":3', "scoring version 3 needs a newer release"),
    "event": (b'"type":"RuleOutcomeRecorded"', b'"type":"RuleWeighed"', "RuleWeighed"),
    "field": (b'"reader":', b'"mood":"fair","reader":', "mood"),
    "word": (b'"evidence":"direct"', b'"evidence":"hearsay"', "hearsay"),
    "reader": (b'"junit/', b'"nunit/', "needs a newer release"),
}


@pytest.mark.parametrize("novelty", NOVELTIES)
def test_a_run_that_needs_a_newer_release_is_named_and_the_rest_is_checked(story, monkeypatch, novelty):
    old, new, saying = NOVELTIES[novelty]
    as_a_newer_release(monkeypatch, old, new)
    run = ok(story.submitter.post("/v1/runs", files={"run": json.dumps({"sheet": "s"}), "file": JUNIT}))
    not_checked(story.verify(), saying, run["id"], "4 runs decided again")
    with monkeypatch.context() as newer:
        newer.setattr(streams, "decode_block", lambda lines, count: decode_block(lines.replace(new, old), count))
        newer.setattr(streams, "decode_entries", lambda lines: decode_entries([x.replace(new, old) for x in lines]))
        bundles = run_bundle(story, run), period_bundle(story)
    for bundle in bundles:
        not_checked(bundle.verify(story), saying, run["id"])


def test_a_newer_event_in_the_registry_stops_the_audit_but_not_the_hashing(story, monkeypatch):
    as_a_newer_release(monkeypatch, b'"type":"HoldPlaced"', b'"type":"HoldPondered"')
    ok(story.admin.post("/v1/holds", json={"run": story.honey["id"], "reason": "a dispute"}))
    not_checked(story.verify(), "HoldPondered")
    bundle = period_bundle(story)
    not_checked(bundle.verify(story), "HoldPondered")
    bundle.replace("entries.jsonl", b'"status":"fail"', b'"status":"pass"')
    bundle.resign(story)
    caught(bundle.verify(story), "signed root")


def test_a_newer_bundle_is_not_checked_unless_its_format_was_changed_in_transit(story):
    bundle = run_bundle(story, story.honey)
    bundle.relist(format=99, novelty=True)
    caught(bundle.verify(story), "not the manifest that was signed")
    bundle.resign(story)
    not_checked(bundle.verify(story), "bundle format 99 needs a newer release")


def test_too_little_memory_is_no_forgery(story, monkeypatch):
    def exhausted(*_, **__):
        raise MemoryError

    bundle = Bundle(story.admin.get(f"/v1/runs/{story.submitter.submit(MEMO, CLEAN)['id']}/bundle"))
    for step in ("projections.evidence.reperforming.redecide", "projections.evidence.unpacking.check_sequence"):
        monkeypatch.setattr(step, exhausted)
        not_checked(bundle.verify(story), "too little memory")
