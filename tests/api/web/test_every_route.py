"""What must hold of each page and form: who is refused, that markup stays text, and that bad input is explained."""

import json
import re

import pytest

from api.http.openapi import operations
from api.web.console import console_router
from api.web.routing import needs_session
from ledger.storage.folder import Folder
from tests.api.web.visitor import Visitor, words
from tests.site import Site, ok, sheet_of

MARKUP = "\"'></textarea></title><xss onx=1>{{7*7}}\u202e"
ROLES = {"admin", "author", "submitter", "approver", "auditor", "relay", "gate"}
RUNS, PEOPLE = {"submitter", "approver", "auditor"}, {"admin", "auditor"}
SHEETS = RUNS | {"author"}
ALLOWED = {
    "GET /runs": RUNS,
    "GET /export/{format}": RUNS,
    "GET /submit": {"submitter"},
    "POST /submit": {"submitter"},
    "GET /runs/{id}": RUNS,
    "GET /runs/{id}/document": RUNS,
    "GET /runs/{id}/timeline": RUNS,
    "GET /runs/{id}/files/{part}": RUNS,
    "GET /runs/{id}/export/{format}": RUNS,
    "GET /review": RUNS,
    "GET /runs/{id}/review": {"approver"},
    "POST /runs/{id}/outcomes": {"approver"},
    "GET /runs/{id}/reports": {"submitter"},
    "POST /runs/{id}/reports": {"submitter"},
    "POST /runs/{id}/decision": {"approver"},
    "GET /waivers": RUNS,
    "GET /waivers/{id}": RUNS,
    "GET /runs/{id}/waiver": RUNS,
    "POST /runs/{id}/waiver": RUNS,
    "POST /waivers/{id}/decision": {"approver"},
    "POST /waivers/{id}/revocation": RUNS,
    "GET /gate": RUNS | {"gate"},
    "GET /gate/attestation": RUNS | {"gate"},
    "GET /controls": RUNS,
    "GET /stats": RUNS,
    "GET /compare": RUNS,
    "GET /compare/ticked": RUNS,
    "GET /runs/{id}/trend": RUNS,
    "GET /sheets": SHEETS,
    "GET /sheets/{sheet}": SHEETS,
    "GET /sheets/{sheet}/changes/{earlier}": SHEETS,
    "GET /sheets/{sheet}/source": SHEETS,
    "GET /sheets/{sheet}/review": SHEETS,
    "POST /sheets/{sheet}/approvals": {"approver"},
    "POST /sheets/{sheet}/retirement": {"author"},
    "GET /draft": SHEETS,
    "POST /draft": SHEETS,
    "POST /sheets": {"author"},
    "GET /log": ROLES,
    "GET /log/events": {"auditor"},
    "GET /log/checkpoint": ROLES,
    "GET /log/bundle": RUNS,
    "GET /log/key": ROLES,
    "GET /log/proof/{position}": ROLES,
    "GET /keys": ROLES,
    "POST /keys": ROLES,
    "POST /keys/removal": ROLES,
    "POST /people/{id}/keys/reset": {"admin"},
    "GET /people": PEOPLE,
    "GET /people/{id}": PEOPLE,
    "GET /access": PEOPLE,
    "GET /access/{format}": PEOPLE,
    "GET /holds": PEOPLE,
    "POST /people": {"admin"},
    "POST /people/{id}/roles": {"admin"},
    "POST /people/{id}/account": {"admin"},
    "POST /people/{id}/unlinking": {"admin"},
    "POST /people/{id}/aliases": {"admin"},
    "POST /people/{id}/tokens": {"admin"},
    "POST /people/{id}/tokens/{token}/revocation": {"admin"},
    "POST /people/{id}/erasure": {"admin"},
    "POST /holds": {"admin"},
    "POST /holds/{id}/release": {"admin"},
    "POST /erasure": {"admin"},
}
QUERY = "at page rules findings undecided events cursor to from days sheet target verdict review before after name run"
QUERY += " label flagged by rule subject reference expires_by"
FIELDS = "name reason run principal sheet target source basis seen decision expires owner kind issuer subject from"


def marked_sheet(version, tier):
    rules = [
        {"id": f"e{MARKUP}", "label": MARKUP, "description": MARKUP, "tier": tier, "expr": "text == 'other'"},
        {"id": "c", "label": MARKUP, "checklist": True},
        {
            "id": "r",
            "label": MARKUP,
            "reported": True,
            "controls": [MARKUP],
            "blocker": {"when": "any", "reason": MARKUP},
        },
    ]
    return sheet_of(*rules, version=version) | {"name": MARKUP}


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    """A ledger in which every text that a user supplies is markup."""
    with Site(Folder(tmp_path_factory.mktemp("routes"))) as site:
        site.users = {role: site.user(role, name=MARKUP) for role in ROLES}
        site.admin.register(marked_sheet("1.0.0", "low"))
        site.admin.register(marked_sheet("1.1.0", "high"))
        outcomes = [{"rule": "r", "subject": MARKUP, "status": "fail", "detail": MARKUP}]
        texts = {"target": MARKUP, "reference": MARKUP, "labels": {MARKUP: MARKUP}}
        run = {"sheet": "s", "document": {"text": MARKUP}, "outcomes": outcomes, **texts}
        parts = {"run": (None, json.dumps(run)), "attachment": (MARKUP + ".html", MARKUP, "text/html")}
        for _ in range(2):
            site.run = ok(site.users["submitter"].post("/v1/runs", files=parts))
        for status in ("fail", "pass"):
            site.run = ok(site.users["approver"].record(site.run, "c", status, MARKUP, detail=MARKUP))
        ok(site.users["approver"].decide(site.run, "reject", reason=MARKUP))
        waiver = {"run": site.run["id"], "rule": "r", "subject": MARKUP, "kind": "accepted_risk", "expires": "9d"}
        site.waiver = ok(site.users["submitter"].post("/v1/waivers", json=waiver | {"reason": MARKUP}))
        ok(site.admin.post("/v1/holds", json={"run": site.run["id"], "reason": MARKUP}))
        yield site


def address(site, path):
    own = site.users["relay"].id if path.startswith("/people") else site.run["id"]
    own = site.waiver["id"] if path.startswith("/waivers") else own
    values = {"format": "bundle" if "{id}" in path else "csv", "part": "attachment.1", "position": 1, "token": "t"}
    return path.format(id=own, sheet="s@1.1.0", earlier="1.0.0", **values)


def test_the_table_of_roles_covers_every_route_that_needs_a_session():
    routes = {f"{route.method} {route.path}": needs_session(route.handler) for route in operations(console_router())}
    assert {route for route, guarded in routes.items() if guarded} == set(ALLOWED)
    assert all(re.fullmatch(r"\w+ /(|sign-in.*|sign-out|static/.*)", route) for route in routes.keys() - ALLOWED)


@pytest.mark.parametrize("role", sorted(ROLES))
def test_a_role_is_refused_exactly_what_it_lacks(site, role):
    visitor, refused = Visitor(site.url, site.users[role].token), set()
    for route, allowed in ALLOWED.items():
        method, path = route.split()
        path, size = address(site, path), site.size()
        if role in allowed and route == "POST /sheets/{sheet}/retirement":
            path = path.replace("1.1.0", "1.0.0")
        answer = visitor.get(path) if method == "GET" else visitor.send_anyway(path, **{"role.relay": "on"})
        assert answer.status_code < 500, route
        if answer.status_code == 403:
            refused.add(route)
            assert "needs the role" in words(answer, 403) and site.size() == size
    assert refused == {route for route, allowed in ALLOWED.items() if role not in allowed}


def test_signed_out_every_page_leads_to_the_sign_in_form_and_every_form_is_refused(site):
    visitor, size = Visitor(site.url), site.size()
    form = visitor.hidden("/", "/sign-in")
    for method, path in map(str.split, ALLOWED):
        if method == "GET":
            assert "Access token" in visitor.read(address(site, path))
        else:
            assert "sign in again" in words(visitor.post(address(site, path), data=form), 401)
    assert site.size() == size


def test_another_submitters_run_is_nowhere(site):
    visitor, run_id = Visitor(site.url, site.user("submitter").token), site.run["id"]
    paths = [address(site, route[4:]) for route in ALLOWED if route.startswith("GET /runs/") and "review" not in route]
    assert {visitor.get(path).status_code for path in [*paths, f"/compare?after={run_id}"]} == {404}
    assert all(run_id not in visitor.get(path).text for path in ("/", "/runs", "/compare", "/export/csv"))


def test_markup_in_what_users_supplied_is_shown_as_text(site):
    visitor, run_id = Visitor(site.url, site.admin.token), site.run["id"]
    paths = [address(site, route[4:]) for route in ALLOWED if route.startswith("GET")]
    answers = [visitor.get(path) for path in [*paths, "/", f"/compare?after={run_id}", "/draft?from=s"]]
    answers.append(visitor.send_anyway("/draft", source=json.dumps(marked_sheet("2.0.0", "mid"))))
    pages = [answer.text for answer in answers if "attachment" not in answer.headers.get("content-disposition", "")]
    assert sum("&lt;xss onx=1&gt;{{7*7}}" in page for page in pages) >= 17
    assert not any(re.search("<xss|\u202e", page) for page in pages)


def test_an_uploaded_file_is_saved_and_never_rendered(site):
    answer = Visitor(site.url, site.admin.token).get(f"/runs/{site.run['id']}/files/attachment.1")
    assert (answer.text, answer.headers["content-type"]) == (MARKUP, "application/octet-stream")
    assert answer.headers["content-disposition"].startswith("attachment")


@pytest.mark.parametrize("bad", [MARKUP, "\x00", "9" * 30, "0", "99999"])
def test_bad_input_is_never_a_fault_of_the_server_nor_markup(site, bad):
    visitor = Visitor(site.url, site.admin.token)
    token = visitor.hidden("/log", "/sign-out")
    for method, path in map(str.split, ["GET /", *ALLOWED]):
        answers = [visitor.request(method, re.sub("{.*?}", "%00%3Cxss%3E%7B", path), data=token)]
        if method == "GET" and "export" not in path:
            answers += [visitor.get(address(site, path), params={name: bad}) for name in QUERY.split()]
        elif method == "POST" and not path.endswith(("retirement", "roles")):
            fields = dict.fromkeys(FIELDS.split(), bad) | {"outcome:%00/%ff": bad}
            answers.append(visitor.post(address(site, path), data=token | fields, files={"file": (bad, b"\xff")}))
        for answer in answers:
            assert answer.status_code < 500, answer.url
            assert "<xss" not in answer.text or "attachment" in answer.headers["content-disposition"], answer.url
