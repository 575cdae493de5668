import re
import subprocess
import threading
import time
from contextlib import closing
from datetime import timedelta

import pytest

from api.service.wiring import start_ledger
from api.witnessing import observers
from api.witnessing.observers import observers_of
from ledger.storage import sightings
from ledger.storage.folder import Folder
from ledger.storage.sightings import Sighting
from ledger.tlog.witness_policy import WitnessPolicy
from tests.api.web.visitor import Visitor
from tests.projections.evidence.forging import run_bundle
from tests.site import CLEAN, MEMO, MEMO_SHEET, VERDICT, Process, Site, folder_flags, ok, verdict
from tests.witnessing import Answering, RunningWitness, offer_now, policy_of


def eventually(check):
    deadline = time.monotonic() + 30
    while not (found := check()):
        assert time.monotonic() < deadline
        time.sleep(0.05)
    return found


def key_of(folder):
    with closing(start_ledger(folder)) as ledger:
        return ledger.registry.keys[-1]


def test_a_served_ledger_and_the_witness_command_work_together(folder, tmp_path):
    command = [VERDICT, "witness", "--key", key_of(folder), "--data", tmp_path / "witness", "--port", "0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as witness:
        try:
            said = [witness.stdout.readline() for _ in range(6)]
            assert said[1].split()[-1] == (tmp_path / "witness" / "witness.pub").read_text().strip()
            (policy := tmp_path / "policy").write_text("".join(said[-2:]))
            with Process(folder, "--witnesses", policy, "--workers", "2") as site:
                site.admin.register(MEMO_SHEET)
                run = site.admin.submit(MEMO, CLEAN)
                ok(site.user("approver").decide(run))
                result = run_bundle(site, run).verify(site, "--witnesses", policy, "--max-delay", "30s")
                assert result.exit_code == 0, result.output
                site.admin.submit(MEMO, CLEAN)
            # What was written just before the server stopped was offered too.
            assert site.verify("--witnesses", policy).exit_code == 0
        finally:
            witness.terminate()
    assert witness.returncode == 0


def test_a_slow_or_dead_witness_stops_no_write_and_no_other_witness_and_is_shown(tmp_path, monkeypatch):
    monkeypatch.setattr(observers, "PATIENCE_SECONDS", 1)
    folder, release = Folder(tmp_path / "data"), threading.Event()
    key = key_of(folder)
    with RunningWitness(tmp_path / "dead", key, "dead") as dead:
        pass
    with (
        RunningWitness(tmp_path / "good", key, "good") as good,
        RunningWitness(tmp_path / "slow", key, "slow<b>") as slow,
        Answering(lambda _: (release.wait(), (500, b""))[1]) as hanging,
    ):
        slow.url = hanging.url
        with Site(folder, observers=observers_of(WitnessPolicy(policy_of(slow, dead, good), ""), None)) as site:
            eventually(lambda: hanging.bodies)
            site.admin.register(MEMO_SHEET)
            eventually(lambda: 'verdict_witness_behind{witness="good"} 0' in site.admin.get("/metrics").text)
            metrics = site.admin.get("/metrics").text
            assert dict(re.findall(r'verdict_witness_up{witness="(.*)"} (\d)', metrics)) == {
                "good": "1",
                "dead": "0",
                "slow<b>": "0",
            }
            visitor = Visitor(site.url, site.admin.token)
            page = eventually(lambda: "did not answer" in (text := visitor.get("/log").text) and text)
            assert "cannot be reached" in page and "Up to date" in page and "slow&lt;b&gt;" in page
            release.set()


@pytest.mark.parametrize(
    ("answer", "fault"),
    [
        ((200, b"hello"), "not a cosignature"),
        ((200, b"\xff"), "not a cosignature"),
        ((200, b"x" * 100_000), "does not end"),
        ((409, b"999\n"), "has cosigned 999 entries"),
        ((404, b""), "does not know this log"),
        ((302, b""), "HTTP status 302"),
    ],
)
def test_a_wrong_answer_is_a_fault_and_is_not_kept(watched, answer, fault):
    witness = watched.witnesses[0]
    with Answering(lambda _: answer) as wrong:
        true_url, witness.url = witness.url, wrong.url
        [standing] = offer_now(watched.site.ledger, witness)
    assert fault in standing.fault and standing.size == 0
    witness.url = true_url
    [standing] = offer_now(watched.site.ledger, witness)
    assert (standing.fault, standing.size) == ("", watched.site.size())


def test_a_witness_with_another_key_or_another_clock_is_shown(watched):
    first, second = watched.witnesses
    second.shift = timedelta(hours=2)
    first.url = second.url
    faults = [each.fault for each in watched.offer()]
    assert "not a cosignature" in faults[0] and "120 minutes ahead" in faults[1]


def test_after_a_restore_that_lost_history_the_witness_waits_for_its_keeper(tmp_path):
    folder, copy = Folder(tmp_path / "data"), tmp_path / "copy.db"
    key, flags = key_of(folder), folder_flags(folder)
    assert verdict("backup", *flags, copy).exit_code == 0
    with RunningWitness(tmp_path / "witness", key) as witness:
        with Site(folder) as site:
            site.user("auditor")
            offer_now(site.ledger, witness)
        assert verdict("restore", *flags, copy, "--replace", "--keep", tmp_path / "old.db").exit_code == 0
        assert verdict("record-restore", *flags, "--reason", "a lost disk").exit_code == 0
        with Site(folder) as site:
            site.user("auditor")
            assert "does not extend" in offer_now(site.ledger, witness)[0].fault
            assert verdict("witness", "--key", key, "--data", tmp_path / "witness", "--accept-restore").exit_code == 0
            assert not offer_now(site.ledger, witness)[0].fault


def test_of_many_processes_one_takes_each_turn(site):
    known = sightings.Standing("w")
    assert [sightings.claim_turn(site.ledger.database, known, now) for now in (5.25, 5.5)] == [True, False]
    with site.ledger.database.session() as session:
        known = sightings.standing(session, "w")
    assert [sightings.claim_turn(site.ledger.database, known, now) for now in (9.0, 9.5)] == [True, False]


def test_what_is_kept_stays_small_and_costs_an_entry_five_minutes_at_most(site):
    start, busy = 1_800_000_000, range(0, 4 * 3_600, 20)
    with site.ledger.database.session("write") as session:
        for size, second in enumerate(busy, 1):
            sightings.add_sighting(session, Sighting("w", size, start + second, "cosignature", b""))
        for second in range(4 * 3_600, 7 * 3_600, 60):
            sightings.add_sighting(session, Sighting("w", len(busy), start + second, "cosignature", b""))
    with site.ledger.database.session() as session:
        kept = sightings.first_sightings(session, "w", 1, 1_000)
    assert len(kept) == 4 * 12 + 1 and kept[-1].time == start + 7 * 3_600 - 60
    for size, second in enumerate(busy, 1):
        assert 0 <= next(one.time for one in kept if one.size >= size) - start - second < 300


@pytest.mark.parametrize(
    ("line", "saying"), [("witness a {key}\nquorum a", "the URL of the witness a"), ("quorum none", "names no witness")]
)
def test_a_server_refuses_a_policy_that_it_cannot_use(watched, tmp_path, line, saying):
    watched.policy.write_text(line.format(key=watched.witnesses[0].key))
    result = verdict("serve", "--data", tmp_path / "new", "--witnesses", watched.policy)
    assert result.exit_code == 2 and saying in result.stderr
