"""Every change to a bundle is caught: by the signature, and if the operator signs it again, by recomputation."""

import json
from io import BytesIO
from zipfile import ZipFile

import pytest

from ledger.storage.folder import Folder
from tests.projections.evidence.forging import caught, period_bundle, run_bundle
from tests.site import CLEAN, MEMO, MEMO_SHEET, Site, verdict


def swap_last_two(lines):
    return [*lines[:-2], lines[-1], lines[-2]]


def add_an_approval(lines):
    last = json.loads(lines[-1])
    added = last | {key: last[key] + 1 for key in ("position", "version", "end")} | {"decision": "approve"}
    return [*lines, json.dumps(added).encode() + b"\n"]


EDITS = {
    "an edited entry": (lambda b: b.replace("entries.jsonl", b'"withdraw"', b'"approve"'), "signed root"),
    "a dropped entry": (lambda b: b.drop("entries.jsonl", "dscr_gate"), "position"),
    "reordered entries": (lambda b: b.edit_lines("entries.jsonl", swap_last_two), "out of order"),
    "an added entry": (lambda b: b.edit_lines("entries.jsonl", add_an_approval), "past the checkpoint"),
    "a repeated entry": (lambda b: b.edit_lines("entries.jsonl", lambda lines: lines + lines[-1:]), "repeated"),
    "a dropped withdrawal": (lambda b: b.drop("entries.jsonl", '"withdraw"'), "left out"),
    "an edited document": (lambda b: b.replace("content.jsonl", b"910000", b"990000"), "'document' does not match"),
    "a dropped document": (lambda b: b.drop("content.jsonl", '"document"'), "no erasure"),
    "a dropped name": (lambda b: b.drop("content.jsonl", '"approver"'), "name of"),
    "an edited sheet": (lambda b: b.replace("content.jsonl", b"DSCR gate", b"DSCR hint"), "does not match"),
    "an edited table": (lambda b: b.replace("runs.csv", b"pending", b"honey"), "runs.csv"),
    "an added table row": (lambda b: b.edit_lines("runs.csv", lambda lines: lines + lines[-1:]), "more runs"),
    "a wrong report": (lambda b: b.replace("reports.jsonl", b'"pending"', b'"honey"'), "reports.jsonl"),
}


@pytest.mark.parametrize("name", EDITS)
def test_an_edit_is_caught_however_well_it_is_covered(story, name):
    edit, saying = EDITS[name]
    for bundle in (run_bundle(story, story.withdrawn), period_bundle(story)):
        edit(bundle)
        caught(bundle.verify(story), "signed manifest")
        caught(bundle.verify(story, key=""), "signed manifest")
        bundle.relist()
        caught(bundle.verify(story), "not the manifest that was signed")
        bundle.resign(story)
        caught(bundle.verify(story), saying)


def test_a_change_that_keeps_a_files_length_is_blamed_on_that_file(story):
    for bundle in (run_bundle(story, story.withdrawn), period_bundle(story)):
        for name in json.loads(bundle["manifest.json"])["files"]:
            if data := bundle[name]:
                middle = len(data) // 2
                bundle[name] = data[:middle] + bytes([data[middle] ^ 1]) + data[middle + 1 :]
                caught(bundle.verify(story), name, "signed manifest")
                bundle[name] = data


def test_damage_inside_the_zip_is_found_in_whichever_file(story, tmp_path):
    whole, path = period_bundle(story).zipped(), tmp_path / "damaged.zip"
    with ZipFile(BytesIO(whole)) as archive:
        members = [member for member in archive.infolist() if member.file_size]
    for member in members:
        middle = member.header_offset + len(member.FileHeader()) + member.compress_size // 2
        path.write_bytes(whole[:middle] + bytes([whole[middle] ^ 0x55]) + whole[middle + 1 :])
        caught(verdict("verify", path, "--key", story.key()), "not a whole zip archive")


def test_an_added_or_missing_file_is_caught(story):
    bundle = run_bundle(story, story.thin)
    bundle["summary.txt"] = b"All is well."
    caught(bundle.verify(story), "summary.txt")
    del bundle["summary.txt"], bundle["runs.csv"]
    caught(bundle.verify(story), "runs.csv")


def test_a_sound_bundle_of_another_ledger_is_refused(story, tmp_path):
    with Site(Folder(tmp_path / "other")) as other:
        other.admin.register(MEMO_SHEET)
        bundle = run_bundle(other, other.admin.submit(MEMO, CLEAN))
        assert bundle.verify(other).exit_code == 0
    caught(bundle.verify(story), "not signed by")


def test_a_run_left_out_of_a_filters_result_is_named(story):
    bundle = period_bundle(story)
    for name in ("reports.jsonl", "runs.csv"):
        bundle.drop(name, story.thin["id"])
    bundle.resign(story, runs=3)
    caught(bundle.verify(story), story.thin["id"], "left out")


def test_a_narrow_result_cannot_pass_for_a_wide_one(story):
    bundle = period_bundle(story, verdict="honey")
    bundle.resign(story, filter={})
    caught(bundle.verify(story), story.withdrawn["id"])
    bundle = period_bundle(story, **{"from": story.honey["time"]})
    bundle.resign(story, filter={"from": story.thin["time"]})
    caught(bundle.verify(story), "left out")


@pytest.mark.parametrize("dropped", ["thin", "withdrawn", '"withdraw"'])
def test_entries_hidden_behind_true_hashes_are_missed_in_a_period(story, dropped):
    bundle = period_bundle(story, verdict="jelly")
    bundle.drop("entries.jsonl", getattr(story, dropped, {"id": dropped})["id"])
    bundle.cover_gaps(story)
    bundle.resign(story)
    caught(bundle.verify(story), "an entry of the period is left out")


def test_an_event_hidden_in_the_middle_of_a_run_is_missed(story):
    bundle = run_bundle(story, story.withdrawn)
    bundle.drop("entries.jsonl", '"decision":"approve"')
    bundle.cover_gaps(story)
    bundle.resign(story)
    caught(bundle.verify(story), story.withdrawn["id"], "missing")


def test_a_runs_files_can_be_opened_and_are_the_ones_that_were_judged(story):
    assert run_bundle(story, story.scanned)["run/attachment.1"] == b"\xff\xfe"
    bundle = run_bundle(story, story.thin)
    assert bundle["run/document.json"] == story.admin.get(f"/v1/runs/{story.thin['id']}/files/document").content
    bundle.replace("run/document.json", b"715400", b"915400")
    bundle.resign(story)
    caught(bundle.verify(story), "run/document.json")
