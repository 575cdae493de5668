"""`--summary`."""

import json

from markdown_it import MarkdownIt

from tests.releasing import DIGEST, INJECTION, release_sheet, scan

ACTIVE = "`` ![x](http://e.test) <img src=x> @all #1 | **b**\n\n# title\n/close \u202e`"


def words_outside_code(path):
    """The text of a summary that is not in a code span. It has no other markup than its own."""
    tokens = MarkdownIt("js-default", {"html": True}).parse(path.read_text())
    tokens += [child for token in tokens for child in token.children or ()]
    own = {"heading", "paragraph", "bullet_list", "list_item", "strong", "inline", "text", "code_inline"}
    assert {token.type.removesuffix("_open").removesuffix("_close") for token in tokens} <= own
    return " ".join(token.content for token in tokens if token.type == "text")


def test_users_text_stays_in_code_spans(team, tmp_path):
    line = ACTIVE.replace("\n", " ")
    sheet = release_sheet(INJECTION | {"label": ACTIVE}, {"id": line, "checklist": True}, slug="m") | {"name": ACTIVE}
    team.admin.register(sheet)
    (source := tmp_path / "sheet.json").write_text(json.dumps(sheet))
    (report := tmp_path / "scan.sarif").write_text(scan(("q", line)).replace('"unsafe"', json.dumps(ACTIVE)))
    summary = tmp_path / "summary.md"
    for command in (
        ["check", source, report],
        ["submit", "m", report, "--target", line, "--reference", line],
        ["add", "m", report, "--reference", line],
        ["gate", "m", "--reference", line],
    ):
        assert team.ci.verdict(*command, "--summary", summary).exit_code == 1
        assert "@all" in summary.read_text() and "\u202e" not in summary.read_text()
        assert not any(piece in words_outside_code(summary) for piece in ("e.test", "@all", "title", "close", "`"))


def test_a_long_summary_fits_a_comment_and_counts_what_it_leaves_out(team, tmp_path):
    (report := tmp_path / "scan.sarif").write_text(scan(*(("q", f"{'`é' * 900}{number}") for number in range(500))))
    team.ci.verdict("submit", "s", report, "--summary", summary := tmp_path / "summary.md")
    assert len(summary.read_text()) < 65_536 and "and 475 more" in summary.read_text()


def test_a_summary_replaces_a_file_but_adds_to_githubs_own(team, tmp_path, monkeypatch):
    summary = tmp_path / "summary.md"
    for expected in (1, 1, 2):
        if expected == 2:
            monkeypatch.setenv("GITHUB_STEP_SUMMARY", str(summary))
        team.ci.verdict("gate", "s", "--reference", DIGEST, "--summary", summary)
        assert summary.read_text().count("## Not cleared") == expected
