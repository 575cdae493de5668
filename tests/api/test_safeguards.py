"""Changes that rest on an old reading, that would shut out every admin, or that a hold on a person forbids."""

from datetime import timedelta

from ledger.domain.times import format_time, system_clock
from tests.site import CLEAN, MEMO, ok, refused

ACCOUNT = {"issuer": "https://id.example", "subject": "one"}


def in_days(days):
    return format_time(system_clock() + timedelta(days))


def token_of(site, principal_id):
    return next(one["id"] for one in ok(site.admin.get("/v1/tokens"))["items"] if one["principal"] == principal_id)


def test_a_change_to_a_principal_can_insist_that_nobody_changed_them_since(site):
    path = f"/v1/principals/{site.user('approver').id}"
    seen = ok(site.admin.get("/v1/principals"))["position"]
    site.user("auditor")
    changed = ok(site.admin.patch(path, json={"disabled": True, "aliases": ["a@example.com"], "seen": seen}))
    size = site.size()
    stale = site.admin.patch(path, json={"disabled": False, "seen": seen})
    assert refused(stale, 409, "disabled them; changed their aliases")["field"] == "seen" and site.size() == size
    ok(site.admin.patch(path, json={"roles": ["auditor:s*"], "seen": changed["receipt"]["position"]}))
    refused(site.admin.patch(path, json={"roles": [], "seen": 0}), 409, "gave them auditor:s*; took away approver")
    assert ok(site.admin.patch(path, json={"disabled": False}))["disabled"] is False


def test_a_decision_can_insist_on_no_later_objection_and_lets_approvals_pass(lite):
    run, (first, second, third) = lite.admin.submit(MEMO, CLEAN), (lite.user("approver") for _ in range(3))
    for approver in (first, second):
        ok(approver.decide(run, seen=run["position"]))
    refused(first.decide(run, seen=run["position"]), 409, "a decision to approve")
    ok(first.decide(run, "reject", reason="On reflection"))
    refused(third.decide(run, seen=run["position"]), 409, "a decision to reject")


def test_the_last_token_of_any_admin_stays_until_there_is_another(site):
    me = ok(site.admin.get("/v1/me"))["id"]
    path = f"/v1/tokens/{token_of(site, me)}"
    ok(site.admin.post("/v1/tokens", json={"principal": me, "link": True, "expires": in_days(9)}))
    ok(site.admin.post("/v1/tokens", json={"principal": me, "expires": in_days(1)}))
    ok(site.admin.patch(f"/v1/principals/{site.user('admin').id}", json={"disabled": True}))
    site.shift = timedelta(days=3)
    refused(site.admin.delete(path), 409, "last token")
    ok(site.admin.post("/v1/tokens", json={"principal": me}))
    ok(site.admin.delete(path))
    assert site.verify().exit_code == 0


def test_the_only_admin_who_can_sign_in_keeps_the_role_and_the_account(lite):
    me, other = ok(lite.admin.get("/v1/me"))["id"], lite.user("admin")
    ok(lite.admin.delete(f"/v1/tokens/{token_of(lite, other.id)}"))
    for change in ({"disabled": True}, {"roles": ["auditor"]}):
        refused(lite.admin.patch(f"/v1/principals/{me}", json=change), 409, "no admin could sign in")
    ok(lite.admin.patch(f"/v1/principals/{other.id}", json={"account": ACCOUNT}))
    ok(lite.admin.patch(f"/v1/principals/{me}", json={"roles": ["auditor"]}))


def test_a_hold_on_a_person_covers_each_run_that_they_had_a_part_in(site):
    def erase(run):
        return site.admin.post(f"/v1/runs/{run['id']}/erasure", json={"reason": "Asked"})

    person = site.user("submitter", "approver")
    hold = ok(site.admin.post("/v1/holds", json={"principal": person.id, "reason": "A dispute"}))
    approved, unrelated = (site.admin.submit(MEMO, CLEAN) for _ in range(2))
    ok(person.decide(approved))
    theirs = [person.submit(MEMO, CLEAN), site.admin.submit(MEMO, CLEAN, authors=[person.id]), approved]
    for run in theirs:
        refused(erase(run), 409, hold["id"])
    ok(erase(unrelated))
    released = ok(site.admin.post(f"/v1/holds/{hold['id']}/release", json={"reason": "Settled"}))
    assert (released["released_by"], released["release_reason"]) == (hold["actor"], "Settled")
    assert all(erase(run).is_success for run in theirs)
    assert (result := site.verify()).exit_code == 3 and "erased" in result.output
