"""Exports over HTTP."""

import base64
import io
import json
import zipfile

import pytest

from api.service.exports import export_runs
from ledger.tlog.checkpoints import open_checkpoint
from ledger.tlog.notes import Verifier
from projections.summary import RunFilter
from tests.projections.exports.helpers import (
    FORMATS,
    PASSES,
    csv_rows,
    export,
    json_lines,
    outcome,
    pdf_text,
    scan_sheet,
    sheets_of,
)
from tests.site import CLEAN, MEMO, THIN, ok, refused


def everything_in(data):
    """The bytes of a file, or of all the files in a zip."""
    if not data.startswith(b"PK"):
        return data
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        return b"".join(map(archive.read, archive.namelist()))


def test_every_format_holds_the_chosen_runs_and_says_what_it_is_of(site):
    clean = site.admin.submit(MEMO, CLEAN, target="deal-1")
    thin = site.admin.submit(MEMO, THIN, target='deal, "2"\u2028', reference="R2")
    response = export(site.admin, "csv", verdict="propolis")
    note = base64.b64decode(response.headers["x-export-checkpoint"]).decode()
    checkpoint = open_checkpoint(note, Verifier.parse(site.key()))
    statement = {
        "export_row": 1,
        "export_rows": 1,
        "export_filter": "verdict=propolis",
        "export_position": site.size(),
        "export_root": f"sha256:{base64.b64encode(checkpoint.root).decode()}",
    }

    [row] = csv_rows(response.content)
    assert response.content.startswith(b"id,sheet,version,time,")
    assert (row["id"], row["target"], row["score"]) == (thin["id"], thin["target"], "87.5")
    assert {name: row[name] for name in statement} == {name: str(value) for name, value in statement.items()}
    assert json_lines(export(site.admin, "jsonl", verdict="propolis").content) == [site.admin.report(thin) | statement]

    book = sheets_of(export(site.admin, "xlsx").content)
    assert list(book) == ["runs", "findings", "approvals", "exceptions", "about"]
    assert [(row["id"], row["score"]) for row in book["runs"]] == [(clean["id"], 100), (thin["id"], 87.5)]
    assert [(row["run"], row["detail"]) for row in book["findings"]] == [(thin["id"], thin["findings"][0]["detail"])]
    about = {row["item"]: row["number"] or row["text"] for row in book["about"]}
    assert (about["Filter"], about["Rows: runs"], about["Checkpoint"]) == ("all runs", 2, note.rstrip())


@pytest.mark.parametrize("query", [{"target": "nöne"}, {"at": "0"}])
def test_an_empty_export_is_whole_and_its_headers_say_so(lite, query):
    lite.admin.submit(MEMO, CLEAN)
    answers = {format: export(lite.admin, format, **query) for format in FORMATS[:-1]}
    assert {answer.headers["x-export-rows"] for answer in answers.values()} == {"0"}
    assert answers["csv"].headers["x-export-filter"] == ("all runs" if "at" in query else "target=n%C3%B6ne")
    assert csv_rows(answers["csv"].content) == json_lines(answers["jsonl"].content) == []
    assert sheets_of(answers["xlsx"].content)["runs"] == []


def test_an_export_during_appends_is_of_one_position_and_a_cut_one_is_seen_to_be_cut(site):
    site.admin.register(scan_sheet())
    line = json.dumps({"run": {"sheet": "s", "outcomes": PASSES}}).encode()
    with site.admin.typed() as client:
        for _ in range(10):
            client.submit_batch([line] * 1_000)
    last = site.admin.submit("s", outcomes=PASSES)
    approver, position = site.user("approver"), site.size()

    reader = site.node.queries(site.admin.token)
    downloads = [export_runs(reader, RunFilter(), format) for format in ("csv", "jsonl")]
    starts = [next(download.chunks) for download in downloads]
    ok(approver.decide(last))
    site.admin.submit("s", outcomes=PASSES)
    table, reports = (start + b"".join(download.chunks) for start, download in zip(starts, downloads, strict=True))

    for rows in (csv_rows(table), json_lines(reports)):
        assert [int(row["export_row"]) for row in rows] == list(range(1, 10_002))
        assert {(int(row["export_rows"]), int(row["export_position"])) for row in rows} == {(10_001, position)}
        assert (rows[-1]["id"], rows[-1]["verdict"]) == (last["id"], "pending")
    assert export(site.admin, "csv", at=position).content == table

    def looks_whole(row):
        return row["export_row"] == row["export_rows"] and (row["export_root"] or "").endswith("=")

    header, tail = table[: table.index(b"\n") + 1], b"".join(table.splitlines(keepends=True)[-2:])
    assert looks_whole(csv_rows(header + tail)[-1])
    assert not any(looks_whole(csv_rows(header + tail[:cut])[-1]) for cut in range(1, len(tail) - 2))


def test_text_never_becomes_a_formula_and_numbers_stay_numbers(lite):
    texts = ["=1+1", "@SUM(1,1)", "+1", "-4900", " =1+1"]
    lite.admin.register(scan_sheet())
    for text in texts:
        lite.admin.submit("s", target=text, outcomes=[outcome("a", "fail", text, detail=f"\t{text}"), PASSES[1]])
    assert [row["target"] for row in csv_rows(export(lite.admin, "csv").content)] == [f"'{text}" for text in texts]
    data = export(lite.admin, "xlsx").content
    assert b"<f>" not in everything_in(data)
    book = sheets_of(data)
    assert [(row["target"], row["score"], row["flags"]) for row in book["runs"]] == [(text, 50, 1) for text in texts]
    assert [row["detail"] for row in book["findings"]] == [f"\t{text}" for text in texts]


def test_a_reason_holding_nul_is_kept_in_every_export(site):
    run, reason = site.admin.submit(MEMO, THIN), "before\0after\r\n_x0041_ <&>"
    ok(site.user("approver").decide(run, reason=reason))
    assert json_lines(export(site.admin, "jsonl").content)[0]["approvals"][0]["reason"] == reason
    book = sheets_of(export(site.admin, "xlsx").content)
    assert book["approvals"][0]["reason"] == book["exceptions"][1]["reason"] == reason
    assert ok(site.admin.get("/v1/exceptions"))["items"][1]["reason"] == reason
    assert "u0000after" in export(site.admin, "oscal").text
    assert "before[U+0000]after" in pdf_text(site.admin, run)


def test_a_submitter_gets_only_its_own_runs(site):
    submitter, other = site.user("submitter"), site.admin.submit(MEMO, THIN)
    own = submitter.submit(MEMO, THIN)
    answers = [export(submitter, format) for format in FORMATS[:-1]]
    answers += [submitter.get("/v1/exceptions"), submitter.get("/v1/samples", params={"seed": "x", "size": 5})]
    for answer in answers:
        data = everything_in(answer.content)
        assert own["id"].encode() in data
        assert other["id"].encode() not in data
        assert submitter.id.encode() in data
    refused(submitter.get(f"/v1/runs/{other['id']}/pdf"), 404)
    refused(submitter.get("/v1/exports/runs?format=bundle"), 403, "auditor")
    refused(site.user("author").get("/v1/exports/runs?format=csv"), 403)


def test_erased_text_is_in_no_export_even_of_an_earlier_position(site):
    site.admin.register(scan_sheet())
    approver = site.user("approver", name="MARKER name")
    run = site.admin.submit("s", outcomes=[outcome(rule, "fail", detail="MARKER detail") for rule in "ab"])
    run = ok(approver.record(run, "a", "pass", "MARKER correction"))
    ok(approver.decide(run, "reject", reason="MARKER reason"))
    before = site.size()

    def marked():
        answers = [export(site.admin, format, **at) for format in FORMATS[1:] for at in ({}, {"at": before})]
        texts = [*(everything_in(answer.content) for answer in answers), site.admin.get("/v1/exceptions").content]
        return {b"MARKER" in text for text in (*texts, pdf_text(site.admin, run).encode())}

    assert marked() == {True}
    ok(site.admin.post(f"/v1/runs/{run['id']}/erasure", json={"reason": "asked"}))
    ok(site.admin.post(f"/v1/principals/{approver.id}/erasure", json={"reason": "asked"}))
    assert marked() == {False}
    book = sheets_of(export(site.admin, "xlsx").content)
    assert {book["findings"][0]["detail"], book["approvals"][0]["reason"], book["approvals"][0]["name"]} == {"(erased)"}


def test_no_table_for_people_shows_readiness_under_insufficient_evidence(lite):
    lite.admin.register(scan_sheet())
    routes = [outcome("a", "pass" if number < 37 else "fail", f"/{number}") for number in range(50)]
    run = lite.admin.submit("s", outcomes=[*routes, outcome("a", "error", "/x")])
    assert (run["readiness"]["value"], run["readiness"]["display"]) == (74, "insufficient_evidence")
    [result] = export(lite.admin, "oscal").json()["assessment-results"]["results"]
    shown = [
        csv_rows(export(lite.admin, "csv").content)[0]["readiness"],
        sheets_of(export(lite.admin, "xlsx").content)["runs"][0]["readiness"],
        next(prop["value"] for prop in result["props"] if prop["name"] == "readiness"),
    ]
    assert shown == ["insufficient evidence"] * 3
    assert "Readiness — insufficient evidence" in pdf_text(lite.admin, run)


def test_a_run_longer_than_a_page_is_exported_whole(lite):
    lite.admin.register(scan_sheet())
    flags = [outcome("a", "fail", f"{number:05}", detail=f"d{number}") for number in range(4_100)]
    run = lite.admin.submit("s", outcomes=flags)
    [report] = json_lines(export(lite.admin, "jsonl").content)
    assert {name: value for name, value in report.items() if not name.startswith("export_")} == lite.admin.report(run)
    findings = sheets_of(export(lite.admin, "xlsx").content)["findings"]
    assert [(row["rank"], row["detail"]) for row in findings] == [(n + 1, f"d{n}") for n in range(4_100)]
    [result] = export(lite.admin, "oscal").json()["assessment-results"]["results"]
    assert len(result["observations"]) == 4_101


@pytest.mark.parametrize(
    ("route", "saying"),
    [
        ("/v1/exports/runs", "format"),
        ("/v1/exports/runs?format=pdf", "format"),
        ("/v1/exports/runs?format=csv&since=1", "only a bundle"),
        ("/v1/exports/runs?format=xlsx&at=999999", "past the head"),
        ("/v1/exports/runs?format=oscal&from=soon", "not a date"),
        ("/v1/exceptions?target=%00", "control character"),
        ("/v1/samples?size=5", "seed"),
        ("/v1/samples?size=0&seed=x", "size"),
    ],
)
def test_a_bad_request_is_refused_before_the_first_byte(lite, route, saying):
    assert refused(lite.admin.get(route), 422, saying)
