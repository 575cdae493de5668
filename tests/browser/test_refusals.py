"""A stale form is refused with what changed, one click does no lasting harm, and no page is a dead end."""

import re

from playwright.sync_api import expect

from tests.browser.accessibility import faults
from tests.browser.desk import expect_notice, expect_refusal, press, runs_of, saved, sign_in, unique, upload
from tests.proxy import behind_proxy
from tests.site import CLEAN, Site, ok, sheet_of, verdict


def principal(ledger, user):
    return next(one for one in ok(ledger.admin.get("/v1/principals"))["items"] if one["id"] == user.id)


def link_for(ledger, user):
    return re.search(r"http\S+", ledger.admin.verdict("token", "link", user.id).stdout)[0]


def test_an_old_access_form_is_refused_and_then_holds_only_its_own_changes(shared, open_page):
    person = shared.user("approver", "auditor")
    page = sign_in(open_page(), f"{shared.url}/people/{person.id}", shared.admin)
    ok(shared.admin.patch(f"/v1/principals/{person.id}", json={"disabled": True, "roles": ["auditor"]}))
    page.get_by_role("checkbox", name="Author").check()
    press(page, "Save the roles")
    expect_refusal(page, re.compile("disabled.*took away approver"))
    assert principal(shared, person)["roles"] == ["auditor"] and faults(page) == []
    press(page, "Save the roles")
    expect_notice(page, "The roles are saved")
    now = principal(shared, person)
    assert (sorted(now["roles"]), now["disabled"]) == (["auditor", "author"], True)


def test_a_rejection_that_arrives_is_shown_before_signing(shared, open_page):
    run = shared.admin.submit("document", {"n": 1})
    page = sign_in(open_page(), f"{shared.url}/runs/{run['id']}/review", shared.user("approver"))
    page.get_by_role("radio", name="Approve").check()
    ok(shared.user("approver").decide(run, "reject", reason="The figures are forged"))
    press(page, "Sign and record")
    expect_refusal(page, "The figures are forged")
    assert [one["decision"] for one in shared.admin.report(run)["approvals"]] == ["reject"]


def test_a_rejection_of_new_rules_is_shown_before_they_are_accepted(shared, open_page):
    slug = unique("s")
    for version, least in (("1.0.0", 0), ("1.1.0", 5)):
        rule = {"id": "e", "expr": f"n > {least}"}
        shared.admin.register(sheet_of(rule, slug=slug, version=version, approval={"changes": 1}))
    url = f"{shared.url}/sheets/{slug}@1.1.0/review"
    first, second = (sign_in(open_page(), url, shared.user("approver")) for _ in range(2))
    first.get_by_label("Reason").fill("Far too strict")
    press(first, "Reject")
    expect_notice(first, "Your decision is recorded")
    size = shared.size()
    press(second, "Accept these rules")
    expect_refusal(second, "Nothing was recorded: a decision to reject")
    expect(second.get_by_text("Far too strict")).to_be_visible()
    assert shared.size() == size


def test_after_back_an_old_choice_keeps_its_old_basis(shared, open_page):
    run = shared.admin.submit("checklist")
    page = sign_in(open_page(), f"{shared.url}/runs/{run['id']}/review", shared.user("approver"))
    page.get_by_role("group", name="Visited").get_by_label("Pass").check()
    page.get_by_role("link", name="Timeline").click()
    expect(page.get_by_role("heading", name="Step 1 of 1")).to_be_visible()
    ok(shared.user("approver").record(run, "Insured", "fail"))
    page.go_back()
    expect(page.get_by_text("What you entered is kept")).to_be_visible()
    press(page, "Record the answers")
    expect_refusal(page, "Insured: fail")
    expect(page.get_by_role("group", name="Visited").get_by_label("Pass")).to_be_checked()


def test_a_form_that_was_opened_as_one_person_is_not_sent_as_another(shared, open_page):
    page, size = sign_in(open_page(), f"{shared.url}/submit", shared.user("submitter")), shared.size()
    other = page.context.new_page()
    other.goto(shared.url)
    press(other, "Sign out")
    expect_notice(other, "You are signed out")
    sign_in(other, shared.url, shared.admin)
    page.get_by_role("combobox", name="Sheet").select_option("checklist")
    press(page, "Submit the run")
    expect_refusal(page, "opened by someone other")
    assert shared.size() == size


def test_the_only_admin_cannot_revoke_their_only_token(shared, open_page):
    page = sign_in(open_page(), f"{shared.url}/people/{ok(shared.admin.get('/v1/me'))['id']}", shared.admin)
    page.get_by_role("button", name="Revoke").click()
    expect_refusal(page, "last token")
    assert shared.admin.get("/v1/me").is_success


def test_a_hold_on_a_person_covers_their_runs_and_is_on_show(shared, open_page):
    person = shared.user("submitter", name=(name := unique("Held")))
    run = person.submit("document", {"n": 1})
    page = sign_in(open_page(), f"{shared.url}/holds?principal={person.id}", shared.admin)
    page.get_by_label("Reason for the hold").fill("A dispute")
    press(page, "Place the hold")
    expect_notice(page, "The hold is in place")
    hold = ok(shared.admin.get("/v1/holds"))["items"][-1]["id"]
    page.get_by_label("Run to erase").fill(run["id"])
    page.get_by_label("Reason for erasing").fill("Asked")
    page.get_by_label("I understand").check()
    press(page, "Erase the content")
    expect_refusal(page, hold)
    for path in (f"/runs/{run['id']}", f"/people/{person.id}", f"/people?name={name}"):
        page.goto(shared.url + path)
        expect(page.get_by_role("main")).to_contain_text(re.compile("under (the )?legal hold", re.I))
    assert hold not in sign_in(open_page(), f"{shared.url}/runs/{run['id']}", person).content()

    page.goto(f"{shared.url}/holds")
    row = page.get_by_role("row").filter(has_text=hold)
    row.get_by_text("In force: release").click()
    row.get_by_label("Why it ends").fill("Settled out of court")
    press(row, "Release the hold")
    expect(row).to_contain_text(re.compile("Released on .* by Administrator.*Settled out of court", re.S))
    expect(page.get_by_label("Reason for erasing")).to_have_value("Asked")
    page.get_by_label("I understand").check()
    press(page, "Erase the content")
    expect_notice(page, "content is erased")


def test_the_demos_link_outlasts_its_auditors_token(folder, open_page):
    with Site(folder, demo_secret="printed") as demo:
        auditor, link = demo.user("auditor", name="Demo auditor"), f"{demo.url}/demo?secret=printed"
        (folder.path / "auditor.token").write_text(auditor.token)
        admin, page = sign_in(open_page(), f"{demo.url}/people/{auditor.id}", demo.admin), open_page()
        admin.get_by_role("button", name="Revoke").click()
        expect_notice(admin, "The token is revoked")
        page.goto(link)
        expect(page.get_by_role("banner")).to_contain_text("Demo auditor")
        ok(demo.admin.patch(f"/v1/principals/{auditor.id}", json={"disabled": True}))
        page.goto(link)
        expect(page.get_by_role("banner")).to_contain_text("Demo auditor")
        assert auditor.get("/v1/me").status_code == 401


def test_an_unknown_address_is_a_page_and_a_forms_address_leads_to_the_form(shared, open_page):
    run, page = shared.admin.submit("checklist"), sign_in(open_page(), shared.url, shared.admin)
    assert page.goto(f"{shared.url}/nothing/here").status == 404
    expect(page.get_by_role("link", name="Go to the overview")).to_be_visible()
    page.goto(f"{shared.url}/runs/{run['id']}/decision")
    expect(page.get_by_role("heading", name="Sign a decision")).to_be_visible()
    assert shared.admin.get("/nothing/here").headers["content-type"] == "application/problem+json"


def test_a_network_failure_is_shown_and_a_lost_answer_records_nothing_twice(shared, open_page):
    page, target = sign_in(open_page(), shared.url, shared.admin), unique("deal")
    page.route("**/?days=*", lambda route: route.abort("connectionreset"))
    page.get_by_role("link", name="30 days").click()
    expect_refusal(page, "could not be reached")

    page.goto(f"{shared.url}/submit")
    page.get_by_role("combobox", name="Sheet").select_option("checklist")
    page.get_by_label("Target").fill(target)
    page.route("**/submit", lambda route: (route.fetch(), route.abort("connectionreset")), times=1)
    press(page, "Submit the run")
    expect_refusal(page, "could not be reached")
    assert len(runs_of(shared, target)) == 1
    press(page, "Submit the run")
    expect_notice(page, "The run is recorded")
    assert len(runs_of(shared, target)) == 1


def test_how_to_verify_can_be_followed_in_the_console(site, open_page, tmp_path):
    page = sign_in(open_page(), f"{site.url}/log", site.admin)
    key, kept = (saved(page, f"Save the {what}", tmp_path) for what in ("key", "checkpoint"))
    run = site.admin.submit(document=CLEAN)
    page.get_by_label("Size of the kept checkpoint").fill(kept.stem.partition("-")[2])
    for chosen in ("", run["id"]):
        page.get_by_role("textbox", name="Run").fill(chosen)
        bundle = saved(page, "Save a later bundle", tmp_path)
        assert verdict("verify", bundle, "--key", key, "--checkpoint", kept).exit_code == 0
    page.get_by_role("textbox", name="Run").fill("r_unknown")
    press(page, "Save a later bundle")
    expect_refusal(page, "r_unknown")


def test_a_link_leads_to_the_address_that_was_opened(shared, open_page):
    page = open_page()
    page.goto(f"{shared.url}/runs?verdict=honey")
    page.goto(link_for(shared, shared.user("auditor")))
    press(page, "Continue")
    page.wait_for_url("**/runs?verdict=honey")


def test_a_second_tab_signs_in_too_and_keeps_its_address(shared, open_page):
    first = open_page()
    first.goto(f"{shared.url}/log")
    sign_in(first.context.new_page(), shared.url, shared.admin)
    first.get_by_label("Access token").fill(shared.admin.token)
    press(first, "Sign in")
    expect(first.get_by_role("heading", name="Latest checkpoint")).to_be_visible()


def test_an_empty_report_is_called_empty(shared, open_page):
    page = sign_in(open_page(), f"{shared.url}/submit", shared.admin)
    page.get_by_role("combobox", name="Sheet").select_option("reported")
    page.locator("[name=file]").set_input_files(upload("scan.sarif", b""))
    press(page, "Submit the run")
    expect_refusal(page, "is empty")


def test_a_person_signs_in_and_submits_behind_the_tls_proxy(shared, open_page, tmp_path):
    with behind_proxy(shared.url, tmp_path) as (url, _):
        page = sign_in(open_page(ignore_https_errors=True), f"{url}/submit", shared.admin)
        page.get_by_role("combobox", name="Sheet").select_option("checklist")
        press(page, "Submit the run")
        expect_notice(page, "The run is recorded")
        assert page.url.startswith(f"{url}/runs/")
        assert all(one["secure"] and one["name"].startswith("__Host-") for one in page.context.cookies())
        press(page, "Sign out")
        expect_notice(page, "You are signed out")
        page.wait_for_load_state("networkidle")  # The proxy must outlive the page's last request.
