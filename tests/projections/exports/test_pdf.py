"""The PDF record of a run."""

import typst

from projections.exports import typesetting
from projections.wording import DECISION_MEANINGS
from tests.projections.exports.helpers import PASSES, outcome, pdf_text, scan_sheet
from tests.shared import require
from tests.site import MEMO, THIN, ok

NOTICE = "printed as code points"


def with_detail(site, detail):
    site.admin.register(scan_sheet())
    return pdf_text(site.admin, site.admin.submit("s", outcomes=[outcome("a", "fail", detail=detail), PASSES[1]]))


def test_the_record_has_the_verdict_findings_decisions_and_how_to_verify(lite):
    run = lite.admin.submit(MEMO, THIN, target="deal-17", labels={"desk": "north"})
    [given] = ok(lite.user("approver", name="Credit Officer").decide(run, reason="Guarantor is strong"))["approvals"]
    text = pdf_text(lite.admin, run)
    expected = [run["id"], "PROPOLIS", "Propolis because", "87.5", "deal-17", "desk: north", run["basis"]]
    expected += [run["findings"][0]["detail"], "Credit Officer", f"{given['time'][:10]} {given['time'][11:19]} UTC"]
    expected += [DECISION_MEANINGS["approve"], "Guarantor is strong", "verdict verify"]
    assert [part for part in expected if part not in text] == []
    for proof in (lite.key(), lite.admin.get("/v1/log/checkpoint").text):
        assert "".join(proof.split()) in text.replace(" ", "")
    assert NOTICE not in text


def test_a_correction_is_shown_and_so_is_the_approval_that_it_ended(lite):
    lite.admin.register(scan_sheet())
    run = ok(lite.user("approver").decide(lite.admin.submit("s", outcomes=PASSES)))
    ok(lite.admin.record(run, "a", "fail", "Found since"))
    text = pdf_text(lite.admin, run)
    assert "No longer counts: the outcomes changed after it." in text
    assert "pass → fail Found since" in text


def test_what_is_left_out_is_counted(lite):
    lite.admin.register(scan_sheet())
    flags = [outcome("a", "fail", f"/{number}") for number in range(230)]
    text = pdf_text(lite.admin, lite.admin.submit("s", outcomes=[*flags, outcome("b", "fail", detail="word " * 200)]))
    assert "Left out: 31 more findings, of 231." in text
    assert "1 high Rule b" in text
    assert "[400 more characters in the bundle]" in text


def test_wordy_findings_end_the_list_sooner(lite):
    lite.admin.register(scan_sheet())
    flags = [outcome("a", "fail", f"/{number}", detail="word " * 100 + "last.") for number in range(100)]
    text = pdf_text(lite.admin, lite.admin.submit("s", outcomes=flags))
    assert f"Left out: {100 - text.count('last.')} more findings, of 100." in text


def test_markup_is_printed_as_typed(lite):
    assert '#panic("x") *b* $c$ ] \\ // <d> @e -- "f"' in with_detail(lite, '#panic("x") *b* $c$ ] \\ // <d> @e -- "f"')


def test_a_system_font_prints_what_the_built_in_ones_lack(lite):
    require(any("CJK" in family for family in typst.Fonts().families()), "a CJK font")
    text = with_detail(lite, "漢字 한글 Ωé")
    assert ("漢字 한글 Ωé" in text, NOTICE in text) == (True, False)


def test_what_no_font_has_or_no_eye_sees_is_printed_as_a_code_point(lite, monkeypatch):
    monkeypatch.setattr(typesetting, "_fonts", lambda: typst.Fonts(include_system_fonts=False))
    text = with_detail(lite, "é 漢 \u202e \ue000 \uffff a\u0f71 Ω")
    assert "é [U+6F22] [U+202E] [U+E000] [U+FFFF] a[U+0F71] Ω" in text
    assert NOTICE in text


def test_a_long_word_is_broken_rather_than_run_off_the_page(lite):
    assert with_detail(lite, "Q" * 500).count("Q" * 6) == 500 // 6
