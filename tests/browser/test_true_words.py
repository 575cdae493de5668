"""What a page says of a run, a trend or a link is true."""

import json

import pytest
from playwright.sync_api import expect

from api.web.pages import compare
from tests.browser.desk import expect_notice, expect_refusal, press, sign_in, unique
from tests.site import ok, sheet_of

RULES = [{"id": "v", "label": "Visited", "checklist": True}, {"id": "i", "label": "Insured", "checklist": True}]


@pytest.fixture
def page(shared, open_page):
    shared.admin.register(sheet_of(*RULES, slug="visit"))
    return sign_in(open_page(), shared.url, shared.admin)


def answer(user, run, reason=None, **statuses):
    outcomes = [{"rule": rule, "status": status} for rule, status in statuses.items()]
    return ok(user.post(f"/v1/runs/{run['id']}/outcomes", json={"outcomes": outcomes, "reason": reason}))


def test_the_verdicts_sentence_follows_the_review(shared, page):
    approver, leaver = shared.user("approver"), shared.user("approver")
    superseded, rejected, escalated, stranded = (shared.admin.submit("visit") for _ in range(4))
    shared.admin.submit("visit", supersedes=superseded["id"])
    ok(approver.decide(rejected, "reject", reason="No"))
    ok(approver.decide(answer(approver, escalated, v="pass", i="pass"), "escalate", reason="Large"))
    ok(leaver.decide(stranded, "reject", reason="No"))
    ok(shared.admin.patch(f"/v1/principals/{leaver.id}", json={"disabled": True}))
    for run, review, words in (
        (superseded, "superseded", "the run that superseded it takes the decisions now"),
        (rejected, "rejected", "whoever rejected it must decide again"),
        (escalated, "escalated", "escalated for another approver's decision"),
        (stranded, "rejected", "the way on is to supersede it"),
    ):
        page.goto(f"{shared.url}/runs/{run['id']}")
        expect(page.get_by_role("region", name="Verdict")).to_contain_text(words)
        expect(page.get_by_role("region", name="Verdict")).not_to_contain_text("once it is approved")
        expect(page.get_by_role("heading", name=f"Review: {review}")).to_be_visible()


def test_a_note_stands_with_all_its_answers_and_a_correction_has_its_rules_label(shared, page):
    approver = shared.user("approver")
    run = answer(approver, shared.admin.submit("visit"), "The policy lapsed", v="pass", i="fail")
    answer(approver, run, "It was renewed", i="pass")
    page.goto(f"{shared.url}/runs/{run['id']}")
    expect(page.locator("#notes")).to_contain_text("The policy lapsed On Visited: pass; Insured: fail")
    expect(page.locator("#corrections")).to_contain_text("Insured: fail became pass")
    page.goto(f"{shared.url}/runs/{run['id']}/timeline?at={run['position']}")
    expect(page.locator("#events")).to_contain_text("The policy lapsed")
    expect(page.locator("#events article").filter(has_text="The policy lapsed")).to_have_count(0)


def test_the_report_and_review_tabs_list_the_attachments(shared, page):
    parts = {"run": (None, json.dumps({"sheet": "visit"})), "attachment": ("survey.txt", b"Dry")}
    run = ok(shared.admin.post("/v1/runs", files=parts))
    for tab in ("", "/review"):
        page.goto(f"{shared.url}/runs/{run['id']}{tab}")
        with page.expect_download() as download:
            page.get_by_role("link", name="survey.txt").click()
        assert download.value.path().read_bytes() == b"Dry"


def test_a_trend_has_no_line_where_compare_has_no_delta_and_keeps_as_of(shared, page):
    approver, target = shared.user("approver"), unique("trend")
    runs = [answer(approver, shared.admin.submit("visit", target=target), v="pass", i="fail") for _ in range(3)]
    lifted = answer(approver, runs[2], "Not needed after all", i="pass")
    shared.admin.submit("visit", target=target)
    page.goto(f"{shared.url}/compare?after={lifted['id']}&at={lifted['position']}")
    expect(page.get_by_text("Score has no delta")).to_be_visible()
    page.get_by_role("link", name="Trend of this target").click()
    expect(page.locator("svg.dot")).to_have_count(3)
    expect(page.locator("line.path")).to_have_count(1)
    page.get_by_role("table").get_by_role("link", name="Compare").first.click()
    expect(page.get_by_label("As of")).to_have_value(str(lifted["position"]))


def test_a_trend_shows_a_change_of_scope_that_falls_between_its_pages(shared, page, monkeypatch):
    monkeypatch.setattr(compare, "_TREND_RUNS", 2)
    slug = unique("scope")
    for version in ("1.0.0", "1.1.0"):
        shared.admin.register(sheet_of({"id": "n", "expr": "n > 0"}, slug=slug, version=version))
        *_, run = (shared.admin.submit(slug, {"n": 1}, target="t") for _ in range(2))
    page.goto(f"{shared.url}/runs/{run['id']}/trend")
    expect(page.locator("tbody tr").last).to_contain_text("Scope changed")
    expect(page.locator("line.break")).to_have_count(1)
    page.get_by_role("link", name="Older").click()
    expect(page.locator("line.break")).to_have_count(0)


def test_a_spent_link_says_so_to_its_holder_and_to_an_admin(shared, page, open_page):
    person = shared.user("auditor", name=unique("Linked"))
    link = shared.admin.verdict("token", "link", person.id).stdout.strip()
    (holder := open_page()).goto(link)
    press(holder, "Continue")
    press(holder, "Sign out")
    expect_notice(holder, "You are signed out")
    holder.goto(link)
    expect_refusal(holder, "already used")
    expect(holder.get_by_role("button", name="Continue")).to_have_count(0)
    page.goto(f"{shared.url}/people/{person.id}")
    expect(page.get_by_role("row").filter(has_text="Link")).to_contain_text("Used")
    assert "used" in shared.admin.verdict("token", "list").output
