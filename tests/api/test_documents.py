"""Documents as files, from submission to the offline verifier."""

import json
import zipfile
from io import BytesIO

import pytest
from msgspec.structs import replace

from ledger.commands import drafts, runs
from ledger.commands.drafts import File
from ledger.domain import run_policy
from sheets.readers.documents import files as reading
from tests.api.web.visitor import Visitor
from tests.projections.evidence.forging import caught
from tests.releasing import scan
from tests.sheets.readers.documents.reading import workbook
from tests.site import ok, refused, sheet_of, verdict

LIMIT = {"id": "limit", "each": "aging.rows", "subject": "item.invoice", "expr": "item.amount <= terms.limit"}
COVERED = {"id": "covered", "expr": "coverage.line_rate >= 0.8"}
FILES = {
    "aging": File("March aging.xlsx", workbook({"Aging": [["Invoice", "Amount"], ["A-1", 5], ["A-2", 50]]})),
    "terms": File("terms.yaml", b"# as agreed\r\nlimit:   10\r\n"),
    "coverage": File("coverage.xml", b'<!DOCTYPE coverage SYSTEM "coverage-04.dtd"><coverage line-rate="0.9"/>'),
}
JUNIT = b'<testsuite tests="1"><testcase classname="a" name="b"/></testsuite>'


def options(folder):
    for file in FILES.values():
        (folder / file.name).write_bytes(file.data)
    return [f"--document={name}={folder / file.name}" for name, file in FILES.items()]


def flagged(report):
    return [(finding["rule"], finding["subject"]) for finding in report["findings"]]


def test_named_documents_are_stored_as_sent_replayed_backtested_and_verified(site, tmp_path):
    site.admin.register(sheet_of(LIMIT, COVERED))
    run = json.loads(site.admin.verdict("submit", "s", *options(tmp_path), "--json").stdout)
    assert flagged(run) == [("limit", "A-2")]
    assert [(file["document"], file["reader"]) for file in run["files"]] == [
        ("aging", "xlsx/2"),
        ("terms", "yaml/2"),
        ("coverage", "xml/2"),
    ]
    home = f"/v1/runs/{run['id']}"
    assert [site.admin.get(f"{home}/files/{file['part']}").content for file in run["files"]] == [
        file.data for file in FILES.values()
    ]
    assert "50 <= 10" in site.admin.get(f"{home}/replay").text

    draft = sheet_of(LIMIT | {"expr": "item.amount <= 5 * terms.limit"}, COVERED, version="1.1.0")
    tested = site.admin.typed().backtest(json.dumps(draft).encode())
    assert [(changed.before, changed.after) for changed in tested.changed] == [("jelly", "pending")]

    bundle = tmp_path / "run.zip"
    assert site.admin.verdict("export", "--run", run["id"], "--format", "bundle", "--output", bundle).exit_code == 0
    assert zipfile.ZipFile(bundle).read("run/document.1.xlsx") == FILES["aging"].data
    assert verdict("verify", bundle, "--key", site.key()).exit_code == 0
    assert "50 <= 10" in verdict("replay", bundle, "--key", site.key()).output
    assert site.verify().exit_code == 0


def test_check_reads_them_without_a_server(tmp_path):
    (tmp_path / "sheet.json").write_text(json.dumps(sheet_of(LIMIT, COVERED)))
    result = verdict("check", tmp_path / "sheet.json", *options(tmp_path), "--json")
    assert flagged(json.loads(result.stdout)) == [("limit", "A-2")]
    twice = verdict("check", tmp_path / "sheet.json", tmp_path / "terms.yaml", tmp_path / "coverage.xml")
    assert (twice.exit_code, "each needs a name" in twice.output) == (2, True)
    assert '"invoice": "A-2"' in verdict("sheet", "read", tmp_path / "March aging.xlsx").output


def test_a_workbook_beside_a_report_is_the_document(tmp_path):
    rules = {"id": "some", "expr": "count(rows) == 2"}, {"id": "a", "reported": True}
    (tmp_path / "sheet.json").write_text(json.dumps(sheet_of(*rules)))
    (tmp_path / "tests.xml").write_bytes(JUNIT)
    options(tmp_path)
    assert (
        verdict("check", *(tmp_path / name for name in ("sheet.json", "tests.xml", "March aging.xlsx"))).exit_code == 0
    )


def test_the_client_sends_a_file_or_json_beside_named_files_and_erasure_takes_them_all(lite):
    lite.admin.register(sheet_of({"id": "short", "expr": "len(doc) < 9"}, slug="text"))
    lite.admin.register(sheet_of(LIMIT))
    client = lite.admin.typed()
    text = client.submit("text", File("memo.md", b"\xef\xbb\xbfA memo\r\n"))
    assert lite.admin.get(f"/v1/runs/{text.id}/files/document").content == b"\xef\xbb\xbfA memo\r\n"
    run = client.submit("s", {"terms": {"limit": 99}}, documents={"aging": FILES["aging"]})
    assert (text.findings, run.findings, run.rules.undecided) == ([], [], 0)
    assert lite.verify().exit_code == 0
    client.erase_run(run.id, "asked to")
    refused(lite.admin.get(f"/v1/runs/{run.id}/files/document.1"), 404, "erased")
    assert "document.1" in lite.admin.get(f"/v1/runs/{run.id}/replay").text


def test_a_scan_in_the_runs_json_is_refused_as_it_is_as_a_file(lite):
    lite.admin.register(sheet_of({"id": "clean", "expr": "not has(findings)"}))
    run = {"sheet": "s", "document": json.loads(scan("q(a)"))}
    refused(lite.admin.post("/v1/runs", json=run), 422, "is a tool's report")
    assert "is a tool's report" in lite.admin.post("/v1/batches", json={"run": run}).text
    assert lite.admin.submit("s", {"runs": [{"tool": "a saw"}]})["score"] == 100
    lite.admin.register(sheet_of({"id": "clean", "expr": "len(runs[0].results) == 0"}, version="2.0.0"))
    assert ok(lite.admin.post("/v1/runs", json=run))["score"] == 0


def word_file():
    saved = BytesIO()
    with zipfile.ZipFile(saved, "w") as package:
        package.writestr("word/document.xml", "<document/>")
    return saved.getvalue()


@pytest.mark.parametrize(
    ("parts", "message"),
    [
        ([("document", ("memo.pdf", b"%PDF-1.7\n\xe2\xe3"))], "is a PDF, which no rule can read"),
        ([("document.a", ("memo.docx", word_file()))], "is a Word file"),
        ([("document", ("tests.xml", JUNIT))], "is a tool's report, and sheet s takes none; to keep it with the run"),
        ([("file", ("tests.xml", JUNIT))], "is a tool's report, and sheet s takes none"),
        ([("document", ("results.csv", b"rule,status\na,pass\n"))], "is a tool's report"),
        ([("document.aging", ("a.csv", b"invoice,amount\nA,1\nB,2\nC,1,5\n"))], "'a.csv', row 4"),
        ([("document.two words", ("a.json", b"{}"))], "cannot name a document"),
        ([("document.a", ("a.json", b"{}"))] * 2, "are both called 'a'"),
        ([("document", ("a.json", b'{"a": 1}')), ("document.a", ("b.json", b"2"))], "also a field"),
        ([(f"document.a{n}", ("a.json", b"{}")) for n in range(21)], "20 documents"),
    ],
)
def test_a_file_that_cannot_be_the_document_is_refused_and_nothing_is_recorded(lite, parts, message):
    lite.admin.register(sheet_of(LIMIT))
    size = lite.size()
    answer = lite.admin.post("/v1/runs", files=[("run", ("run.json", b'{"sheet": "s"}')), *parts])
    assert answer.status_code in (400, 422)
    refused(answer, answer.status_code, message)
    assert lite.size() == size


def test_the_console_takes_named_documents_and_shows_them(lite):
    lite.admin.register(sheet_of(LIMIT, COVERED))
    visitor = Visitor(lite.url, lite.admin.token)
    uploads = [("named", (file.name, file.data)) for file in FILES.values()]
    page = visitor.send_form("/submit", "/submit", uploads, sheet="s", names="aging=March aging.xlsx")
    assert "A-2" in page.text
    [run] = ok(lite.admin.get("/v1/runs"))["items"]
    shown = visitor.get(f"/runs/{run['id']}/document").text
    assert all(words in shown for words in ("# as agreed", "A-2", "read as aging by xlsx/2"))


def test_a_draft_is_tried_on_files_that_are_named_as_its_rules_read_them(lite):
    uploads = [("tried", (f"{name}.{file.name.rpartition('.')[2]}", file.data)) for name, file in FILES.items()]
    page = Visitor(lite.url, lite.admin.token).send_anyway(
        "/draft", uploads, source=json.dumps(sheet_of(LIMIT, COVERED))
    )
    assert "A-2" in page.text and "missing input" not in page.text


def test_a_run_that_was_decided_on_other_bytes_than_it_stores_is_caught(lite, monkeypatch):
    lite.admin.register(sheet_of(LIMIT))
    honest = reading.read_documents
    with monkeypatch.context() as patch:
        patch.setattr(reading, "read_documents", lambda *given: honest(*given) | {"terms": {"limit": 99}})
        run = lite.admin.typed().submit("s", documents=FILES)
    caught(lite.verify(), run.id)


@pytest.mark.parametrize(("readers", "exit_code"), [({"terms": "yaml/2"}, 1), (dict.fromkeys(FILES, "yaml/3"), 3)])
def test_a_document_without_its_reader_is_a_forgery_and_a_newer_reader_is_not(lite, monkeypatch, readers, exit_code):
    def misnamed(*given):
        (submitted, bodies), *rest = drafts.draft_run(*given)
        return [(replace(submitted, documents=readers), bodies), *rest]

    lite.admin.register(sheet_of({"id": "limit", "checklist": True}))
    with monkeypatch.context() as patch:
        patch.setattr(runs, "draft_run", misnamed)
        patch.setattr(run_policy, "check_documents", lambda event: None)
        lite.admin.typed().submit("s", documents=FILES)
    assert lite.verify().exit_code == exit_code
