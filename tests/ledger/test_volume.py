"""A small request cannot make a run that is too large to keep, and what format 1 took stays acceptable."""

import pytest

from ledger.storage.folder import Folder
from sheets import limits
from tests.ledger.released.thawing import thaw
from tests.site import Site, ok, refused, sheet_of


def test_rules_times_long_subjects_are_refused_by_name_and_nothing_is_stored(lite):
    lite.admin.register(sheet_of(*({"id": f"r{number}", "reported": True} for number in range(400))))
    size, subjects = lite.size(), [f"{number:02000}" for number in range(100)]
    refused(lite.admin.post("/v1/runs", json={"sheet": "s", "subjects": subjects}), 413, "the limit is 64,000,000")
    assert lite.size() == size


@pytest.fixture
def full(lite, monkeypatch):
    """A run that has no room for one more outcome."""
    monkeypatch.setattr(limits, "RUN_TEXT_BYTES", 1_000)
    lite.admin.register(sheet_of({"id": "r", "label": "l", "reported": True}, {"id": "c", "checklist": True}))
    run = lite.admin.submit("s", outcomes=[{"rule": "r", "subject": "é" * 249, "status": "pass"}])
    return ok(lite.admin.record(run, "r", "pass", subject="s" * 498))


def test_later_outcomes_count_too_but_an_approver_can_still_settle(lite, full):
    refused(lite.admin.record(full, "r", "pass", subject="x"), 413, "1,003 bytes")
    ok(lite.user("approver").record(full, "c", "pass"), 201)
    assert lite.verify().exit_code == 0


def test_the_verifier_asks_the_limit_too(lite, full, monkeypatch):
    monkeypatch.setattr(limits, "RUN_TEXT_BYTES", 999)
    result = lite.verify()
    assert result.exit_code == 1 and "the limit is 999" in result.output


def test_the_limit_does_not_reach_back_into_format_1(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "RUN_TEXT_BYTES", 1)
    thaw(folder := Folder(tmp_path / "released"))
    with Site(folder) as site:
        assert site.verify().exit_code in (0, 3)
        assert all(site.admin.report(run) for run in ok(site.admin.get("/v1/runs"))["items"])
