"""Batches long enough to be stored in slices, and to be shared with the decider."""

import json
import os
import signal
from itertools import count
from pathlib import Path

import pytest

from api.service.decider import Decider
from ledger.errors import Unavailable
from tests.faults.load import until
from tests.shared import require
from tests.site import CLEAN, MEMO, MEMO_CASES, MEMO_SHEET, THIN, Process, ok, refused


def line(document=CLEAN, key=None, **fields):
    return json.dumps({"run": {"sheet": MEMO, "document": document, **fields}, "key": key})


def send(user, lines):
    return user.post("/v1/batches", content="\n".join(lines))


@pytest.fixture
def answered(monkeypatch):
    """Hold each batch back until the decider has answered for all its lines, and keep those answers."""
    start, kept = Decider.start, []

    async def start_and_wait(decider, jobs):
        answers = await start(decider, jobs)
        await decider._task
        kept.extend(answers)
        return answers

    monkeypatch.setattr(Decider, "start", start_and_wait)
    return kept


def test_shared_lines_get_the_verdicts_and_refusals_that_single_runs_do(site, answered):
    cases = [MEMO_CASES[number % len(MEMO_CASES)]["document"] for number in range(400)]
    alone = [site.admin.submit(MEMO, case["document"])["verdict"] for case in MEMO_CASES]
    lines = [line(document, reference=str(number)) for number, document in enumerate(cases)]
    bad = {
        300: (lines[300].replace('"deal":', '"deal": 1, "deal":'), "repeated"),
        301: (lines[301].replace('"sheet":', '"sheet": "other", "sheet":'), "repeated"),
        302: (line({"n": float("nan")}), "NaN"),
        303: (line(colour="red"), "not a known field"),
        304: (line(outcomes=[{"rule": "dscr_gate", "status": "pass"}]), "the engine decides it"),
    }
    for number, (text, _) in bad.items():
        lines[number] = text
    items = ok(send(site.admin, [*lines, line(blocked="no access")]))["items"]

    assert sum(answer is not None for answer in answered) > 300
    assert items.pop()["verdict"] == "pending"
    for number, item in enumerate(items):
        if number in bad:
            assert bad[number][1] in item["problem"]["detail"]
        else:
            assert item["verdict"] == alone[number % len(alone)]
    listed = ok(site.admin.get("/v1/runs", params={"limit": 396}))["items"][1:]
    assert [row["reference"] for row in reversed(listed)] == [str(n) for n in range(400) if n not in bad]
    assert site.verify().exit_code == 0


def test_answers_under_a_sheet_that_is_then_replaced_are_not_used(lite, answered, monkeypatch):
    stricter = json.loads(json.dumps(MEMO_SHEET).replace("<= 0.80", "<= 0.01")) | {"version": "2.0.0"}
    start = Decider.start

    async def start_then_register(decider, jobs):
        answers = await start(decider, jobs)
        await lite.node.lanes.deciding.run(author.register, stricter)
        return answers

    author = lite.user("author")
    monkeypatch.setattr(Decider, "start", start_then_register)
    assert {item["verdict"] for item in ok(send(lite.admin, [line()] * 300))["items"]} == {"jelly"}
    assert answered
    assert lite.verify().exit_code == 0


def test_answers_left_unread_by_a_fault_never_reach_the_next_batch(lite, monkeypatch):
    def fail(_):
        raise MemoryError

    def verdicts(document):
        found = {item["verdict"] for item in ok(send(lite.admin, [line(document)] * 1_000))["items"]}
        until(lite.node.decider._task.done)
        return found

    with monkeypatch.context() as patch:
        patch.setattr("api.service.decider.pickle.loads", fail)
        assert verdicts(CLEAN) == {"pending"}
    assert verdicts(THIN) == {"propolis"}


@pytest.mark.parametrize("keyed", [False, True])
def test_a_fault_halfway_never_invites_a_retry_that_would_double_runs(site, monkeypatch, keyed):
    commits = count()

    def fail_the_second(transaction):
        if next(commits) == 1:
            raise Unavailable("the database cannot be used just now")

    monkeypatch.setattr(site.ledger.writer, "_projections", [*site.ledger.writer._projections, fail_the_second])
    before, lines = site.size(), [line(key=str(number) if keyed else None) for number in range(600)]
    answer = send(site.admin, lines)
    if keyed:
        refused(answer, 503)
    else:
        items = ok(answer)["items"]
        lines = [text for text, item in zip(lines, items, strict=True) if "problem" in item]
        assert 0 < len(lines) < 600
        assert {item["problem"]["status"] for item in items[-len(lines) :]} == {503}
    assert all("id" in item for item in ok(send(site.admin, lines))["items"])
    assert site.size() == before + 600 * 9


def test_the_decider_may_die_and_ends_with_its_server(folder):
    def deciders():
        found = Path(f"/proc/{server.process.pid}/task").glob("*/children")
        return [int(pid) for children in found for pid in children.read_text().split()]

    def is_running(pid):
        stat = Path(f"/proc/{pid}/stat")
        return stat.exists() and stat.read_text().rpartition(") ")[2][0] != "Z"

    def submit():
        assert {item["verdict"] for item in ok(send(server.admin, [line(THIN)] * 300))["items"]} == {"propolis"}
        return deciders()

    require(Path("/proc/self/task").exists(), "Linux")
    with Process(folder) as server:
        server.admin.register(MEMO_SHEET)
        [first] = submit()
        os.kill(first, signal.SIGKILL)
        until(lambda: submit() not in ([], [first]))
        [second] = deciders()
        server.kill()
    until(lambda: not is_running(second))
