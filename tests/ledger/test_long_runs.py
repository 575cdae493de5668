"""A write to a long run reads and folds what is new, never the whole run."""

from threading import current_thread

import pytest
from msgspec.structs import replace

from ledger.storage import streams
from ledger.storage.long_runs import LongRuns
from ledger.write import transaction
from tests.projections.exports.helpers import outcome, scan_sheet
from tests.site import Site, ok, refused

MANY = [outcome("a", "pass", f"test {number}") for number in range(3_000)] + [outcome("b", "pass")]


@pytest.fixture
def decoded(monkeypatch):
    """How many entries the writer's thread decodes."""
    counts, decode = [], streams.decode_entries

    def counting(entries):
        counts.append(len(entries) * current_thread().name.startswith("writer"))
        return decode(entries)

    for module in (streams, transaction):
        monkeypatch.setattr(module, "decode_entries", counting)
    monkeypatch.setattr(streams, "decode_block", lambda lines, _: counting(lines.split(b"\n")))
    return counts


def test_the_writer_never_folds_a_long_run_even_one_that_another_node_wrote(site, decoded):
    site.admin.register(scan_sheet())
    approver = site.user("approver")
    with Site(site.folder) as other:
        run = other.admin.submit("s", outcomes=MANY)
        assert ok(site.admin.record(run, "a", "pass", subject="one more"))["counts"]["pass"] == 3_002
        refused(site.admin.record(run, "a", "fail", subject="test 1"), 422, "reason")
        ok(
            other.admin.post(
                f"/v1/runs/{run['id']}/outcomes",
                json={"outcomes": [outcome("a", "pass", f"late {n}") for n in range(2_000)]},
            )
        )
        ok(other.admin.record(run, "a", "fail", "found since", subject="test 2"))
        run = ok(site.admin.record(run, "a", "error", subject="last"))
    assert (run["counts"]["pass"], run["verdict"], len(run["corrections"])) == (5_001, "jelly", 1)
    assert ok(approver.decide(run, reason="seen"))["review"] == "approved"
    assert 0 < sum(decoded) < 1_000
    assert site.verify().exit_code == 0


def test_a_kept_run_is_dropped_when_the_log_no_longer_holds_it(lite):
    lite.admin.register(scan_sheet())
    run_id = lite.admin.submit("s", outcomes=MANY)["id"]
    kept, run = LongRuns(), lite.ledger.view().run(run_id)
    lost = run.copy()
    lost.last = replace(run.last, time="2001-01-01T00:00:00.000000Z")
    with lite.ledger.database.session() as session:
        kept.keep(run)
        assert kept.find(session, run_id) is run
        kept.keep(lost)
        assert (kept.find(session, run_id), run_id in kept) == (None, False)
