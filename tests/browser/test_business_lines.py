"""Two business lines in one console, and a change of rules that waits for an approver."""

from playwright.sync_api import expect

from tests.browser.accessibility import faults
from tests.browser.desk import sign_in
from tests.site import sheet_of


def gate(version, limit):
    rule = {"id": "amount", "label": "Amount", "tier": "high", "expr": f"amount < {limit}"}
    return sheet_of(rule, slug="gate", version=version, approval={"changes": 1})


def test_the_demo_shows_each_line_only_its_own_sheets(demo, open_page):
    page = open_page()
    page.goto(demo.link)
    for who, own, other in (("Credit", "loan-memo", "release-gate"), ("Engineering", "release-gate", "loan-memo")):
        page.get_by_role("button", name=f"{who} auditor").click()
        expect(page.get_by_text(f"Demo {who.lower()} auditor")).to_be_visible()
        page.get_by_role("link", name="Sheets", exact=True).click()
        expect(page.get_by_role("main")).to_contain_text(own)
        expect(page.get_by_role("main")).not_to_contain_text(other)


def test_an_approver_reads_the_diff_and_the_backtest_and_accepts(site, open_page):
    site.admin.register(gate("1.0.0", 10))
    site.admin.submit("gate", {"amount": 15}, target="deal-1")
    site.admin.register(gate("1.1.0", 20))
    page = sign_in(open_page(), site.url, site.user("approver:gate"))
    page.get_by_role("link", name="Sheets", exact=True).click()
    page.get_by_role("link", name="Awaits review").click()
    expect(page.locator("ins")).to_contain_text("amount < 20")
    expect(page.get_by_role("heading", name="1 of 1 verdict would change")).to_be_visible()
    assert faults(page) == []
    page.get_by_role("button", name="Accept these rules").click()
    expect(page.get_by_role("main")).to_contain_text("It takes runs")
    assert site.admin.submit("gate", {"amount": 15})["score"] == 100
