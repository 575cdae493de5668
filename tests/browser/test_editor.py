"""The sheet editor, and the differences between versions."""

import json

import pytest
from playwright.sync_api import expect

from sheets import library
from tests.browser.accessibility import faults
from tests.browser.desk import expect_notice, expect_refusal, press, sign_in, upload
from tests.sheets.test_mistakes import SLIPS
from tests.site import sheet_of


def fee(version, limit=10, **more):
    return sheet_of({"id": "fee", "expr": f"n < {limit}"}, slug="fee", version=version, **more)


@pytest.fixture
def page(shared, open_page):
    for sheet in (fee("1.0.0", description="Old words"), fee("1.0.1", description="New words"), fee("1.1.0", 20)):
        shared.admin.register(sheet)
    return sign_in(open_page(), f"{shared.url}/draft", shared.admin)


def editor(page):
    return page.get_by_label("Sheet, in YAML or JSON")


def check(page, sheet):
    editor(page).fill(json.dumps(sheet))
    press(page, "Check and backtest")


def test_a_draft_starts_from_the_library_and_tries_a_document(page):
    page.get_by_role("link", name="invoice", exact=True).click()
    expect(editor(page)).to_have_value((files := library.files("invoice"))["sheet.yaml"].decode())
    page.get_by_label("A document to try").fill(files["overbilled.json"].decode())
    press(page, "Check and backtest")
    expect(page.get_by_role("region", name="The tried document")).to_contain_text("Propolis because")
    page.get_by_label("Or files to try").set_input_files(upload("clean.json", files["clean.json"]))
    press(page, "Check and backtest")
    expect(page.get_by_role("region", name="The tried document")).to_contain_text("every applicable rule satisfied")
    assert faults(page) == []


def test_a_draft_starts_from_a_report_and_then_keeps_its_edits(page):
    page.locator("[name=reports]").set_input_files(upload("t.xml", library.files("release-gate")["clean.xml"]))
    press(page, "Check and backtest")
    expect_notice(page, "new-sheet 1.0.0 is a valid sheet")
    editor(page).fill(editor(page).input_value().replace("new-sheet", "our-tests"))
    press(page, "Register this version")
    page.wait_for_url("**/sheets/our-tests@1.0.0")


def test_every_mistake_is_named_at_once_with_a_line_that_the_editor_numbers(page):
    editor(page).fill(SLIPS.decode())
    press(page, "Check and backtest")
    expect(page.get_by_role("alert").get_by_role("listitem")).to_have_count(7)
    expect(page.locator(".numbered pre")).to_have_text("\n".join(map(str, range(1, 19))))
    press(page, "Line 11")
    assert "exrp" in editor(page).evaluate("text => text.value.slice(text.selectionStart, text.selectionEnd)")


def test_check_refuses_what_register_refuses(page):
    wrong_example = fee("2.0.0", examples=[{"document": {"n": 1}, "flags": ["fee"]}])
    refusals = (fee("1.0.0", 11), "other content"), (fee("1.0.2", 11), "minor bump"), (wrong_example, "gets no flag")
    for sheet, cause in refusals:
        check(page, sheet)
        expect_refusal(page, cause)
        expect(page.get_by_text("is a valid sheet")).to_have_count(0)
        press(page, "Register this version")
        expect(page.get_by_text("This draft cannot be registered")).to_have_count(0)
        expect_refusal(page, cause)


def test_a_changed_description_is_a_change_and_a_patch_is_set_against_its_own_rules(shared, page):
    check(page, fee("1.0.2", description="Newer words"))
    expect(page.get_by_role("heading", name="Changes from 1.0.1 1")).to_be_visible()
    expect(page.locator("ins")).to_have_text("Newer words")
    page.goto(f"{shared.url}/sheets/fee@1.0.1")
    page.get_by_role("link", name="Changes from 1.0.0").click()
    expect(page.locator("del")).to_have_text("Old words")
