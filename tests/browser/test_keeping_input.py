"""A form keeps what it was given, or says what it dropped, and nothing is recorded twice."""

import json
from datetime import UTC, datetime, timedelta

import pytest
from playwright.sync_api import expect

from tests.browser.accessibility import faults
from tests.browser.desk import expect_notice, expect_refusal, press, runs_of, sign_in, unique, upload
from tests.site import ok, sheet_of

REPORT = b"rule,status\nr,pass\n"
CUT_OFF = b'{"version": "2.1.0", "runs": [{"tool": '


def submit_cut_off_report(page, target):
    page.get_by_role("combobox", name="Sheet").select_option("both")
    page.get_by_label("Target").fill(target)
    page.locator("[name=file]").set_input_files(upload("scan.sarif", CUT_OFF))
    page.get_by_text("Attachments, subjects and superseding").click()
    page.locator("[name=attachment]").set_input_files(upload("photo.txt", b"evidence"))
    page.locator("[name=document]").set_input_files(upload("memo.json", {"n": 1}))
    press(page, "Submit the run")
    expect(page.get_by_role("alert")).to_be_visible()


def reviewing(ledger, open_page, run, **options):
    return sign_in(open_page(**options), f"{ledger.url}/runs/{run['id']}/review", ledger.user("approver"))


def test_the_other_files_stay_chosen_when_one_is_refused(shared, open_page):
    page, target = sign_in(open_page(), f"{shared.url}/submit", shared.admin), unique("deal")
    submit_cut_off_report(page, target)
    page.locator("[name=file]").set_input_files(upload("scan.csv", REPORT))
    press(page, "Submit the run")
    expect_notice(page, "The run is recorded")
    [run] = runs_of(shared, target)
    assert (run["verdict"], run["flags"]) == ("pending", 0)
    assert shared.admin.get(f"/v1/runs/{run['id']}/files/attachment.1").text == "evidence"


def test_without_script_a_refusal_names_the_files_that_it_dropped(shared, open_page):
    page, target = sign_in(open_page(java_script_enabled=False), f"{shared.url}/submit", shared.admin), unique("deal")
    submit_cut_off_report(page, target)
    expect(page.get_by_text("Choose each again: scan.sarif, photo.txt, memo.json")).to_be_visible()
    expect(page.locator("[name=document]")).to_be_visible()
    expect(page.get_by_label("Target")).to_have_value(target)


def test_reports_for_a_run_stay_chosen_when_another_field_is_refused(shared, open_page):
    run = shared.admin.submit("reported")
    page = sign_in(open_page(), f"{shared.url}/runs/{run['id']}/reports", shared.admin)
    page.locator("[name=file]").set_input_files(upload("scan.csv", REPORT))
    page.get_by_label("Subjects that were scanned").fill("x" * 5000)
    press(page, "Add the reports")
    expect(page.get_by_role("alert")).to_be_visible()
    page.get_by_label("Subjects that were scanned").fill("")
    press(page, "Add the reports")
    expect_notice(page, "The reports are added")


def test_submit_back_submit_records_one_run(shared, open_page):
    page, target = sign_in(open_page(), f"{shared.url}/submit", shared.admin), unique("deal")
    page.get_by_role("combobox", name="Sheet").select_option("document")
    page.get_by_label("Target").fill(target)
    for _ in range(2):
        page.locator("[name=file]").set_input_files(upload("memo.json", {"n": 1}))
        press(page, "Submit the run")
        expect_notice(page, "The run is recorded")
        page.go_back()
        expect(page.get_by_text("already sent")).to_contain_text("Choose memo.json again")
    assert len(runs_of(shared, target)) == 1 and faults(page) == []
    press(page, "Start afresh")
    expect(page.get_by_label("Target")).to_have_value("")


def test_without_script_back_gives_an_empty_form(shared, open_page):
    page = reviewing(shared, open_page, shared.admin.submit("document", {"n": 1}), java_script_enabled=False)
    page.get_by_role("radio", name="Approve").check()
    press(page, "Sign and record")
    expect_notice(page, "Your decision is recorded")
    page.go_back()
    expect(page.get_by_role("radio", name="Approve")).not_to_be_checked()


def test_sign_back_sign_records_one_decision(shared, open_page):
    page = reviewing(shared, open_page, run := shared.admin.submit("document", {"n": 1}))
    page.get_by_role("radio", name="Escalate").check()
    page.get_by_role("textbox", name="Reason").fill("Above my limit")
    press(page, "Sign and record")
    expect_notice(page, "Your decision is recorded")
    size = shared.size()
    page.go_back()
    expect(page.get_by_role("radio", name="Escalate")).to_be_checked()
    press(page, "Sign and record")
    expect_notice(page, "Your decision is recorded")
    assert shared.size() == size and len(shared.admin.report(run)["approvals"]) == 1


def test_a_waiver_is_requested_once_after_back(shared, open_page):
    run = shared.admin.submit("reported", outcomes=[{"rule": "r", "status": "fail"}], target=unique("deal"))
    page = sign_in(open_page(), f"{shared.url}/runs/{run['id']}/waiver?rule=r", shared.admin)
    page.get_by_label("Accepted risk").check()
    page.get_by_label("Last day").fill(f"{datetime.now(UTC) + timedelta(days=9):%Y-%m-%d}")
    page.get_by_label("Reason").fill("Behind the firewall")
    size = shared.size()
    for _ in range(2):
        press(page, "Request the waiver")
        expect_notice(page, "The request is recorded")
        page.go_back()
        expect(page.get_by_text("already sent")).to_be_visible()
    assert shared.size() == size + 1


@pytest.mark.parametrize("script", [True, False], ids=["script", "no script"])
def test_answers_and_a_decision_never_discard_each_other(shared, open_page, script):
    page = reviewing(shared, open_page, run := shared.admin.submit("checklist"), java_script_enabled=script)
    page.get_by_role("group", name="Visited").get_by_label("Fail").check()
    page.get_by_role("textbox", name="Note").fill("Nobody went")
    page.get_by_role("radio", name="Reject").check()
    page.get_by_role("textbox", name="Reason").fill("No visit")
    press(page, "Sign and record")
    expect_refusal(page, "Record the answers")
    assert shared.admin.report(run)["position"] == run["position"]

    press(page, "Record the answers")
    expect_notice(page, "Your answers are recorded")
    expect(page.get_by_role("textbox", name="Note")).to_have_value("")
    press(page, "Sign and record")
    expect_notice(page, "Your decision is recorded")
    report = shared.admin.report(run)
    assert len(report["findings"]) == 1 and [one["reason"] for one in report["approvals"]] == ["No visit"]


def test_choices_and_text_go_from_page_to_page(shared, open_page):
    table = "rule,subject,status\n" + "".join(f"r,page-{n:03},{'fail' if n < 60 else 'error'}\n" for n in range(120))
    parts = {"run": (None, '{"sheet": "reported"}'), "file": ("scan.csv", table)}
    page = reviewing(shared, open_page, run := ok(shared.admin.post("/v1/runs", files=parts)))
    page.get_by_text("Correct an answer or lift a flag").click()
    page.get_by_role("textbox", name="Reason").fill("Half written")
    for pager, first, last in (("answers", "page-000", "page-059"), ("open rules", "page-060", "page-119")):
        page.get_by_role("group", name=first).last.get_by_label("Pass").check()
        page.get_by_role("navigation", name=f"Pages of {pager}").get_by_text("Next").click()
        page.get_by_role("group", name=last).last.get_by_label("Pass").check()
    press(page, "Record the answers")
    expect_refusal(page, "is required")
    page.get_by_role("textbox", name="Note").fill("False alarms")
    press(page, "Record the answers")
    expect_notice(page, "Your answers are recorded")
    expect(page.get_by_role("textbox", name="Reason")).to_have_value("Half written")
    corrected = {one["subject"] for one in shared.admin.report(run)["corrections"]}
    assert corrected == {"page-000", "page-059", "page-060", "page-119"}


def test_a_draft_outlasts_the_sign_in_and_is_for_its_writer_alone(shared, open_page):
    author, source = shared.user("author"), json.dumps(sheet_of({"id": "e", "expr": "n > 0"}, slug=unique("s")))
    page = sign_in(open_page(), f"{shared.url}/draft", author)
    page.locator("[name=source]").fill(source)
    shared.shift += timedelta(hours=9)
    press(page, "Check and backtest")
    expect_refusal(page, "Your sign-in has ended")
    with page.expect_popup() as opened:
        page.get_by_role("link", name="sign in again").click()
    sign_in(opened.value, shared.url, author)
    press(page, "Check and backtest")
    expect_notice(page, "is a valid sheet")

    shared.shift += timedelta(hours=9)
    expect(sign_in(page, f"{shared.url}/draft", author).locator("[name=source]")).to_have_value(source)
    shared.shift += timedelta(hours=9)
    expect(sign_in(page, f"{shared.url}/draft", shared.admin).locator("[name=source]")).to_have_value("")


def test_signing_out_leaves_nothing_in_the_browser(shared, open_page):
    page = sign_in(open_page(), f"{shared.url}/holds", shared.admin)
    page.get_by_label("Reason for the hold").fill("A private matter")
    page.reload()
    expect(page.get_by_label("Reason for the hold")).to_have_value("A private matter")
    press(page, "Sign out")
    expect_notice(page, "You are signed out")
    assert "private" not in page.evaluate("JSON.stringify([sessionStorage, localStorage, history.state])")


def test_back_from_a_backtests_results_shows_them_again(shared, open_page):
    slug, target = unique("s"), unique("deal")
    shared.admin.register(sheet_of({"id": "e", "expr": "n > 0"}, slug=slug))
    shared.admin.submit(slug, {"n": 1}, target=target)
    source = json.dumps(sheet_of({"id": "e", "tier": "high", "expr": "n > 5"}, slug=slug, version="2.0.0"))
    page = sign_in(open_page(), f"{shared.url}/draft", shared.admin)
    page.locator("[name=file]").set_input_files(upload("sheet.json", source.encode()))
    press(page, "Check and backtest")
    page.get_by_role("link", name=target).click()
    expect(page.get_by_role("region", name="Verdict")).to_be_visible()
    page.go_back()
    expect(page.get_by_role("heading", name="1 of 1 verdict would change")).to_be_visible()
    expect(page.locator("[name=source]")).to_have_value(source)


def test_a_double_click_on_add_shows_the_token_of_one_person(shared, open_page):
    page, name = sign_in(open_page(), f"{shared.url}/people", shared.admin), unique("Newcomer")
    page.get_by_label("Name", exact=True).fill(name)
    page.get_by_role("button", name="Add", exact=True).dblclick()
    expect(page.get_by_role("region", name="The secret")).to_contain_text("vlt_")
    assert [one["name"] for one in ok(shared.admin.get("/v1/principals"))["items"]].count(name) == 1
    assert "vlt_" not in page.evaluate("JSON.stringify(sessionStorage)")
    page.get_by_role("link", name="Skip to the content").press("Enter")
    page.go_back()
    expect(page.get_by_role("region", name="The secret")).to_contain_text("vlt_")
    page.go_back()
    expect(page.get_by_role("link", name=name)).to_be_visible()
