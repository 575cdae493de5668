"""`verdict export`, `sample` and `exceptions`."""

import json

from api.service import exports as exporting
from tests.projections.exports.helpers import csv_rows
from tests.site import CLEAN, MEMO, THIN, ok, verdict


def test_the_format_comes_from_the_suffix(lite, tmp_path):
    run = lite.admin.submit(MEMO, THIN)
    starts = {"a.csv": b"id,", "a.XLSX": b"PK", "a.jsonl": b'{"id"', "a.json": b'{"assessment-results"', "a.zip": b"PK"}
    for name, start in starts.items():
        assert lite.admin.verdict("export", "--output", tmp_path / name).exit_code == 0
        assert (tmp_path / name).read_bytes().startswith(start)
    lite.admin.verdict("export", "--run", run["id"], "--output", tmp_path / "r.pdf")
    assert (tmp_path / "r.pdf").read_bytes().startswith(b"%PDF")
    lite.admin.verdict("export", "--run", run["id"], "--output", tmp_path / "r.zip")
    assert verdict("verify", tmp_path / "r.zip", "--key", lite.key()).exit_code == 0


def test_without_an_output_the_export_alone_goes_to_standard_output(lite):
    lite.admin.submit(MEMO, CLEAN)
    thin = lite.admin.submit(MEMO, THIN)
    result = lite.admin.verdict("export", "--format", "csv", "--verdict", "propolis")
    assert [row["id"] for row in csv_rows(result.stdout_bytes)] == [thin["id"]]


def test_a_cut_download_leaves_no_file_and_spares_the_old_one(lite, tmp_path, monkeypatch):
    def failing(_):
        yield b"id,sheet\r\n"
        raise OSError("the disk failed")

    monkeypatch.setattr(exporting, "write_csv", failing)
    output = tmp_path / "out" / "runs.csv"
    output.parent.mkdir()
    output.write_text("old")
    result = lite.admin.verdict("export", "--output", output)
    assert (result.exit_code, "cut short" in result.output) == (2, True)
    assert [(path.name, path.read_text()) for path in output.parent.iterdir()] == [("runs.csv", "old")]


def test_misuse_is_explained(lite, tmp_path):
    cases = {
        "give --format": [],
        "name it with --run": ["--format", "pdf"],
        "a bundle or a pdf": ["--run", "x", "--format", "csv"],
        "neither filters nor --at": ["--run", "x", "--format", "pdf", "--at", "1"],
        "only a bundle": ["--format", "csv", "--since", "1"],
        "there is no run": ["--run", "x", "--output", tmp_path / "x.pdf"],
        "no such folder": ["--output", tmp_path / "absent" / "x.csv"],
    }
    for saying, arguments in cases.items():
        result = lite.admin.verdict("export", *arguments)
        assert (result.exit_code, saying in result.output) == (2, True), result.output


def test_a_sample_is_saved_with_bundles_that_verify_against_its_checkpoint(lite, tmp_path):
    for _ in range(6):
        lite.admin.submit(MEMO, THIN)
    first, again = tmp_path / "first", tmp_path / "again"
    assert "Drew 2 of 6 runs" in lite.admin.verdict("sample", "--size", 2, "--seed", "s", "--output", first).output
    record = json.loads((first / "sample.json").read_text())
    lite.admin.submit(MEMO, THIN)
    lite.admin.verdict("sample", "--size", 2, "--seed", "s", "--at", record["position"], "--output", again)
    assert (again / "sample.json").read_bytes() == (first / "sample.json").read_bytes()
    for run in record["runs"]:
        bundle = again / f"run-{run['id']}.zip"
        assert verdict("verify", bundle, "--key", lite.key(), "--checkpoint", first / "checkpoint.txt").exit_code == 0
    assert "not empty" in lite.admin.verdict("sample", "--size", 2, "--seed", "t", "--output", first).output


def test_exceptions_are_printed_inertly_or_as_http_gives_them(lite):
    assert "0 exceptions in 0 runs" in lite.admin.verdict("exceptions").output
    ok(lite.user("approver").decide(lite.admin.submit(MEMO, THIN), reason="fine\x1b[2J\u2028\n"))
    shown = lite.admin.verdict("exceptions").output
    assert "approved over 1 flag (1 high); reason: fine\\u001b[2J" in shown
    assert "3 exceptions in 1 run (all runs)" in shown
    assert json.loads(lite.admin.verdict("exceptions", "--json").output) == ok(lite.admin.get("/v1/exceptions"))
