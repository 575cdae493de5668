"""An operator who holds the real key runs a crooked server. All is hashed and signed; only recomputation tells."""

import json
import shutil

import pytest
from msgspec.structs import replace

from ledger.commands import drafts
from ledger.storage.folder import Folder
from ledger.write import transaction
from sheets.outcomes import Outcome
from tests.projections.evidence.conftest import JUNIT
from tests.projections.evidence.forging import caught, period_bundle, run_bundle
from tests.site import CLEAN, MEMO, MEMO_SHEET, THIN, Site, ok

LIES = {
    "a fail recorded as a pass": lambda outcomes: [Outcome(o.rule, o.subject, "pass", o.source) for o in outcomes],
    "a softer tier": lambda outcomes: [replace(o, tier=o.tier and "low") for o in outcomes],
    "a fail left out": lambda outcomes: [o for o in outcomes if o.status != "fail"],
    "a pass added after the fail": lambda outcomes: [
        *outcomes,
        *(Outcome(o.rule, o.subject, "pass", o.source) for o in outcomes),
    ],
    "a pass put in the submitter's mouth": lambda outcomes: [
        Outcome(o.rule, o.subject, "pass", "submitter") for o in outcomes
    ],
}


def caught_everywhere(site, run, *saying):
    for result in (run_bundle(site, run).verify(site), period_bundle(site).verify(site), site.verify()):
        caught(result, run["id"], *saying)


@pytest.mark.parametrize("lie", LIES)
@pytest.mark.parametrize("source", ["document", "file"])
def test_a_wrong_outcome_is_caught(story, monkeypatch, lie, source):
    honest = drafts.resolve
    with monkeypatch.context() as patch:
        patch.setattr(drafts, "resolve", lambda *given, **named: LIES[lie](honest(*given, **named)))
        if source == "document":
            run = story.submitter.submit(MEMO, THIN)
        else:
            run = ok(story.submitter.post("/v1/runs", files={"run": json.dumps({"sheet": "s"}), "file": JUNIT}))
    caught_everywhere(story, run)


def approve_own(site):
    run = site.admin.submit(MEMO, CLEAN)
    return ok(site.admin.decide(run))


def approve_stale_basis(site):
    return ok(site.approver.decide(site.thin | {"basis": site.honey["basis"]}, reason="x"))


def override_engine(site):
    return ok(site.approver.record(site.thin, "dscr_gate", "pass", "x"))


def approve_as_service(site):
    return ok(site.user("approver", kind="service").decide(site.thin, reason="x"))


@pytest.mark.parametrize(
    ("misdeed", "saying"),
    [
        (approve_own, "cannot approve"),
        (approve_stale_basis, "basis"),
        (override_engine, "override"),
        (approve_as_service, "person"),
    ],
)
def test_a_command_that_policy_forbids_is_caught(story, monkeypatch, misdeed, saying):
    with monkeypatch.context() as patch:
        patch.setattr(transaction, "check_run_command", lambda *_: None)
        run = misdeed(story)
    caught_everywhere(story, run, saying)


def test_a_role_that_no_admin_gave_is_caught(story, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(transaction, "check_registry_event", lambda *_: None)
        patch.setattr("api.service.node.require", lambda *_: None)
        ok(story.submitter.patch(f"/v1/principals/{story.submitter.id}", json={"roles": ["submitter", "approver"]}))
    caught(story.verify(), f"position {story.size()}", "admin")
    caught(period_bundle(story).verify(story), "admin")


def test_history_that_was_rewritten_since_a_kept_checkpoint_is_caught(tmp_path):
    folder, kept = Folder(tmp_path / "data"), tmp_path / "kept"
    with Site(folder) as site:
        site.admin.register(MEMO_SHEET)
    shutil.copytree(folder.path, tmp_path / "earlier")
    with Site(folder) as site:
        kept.write_text(site.admin.submit(MEMO, THIN)["receipt"]["checkpoint"])
    with Site(Folder(tmp_path / "earlier")) as site:
        monitor = ("monitor", "--key", site.key(), "--state", kept)
        caught(period_bundle(site).verify(site, "--checkpoint", kept), "rolled back")
        caught(site.admin.verdict(*monitor), "rolled back")
        for _ in range(2):
            run = site.admin.submit(MEMO, CLEAN)
            assert site.verify().exit_code == 0
            for bundle in (run_bundle(site, run, since=13), period_bundle(site)):
                caught(bundle.verify(site, "--checkpoint", kept), "forked")
            caught(site.verify("--checkpoint", kept), "forked")
            caught(site.admin.verdict(*monitor), "forked")
        assert kept.with_name("kept.conflict").read_text() == run["receipt"]["checkpoint"]
