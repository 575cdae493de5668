"""Roles for some sheets: what they allow, what they refuse, and that the verifier holds history to them."""

import json

import pytest

from ledger.domain.registry import Principal
from ledger.domain.scopes import covers
from ledger.write import transaction
from tests.api.web.visitor import Visitor, words
from tests.ledger.test_frozen import thaw
from tests.projections.evidence.forging import caught, period_bundle, run_bundle
from tests.site import Site, ok, refused, sheet_of

FINE, FLAWED = {"amount": 1}, {"amount": 20}


def sheet(slug, version="1.0.0", **approval):
    return sheet_of({"id": "amount", "expr": "amount < 10"}, slug=slug, version=version, approval=approval)


def two_lines(site):
    for slug in ("credit-memo", "credit-card", "release-gate"):
        site.admin.register(sheet(slug))
    site.memo, site.card, site.gate = (
        site.admin.submit(s, FINE) for s in ("credit-memo", "credit-card", "release-gate")
    )
    return site


@pytest.fixture
def lines(lite):
    return two_lines(lite)


def listed(user, **query):
    return {row["id"] for row in ok(user.get("/v1/runs", params=query))["items"]}


def set_roles(site, user, *roles):
    return ok(site.admin.patch(f"/v1/principals/{user.id}", json={"roles": roles}))


@pytest.mark.parametrize(
    ("scope", "slug", "expected"),
    [
        ("credit-*", "credit-memo", True),
        ("credit-*", "credit", False),
        ("credit-*", "my-credit-memo", False),
        ("credit", "credit-memo", False),
        ("credit-*", "Credit-memo", False),
        ("a.b", "axb", False),
        ("q?,*-gate", "q1", True),
        ("q?,*-gate", "release-gate", True),
        ("", "credit", False),
    ],
)
def test_a_pattern_matches_whole_slugs(scope, slug, expected):
    assert covers(scope, slug) is expected


@pytest.mark.parametrize(
    ("role", "cause"),
    [
        ("admin:credit-*", "could grant itself any sheet"),
        ("auditor:", "is not a pattern"),
        ("auditor:a,b", "is not a pattern"),
        ("auditor:credit-[ab]", "is not a pattern"),
        ("auditor:credit-memo@1.0.0", "is not a pattern"),
        ("Auditor:credit-*", "did you mean 'auditor'"),
    ],
)
def test_a_role_that_cannot_mean_anything_is_refused_with_its_cause(lite, role, cause):
    size = lite.size()
    refused(lite.admin.post("/v1/principals", json={"name": "n", "roles": [role]}), 422, cause)
    assert lite.size() == size


def test_roles_are_given_and_shown_as_they_are_written_everywhere(lines):
    added = lines.admin.verdict("user", "add", "Ann", "--role", "auditor:credit-*", "--role", "submitter:*", "--json")
    ann = json.loads(added.stdout)
    assert ann["roles"] == ["submitter", "auditor:credit-*"]
    assert "submitter, auditor:credit-*" in lines.admin.verdict("user", "list").stdout
    assert lines.admin.verdict("user", "set", "Ann", "--disable").exit_code == 0
    console, page = Visitor(lines.url, lines.admin.token), f"/people/{ann['id']}"
    assert 'name="scoped" value="auditor:credit-*"' in console.get(page).text
    words(console.send_form(page, f"{page}/roles", scoped="approver:release-gate, author:release-*"))
    [after] = [one for one in lines.admin.typed().principals().items if one.id == ann["id"]]
    assert after.roles == ["approver:release-gate", "author:release-*"]


def test_a_list_has_all_runs_of_the_audited_sheets_and_ones_own_of_the_others(site):
    two_lines(site)
    user = site.user("auditor:credit-memo", "submitter:release-*")
    own = user.submit("release-gate", FINE)
    assert listed(user) == listed(user, at=site.size()) == {site.memo["id"], own["id"]}
    assert listed(user, sheet="release-gate") == listed(user, sheet="r*") == {own["id"]}
    assert listed(user, sheet="credit-card") == listed(site.user("auditor:nothing-*")) == set()
    assert listed(site.admin, sheet="credit-*") == {site.memo["id"], site.card["id"]}
    refused(user.get(f"/v1/runs/{site.gate['id']}"), 404)
    assert "Overview" in Visitor(site.url, site.user("auditor:nothing-*").token).get("/").text


def test_a_sheet_registered_later_is_in_a_scope_that_matches_it(lines):
    auditor = lines.user("auditor:credit-*")
    lines.admin.register(sheet("credit-lease"))
    assert lines.admin.submit("credit-lease", FINE)["id"] in listed(auditor)


def test_an_approver_decides_only_in_scope_and_a_refusal_names_the_missing_right(lines):
    approver, size = lines.user("approver:credit-*", "auditor:release-gate"), lines.size()
    refused(approver.decide(lines.gate), 403, "the role approver for sheet release-gate")
    refused(approver.record(lines.gate, "amount", "pass"), 403, "approver for sheet release-gate")
    refused(approver.post("/v1/runs", json={"sheet": "release-gate", "supersedes": lines.gate["id"]}), 403, "submitter")
    assert lines.size() == size
    assert ok(approver.decide(lines.memo))["verdict"] == "honey"
    refused(lines.user("approver:credit-*", "submitter").decide(lines.gate), 404)


def test_an_author_changes_only_their_own_sheets(lines):
    author, size = lines.user("author:credit-*"), lines.size()
    for theirs in (sheet("release-gate", "2.0.0"), sheet("release-gate"), sheet("release-new")):
        refused(author.post("/v1/sheets", json=theirs), 403, f"the role author for sheet {theirs['slug']}")
    refused(author.post("/v1/sheets/release-gate@1.0.0/retirement"), 404)
    assert lines.size() == size
    author.register(sheet("credit-memo", "2.0.0"))
    ok(author.post("/v1/sheets/credit-memo@1.0.0/retirement"))


def test_a_submitter_is_pointed_only_to_their_own_sheets(lines):
    submitter = lines.user("submitter:credit-*")
    assert refused(submitter.post("/v1/runs", json={"sheet": "release-gat"}), 404)["detail"].endswith("'release-gat'")
    refused(submitter.post("/v1/runs", json={"sheet": "credit-mem"}), 404, "did you mean 'credit-memo'")
    batch = [{"run": {"sheet": slug, "document": FINE}} for slug in ("release-gate", "credit-memo")]
    theirs, own = ok(submitter.post("/v1/batches", json=batch))["items"]
    assert (theirs["problem"]["status"], own["verdict"]) == (404, "pending")


def test_a_retry_does_not_bring_back_what_has_left_the_scope(lines):
    user, key = lines.user("submitter:credit-*", "author:credit-*"), {"idempotency-key": "once"}
    requests = [
        ("/v1/runs", {"sheet": "credit-memo", "document": FINE}, key),
        ("/v1/sheets", sheet("credit-memo", "2.0.0"), {"idempotency-key": "sheet"}),
    ]
    firsts = [ok(user.post(path, json=body, headers=headers)) for path, body, headers in requests]
    assert [ok(user.post(path, json=body, headers=headers)) for path, body, headers in requests] == firsts
    set_roles(lines, user, "submitter:release-*", "author:release-*")
    for path, body, headers in requests:
        refused(user.post(path, json=body, headers=headers), 404)


def test_the_feed_pages_and_follows_within_the_scope(site):
    two_lines(site)
    auditor = site.user("auditor:credit-memo")
    ok(site.user("approver").decide(site.memo))
    ok(site.user("approver").decide(site.gate))
    entries = [json.loads(line) for line in auditor.get("/v1/events").text.splitlines()]
    assert {entry["stream"] for entry in entries} == {"ledger", site.memo["id"]}
    [decision] = [entry for entry in entries if entry["type"] == "ApprovalRecorded"]
    before = entries[entries.index(decision) - 1]["position"]
    assert json.loads(auditor.get("/v1/events", params={"after": before, "limit": 1}).text) == decision
    with auditor.stream(
        "GET", "/v1/events", params={"after": site.size()}, headers={"accept": "text/event-stream"}
    ) as feed:
        site.admin.submit("release-gate", FINE)
        own = site.admin.submit("credit-memo", FINE)
        position, data = (
            next(line for line in rest if line.startswith(field))
            for rest in [feed.iter_lines()]
            for field in ("id:", "data:")
        )
    assert (json.loads(data[6:])["stream"], json.loads(data[6:])["position"]) == (own["id"], int(position[4:]))
    assert "no entry at position" in auditor.verdict("log", "entry", site.gate["receipt"]["position"]).stderr


def test_a_monitor_with_a_scoped_token_raises_no_false_alarm(lines, tmp_path):
    auditor = lines.user("auditor:credit-*")
    for _ in range(2):
        looked = auditor.verdict("monitor", "--key", lines.key(), "--state", tmp_path / "kept")
        assert looked.exit_code == 0, looked.output
        lines.admin.submit("release-gate", FINE)


def test_holds_of_a_released_ledger_are_scoped_too(folder):
    thaw(folder)
    with Site(folder) as site:
        on_runs = [hold for hold in ok(site.admin.get("/v1/holds"))["items"] if hold["run"]]
        assert on_runs == [hold for hold in ok(site.user("auditor:?*").get("/v1/holds"))["items"] if hold["run"]]
        outsider = site.user("auditor:other-*")
        assert on_runs[0]["run"] not in outsider.get("/v1/holds").text + outsider.get("/v1/events").text


def test_a_decision_verifies_by_the_scope_of_its_time(lines):
    approver = lines.user("approver:credit-*")
    ok(approver.decide(lines.memo))
    set_roles(lines, approver, "approver:release-*")
    refused(approver.decide(lines.card), 404)
    for result in (run_bundle(lines, lines.memo).verify(lines), period_bundle(lines).verify(lines), lines.verify()):
        assert result.exit_code == 0, result.output


def test_a_decision_outside_the_scope_of_its_time_is_a_forgery(lines, monkeypatch):
    approver = lines.user("approver:credit-*")
    with monkeypatch.context() as patch:
        patch.setattr(Principal, "on", lambda self, _: Principal(self.id, "human", None, ("approver",), None, None, 0))
        ok(approver.decide(lines.gate))
    set_roles(lines, approver, "approver:release-*")
    bundles = run_bundle(lines, lines.gate), period_bundle(lines), period_bundle(lines, sheet="release-gate")
    for result in (*(bundle.verify(lines) for bundle in bundles), lines.verify()):
        caught(result, lines.gate["id"], "approver role")


def test_a_scoped_role_before_the_upgrade_is_a_forgery(folder, monkeypatch):
    thaw(folder)
    monkeypatch.setattr(transaction, "_upgrade", lambda _: None)
    monkeypatch.setattr(transaction, "check_registry_event", lambda *_: None)
    with Site(folder) as site:
        site.user("auditor:credit-*")
        caught(site.verify(), "a RolesScoped is not part of format 1")


def test_a_relay_reads_the_report_where_relay_is_allowed_and_decides_with_its_basis(lines):
    lines.admin.register(sheet("credit-relayed", allow_relay=True))
    lines.admin.register(sheet("release-relayed", allow_relay=True))
    run, other = (lines.admin.submit(slug, FINE) for slug in ("credit-relayed", "release-relayed"))
    relay = lines.user("relay:credit-*", kind="service")
    refused(relay.get(f"/v1/runs/{lines.memo['id']}"), 403, "approval.allow_relay")
    refused(relay.get(f"/v1/runs/{other['id']}"), 404)
    for path in ("/v1/runs", f"/v1/runs/{run['id']}/files/document", f"/v1/runs/{run['id']}/bundle"):
        refused(relay.get(path), 403)
    refused(relay.decide(relay.report(run), on_behalf_of=lines.user("approver:release-*").id), 403, "approver role")
    relayed = relay.verdict("approve", run["id"], "--on-behalf-of", lines.user("approver:credit-*").id, "--json")
    assert json.loads(relayed.stdout)["verdict"] == "honey"


def test_a_submitter_reads_the_run_that_superseded_theirs_and_cannot_change_it(lines):
    submitter, stranger = lines.user("submitter:credit-*"), lines.user("submitter")
    old = submitter.submit("credit-memo", FLAWED, target="t")
    new = lines.user("approver").submit("credit-memo", FINE, target="t", supersedes=old["id"])
    assert submitter.report({"id": submitter.report(old)["superseded_by"]})["score"] == 100
    assert ok(submitter.get("/v1/comparisons", params={"before": old["id"], "after": new["id"]}))
    assert new["id"] in Visitor(lines.url, submitter.token).get(f"/runs/{new['id']}").raise_for_status().text
    refused(stranger.get(f"/v1/runs/{new['id']}"), 404)
    again = {"sheet": "credit-memo", "document": FINE, "target": "t", "supersedes": new["id"]}
    assert submitter.post("/v1/runs", json=again).status_code in (403, 404)
