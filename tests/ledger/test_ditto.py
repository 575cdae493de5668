"""Ditto marks in the blocks that SQLite stores."""

import sqlite3
from contextlib import closing

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ledger.domain.events import RuleOutcomeRecorded, encode_entry
from ledger.errors import Unproven
from ledger.storage.ditto import abridge, expand
from projections.evidence.sequence import check_sequence
from tests.site import CLEAN, MEMO, MEMO_SHEET

STREAM, TIME = "01a2d786-ec84-7e16-802a-e9fde537ca12", "2027-01-02T17:51:13.548226Z"


def block(*subjects):
    same = {"stream": STREAM, "time": TIME, "actor": "p_1", "end": 999, "rule": "r", "status": "pass"}
    same |= {"evidence": "direct", "source": "engine"}
    events = (RuleOutcomeRecorded(position=at, version=at, subject=one, **same) for at, one in enumerate(subjects, 2))
    return b"\n".join(map(encode_entry, events))


@given(st.lists(st.text() | st.sampled_from(["\1\2\3\n", block("a").decode()]), min_size=1))
def test_a_block_comes_back_byte_for_byte_whether_or_not_it_was_abridged(subjects):
    entries = block(*subjects)
    assert expand(abridge(entries)) == expand(entries) == entries


def test_a_memos_entries_are_stored_in_little_over_half_their_size(lite):
    lite.admin.register(MEMO_SHEET)
    run = lite.admin.submit(MEMO, CLEAN)
    entries = b"\n".join(lite.ledger.view().entries(run["position"] - 9, 9))
    with closing(sqlite3.connect(lite.ledger.database.path)) as raw:
        [(stored,)] = raw.execute("SELECT entries FROM events WHERE stream = ?", [run["id"]])
    assert expand(stored) == entries
    assert len(stored) < 0.55 * len(entries)


def test_a_forged_block_of_marks_does_not_swell():
    assert len(expand(block("a") + b"\n" + b"\1\2\3" * 10**6)) < 3.1 * 10**6


@pytest.mark.parametrize("mark", [b"\1", b"\2", b"\3"])
@pytest.mark.parametrize("kind", [b"RuleOutcomeRecorded", b"Unheard"])
def test_a_bundles_entry_cannot_carry_a_mark_into_the_verifiers_database(mark, kind):
    with pytest.raises(Unproven):
        check_sequence(None, [block("here").replace(b"here", mark).replace(b"RuleOutcomeRecorded", kind)])
