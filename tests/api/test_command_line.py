"""The command line, as a person or a pipeline uses it."""

import json
import re
import subprocess
import sys

import pytest

from api.cli.main import main
from tests.site import CASES, CLEAN, MEMO, MEMO_SHEET, THIN, VERDICT, ok, sheet_of, verdict

SHEET = CASES / "dscr" / "sheet.json"


@pytest.fixture
def write(tmp_path):
    def write_file(name, content):
        path = tmp_path / name
        path.write_bytes(
            content
            if isinstance(content, bytes)
            else (content if isinstance(content, str) else json.dumps(content)).encode()
        )
        return path

    return write_file


def junit(**results):
    cases = "".join(f'<testcase classname="t" name="{name}">{inner}</testcase>' for name, inner in results.items())
    return f"<testsuite>{cases}</testsuite>"


def run_id(result):
    return re.search(r"run +(\S{36})\n", result.stdout)[1]


def test_a_memo_goes_from_submission_to_honey(lite, write):
    added = lite.admin.verdict("user", "add", "The approver", "--role", "approver")
    token = write("approver.token", re.search(r"vlt_\S+", added.stdout)[0] + "\n")
    submitted = lite.admin.verdict(
        "submit", MEMO, write("memo.json", CLEAN), "--target", "deal-1", "--label", "desk=east"
    )
    assert (submitted.exit_code, submitted.stdout.split()[0]) == (0, "PENDING")
    own = lite.admin.verdict("approve", run_id(submitted))
    assert (own.exit_code, own.stderr) == (2, "Error: whoever submitted a run cannot approve it\n")
    basis = re.search(r"basis +(\S+)", submitted.stdout)[1]
    assert lite.admin.verdict("approve", run_id(submitted), "--basis", basis, "--token", token).stdout.startswith(
        "HONEY"
    )
    assert re.search(r"deal-1 +honey +approved +100", lite.admin.verdict("runs", "--verdict", "HONEY").stdout)
    shown = lite.admin.verdict("show", run_id(submitted), "--json")
    assert json.loads(shown.stdout) == lite.admin.report({"id": run_id(submitted)})


def test_a_scanners_file_is_a_comparable_run_in_three_commands(lite, write):
    first = write("Unit Tests.xml", junit(a="", b="<failure/>"))
    draft = write("sheet.yaml", verdict("sheet", "init", first).stdout)
    assert "Registered unit-tests@1.0.0" in lite.admin.verdict("sheet", "add", draft).stdout
    assert "already" in lite.admin.verdict("sheet", "add", draft).stdout

    def gate(report, *flags):
        return lite.admin.verdict("submit", "unit-tests", report, "--target", "main", *flags)

    known = gate(first, "--fail-on", "new")
    assert known.exit_code == 1
    assert lite.user("approver").decide(lite.admin.report({"id": run_id(known)}), reason="known").is_success
    assert gate(first, "--fail-on", "new").exit_code == 0
    assert gate(first).exit_code == 1
    swapped = gate(write("next.xml", junit(a="<error/>", b="")), "--fail-on", "new")
    assert (swapped.exit_code, "1 new flag" in swapped.stderr) == (1, True)
    assert "Resolved flags: 1" in lite.admin.verdict("compare", run_id(swapped)).stdout

    size, cut = lite.size(), gate(write("cut.xml", junit(a="", b="")[:-9]))
    assert (cut.exit_code, "line 1" in cut.stderr, lite.size()) == (2, True, size)
    assert gate(first, "--subjects", write("none.txt", "\n")).exit_code == 2


@pytest.mark.parametrize(
    ("level", "codes"), [("any", [1, 1, 1]), ("flag", [0, 1, 1]), ("high", [0, 0, 1]), ("never", [0, 0, 0])]
)
def test_the_gate_can_be_relaxed(write, level, codes):
    sheet = write("sheet.json", sheet_of(*({"id": tier, "tier": tier, "reported": True} for tier in ("low", "high"))))
    tables = ["low,pass", "low,fail\nhigh,pass", "low,pass\nhigh,fail"]
    assert [
        verdict("check", sheet, write("t.csv", f"rule,status\n{rows}"), "--fail-on", level).exit_code for rows in tables
    ] == codes


def test_a_checklist_is_settled_and_a_run_rejected(lite):
    lite.admin.register(sheet_of({"id": "visit", "checklist": True}))
    run = lite.user("submitter").submit("s")
    assert lite.admin.verdict("settle", run["id"], "visit", "FAIL", "--detail", "locked gate").stdout.startswith(
        "JELLY"
    )
    assert "reason" in lite.admin.verdict("reject", run["id"]).stderr
    assert "rejected: no visit" in lite.admin.verdict("reject", run["id"], "--reason", "no visit").stdout


def test_users_text_cannot_drive_the_terminal(lite):
    hostile = "\x1b]0;owned\x07\x9b2J\u202eyenoh\nHONEY"
    run = lite.user("submitter", name=hostile).submit(MEMO, THIN, target="\u202e")
    ok(lite.admin.decide(run, "reject", reason=hostile))
    for arguments in (
        ["show", run["id"]],
        ["show", run["id"], "--json"],
        ["replay", run["id"]],
        ["runs"],
        ["user", "list"],
    ):
        assert not re.search("[\x1b\x07\x9b\u202e]|\nHONEY", lite.admin.verdict(*arguments).stdout)


@pytest.mark.parametrize(
    ("name", "content", "saying"),
    [("cut.json", '{"deal":\n', "line 2"), ("twice.yaml", "a: 1\na: 2", "line 2"), ("empty.json", "", "empty")],
)
def test_a_bad_file_gets_one_line_and_exit_2(write, name, content, saying):
    result = verdict("check", SHEET, write(name, content))
    assert (result.exit_code, result.stderr.count("\n"), saying in result.stderr, name in result.stderr) == (
        2,
        1,
        True,
        True,
    )


def test_sheets_are_linted_listed_shown_compared_and_retired(lite, write):
    assert "8 rules, 0 for a person" in verdict("sheet", "lint", SHEET).stdout
    slip = verdict("sheet", "lint", write("slip.json", MEMO_SHEET | {"aproval": {}}))
    assert (slip.exit_code, "did you mean 'approval'" in slip.stderr) == (2, True)
    draft = write("draft.json", MEMO_SHEET | {"approval": {"quorum": 2}})
    assert "needs a minor bump" in lite.admin.verdict("sheet", "diff", MEMO, draft).stdout
    assert "the same" in verdict("sheet", "diff", SHEET, SHEET).stdout
    assert "deal.noi / deal.debt_service" in lite.admin.verdict("sheet", "show", MEMO).stdout
    assert json.loads(lite.admin.verdict("sheet", "show", MEMO, "--source").stdout) == MEMO_SHEET
    assert lite.admin.verdict("sheet", "retire", f"{MEMO}@1.0.0").exit_code == 0
    assert "retired" in lite.admin.verdict("sheet", "list").stdout
    assert json.loads(verdict("sheet", "schema").stdout) == lite.admin.get("/sheet.schema.json").json()


def test_tokens_are_issued_listed_and_revoked_and_roles_changed(lite):
    person = lite.user("submitter", name="Someone")
    issued = json.loads(lite.admin.verdict("token", "issue", "Someone", "--expires", "2999-01-01", "--json").stdout)
    assert "auditor" in lite.admin.verdict("user", "set", person.id, "--role", "auditor").stdout
    assert "auditor" in verdict("user", "me", "--url", lite.url, "--token", issued["token"]).stdout
    lite.admin.verdict("token", "revoke", issued["id"])
    assert re.search(f"{issued['id']} .* revoked", lite.admin.verdict("token", "list").stdout)
    assert "revoked" in verdict("user", "me", "--url", lite.url, "--token", issued["token"]).stderr


def test_an_import_reports_bad_lines_keeps_the_rest_and_can_be_run_again(site, write):
    good = [json.dumps({"sheet": MEMO, "document": CLEAN, "reference": str(number // 2)}) for number in range(1_200)]
    bad = [
        '{"sheet": ',
        '{"sheet":"nope"}',
        f'{{"sheet":"{MEMO}","tagret":"x"}}',
        f'{{"sheet":"{MEMO}"}},"key":"x"',
        "\xff",
    ]

    def load(lines):
        result = site.admin.verdict("import", write("runs.jsonl", "\ufeff" + "\r\n".join(lines)), "--json")
        return result.exit_code, json.loads(result.stdout)

    assert load(good[:301]) == (0, {"recorded": 301, "repeated": 0, "verdicts": {"pending": 301}, "refused": {}})
    code, result = load([*good[:10], "", *bad, *good[10:]])
    assert (code, result["recorded"], result["repeated"], sorted(result["refused"])) == (
        2,
        899,
        301,
        ["12", "13", "14", "15", "16"],
    )
    assert result["refused"]["14"] == "tagret: is not a known field"
    assert load(good)[1]["repeated"] == 1_200
    assert site.size() == 4 + 9 * 1_200
    assert [item["reference"] for item in ok(site.admin.get("/v1/runs?limit=3"))["items"]] == ["599", "599", "598"]


def test_an_import_can_take_bare_documents(lite, write):
    result = lite.admin.verdict(
        "import", write("memos.jsonl", f"{json.dumps(CLEAN)}\n{json.dumps(THIN)}\n"), "--sheet", MEMO
    )
    assert result.stdout == "2 runs recorded (1 pending, 1 propolis), 0 already there, 0 lines refused\n"


def test_a_monitor_keeps_the_latest_checkpoint_and_trusts_only_its_key(lite, tmp_path):
    monitor = ("monitor", "--state", tmp_path / "kept", "--key")
    assert "first checkpoint" in lite.admin.verdict(*monitor, lite.key()).stdout
    run = lite.admin.submit(MEMO, CLEAN)
    assert lite.admin.verdict(*monitor, lite.key()).stdout == "Consistent: from size 4 to 13.\n"
    assert (
        (tmp_path / "kept").read_text()
        == run["receipt"]["checkpoint"]
        == lite.admin.verdict("log", "checkpoint").stdout
    )
    assert (
        lite.admin.verdict(*monitor, "example.com/foo+530d903a+AekyeRrm56hApGFkyQR4ZCbV54Id2LKaANYcrnKv3U2k").exit_code
        == 1
    )


@pytest.mark.parametrize("command", main.list_commands(None))
def test_every_command_has_help(command):
    assert f"Usage: verdict {command}" in verdict(command, "--help").stdout


def test_check_needs_no_server_library_and_is_not_shadowed_by_the_working_directory(write, tmp_path):
    (tmp_path / "api").mkdir()
    write("api/__init__.py", "raise SystemExit('shadowed')")
    command = [sys.executable, "-X", "importtime", VERDICT, "check", SHEET, write("memo.json", CLEAN)]
    result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert result.returncode == 0
    assert not re.search(r"\| +(litestar|httpx|psycopg|eventsourcing|uvicorn)\n", result.stderr)
