import pytest
from playwright.sync_api import expect

from sheets import library
from tests.browser.accessibility import faults
from tests.browser.desk import saved, sign_in
from tests.site import ok, sheet_of, verdict


def test_an_auditor_goes_from_the_demos_link_to_a_bundle_that_verifies(demo, open_page, tmp_path):
    page = open_page()
    page.goto(demo.link)
    page.get_by_role("link", name="Stopped: at least one high flag").click()
    page.get_by_role("combobox", name="Sheet").select_option("invoice")
    page.get_by_role("button", name="Apply").click()
    page.wait_for_url("**/runs?search=&sheet=invoice&verdict=propolis*")
    page.get_by_text("Export this view").click()
    assert "loan-memo" not in (table := saved(page, "CSV table", tmp_path).read_text()) and "INV-" in table

    page.get_by_role("row").filter(has_text="Rejected").first.get_by_role("link").click()
    expect(page.get_by_role("region", name="Verdict")).to_contain_text("Propolis because “Total due” failed")
    expect(page.get_by_role("img", name="high-dollar impact")).to_be_visible()
    page.get_by_role("link", name="Document").click()
    expect(page.locator("pre")).to_contain_text("purchase_order")

    page.get_by_role("link", name="Timeline").click()
    expect(page.get_by_role("heading", name="Review: rejected")).to_be_visible()
    page.get_by_role("link", name="Earlier").click()
    expect(page.get_by_role("heading", name="Step 1 of 2")).to_be_visible()
    expect(page.get_by_role("heading", name="Review: rejected")).to_have_count(0)
    page.go_back()
    expect(page.get_by_role("heading", name="Step 2 of 2")).to_be_visible()
    assert saved(page, "PDF", tmp_path).read_bytes().startswith(b"%PDF")
    bundle = saved(page, "Evidence bundle", tmp_path)

    page.get_by_role("link", name="Report", exact=True).click()
    page.get_by_role("link", name="Compare with the run before").click()
    expect(page.get_by_text("The same things were assessed")).to_be_visible()
    page.get_by_role("link", name="Trend of this target").click()
    expect(page.get_by_role("img", name="The score of each run")).to_be_visible()
    page.get_by_role("link", name="Log", exact=True).click()
    assert verdict("verify", bundle, "--key", saved(page, "Save the key", tmp_path)).exit_code == 0
    page.get_by_role("button", name="Sign out").click()
    expect(page.get_by_role("status")).to_have_text("You are signed out.")


def test_an_approver_settles_a_rule_meets_a_change_and_signs(site, open_page):
    site.admin.register(sheet_of({"id": "Visited", "checklist": True}, {"id": "Insured", "checklist": True}))
    run = site.user("submitter").submit("s", target="deal-1")
    page = sign_in(open_page(), f"{site.url}/review", site.user("approver"))
    page.get_by_role("link", name="deal-1").click()
    expect(page.get_by_role("radio", name="Approve")).to_be_disabled()
    page.get_by_role("group", name="Visited").get_by_label("Pass").check()
    page.get_by_role("group", name="Insured").get_by_label("Not applicable").check()
    page.get_by_role("button", name="Record the answers").click()
    expect(page.get_by_role("status")).to_have_text("Your answers are recorded.")

    page.get_by_role("radio", name="Approve").check()
    page.get_by_role("textbox", name="Reason").fill("Read <b>twice</b>\nand checked")
    ok(site.admin.record(run, "Insured", "pass", "The policy arrived"))
    page.get_by_role("button", name="Sign and record").click()
    expect(page.get_by_role("alert")).to_contain_text("Insured: pass")
    expect(page.get_by_role("textbox", name="Reason")).to_have_value("Read <b>twice</b>\nand checked")
    expect(page.get_by_role("radio", name="Approve")).to_be_checked()
    assert site.admin.report(run)["approvals"] == [] and faults(page) == []

    page.get_by_role("button", name="Sign and record").dblclick()
    expect(page.get_by_role("region", name="Verdict")).to_contain_text("Honey because")
    assert [signed["reason"] for signed in site.admin.report(run)["approvals"]] == ["Read <b>twice</b>\nand checked"]
    page.get_by_role("link", name="Review inbox").click()
    expect(page.get_by_text("Nothing here needs a decision")).to_be_visible()


def test_a_submitter_uploads_by_keyboard_on_a_phone(site, open_page):
    memo = {"name": "thin.json", "mimeType": "application/json", "buffer": library.files("loan-memo")["thin.json"]}
    page = sign_in(open_page(viewport={"width": 375, "height": 700}), f"{site.url}/submit", site.user("submitter"))
    page.get_by_label("Document or tools' reports").set_input_files(memo)
    page.get_by_role("link", name="Skip to the content").press("Enter")
    for key in ("Tab", "Tab", "ArrowDown", "Tab", "Tab", "Tab", "d", "Enter"):
        page.keyboard.press(key)
    expect(page.get_by_role("region", name="Verdict")).to_contain_text("Propolis because")
    assert [run["target"] for run in ok(site.admin.get("/v1/runs"))["items"]] == ["d"]


@pytest.mark.parametrize(("scheme", "width"), [("light", 1280), ("dark", 375)])
def test_every_page_is_accessible_and_fits_the_window(demo, open_page, scheme, width):
    def latest(**query):
        return ok(demo.api.get("/v1/runs", params=query))["items"][0]["id"]

    missed, unsettled = latest(sheet="invoice", verdict="propolis"), latest(sheet="compliance-checklist")
    person = ok(demo.api.get("/v1/me"))["id"]
    waiver, gated = ok(demo.api.get("/v1/waivers"))["items"][0]["id"], latest(sheet="release-gate")
    paths = f"""/waivers /waivers/{waiver} /gate?sheet=release-gate&reference=v2.0 /stats /controls /keys
        /runs/{gated} /runs/{gated}/reports /sheets/loan-memo@1.1.0/review
        / /runs?sheet=site-readiness /submit /runs/{missed} /runs/{missed}/document /runs/{missed}/timeline
        /access /access?from=2020-01-01
        /review?review=escalated /runs/{unsettled}/review /compare?after={missed} /sheets /sheets/invoice
        /runs/{missed}/trend /sheets/loan-memo/changes/1.0.0 /log /log/events?to=12
        /people /people/{person} /holds /draft?from=loan-memo@1.0.0"""
    page = open_page(color_scheme=scheme, viewport={"width": width, "height": 800})
    page.goto(demo.url)
    found = faults(page)
    page.goto(demo.link)
    page.get_by_role("button", name="Admin").click()
    expect(page.get_by_role("banner")).to_contain_text("Administrator")
    for path in paths.split():
        assert page.goto(demo.url + path).ok, path
        found += faults(page)
    page.get_by_role("button", name="Check and backtest").click()
    expect(page.get_by_role("heading", name="would change")).to_be_visible()
    assert found + faults(page) == []


def test_the_keyboard_reaches_every_area_and_then_asks_the_gate(demo, open_page):
    page = open_page(viewport={"width": 900, "height": 600})
    page.goto(demo.link)
    page.goto(f"{demo.url}/gate")
    page.keyboard.press("Tab")
    page.keyboard.press("Tab")
    for link in page.get_by_role("navigation", name="Main").get_by_role("link").all():
        page.keyboard.press("Tab")
        expect(link).to_be_focused()
        expect(link).to_be_in_viewport()
    page.get_by_label("Sheets, with spaces").focus()
    for text, key in (("release-gate", "Tab"), ("v2.0", "Enter")):
        page.keyboard.type(text)
        page.keyboard.press(key)
    page.get_by_role("link", name="Accepted risk").press("Enter")
    expect(page.get_by_role("heading", name="Waiver: Unit tests pass")).to_be_visible()
