"""What the API makes of careless, repeated and racing requests."""

import json
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import pytest

from ledger.domain.times import format_time, system_clock
from tests.site import CLEAN, MEMO, MEMO_SHEET, Site, User, ok, refused, sheet_of

RUN = {"sheet": MEMO, "document": CLEAN}
BAD_RUNS = [
    (b"", 400, "JSON"),
    (b'{"sheet":"a","sheet":"b"}', 400, "'sheet' is repeated"),
    (b'{"sheet":"s","document":{"deep":[{"k":1,"k":2}]}}', 400, "'k' is repeated"),
    (b'{"sheet":"s","document":NaN}', 400, "NaN"),
    (b'{"sheet":"s","document":' + b"[" * 20_000 + b"]" * 20_000 + b"}", 422, "100 levels"),
    (b"[]", 422, "object"),
    ({}, 422, "sheet: is required"),
    ({"sheet": "s", "actor": "someone"}, 422, "actor: is not a known field"),
    ({"sheet": MEMO[:-1]}, 404, f"did you mean '{MEMO}'"),
    ({"sheet": "s@2.0.0"}, 404, "no version"),
    ({"sheet": "s@new"}, 422, "version"),
    ({"sheet": "s", "target": "a\nb"}, 422, "target: holds the control character"),
    ({"sheet": "s", "reference": "x" * 2_001}, 422, "2,000"),
    ({"sheet": "s", "labels": {str(n): "" for n in range(21)}}, 422, "20 labels"),
    ({"sheet": "s", "labels": {str(n) + "é" * 1_900: "é" * 2_000 for n in range(20)}}, 422, "65,535"),
    ({"sheet": "s", "blocked": " "}, 422, "blocked"),
    ({"sheet": "s", "supersedes": "\0"}, 404, "no run"),
    ({"sheet": "s", "subjects": [str(n) for n in range(200_001)]}, 422, "200,000"),
    ({"sheet": "s", "outcomes": [{"rule": "scna", "status": "pass"}]}, 422, "outcomes[0].rule"),
    ({"sheet": "s", "outcomes": [{"rule": "scan", "status": "ok"}]}, 422, "outcomes[0].status"),
    ({"sheet": "s", "outcomes": [{"rule": "scan"}]}, 422, "outcomes[0].status"),
    ({"sheet": "s", "outcomes": [{"rule": "scan", "status": "pass"}] * 2}, 422, "twice"),
    (
        {"sheet": "s", "outcomes": [{"rule": "scan", "status": "pass", "subchecks": {"a": "pass"}}]},
        422,
        "not_evaluated",
    ),
    ({"sheet": "s", "outcomes": [{"rule": "scan", "subchecks": {"c": "pass"}}]}, 422, "no sub-check"),
    ({"sheet": "s", "blocked": "wall", "outcomes": [{"rule": "scan", "status": "pass"}]}, 422, "blocked"),
    ({"sheet": MEMO, "outcomes": [{"rule": "dscr_gate", "status": "pass"}]}, 422, "engine"),
]


def test_a_bad_run_is_refused_with_its_cause_and_appends_nothing(site):
    site.admin.register(sheet_of({"id": "scan", "reported": True, "subchecks": ["a", "b"]}))
    size = site.size()
    for body, status, saying in BAD_RUNS:
        refused(
            site.admin.post("/v1/runs", content=body if isinstance(body, bytes) else json.dumps(body)), status, saying
        )
    assert site.size() == size


def test_a_repeated_key_cannot_turn_a_rejection_into_an_approval(lite):
    run = lite.admin.submit(MEMO, CLEAN)
    body = f'{{"decision":"reject","decision":"approve","basis":"{run["basis"]}"}}'
    refused(lite.user("approver").post(f"/v1/runs/{run['id']}/approvals", content=body), 400, "'decision'")


@pytest.mark.parametrize(
    ("path", "status"),
    [
        ("/v1/runs?verdcit=honey", 422),
        ("/v1/runs?verdict=honey&verdict=jelly", 422),
        ("/v1/runs?target=%00", 422),
        ("/v1/runs?target=%ff", 400),
        ("/v1/runs?from=01/02/2027", 422),
        ("/v1/runs?at=999", 422),
        ("/v1/runs?limit=0", 422),
        ("/v1/runs/%00", 404),
        ("/v1/events?after=999", 422),
        ("/v1/events?limit=10001", 422),
        ("/v1/log/proof/0", 404),
        ("/v1/log/proof/x", 422),
        ("/v1/log/consistency?from=0", 422),
        ("/v1/log/consistency?from=2&to=1", 422),
        ("/v1/nothing", 404),
    ],
)
def test_a_bad_query_is_refused(lite, path, status):
    refused(lite.admin.get(path), status)


def test_numbers_never_pass_through_a_float_and_the_document_is_kept_as_sent(site):
    site.admin.register(sheet_of({"id": "gate", "expr": "zz >= 1.20"}))
    for value, score in (("1.19999999999999999999", 0), ('"NaN"', 0), ('"1.3"', 0), ("1.20", 100)):
        document = '{"zz":%s,\n "a":1e2,"b":-0.0}' % value  # noqa: UP031
        run = ok(site.admin.post("/v1/runs", content=f'{{"sheet":"s","document":{document}}}'))
        assert run["score"] == score
        assert site.admin.get(f"/v1/runs/{run['id']}/files/document").text == document


def test_nul_and_the_longest_identifiers_jam_nothing(site):
    long = "".join(chr(0x10000 + 7 * n * n % 0xD000) for n in range(2_000))
    run = site.user("submitter").submit(MEMO, CLEAN, target=long, reference=long)
    assert ok(site.admin.decide(run, "reject", reason="a\0b"))["approvals"][0]["reason"] == "a\0b"
    assert [item["id"] for item in ok(site.admin.get("/v1/runs", params={"target": long}))["items"]] == [run["id"]]
    assert site.verify().exit_code == 0


def test_of_twenty_racing_registrations_one_wins(site):
    sheets = [sheet_of({"id": f"rule{number}", "checklist": True}) for number in range(20)]
    with ThreadPoolExecutor(20) as pool:
        statuses = list(pool.map(lambda sheet: site.admin.post("/v1/sheets", json=sheet).status_code, sheets))
    assert sorted(statuses) == [201] + [409] * 19
    assert [json.loads(line)["position"] for line in site.admin.get("/v1/events").text.splitlines()] == [1, 2, 3, 4, 5]


def test_a_version_never_changes_and_a_patch_changes_only_prose(lite):
    assert lite.admin.post("/v1/sheets", content=json.dumps(MEMO_SHEET, indent=4, sort_keys=True)).status_code == 200
    refused(lite.admin.post("/v1/sheets", json=MEMO_SHEET | {"name": "Other"}), 409, "version")
    ok(lite.admin.post("/v1/sheets", json=MEMO_SHEET | {"name": "Other", "version": "1.0.1"}), 201)
    refused(
        lite.admin.post("/v1/sheets", json=MEMO_SHEET | {"version": "1.0.2", "approval": {"quorum": 2}}), 422, "minor"
    )


def test_a_retry_gets_the_first_answer_whatever_has_happened_since(folder):
    key = {"idempotency-key": "once"}
    with Site(folder) as site:
        site.admin.register(MEMO_SHEET)
        first = ok(site.admin.post("/v1/runs", json=RUN, headers=key), 201)
        ok(site.user("approver").decide(first))
        other = site.user("submitter")
        assert ok(other.post("/v1/runs", json=RUN, headers=key), 201)["id"] != first["id"]
        ok(site.admin.post(f"/v1/sheets/{MEMO}@1.0.0/retirement"))
    with Site(folder) as site:
        size = site.size()
        assert ok(site.admin.post("/v1/runs", json=RUN, headers=key), 201) == first
        refused(site.admin.post("/v1/runs", json=RUN | {"target": "x"}, headers=key), 422, "Idempotency-Key")
        assert site.size() == size


def test_racing_retries_append_once(site):
    with ThreadPoolExecutor(12) as pool:
        answers = list(
            pool.map(
                lambda _: ok(site.admin.post("/v1/runs", json=RUN, headers={"idempotency-key": "k"}), 201), range(12)
            )
        )
    assert answers == [answers[0]] * 12
    assert site.size() == 4 + 9


def test_a_retry_of_a_form_may_use_another_boundary_and_one_of_a_principal_has_no_token(lite):
    key = {"idempotency-key": "form"}
    files = [("run", (None, json.dumps(RUN))), ("attachment", ('a"\u202e.txt', b"\xff\x00"))]
    first, second = (ok(lite.admin.post("/v1/runs", files=files, headers=key), 201) for _ in range(2))
    assert first == second
    download = lite.admin.get(f"/v1/runs/{first['id']}/files/attachment.1")
    assert (download.content, download.headers["content-disposition"][:11]) == (b"\xff\x00", "attachment;")
    made, again = (
        ok(lite.admin.post("/v1/principals", json={"name": "x"}, headers={"idempotency-key": "p"}), 201)
        for _ in range(2)
    )
    assert made == again | {"token": made["token"]}
    assert "token" not in again


def test_a_token_stops_when_it_expires_is_revoked_or_its_principal_is_disabled(lite):
    tomorrow = format_time(system_clock() + timedelta(days=1))
    expiring, revoked, disabled = (
        lite.user("submitter", expires=tomorrow),
        lite.user("submitter"),
        lite.user("submitter"),
    )
    [token] = [token for token in ok(lite.admin.get("/v1/tokens"))["items"] if token["principal"] == revoked.id]
    ok(lite.admin.delete(f"/v1/tokens/{token['id']}"))
    ok(lite.admin.patch(f"/v1/principals/{disabled.id}", json={"disabled": True}))
    link = ok(lite.admin.post("/v1/tokens", json={"principal": revoked.id, "link": True, "expires": tomorrow}))
    refused(User(lite.url, link["token"]).get("/v1/me"), 401)
    expiring.submit(MEMO, CLEAN)
    lite.shift = timedelta(days=2)
    for user, saying in ((expiring, "expired"), (revoked, "revoked"), (disabled, "disabled")):
        refused(user.get("/v1/runs"), 401, saying)
        refused(user.post("/v1/runs", json=RUN), 401, saying)
    assert lite.verify().exit_code == 0


def test_the_last_admin_cannot_step_down(lite):
    me = ok(lite.admin.get("/v1/me"))["id"]
    refused(lite.admin.patch(f"/v1/principals/{me}", json={"roles": ["auditor"]}), 409, "only admin")


def test_entries_hold_no_free_text(lite):
    lite.admin.register(sheet_of({"id": "scan", "label": "SECRET", "reported": True}))
    run = lite.user("submitter", name="SECRET").submit(
        "s", "SECRET", outcomes=[{"rule": "scan", "status": "fail", "detail": "SECRET"}]
    )
    ok(lite.admin.decide(run, "reject", reason="SECRET"))
    assert "SECRET" not in lite.admin.get("/v1/events").text


@pytest.mark.parametrize("path", ["/healthz", "/readyz", "/", "/v1/me", "/v1/exports/runs?format=csv", "/v1/nothing"])
def test_head_is_answered_as_get_is_but_without_a_body(lite, path):
    head, whole = lite.admin.head(path), lite.admin.get(path)
    assert (head.status_code, head.headers["content-type"]) == (whole.status_code, whole.headers["content-type"])
    assert whole.content and not head.content
