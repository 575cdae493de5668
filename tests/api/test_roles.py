"""Every route against every role. A route that is added without a row fails the first test."""

from itertools import product

import httpx
import pytest

from api.http.openapi import operations
from api.http.router import api_router
from tests.signing import enrol
from tests.site import CLEAN, MEMO, MEMO_SHEET, THIN, User, ok, refused

ROLES = ["admin", "author", "submitter", "approver", "auditor", "relay", "gate", "none"]
ANYONE = " ".join(ROLES)
RUNS, SHEETS, PEOPLE = "submitter approver auditor", "author submitter approver auditor", "admin auditor"
REASON = {"reason": "why not"}
WAIVER = {"kind": "accepted_risk", "expires": "9d", **REASON}

TABLE = {
    "POST /v1/runs": ("submitter", {"sheet": MEMO}),
    "POST /v1/batches": ("submitter", {"run": {"sheet": MEMO}}),
    "GET /v1/runs": (RUNS, None),
    "GET /v1/inbox": (RUNS, None),
    "GET /v1/runs/{id}": (RUNS, None),
    "GET /v1/runs/{id}/replay": (RUNS, None),
    "GET /v1/runs/{id}/files/{part}": (RUNS, None),
    "GET /v1/runs/{id}/bundle": (RUNS, None),
    "GET /v1/runs/{id}/pdf": (RUNS, None),
    "POST /v1/runs/{id}/reports": ("submitter", None),
    "POST /v1/runs/{id}/outcomes": ("submitter approver", {"outcomes": [{"rule": "schema", "status": "pass"}]}),
    "POST /v1/runs/{id}/approvals": ("approver", {"decision": "reject", "basis": "{basis}", **REASON}),
    "POST /v1/runs/{id}/erasure": ("admin", REASON),
    "GET /v1/comparisons?before={id}&after={id}": (RUNS, None),
    "GET /v1/history?target=x": (RUNS, None),
    "GET /v1/exports/runs?format=csv": (RUNS, None),
    "GET /v1/exports/runs?format=bundle": ("auditor", None),
    "GET /v1/samples?seed=s&size=1": (RUNS, None),
    "GET /v1/exceptions": (RUNS, None),
    "POST /v1/backtests": (SHEETS, MEMO_SHEET),
    "POST /v1/waivers": (RUNS, {"run": "{thin}", "rule": "{rule}", **WAIVER}),
    "GET /v1/waivers": (RUNS, None),
    "GET /v1/waivers/{id}": (RUNS, None),
    "POST /v1/waivers/{id}/approvals": ("approver", {"decision": "approve"}),
    "POST /v1/waivers/{id}/revocation": (RUNS, REASON),
    f"GET /v1/gate?sheet={MEMO}&reference=r": (f"gate {RUNS}", None),
    "GET /v1/controls": (RUNS, None),
    "GET /v1/stats": (RUNS, None),
    "POST /v1/sheets": ("author", MEMO_SHEET),
    "GET /v1/sheets": (SHEETS, None),
    "GET /v1/sheets/{sheet}": (SHEETS, None),
    "GET /v1/sheets/{sheet}/review": (SHEETS, None),
    "POST /v1/sheets/{sheet}/approvals": ("approver", {"decision": "accept", "basis": "{basis}"}),
    "POST /v1/sheets/{sheet}/retirement": ("author", None),
    "GET /v1/me": (ANYONE, None),
    "GET /v1/me/keys": (ANYONE, None),
    "POST /v1/me/keys": (ANYONE, None),
    "POST /v1/me/keys/removal": (ANYONE, None),
    "GET /v1/principals/{id}/keys": (PEOPLE, None),
    "POST /v1/principals/{id}/keys/reset": ("admin", REASON),
    "POST /v1/principals": ("admin", {"name": "new"}),
    "GET /v1/principals": (PEOPLE, None),
    "PATCH /v1/principals/{id}": ("admin", {"roles": []}),
    "POST /v1/principals/{id}/erasure": ("admin", REASON),
    "GET /v1/access": (PEOPLE, None),
    "GET /v1/access/changes": (PEOPLE, None),
    "GET /v1/exports/access?format=csv": (PEOPLE, None),
    "POST /v1/tokens": ("admin", {"principal": "{principal}"}),
    "GET /v1/tokens": (PEOPLE, None),
    "DELETE /v1/tokens/{id}": ("admin", None),
    "POST /v1/holds": ("admin", {"run": "{run}", **REASON}),
    "GET /v1/holds": (PEOPLE, None),
    "POST /v1/holds/{id}/release": ("admin", REASON),
    "GET /v1/events": ("auditor", None),
    "GET /v1/log/key": (ANYONE, None),
    "GET /v1/log/keys": (ANYONE, None),
    "GET /v1/log/checkpoint": (ANYONE, None),
    "GET /v1/log/proof/{position}": (ANYONE, None),
    "GET /v1/log/consistency?from=1": (ANYONE, None),
    "GET /v1/notices": (PEOPLE, None),
    "GET /metrics": (PEOPLE, None),
}


def test_the_table_has_every_route():
    assert {route.partition("?")[0] for route in TABLE} == {
        f"{endpoint.method} {endpoint.path}" for endpoint in operations(api_router())
    }


def holder(site, role, pattern):
    grants = {"none": [], "admin": ["admin"]}.get(role, [f"{role}:{pattern}"])
    return site.user(*grants, kind="service" if role == "relay" else "human")


OF_SHEETS = [route for route, (allowed, _) in TABLE.items() if route.startswith("POST") and allowed != "admin"]
"""These are tried with roles for one sheet too. `test_no_route_leaks.py` tries every route from outside its scope."""


@pytest.mark.parametrize(("route", "pattern"), [*product(TABLE, ["*"]), *product(OF_SHEETS, [MEMO])])
def test_only_the_named_roles_get_through_and_the_others_append_nothing(lite, route, pattern):
    users = {role: holder(lite, role, pattern) for role in ROLES}
    run = users["submitter"].submit(MEMO, CLEAN)
    spare = ok(lite.admin.post("/v1/principals", json={"name": "spare"}))
    hold = ok(lite.admin.post("/v1/holds", json={"run": lite.admin.submit(MEMO)["id"], **REASON}))
    thin = users["submitter"].submit(MEMO, THIN)
    finding = {"run": thin["id"], "rule": thin["findings"][0]["rule"]}
    method, path = route.split()
    ids = {"principals": spare["id"], "tokens": spare["token_id"], "holds": hold["id"], "waivers": "{waiver}"}
    path = path.format(
        id=ids.get(f"{path}/".split("/")[2], run["id"]), part="document", sheet=f"{MEMO}@1.0.0", position=1
    )
    allowed, body = TABLE[route]
    values = {"{basis}": run["basis"], "{run}": run["id"], "{principal}": spare["id"]}
    values |= {"{thin}": thin["id"], "{rule}": finding["rule"]}
    body = body and {key: values.get(str(value), value) for key, value in body.items()}
    if route == "POST /v1/sheets/{sheet}/approvals":
        for version in ("1.1.0", "1.2.0"):
            lite.admin.register(MEMO_SHEET | {"version": version, "approval": {"changes": 1}})
        path = path.replace("1.0.0", "1.2.0")
        body["basis"] = ok(lite.admin.get(path.replace("approvals", "review")))["basis"]
    if route.endswith("/keys/reset"):
        enrol(User(lite.url, spare["token"], spare["id"]))

    size = lite.size()
    refused(httpx.request(method, lite.url + path, json=body, verify=False), 401)
    for role in set(ROLES) - set(allowed.split()):
        refused(users[role].request(method, path, json=body), 403)
    assert lite.size() == size
    if route.startswith("POST /v1/me/keys"):  # It takes a signature, and no role.
        refused(users["none"].request(method, path, json={"key": "none"}), 422, "not an OpenSSH public key")
        return
    if route.endswith("/reports"):  # The role lets the report through, as far as the sheet.
        refused(users["submitter"].request(method, path, files={"file": b"<testsuite/>"}), 422, "takes none")
        return
    for role in allowed.split():
        own = path
        if "{waiver}" in path:
            requester = users["auditor" if path.endswith("approvals") else role]
            own = path.format(waiver=ok(requester.post("/v1/waivers", json=finding | WAIVER))["id"])
        response = users[role].request(method, own, json=body)
        assert response.is_success, (role, response.text)
