from datetime import timedelta

import pytest

from api.witnessing.monitor import Monitor
from ledger.domain.times import system_clock
from ledger.errors import Forbidden, Unproven
from tests.site import CLEAN, MEMO, ok


def monitor_of(site, user, state, **later):
    client = user.typed(key=site.key())
    return Monitor(client, state, timedelta(minutes=1), lambda: system_clock() + timedelta(**later))


def test_an_approval_dated_before_the_last_look_is_refused(lite, tmp_path):
    run, approver, state = lite.admin.submit(MEMO, CLEAN), lite.user("approver"), tmp_path / "kept"
    monitor_of(lite, lite.admin, state).look()
    monitor_of(lite, lite.admin, state, days=60).look()
    kept = state.read_text()
    ok(approver.decide(run))
    for _ in range(2):
        result = lite.admin.verdict("monitor", "--key", lite.key(), "--state", state)
        assert result.exit_code == 1 and f"backdated: the entry at position {lite.size()}" in result.stderr
    assert state.read_text() == kept and (tmp_path / "kept.conflict").exists()


def test_it_records_when_it_saw_each_size(lite, tmp_path):
    sizes = []
    for _ in range(3):
        lite.admin.submit(MEMO, CLEAN)
        sizes.append(str(lite.size()))
        for _ in range(2):
            assert lite.admin.verdict("monitor", "--key", lite.key(), "--state", tmp_path / "kept").exit_code == 0
    assert (tmp_path / "kept.seen").read_text().split()[1::2] == sizes


def test_entries_with_other_dates_than_those_signed_are_refused(lite, tmp_path, monkeypatch):
    client = lite.admin.typed(key=lite.key())
    monitor, entries = Monitor(client, tmp_path / "kept", timedelta(minutes=1)), client.entries
    monitor.look()
    lite.admin.submit(MEMO, CLEAN)
    monkeypatch.setattr(
        client, "entries", lambda *page: [e.replace(b'"time":"2', b'"time":"3') for e in entries(*page)]
    )
    with pytest.raises(Unproven, match="not those that it signed"):
        monitor.look()


@pytest.mark.parametrize("roles", [(), ("auditor:other-*",)])
def test_without_the_whole_auditor_role_it_says_that_dates_are_not_checked(lite, tmp_path, roles):
    user = lite.user(*roles)
    for _ in range(2):
        lite.admin.submit(MEMO, CLEAN)
        result = user.verdict("monitor", "--key", lite.key(), "--state", tmp_path / "kept")
        assert result.exit_code == 0 and "Dates are not checked" in result.stdout


def test_taking_the_role_away_does_not_end_the_checks(lite, tmp_path):
    auditor = lite.user("auditor")
    monitor = monitor_of(lite, auditor, tmp_path / "kept")
    monitor.look()
    ok(lite.admin.patch(f"/v1/principals/{auditor.id}", json={"roles": []}))
    with pytest.raises(Forbidden):
        monitor.look()
