"""A clock jumps while a server runs, or is wrong when it starts."""

import json
from contextlib import closing
from datetime import timedelta

import pytest

from api.service.wiring import open_ledger
from ledger.commands.drafts import draft
from ledger.domain.access import THE_OPERATOR
from ledger.domain.events import REGISTRY_STREAM, ClockCorrected
from ledger.domain.times import format_time, system_clock
from ledger.view import View
from ledger.write.clock import SteadyClock
from ledger.write.transaction import Command
from projections.evidence.sighted import Sightings
from tests.projections.evidence.forging import caught, period_bundle, run_bundle
from tests.site import CLEAN, MEMO, MEMO_SHEET, Site, folder_flags, ok, refused, verdict

AHEAD = timedelta(days=400)
A_RUN = {"sheet": MEMO, "document": CLEAN}


def day(offset):
    return (system_clock() + timedelta(days=offset)).date().isoformat()


def listed(site, **period):
    return [run["id"] for run in ok(site.admin.get("/v1/runs", params=period))["items"]][::-1]


def correct(site, *flags):
    return verdict("correct-clock", "--reason", "The battery was flat", *flags, *folder_flags(site.folder))


@pytest.mark.parametrize("jump", [AHEAD, -AHEAD])
def test_a_running_server_stamps_no_jump_and_expires_no_token(lite, monkeypatch, jump):
    wall = lite.ledger.clock
    monkeypatch.setattr(lite.ledger, "clock", steady := SteadyClock(wall))
    monkeypatch.setattr(lite.ledger.writer, "_clock", steady)
    person, size = lite.user("submitter", expires=day(30)), lite.size()
    lite.shift = jump
    refused(person.post("/v1/runs", json=A_RUN), 503, "the clock jumped")
    refused(lite.admin.get("/readyz"), 503, "the clock jumped")
    assert (person.get("/v1/runs").status_code, lite.size()) == (200, size)
    lite.shift = timedelta(seconds=20)
    person.submit(MEMO, CLEAN)


def test_servers_and_commands_get_the_steady_clock(lite):
    with closing(open_ledger(lite.folder)) as ledger:
        assert type(ledger.clock) is SteadyClock


@pytest.fixture
def misdated(folder):
    """A run of today, then one that is dated 400 days ahead, and a clock that is right again."""
    with Site(folder) as site:
        site.admin.register(MEMO_SHEET)
        site.person = site.user("approver", expires=day(30))
        site.runs = [site.admin.submit(MEMO, CLEAN)]
        site.shift = AHEAD
        site.runs.append(site.admin.submit(MEMO, CLEAN))
        site.shift = timedelta()
        yield site


def test_probes_the_monitor_and_verify_say_so_until_the_clock_is_corrected(misdated, tmp_path):
    site, watch = misdated, ("monitor", "--key", misdated.key(), "--state", tmp_path / "seen")
    refused(site.admin.get("/readyz"), 503, "correct-clock")
    refused(site.admin.post("/v1/runs", json=A_RUN), 503, "correct-clock")
    assert site.person.get("/v1/me").is_success
    seen = site.admin.verdict(*watch)
    assert (seen.exit_code, "dated ahead" in seen.output) == (1, True)
    for result in site.verify(), period_bundle(site).verify(site), run_bundle(site, site.runs[1]).verify(site):
        assert (result.exit_code, "in the future" in result.output) == (3, True), result.output

    assert correct(site).exit_code == 0
    assert site.admin.get("/readyz").is_success
    assert ok(site.person.decide(site.runs[1]))["approvals"][0]["time"] <= format_time(system_clock())
    assert site.admin.verdict(*watch).exit_code == 0
    for result in site.verify(), period_bundle(site).verify(site), run_bundle(site, site.runs[1]).verify(site):
        assert (result.exit_code, "dated ahead by a wrong clock" in result.output) == (0, True), result.output
    assert "nothing to correct" in correct(site).output


@pytest.mark.parametrize("narrowing", [{}, {"sheet": MEMO}])
def test_a_misdated_run_is_in_the_period_that_it_was_written_in_and_in_that_of_its_date(misdated, narrowing):
    site = misdated
    assert correct(site).exit_code == 0
    first, wrong, later = (run["id"] for run in (*site.runs, site.admin.submit(MEMO, CLEAN)))
    periods = {(-1, 1): [first, wrong, later], (399, 401): [wrong], (100, 101): [], (-9, -8): []}
    for (start, end), expected in periods.items():
        period = {"from": day(start), "to": day(end)} | narrowing
        assert listed(site, **period) == expected
        bundle = period_bundle(site, **period)
        assert [json.loads(line)["id"] for line in bundle["reports.jsonl"].splitlines()] == expected
        assert bundle.verify(site).exit_code in (0, 3)  # 3 says that the period has not ended.
    assert listed(site, at=format_time(system_clock())) == [first, wrong, later]


@pytest.mark.parametrize("narrowing", [{}, {"sheet": MEMO}])
def test_a_bundle_that_starts_after_a_correction_cannot_leave_the_misdated_run_out(misdated, monkeypatch, narrowing):
    assert correct(misdated).exit_code == 0
    misdated.admin.submit(MEMO, CLEAN)
    monkeypatch.setattr(View, "span", lambda view, start, _: (view.position if start else 0, view.position))
    monkeypatch.setattr(Sightings, "seen_before", lambda _, start, position: position)
    caught(period_bundle(misdated, **{"from": day(399)}, **narrowing).verify(misdated), "dated ahead")


def test_a_correction_that_misstates_where_the_wrong_dates_begin_fails_verification(misdated):
    def act(transaction):
        now = system_clock()
        event = ClockCorrected(first=transaction.size, after=format_time(now), until=transaction.time)
        transaction.go_back(now)
        transaction.append((REGISTRY_STREAM, [draft(event, reason="Only the last")]))

    misdated.ledger.commit([Command(THE_OPERATOR, act)], mending="clock")
    caught(misdated.verify(), "misstates")


def test_the_operator_may_name_an_earlier_first_position_and_no_later_one(misdated):
    assert correct(misdated, "--from", misdated.size()).exit_code == 2
    assert "positions 5 to" in correct(misdated, "--from", 5).output
    assert misdated.verify().exit_code == 0
