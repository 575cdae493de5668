"""Someone with the database, but not the key, changes what is stored."""

import pytest

from ledger.storage.blocks import ENTRIES
from ledger.tlog.merkle import leaf_hash
from tests.projections.evidence.forging import caught
from tests.site import ok


@pytest.fixture
def sql(stored_story):
    def run(statement, *values):
        with stored_story.ledger.database.session("write") as session:
            return session.rows(statement, *values)

    assert stored_story.verify().exit_code == 0
    for table in ("events", "contents"):
        for action in ("update", "delete"):
            run(f"DROP TRIGGER {table}_no_{action}" + (f" ON {table}" if stored_story.folder.database_url else ""))
    return run


def edit(sql, position, change, rehash=False):
    """Change the lines of the row that holds a position. `change` gets them, and the place of that position."""
    [(last, first, entries)] = sql(
        f"SELECT position, first, {ENTRIES} FROM events WHERE first <= ? AND position >= ?", position, position
    )
    lines = entries.split(b"\n")
    change(lines, position - first)
    sql("UPDATE events SET entries = ? WHERE position = ?", b"\n".join(lines), last)
    if rehash:
        sql("UPDATE events SET leaves = ? WHERE position = ?", b"".join(map(leaf_hash, lines)), last)


def replacing(old, new):
    def change(lines, place):
        assert old in lines[place]
        lines[place] = lines[place].replace(old, new)

    return change


@pytest.mark.parametrize("position", [1, 5, 30])
def test_an_edited_entry_is_named(stored_story, sql, position):
    edit(sql, position, replacing(b'"time":"2', b'"time":"1'))
    caught(stored_story.verify(), f"position {position}:", "altered")


def test_an_entry_that_is_no_longer_json_is_named(stored_story, sql):
    edit(sql, 2, replacing(b"{", b"gone\nfishing"))
    caught(stored_story.verify(), "position 2:", "altered")


def test_an_entry_edited_along_with_its_hash_is_caught(stored_story, sql):
    edit(sql, stored_story.thin["position"] - 2, replacing(b'"fail"', b'"pass"'), rehash=True)
    caught(stored_story.verify(), stored_story.thin["id"])


def test_a_dropped_outcome_is_named(stored_story, sql):
    edit(sql, position := stored_story.thin["position"] - 2, list.pop)
    caught(stored_story.verify(), f"position {position}:", "removed")


@pytest.mark.parametrize("back", [0, 1])
def test_a_dropped_decision_is_named(stored_story, sql, back):
    position = stored_story.size() - back
    sql("DELETE FROM events WHERE position = ?", position)
    caught(stored_story.verify(), f"position {position}:", "missing")


def test_swapped_entries_are_named(stored_story, sql):
    edit(sql, 20, lambda lines, place: lines.insert(place + 1, lines.pop(place)), rehash=True)
    caught(stored_story.verify(), "position 20")


def test_an_added_entry_is_named(stored_story, sql):
    size = stored_story.size()
    sql(
        "INSERT INTO events SELECT position + 1, first + 1, stream, version + 1, entries, leaves "
        "FROM events WHERE position = ?",
        size,
    )
    caught(stored_story.verify(), f"position {size + 1}:")


def test_a_withdrawal_filed_under_no_run_is_caught(stored_story, sql):
    sql("UPDATE events SET stream = 'elsewhere' WHERE position = ?", stored_story.size())
    caught(stored_story.verify(), stored_story.withdrawn["id"])


def test_an_edited_document_is_named(stored_story, sql):
    slot = (stored_story.thin["position"] - 8) * 256
    [(body,)] = sql("SELECT body FROM contents WHERE slot = ?", slot)
    sql("UPDATE contents SET body = ? WHERE slot = ?", body.replace(b"715400", b"915400"), slot)
    caught(stored_story.verify(), stored_story.thin["id"], "document")


@pytest.mark.parametrize("position", [2, 4, 10])
def test_content_that_is_gone_without_an_erasure_is_named(stored_story, sql, position):
    sql("DELETE FROM contents WHERE slot >= ? AND slot < ?", position * 256, position * 256 + 256)
    caught(stored_story.verify(), f"position {position}:", "missing")


@pytest.mark.parametrize("change", ["UPDATE summaries_0 SET verdict = 'honey'", "DELETE FROM summaries_0"])
def test_an_edited_index_row_is_named(stored_story, sql, change):
    sql(f"{change} WHERE id = ?", stored_story.thin["id"])
    caught(stored_story.verify(), stored_story.thin["id"], "rebuild")


def test_edited_tallies_are_caught(stored_story, sql):
    sql("UPDATE tallies_0 SET runs = runs + 1")
    caught(stored_story.verify(), "tallies")


def test_a_missing_cohort_is_caught_since_it_would_hide_runs_from_lists(stored_story, sql):
    sql("DELETE FROM cohorts_0 WHERE verdict = 'propolis'")
    caught(stored_story.verify(), "cohorts")


def test_an_approval_stops_counting_if_what_it_approved_is_edited(stored_story, sql):
    ok(stored_story.approver.decide(stored_story.thin, reason="a strong sponsor"))
    edit(sql, stored_story.thin["position"] - 2, replacing(b'"fail"', b'"pass"'))
    assert stored_story.admin.report(stored_story.thin)["verdict"] == "pending"
