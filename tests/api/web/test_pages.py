import json
import re

from sheets import library
from tests.api.web.visitor import Visitor, words
from tests.site import CLEAN, MEMO, MEMO_SHEET, THIN, ok, sheet_of

CHECKED = sheet_of({"id": "a/b c", "checklist": True}, {"id": "other", "checklist": True}, {"id": "e", "expr": "n > 0"})
REPORTED = sheet_of({"id": "r", "reported": True, "tier": "high"}, headline="readiness")


def reported(*statuses):
    return [{"rule": "r", "subject": f"page-{place:03}", "status": status} for place, status in enumerate(statuses)]


def under_review(site):
    site.admin.register(CHECKED)
    run = site.user("submitter").submit("s", {"n": 1})
    return run, f"/runs/{run['id']}", Visitor(site.url, site.user("approver").token)


def test_a_form_sent_twice_appends_once(lite):
    run, visitor = lite.admin.submit(MEMO, CLEAN), Visitor(lite.url, lite.user("approver").token)
    home = f"/runs/{run['id']}"
    form = visitor.hidden(f"{home}/review", f"{home}/decision") | {"decision": "approve"}
    assert all("Honey because" in words(visitor.post(f"{home}/decision", data=form)) for _ in range(2))
    assert len(lite.admin.report(run)["approvals"]) == 1


def test_stale_answers_are_refused_with_what_changed_and_are_kept(lite):
    run, home, visitor = under_review(lite)
    form = visitor.hidden(f"{home}/review", f"{home}/outcomes") | {"outcome:a%2Fb%20c/": "pass", "note": "Seen"}
    ok(lite.admin.record(run, "other", "fail"))
    refused = visitor.post(f"{home}/outcomes", data=form)
    assert "other: fail" in words(refused, 409).partition("This run changed")[2]
    assert 'name="outcome:a%2Fb%20c/" value="pass" checked' in refused.text and "Seen</textarea>" in refused.text
    assert lite.admin.report(run)["results"]["a/b c"] == "cant_tell"
    visitor.send_form(refused, f"{home}/outcomes", **{"outcome:a%2Fb%20c/": "pass"})
    assert lite.admin.report(run)["results"]["a/b c"] == "clear"


def test_a_change_is_shown_even_when_the_form_is_refused_for_another_cause(lite):
    run, home, visitor = under_review(lite)
    form = visitor.hidden(f"{home}/review", f"{home}/decision")
    ok(lite.admin.record(run, "other", "fail"))
    shown = words(visitor.post(f"{home}/decision", data=form), 422)
    assert "This run changed" in shown and "Decision: is required" in shown


def test_a_submitter_who_also_approves_is_told_why_not_and_is_refused(lite):
    run, visitor = lite.admin.submit(MEMO, CLEAN), Visitor(lite.url, lite.admin.token)
    home = f"/runs/{run['id']}"
    assert "Not available: whoever submitted a run cannot approve it" in visitor.read(f"{home}/review")
    assert visitor.send_form(f"{home}/review", f"{home}/decision", decision="approve").status_code == 403


def test_an_approver_lifts_a_flag_with_a_reason_and_then_cannot_approve(lite):
    lite.admin.register(REPORTED)
    home = f"/runs/{lite.admin.submit('s', outcomes=reported('fail'))['id']}"
    visitor, lift = Visitor(lite.url, lite.user("approver").token), {"outcome:r/page-000": "pass"}
    assert "Note: is required" in words(visitor.send_form(f"{home}/review", f"{home}/outcomes", **lift), 422)
    shown = words(visitor.send_form(f"{home}/review", f"{home}/outcomes", note="A false alarm", **lift))
    assert "fail became pass A false alarm" in shown and "lifted another's flag" in shown


def test_with_insufficient_evidence_no_page_shows_the_readiness(lite):
    lite.admin.register(sheet_of({"id": "r", "reported": True}, {"id": "q", "reported": True}, headline="readiness"))
    run = lite.admin.submit("s", outcomes=reported(*["pass"] * 6, "fail", "error"), target="t")
    assert run["readiness"]["display"] == "insufficient_evidence" and round(run["readiness"]["value"]) == 86
    visitor, home = Visitor(lite.url, lite.admin.token), f"/runs/{run['id']}"
    compared = f"/compare?before={run['id']}&after={run['id']}"
    for path in (home, f"{home}/timeline", f"{home}/review", "/runs", f"{home}/trend", compared):
        shown = visitor.read(path).lower()
        assert "insufficient evidence" in shown and not re.search(r" (86|85\.7|42\.9) ", shown), path


def test_long_lists_are_paged(lite):
    lite.admin.register(REPORTED)
    run = lite.admin.submit("s", "word " * 20_000, outcomes=reported(*["fail"] * 120, *["error"] * 60))
    visitor, home = Visitor(lite.url, lite.admin.token), f"/runs/{run['id']}"
    subjects = re.findall(r"page-(\d+)", visitor.read(home, findings=3, undecided=2))
    assert list(map(int, subjects)) == [*range(100, 120), *range(170, 180)]
    assert "151–181 of 181 events" in (last := visitor.read(f"{home}/timeline", events=4)) and "for page-179" in last
    assert "80,001–100,000 of 100,000 characters" in visitor.read(f"{home}/document", page=99)


def test_the_trend_is_broken_where_the_scope_changed(lite):
    lite.admin.register(REPORTED)
    for pages in (1, 1, 2, 2, 2):
        run = lite.admin.submit("s", outcomes=reported(*["pass"] * pages), target="t")
    chart = Visitor(lite.url, lite.admin.token).get(f"/runs/{run['id']}/trend").text
    assert re.findall('<line class="(path|break)"', chart) == ["path", "break", "path", "path"]


def test_the_list_and_its_export_follow_the_filters_and_the_position(lite):
    clean, thin = lite.admin.submit(MEMO, CLEAN), lite.admin.submit(MEMO, THIN)
    ok(lite.user("approver").decide(clean))
    visitor = Visitor(lite.url, lite.admin.token)
    assert "No runs match" in visitor.read("/runs", verdict="pending", target="")
    listed = visitor.get("/runs", params={"verdict": "pending", "at": thin["position"]}).text
    exported = visitor.get(re.search('href="(/export/csv[^"]*)"', listed)[1].replace("&amp;", "&")).text
    assert all(clean["id"] in text and thin["id"] not in text for text in (listed, exported))
    assert "is not a date" in words(visitor.get("/runs?from=yesterday"), 422)
    assert "not a known field" in words(visitor.get("/runs?verdcit=honey"), 422)


def test_an_upload_is_read_as_a_document_or_as_a_tools_report(lite):
    visitor = Visitor(lite.url, lite.admin.token)
    for sheet, name in (("invoice", "overbilled.json"), ("release-gate", "failing.xml")):
        files = library.files(sheet)
        assert "is registered" in words(visitor.send_anyway("/sheets", {"file": ("s.yaml", files["sheet.yaml"])}))
        shown = words(visitor.send_form("/submit", "/submit", {"file": (name, files[name])}, sheet=sheet))
        assert "Propolis because" in shown and ("This miss" in shown) == (sheet == "invoice")
    refused = visitor.send_form("/submit", "/submit", {"file": ("a.json", b"{")}, sheet=MEMO, target="kept")
    assert "a.json" in words(refused, 400) and 'value="kept"' in refused.text


def test_an_approver_uploads_only_a_run_that_supersedes_another(lite):
    old, visitor = lite.admin.submit(MEMO, THIN), Visitor(lite.url, lite.user("approver").token)
    form, files = f"/submit?supersedes={old['id']}", {"file": ("memo.json", json.dumps(CLEAN))}
    assert visitor.send_form(form, "/submit", files, sheet=MEMO).status_code == 403
    assert "Supersedes" in words(visitor.send_form(form, "/submit", files, sheet=MEMO, supersedes=old["id"]))
    assert "This run was superseded" in visitor.read(f"/runs/{old['id']}")


def test_a_draft_is_backtested_without_appending_and_an_author_sees_only_counts(lite):
    lite.admin.submit(MEMO, CLEAN)
    rules = [*MEMO_SHEET["eval_spec"]["rules"], {"id": "never", "tier": "high", "expr": "deal.noi < 0"}]
    draft = json.dumps(MEMO_SHEET | {"version": "9.0.0", "eval_spec": {"rules": rules}})
    auditor, author = (Visitor(lite.url, lite.user(role).token) for role in ("auditor", "author"))
    size = lite.size()
    assert "1 of 1 verdict would change" in words(auditor.send_form("/draft", "/draft", source=draft))
    assert "Narrowed to counts and rules" in (shown := words(author.send_form("/draft", "/draft", source=draft)))
    assert "rules[never]" in shown and lite.size() == size


def test_an_admin_adds_a_person_whose_secret_is_shown_once_and_can_be_revoked(lite):
    admin = Visitor(lite.url, lite.admin.token)
    form = admin.hidden("/people", "/people") | {"name": "Newcomer", "role.auditor": "on"}
    added = admin.post("/people", data=form).text
    assert "vlt_" not in admin.post("/people", data=form).text
    home, person = re.search(r"/people/p_\w+", added)[0], Visitor(lite.url, re.search(r"vlt_[\w-]+", added)[0])
    assert "Most-flagged" in person.read("/")
    admin.send_form(home, f"{home}/roles")
    assert "no role yet" in person.read("/")
    admin.send_form(home, re.search(r'action="([^"]*/revocation)"', admin.get(home).text)[1])
    assert not person.signed_in
    link = re.search(r"/sign-in/link\?secret=[\w-]+", admin.send_form(home, f"{home}/tokens", link="yes").text)[0]
    assert "<strong>Newcomer</strong>" in person.send_form(link, "/sign-in/link").text


def test_a_hold_blocks_erasure_until_released_and_an_erased_run_still_opens(lite):
    run, admin = lite.admin.submit(MEMO, THIN), Visitor(lite.url, lite.admin.token)
    home, erasure = f"/runs/{run['id']}", {"run": run["id"], "reason": "Asked", "confirmed": "on"}
    held = admin.send_form("/holds", "/holds", run=run["id"], reason="A dispute")
    assert "legal hold" in words(admin.send_form("/holds", "/erasure", **erasure), 409)
    admin.send_form("/holds", re.search(r'action="([^"]*/release)"', held.text)[1], reason="Settled")
    assert "Tick the box" in words(admin.send_form("/holds", "/erasure", **erasure | {"confirmed": ""}), 422)
    assert "content is erased" in words(admin.send_form("/holds", "/erasure", **erasure))
    for tab in ("", "/document", "/timeline", "/review"):
        assert "content was erased" in (shown := admin.read(home + tab)) and "Propolis because" in shown
