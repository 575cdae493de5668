"""The list of runs: its filters, its count, its pages, its export and comparing from it."""

from datetime import datetime, timedelta

import pytest
from playwright.sync_api import expect

from tests.browser.accessibility import faults
from tests.browser.desk import expect_refusal, press, sign_in, unique
from tests.site import ok, sheet_of

LINES_OF_TEXT = "cell => (range => (range.selectNodeContents(cell), range.getClientRects().length))(new Range())"
LIMITS = [{"id": f"under-{limit}", "label": f"Under {limit}", "expr": f"n < {limit}"} for limit in (50, 100)]


@pytest.fixture(scope="module")
def runs(shared):
    """120 runs of one sheet, numbered from 0. The last supersedes the first."""
    shared.admin.register(sheet_of(*LIMITS, slug="many"))
    made = [shared.admin.submit("many", {"n": n}, target=f"Deal-{n:03}", reference=f"ref/{n}") for n in range(119)]
    return [*made, shared.admin.submit("many", {"n": 119}, target="Deal-000", supersedes=made[0]["id"])]


@pytest.fixture
def page(shared, runs, open_page):
    return sign_in(open_page(), f"{shared.url}/runs?sheet=many", shared.admin)


def link(page, name):
    return page.get_by_role("link", name=name, exact=True)


def expect_count(page, text):
    expect(page.get_by_role("region", name="Runs").get_by_role("heading")).to_have_text(text)


def test_the_list_is_counted_and_pages_both_ways_with_the_focus_in_place(page):
    expect_count(page, "120 runs")
    link(page, "Older").focus()
    for name, first in (("Older", "Deal-069"), ("Older", "Deal-019"), ("Newer", "Deal-069"), ("Newer", "Deal-000")):
        link(page, name).focus()
        page.keyboard.press("Enter")
        expect(page.locator("tbody tr").first).to_contain_text(first)
        expect(link(page, name)).to_be_focused()
        expect(link(page, name)).to_be_in_viewport()
        expect_count(page, "120 runs")
    expect(link(page, "Newer")).to_be_disabled()


def test_a_search_finds_part_of_a_target_or_reference(page):
    for text, count in (("deal-11", "9 runs"), ("F/11", "10 runs")):
        page.get_by_label("Search").fill(text)
        press(page, "Apply")
        expect_count(page, count)


def test_after_back_the_form_shows_the_filter_of_the_rows(page):
    page.get_by_role("combobox", name="Verdict").select_option("jelly")
    page.get_by_label("Search").fill("Deal-05")
    press(page, "Apply")
    expect_count(page, "10 runs")
    page.go_back()
    expect_count(page, "120 runs")
    expect(page.get_by_role("combobox", name="Verdict")).to_have_value("")
    expect(page.get_by_label("Search")).to_have_value("")


def test_the_export_holds_no_run_that_came_after_the_page(shared, page):
    target = unique("exported")
    shown = shared.admin.submit("document", {"n": 1}, target=target)
    page.goto(f"{shared.url}/runs?target={target}")
    late = shared.admin.submit("document", {"n": 1}, target=target)
    page.get_by_text("Export this view").click()
    with page.expect_download() as download:
        link(page, "CSV table").click()
    table = download.value.path().read_text()
    assert shown["id"] in table and late["id"] not in table


def test_as_of_takes_a_time_of_day(shared, page):
    target = unique("timed")
    early = shared.admin.submit("document", {"n": 1}, target=target)
    shared.shift += timedelta(minutes=5)
    shared.admin.submit("document", {"n": 1}, target=target)
    between = f"{datetime.fromisoformat(early['time']) + timedelta(minutes=2):%Y-%m-%dT%H:%M}"
    page.goto(f"{shared.url}/runs?target={target}")
    page.get_by_label("As of").fill(between)
    press(page, "Apply")
    expect_count(page, "1 run")
    expect(page.get_by_label("As of")).to_have_value(between)


def test_two_ticked_runs_are_compared_and_a_reversed_pair_is_pointed_out(shared, runs, page):
    page.get_by_role("checkbox", name="Deal-101").check()
    press(page, "Compare ticked")
    page.get_by_role("checkbox", name="Deal-099").check()
    press(page, "Compare ticked")
    expect(page.get_by_label("Before", exact=True)).to_have_value(runs[99]["id"])
    expect(page.locator("#new")).to_contain_text("Under 100")
    expect(page.get_by_text("reversed")).to_have_count(0)

    page.goto(f"{shared.url}/compare?before={runs[101]['id']}&after={runs[99]['id']}")
    expect(page.get_by_text("The pair is reversed")).to_be_visible()
    link(page, "Swap them").click()
    expect(page.locator("#new")).to_contain_text("Under 100")


def test_a_refused_filter_is_named_by_its_label(shared, page):
    page.goto(f"{shared.url}/runs?at=yesterday")
    expect_refusal(page, "As of (UTC): 'yesterday' is not a date")
    page.goto(f"{shared.url}/runs?from=2026-02-01&to=2026-01-01")
    expect_refusal(page, "From: is after To")


def test_each_figure_of_the_overview_opens_a_list_of_that_many_runs(shared, runs, open_page):
    reader = shared.user("auditor:many", "submitter:document")
    reader.submit("document", {"n": 1})
    ok(shared.user("approver").decide(runs[1], "escalate", reason="Large"))
    page = sign_in(open_page(), shared.url, reader)
    for name, count in (("118 awaiting", "118 runs"), ("1 escalated", "1 run"), ("Under 100", "20 runs")):
        link(page, name).click()
        expect_count(page, count)
        page.go_back()
    expect(page.get_by_role("listitem").filter(has_text="Under 100").locator("strong")).to_have_text("20")
    page.get_by_role("link", name="Pending 50").click()
    expect_count(page, "50 runs")


def test_the_table_fits_its_card_from_900_to_1100_pixels(demo, open_page):
    page = open_page()
    page.goto(demo.link)
    page.goto(f"{demo.url}/runs")
    for width in (900, 1000, 1100):
        page.set_viewport_size({"width": width, "height": 800})
        assert page.locator("table").evaluate("table => table.offsetWidth <= table.parentNode.clientWidth"), width
        assert page.get_by_text("Superseded").first.evaluate(LINES_OF_TEXT) == 1
    assert faults(page) == []
