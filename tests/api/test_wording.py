"""What is said of a run is true in the terminal, in a summary and in the PDF."""

import pytest

from ledger.storage.folder import Folder
from tests.projections.exports.helpers import pdf_text
from tests.site import Site, ok, sheet_of, verdict

RULES = [{"id": "v", "label": "Visited", "checklist": True}, {"id": "i", "label": "Insured", "checklist": True}]


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    with Site(Folder(tmp_path_factory.mktemp("wording"))) as site:
        site.admin.register(sheet_of(*RULES))
        site.submitter, site.approver = site.user("submitter"), site.user("approver")
        yield site


def settled(site, reason=None, last="pass"):
    run = site.submitter.submit("s")
    outcomes = [{"rule": "v", "status": "pass"}, {"rule": "i", "status": last}]
    return ok(site.approver.post(f"/v1/runs/{run['id']}/outcomes", json={"outcomes": outcomes, "reason": reason}))


def said(site, run):
    """The terminal's words and the PDF's."""
    return " ".join(site.admin.verdict("show", run["id"]).output.split()), pdf_text(site.admin, run)


def test_a_superseded_run_awaits_nobody_and_promises_nothing(site):
    run = site.submitter.submit("s")
    site.submitter.submit("s", supersedes=run["id"])
    for text in said(site, run):
        assert "superseded it takes the decisions now" in text
        assert "awaiting" not in text.lower() and "would make it" not in text
    assert "review superseded" in site.admin.verdict("replay", run["id"]).output


def test_a_rejected_checklist_is_not_promised_honey(site):
    run = ok(site.approver.decide(site.submitter.submit("s"), "reject", reason="No"))
    for text in said(site, run):
        assert "it was rejected; it needs direct passes, and whoever rejected it must decide again" in text


def test_an_escalated_run_says_so(site):
    run = ok(site.approver.decide(settled(site), "escalate", reason="Above my limit"))
    assert all("escalated for another approver's decision" in text for text in said(site, run))


def test_an_erased_run_is_not_promised_an_approval(site):
    run = settled(site)
    ok(site.admin.post(f"/v1/runs/{run['id']}/erasure", json={"reason": "Asked"}))
    assert all("cannot be approved, so it takes a new run" in text for text in said(site, run))


@pytest.mark.parametrize("change", [{"disabled": True}, {"roles": ["approver:other"]}])
def test_a_rejection_that_nobody_can_withdraw_points_to_superseding(site, change):
    leaver = site.user("approver")
    run = ok(leaver.decide(settled(site), "reject", reason="No"))
    ok(site.admin.patch(f"/v1/principals/{leaver.id}", json=change))
    assert all("the way on is to supersede it" in text for text in said(site, run))
    assert "must decide again" in site.admin.verdict("show", run["id"], "--at", run["position"]).output


def test_a_note_stands_with_all_its_answers_and_a_correction_has_its_label(site, tmp_path):
    run = settled(site, "The policy lapsed", "fail")
    ok(site.approver.record(run, "i", "pass", "It was renewed"))
    for text in said(site, run):
        assert text.count("The policy lapsed") == text.count("It was renewed") == 1
        assert "Visited: pass; Insured: fail" in text
    assert site.admin.report(run)["corrections"][0]["label"] == "Insured"
    site.admin.verdict("export", "--run", run["id"], "--output", bundle := tmp_path / "run.zip")
    assert "The policy lapsed" in verdict("show", bundle, "--key", site.key()).output
