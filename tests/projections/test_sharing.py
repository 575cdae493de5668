"""A job that is shared with helper processes comes to what the caller alone would."""

import json
import multiprocessing
import os
import time
from functools import partial
from itertools import count
from math import inf
from threading import Event
from zipfile import ZipFile

import pytest

from projections import pages, sharing
from projections.analysis import backtest
from projections.sharing import Helpers, renew_allowance
from sheets.errors import Invalid
from sheets.watching import Cancelled, PastAllowance, charge, watched
from tests.benchmarks.load import run_bodies
from tests.site import MEMO, MEMO_SHEET, ok, verdict


@pytest.fixture(autouse=True)
def two_cores(monkeypatch):
    monkeypatch.setattr(sharing, "cores_at_hand", lambda: 2)


@pytest.fixture
def helper_is_awaited(monkeypatch):
    """A helper gets items however short the job is. This gives the results that it sent back."""
    answers, start, result = [], sharing._Helper.__init__, sharing._Task.result

    def started(helper, *arguments):
        start(helper, *arguments)
        helper.receive(60)

    def taken(task):
        found = result(task)
        answers.extend([] if hasattr(task, "by_caller") else [True])
        return found

    def done(task, do=sharing._Task.do):
        task.by_caller = True
        do(task)

    monkeypatch.setattr(sharing._Helper, "__init__", started)
    monkeypatch.setattr(sharing._Task, "result", taken)
    monkeypatch.setattr(sharing._Task, "do", done)
    return answers


def map_shared(job, items, helpers_steps=inf):
    with Helpers(__name__, is_long=True, steps=helpers_steps) as helpers:
        yield from helpers.map(job, items)


def doubled(caller, in_helper, number):
    if os.getpid() != caller:
        in_helper()
    return 2 * number, os.getpid() == caller


def refuse(number):
    raise Invalid(f"number {number}")


def test_results_come_in_order_from_both_and_the_helper_ends_with_the_job(helper_is_awaited):
    results = list(map_shared(partial(doubled, os.getpid(), partial(time.sleep, 0.01)), range(30)))
    assert [number for number, _ in results] == list(range(0, 60, 2))
    assert {by_caller for _, by_caller in results} == {True, False}
    assert not multiprocessing.active_children()


@pytest.mark.parametrize("mishap", [partial(os._exit, 1), partial(refuse, 0), partial(charge, 101)])
def test_the_caller_does_what_a_helper_dies_over_fails_at_or_finds_too_long(helper_is_awaited, mishap):
    results = map_shared(partial(doubled, os.getpid(), mishap), range(12), helpers_steps=100)
    assert list(results) == [(2 * number, True) for number in range(12)]


def in_two_parts(steps):
    charge(steps)
    renew_allowance()
    charge(steps)


def test_a_helpers_allowance_can_be_renewed_and_the_callers_own_cannot(helper_is_awaited):
    assert list(map_shared(in_two_parts, [100], helpers_steps=100)) == [None]
    assert helper_is_awaited == [True]
    with pytest.raises(PastAllowance), watched(steps=100):
        in_two_parts(100)


def test_the_error_of_the_first_item_is_the_one_raised(helper_is_awaited):
    with pytest.raises(Invalid, match="number 0"):
        list(map_shared(refuse, count()))


def test_the_caller_takes_back_the_last_items_that_a_helper_has_not_begun(helper_is_awaited):
    results = map_shared(partial(doubled, os.getpid(), partial(time.sleep, 1)), range(3))
    assert list(results) == [(0, False), (2, True), (4, True)]


def test_a_cancelled_job_does_not_wait_for_its_helper(helper_is_awaited):
    cancel = Event()

    def items():
        yield 600
        cancel.set()

    with pytest.raises(Cancelled), watched(cancel=cancel):
        list(map_shared(time.sleep, items()))
    assert not multiprocessing.active_children()


def test_work_with_a_small_allowance_is_abandoned_before_a_helper_starts():
    with pytest.raises(PastAllowance), watched(steps=1_000_000):
        next(map_shared(abs, [1]))


def test_a_helper_imports_nothing_from_the_working_folder(helper_is_awaited, tmp_path, monkeypatch):
    (tmp_path / "pickle.py").write_text("open('imported', 'w')")
    monkeypatch.chdir(tmp_path)
    assert list(map_shared(abs, [-1])) == [1]
    assert helper_is_awaited == [True]
    assert not (tmp_path / "imported").exists()


def test_shared_jobs_say_what_unshared_ones_do(site, helper_is_awaited, monkeypatch, tmp_path):
    site.admin.register(MEMO_SHEET)
    ok(site.admin.post("/v1/batches", content=b"\n".join(b'{"run":%b}' % body for body in run_bodies(240))))
    (draft := tmp_path / "draft.json").write_text(json.dumps(MEMO_SHEET).replace("0.80", "0.70"))
    bundle = tmp_path / "all.zip"

    def exported(*flags):
        bundle.unlink(missing_ok=True)
        assert site.admin.verdict("export", "--format", "bundle", "-o", bundle, *flags).exit_code == 0
        with ZipFile(bundle) as files:
            return {name: files.read(name) for name in files.namelist() if not name.startswith("manifest")}

    def said():
        files = exported("--sheet", MEMO), exported()
        tested = site.admin.verdict("sheet", "backtest", draft, "--json")
        results = tested, verdict("verify", bundle, "--key", site.key()), site.verify()
        assert [result.exit_code for result in results] == [0, 0, 0]
        assert json.loads(tested.stdout)["changed_count"] > 50
        return files, [result.stdout for result in results]

    alone = said()
    monkeypatch.setattr(backtest, "_BATCHES_WORTH_SHARING", 2)
    monkeypatch.setattr(pages, "_ENTRIES_WORTH_SHARING", 1)
    assert said() == alone
    assert len(helper_is_awaited) >= 6


def test_a_backtest_counts_the_changed_runs_that_its_list_has_no_room_for(lite, monkeypatch):
    lite.admin.register(MEMO_SHEET)
    ok(lite.admin.post("/v1/batches", content=b"\n".join(b'{"run":%b}' % body for body in run_bodies(240))))
    draft = json.dumps(MEMO_SHEET).replace("0.80", "0.70").encode()
    with lite.admin.typed() as client:
        whole = client.backtest(draft)
        monkeypatch.setattr(backtest, "MOST_LISTED", 5)
        cut = client.backtest(draft)
    assert (cut.changed, cut.changed_count, cut.moves) == (whole.changed[:5], len(whole.changed), whole.moves)
