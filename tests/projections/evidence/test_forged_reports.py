"""An operator with the real key records less than a tool's report says."""

import pytest
from msgspec.structs import replace

from ledger.commands import drafts, reports
from ledger.domain import report_policy
from tests.api.reporting import RELEASE, add, found, junit, scan, submit
from tests.projections.evidence.forging import caught, run_bundle
from tests.site import ok

PARTIAL = junit(tests=3), scan(found("x", rule="N", level="error"), found("y", rule="N"))


def files(**changes):
    return lambda reading: replace(reading, files=[replace(file, **changes) for file in reading.files])


def flags(**changes):
    def lie(reading):
        return replace(reading, outcomes=[replace(o, **changes) if o.status == "fail" else o for o in reading.outcomes])

    return lie


def first_readers(reading):
    return replace(reading, files=[replace(file, reader=file.reader.replace("2", "1")) for file in reading.files])


LIES = {
    "whole": (files(gap=None), "reading it again shows it incomplete"),
    "scanned": (files(scanners=("other",)), "other finished scans"),
    "a softer tier": (flags(tier="low"), "deciding again gives fail (high)"),
    "one occurrence": (flags(identities=["1"]), "other occurrences"),
    "other identities": (flags(identities=["1", "2"]), "other occurrences"),
    "no identities": (flags(identities=["", ""]), "other occurrences"),
    "no flag": (lambda reading: replace(reading, outcomes=reading.outcomes[:1]), "deciding again gives"),
    "an older reader": (first_readers, "does not read for scoring version 2"),
}


@pytest.mark.parametrize("lie", LIES)
@pytest.mark.parametrize("later", [False, True])
def test_a_false_reading_is_caught(lite, monkeypatch, lie, later):
    lite.admin.register(RELEASE)
    honest, (falsify, saying) = drafts.read_files, LIES[lie]
    with monkeypatch.context() as patch:
        patch.setattr(reports if later else drafts, "read_files", lambda *given: falsify(honest(*given)))
        patch.setattr(report_policy, "check_reader", lambda *_: None)
        run = ok(add(lite.admin, lite.admin.submit("release"), *PARTIAL)) if later else submit(lite.admin, *PARTIAL)
    for result in (run_bundle(lite, run).verify(lite), lite.verify()):
        caught(result, run["id"], saying)


def test_an_exit_code_that_nothing_accounts_for_is_caught_from_entries_alone(lite, monkeypatch):
    lite.admin.register(RELEASE)
    honest = drafts.read_files
    with monkeypatch.context() as patch:
        patch.setattr(drafts, "read_files", lambda *given: files(gap=None)(honest(*given)))
        patch.setattr("ledger.domain.run_policy.check_reports", lambda *_: None)
        run = submit(lite.admin, junit(), tool_exit=2)
    ok(lite.admin.post(f"/v1/runs/{run['id']}/erasure", json={"reason": "hide it"}))
    caught(lite.verify(), run["id"], "reports no failure")
