"""One suite for both databases, below HTTP."""

import json
from contextlib import closing

import pytest
from eventsourcing.persistence import ProgrammingError

from api.service.wiring import start_ledger
from ledger.commands import reviews, runs, sheets
from ledger.commands.drafts import read_submission
from ledger.commands.requests import DecisionRequest
from ledger.domain.access import authenticate
from ledger.domain.events import decode_entry
from ledger.domain.registry import Registry
from ledger.errors import Conflict, Unavailable
from ledger.storage import log
from ledger.tlog import merkle
from ledger.tlog.checkpoints import check_proof, open_checkpoint
from ledger.write.transaction import Command, Committed
from projections.index.precedents import look_up_precedents
from sheets.errors import Unsupported
from tests.site import CLEAN, MEMO, MEMO_SHEET


@pytest.fixture
def ledger(folder):
    with closing(start_ledger(folder)) as opened:
        opened.admin = authenticate(opened.registry, folder.admin_token_path.read_text().strip(), opened.now())
        opened.execute(sheets.register_sheet(opened.admin, json.dumps(MEMO_SHEET).encode()))
        yield opened


def submission(ledger):
    return runs.submit(
        ledger.registry, ledger.admin, read_submission(json.dumps({"sheet": MEMO, "document": CLEAN}).encode())
    )


def all_entries(ledger):
    return [entry for page in ledger.view().pages() for entry in page]


def test_the_first_event_holds_the_format_origin_and_key(ledger, folder):
    first = json.loads(all_entries(ledger)[0])
    assert (first["type"], first["position"], first["format"]) == ("LedgerCreated", 1, 2)
    assert first["key"] == str(ledger.keyring.first.verifier)
    assert first["key"].startswith(first["origin"] + "+")
    assert {path.stat().st_mode & 0o777 for path in (folder.key_path, folder.admin_token_path)} == {0o600}


def test_a_command_that_fails_in_a_batch_fails_alone_and_leaves_no_hole(ledger):
    run = ledger.execute(submission(ledger)).run
    stale = reviews.record_decision(
        ledger.admin, run.id, DecisionRequest("reject", bytes(32), "no"), look_up_precedents
    )
    broken = Command(ledger.admin, lambda _: 1 // 0)
    results = ledger.commit([submission(ledger), stale, broken, submission(ledger)])
    assert [type(result) for result in results] == [Committed, Conflict, ZeroDivisionError, Committed]
    assert results[0].checkpoint == results[3].checkpoint == ledger.view().head.checkpoint
    events = list(map(decode_entry, all_entries(ledger)))
    assert [event.position for event in events] == list(range(1, 4 + 3 * 9 + 1))
    assert [event.time for event in events] == sorted(event.time for event in events)


def test_a_fault_while_storing_appends_nothing(ledger, monkeypatch):
    before = all_entries(ledger)
    with monkeypatch.context() as patch:
        patch.setattr(ledger.writer, "_projections", [lambda done: done.session.rows("SELECT * FROM no_such_table")])
        with pytest.raises(Unavailable):
            ledger.commit([submission(ledger)])
    assert all_entries(ledger) == before
    assert ledger.database.max_notification_id() == len(before)
    assert ledger.execute(submission(ledger)).event.position == len(before) + 9


def test_proofs_hold_across_tiles(ledger):
    sizes = [ledger.commit([submission(ledger) for _ in range(count)])[-1].checkpoint for count in (1, 27, 1, 60)]
    view, key, entries = ledger.view(), ledger.keyring.first.verifier, all_entries(ledger)
    for position in (1, 2, 255, 256, 257, 512, 513, 768, len(entries)):
        assert check_proof(view.proof(position), merkle.leaf_hash(entries[position - 1]), position, key).size == len(
            entries
        )
    head = open_checkpoint(view.head.checkpoint, key)
    for old in (open_checkpoint(note, key) for note in sizes):
        merkle.check_consistency(old.size, old.root, head.size, head.root, view.consistency(old.size, head.size))
        assert view.checkpoint_at(old.size) == old.note


@pytest.mark.parametrize(
    "statement",
    [
        "UPDATE events SET version = 99 WHERE position = 3",
        "DELETE FROM events WHERE position = 3",
        "UPDATE contents SET body = (SELECT entries FROM events WHERE position = 3)",
        "DELETE FROM contents",
    ],
)
def test_the_database_refuses_to_change_history(ledger, statement):
    with pytest.raises(Unavailable) as refusal, ledger.database.session("write") as session:
        session.rows(statement)
    assert "append-only" in str(refusal.value.__cause__)


def test_the_key_does_not_sign_on_top_of_an_altered_head(ledger):
    with ledger.database.session("write") as session:
        session.rows("UPDATE head SET frontier = ?", bytes(32))
    with pytest.raises(Unavailable, match="altered"):
        ledger.commit([submission(ledger)])


def test_eventsourcing_reads_the_log_and_cannot_write_around_the_tree(ledger):
    run = ledger.execute(submission(ledger)).run
    ledger.execute(
        reviews.record_decision(ledger.admin, run.id, DecisionRequest("reject", run.basis, "no"), look_up_precedents)
    )
    notifications = ledger.notification_log.select(start=5, limit=9)
    assert [(n.id, n.originator_id, n.originator_version) for n in notifications] == [(13, run.id, 1), (14, run.id, 10)]
    assert [len(block.events) for block in ledger.events.get(run.id, desc=True)] == [1, 9]
    with pytest.raises(ProgrammingError):
        ledger.recorder.insert_events(notifications)


@pytest.mark.parametrize("entry", [b'{"type":"FromTheFuture","position":9}', b'{"type":"RunErased","extra":1}'])
def test_an_unknown_event_or_field_is_refused(entry):
    with pytest.raises(Unsupported, match="newer release"):
        Registry().apply(decode_entry(entry), b"", {})


def test_a_session_takes_any_number_of_statements_and_the_next_outlives_its_fault(ledger):
    with ledger.database.session("snapshot") as session:
        asked = [session.ask(f"SELECT {number} + ?", 1) for number in range(900)]
        assert [rows() for rows in asked] == [[(number + 1,)] for number in range(900)]
    with pytest.raises(Unavailable), ledger.database.session("write") as session:
        session.insert(log.NODES, [(1, b"once"), (1, b"twice")])
    with ledger.database.session() as session:
        assert session.rows("SELECT count(*) FROM nodes") == [(0,)]
    assert ledger.execute(submission(ledger)).checkpoint == ledger.view().head.checkpoint
