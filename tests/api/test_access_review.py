"""Who held what, who granted it, and when each credential last wrote."""

import io
import json
import re
from datetime import timedelta

import pytest
from python_calamine import CalamineWorkbook

from ledger.commands import people, runs
from ledger.commands.drafts import read_submission
from ledger.commands.requests import Account
from ledger.domain.access import Caller
from projections.people import last_writes
from tests.api.web.visitor import Visitor, words
from tests.projections.exports.helpers import csv_rows
from tests.site import CLEAN, MEMO, MEMO_SHEET, User, ok, refused, sheet_of


def review(user, **query):
    return ok(user.get("/v1/access", params=query))


def roles_of(found, who):
    return [(row["role"], row["sheets"], row["by"]) for row in found["roles"] if row["principal"] == who.id]


def credentials_of(found, who):
    return [
        (row["kind"], row["status"], row["last_wrote"]) for row in found["credentials"] if row["principal"] == who.id
    ]


def change(admin, who, **fields):
    return ok(admin.patch(f"/v1/principals/{who.id}", json=fields))


def test_a_role_is_credited_to_whoever_granted_it_and_shown_as_it_stood(site):
    first, second = ok(site.admin.get("/v1/me"))["id"], site.user("admin")
    kim = site.user("submitter", "auditor:credit-*")
    before = site.ledger.now()
    change(second, kim, roles=["submitter", "approver:release-gate"])
    changed_at = site.size()
    change(second, kim, disabled=True)

    assert roles_of(review(site.admin, at=before), kim) == [("submitter", "*", first), ("auditor", "credit-*", first)]
    later = [("submitter", "*", first), ("approver", "release-gate", second.id)]
    for at, status in ((changed_at, "active"), (site.size(), "disabled")):
        found = review(site.admin, at=at)
        assert roles_of(found, kim) == later
        assert {row["status"] for row in found["roles"] + found["credentials"] if row["principal"] == kim.id} == {
            status
        }
    assert review(site.admin, at="2001-01-01")["roles"] == []
    assert review(site.admin)["roles"][0]["by"] == "operator"


def test_each_credential_has_its_own_last_write_as_of_the_moment(site, monkeypatch):
    monkeypatch.setattr(last_writes, "PAGE", 100)
    site.admin.register(sheet_of(*({"id": f"r{number}", "expr": "true"} for number in range(600))))
    kim = site.user("submitter", account={"issuer": "issuer", "subject": "kim"})
    expires = (site.ledger.clock() + timedelta(hours=1)).isoformat()
    spare = ok(site.admin.post("/v1/tokens", json={"principal": kim.id, "expires": expires}))
    early = kim.submit(MEMO, CLEAN)
    # The later blocks of a long command name no token, as a write through the account does not.
    long = User(site.url, spare["token"]).submit("s", {"a": 1})
    late = kim.submit(MEMO, CLEAN, supersedes=early["id"])

    def expected(account, first, second):
        return [("account", "active", account), ("token", "active", first), ("token", second, long["time"])]

    assert credentials_of(review(site.admin, at=long["position"]), kim) == expected(None, early["time"], "active")
    submission = read_submission(json.dumps({"sheet": MEMO}).encode())
    by_account = site.ledger.execute(runs.submit(site.ledger.registry, Caller(kim.id), submission)).event.time
    site.shift = timedelta(hours=2)
    assert credentials_of(review(site.admin), kim) == expected(by_account, late["time"], "expired")
    assert credentials_of(review(site.admin, at=by_account), kim)[2][1] == "active"


def test_an_invited_account_is_credited_to_the_admin_and_ended_credentials_stay_listed(lite):
    admin, kim = lite.user("admin"), lite.user("approver")
    invitation = json.loads(admin.verdict("user", "invite", kim.id, "--json").stdout)
    accept = people.accept_invitation(lite.ledger.registry, Caller(kim.id, invitation["id"]), Account("issuer", "kim"))
    linked = lite.ledger.execute(accept).event
    change(admin, kim, unlink=True)
    [token, _, account] = [row for row in review(admin)["credentials"] if row["principal"] == kim.id]
    ok(admin.delete(f"/v1/tokens/{token['id']}"))
    assert account["by"] == admin.id
    assert credentials_of(review(admin), kim) == [
        ("token", "revoked", None),
        ("invitation", "used", linked.time),
        ("account", "unlinked", None),
    ]


def test_the_changes_of_a_period(lite):
    kim = lite.user("submitter", name="Kim")
    start = lite.ledger.now()
    change(lite.admin, kim, roles=["approver:credit-*"])
    change(lite.admin, kim, roles=["approver:credit-*"], disabled=True, account={"issuer": "i", "subject": "kim"})
    change(lite.admin, kim, aliases=["kim@example.com"])
    end = lite.ledger.now()
    change(lite.admin, kim, disabled=False)
    with lite.admin.typed() as client:
        assert [(one.change, one.what, one.by_name) for one in client.access_changes(start, end).changes] == [
            ("removed", "submitter", "Administrator"),
            ("granted", "approver:credit-*", "Administrator"),
            ("disabled", "", "Administrator"),
            ("linked", "account", "Administrator"),
            ("aliased", "", "Administrator"),
        ]
        own = [one.change for one in client.access_changes(end=start).changes if one.name == "Kim"]
        assert own == ["created", "granted", "issued"]
    assert "5 changes from" in lite.admin.verdict("access", "--from", start, "--to", end).stdout
    refused(lite.admin.get("/v1/access/changes", params={"from": end, "to": start}), 422, "is after")


def test_an_auditor_of_some_sheets_learns_nothing_of_the_others(lite):
    for slug in ("credit-memo", "release-gate"):
        lite.admin.register(MEMO_SHEET | {"slug": slug})
    lite.user("approver:release-*", name="Outsider")
    both, approver = lite.user("submitter:credit-*", "submitter:release-gate", name="Both"), lite.user("approver")
    own, other = both.submit("credit-memo", CLEAN), both.submit("release-gate", CLEAN)
    ok(approver.decide(other))
    auditor = lite.user("auditor:credit-*")
    found = review(auditor)
    assert [row[:2] for row in roles_of(found, both)] == [("submitter", "credit-*")]
    assert (credentials_of(found, both)[0][2], credentials_of(found, approver)[0][2]) == (own["time"], None)
    told = (
        json.dumps(found) + auditor.get("/v1/access/changes").text + auditor.verdict("access", "--format", "csv").stdout
    )
    assert not re.findall(".{,300}(?:release|Outsider)", told)


def test_table_csv_and_workbook_agree_and_keep_names_as_text(lite, tmp_path):
    kim, gone = lite.user("auditor:credit-*", name="=HYPERLINK(1)\x1b[2J"), lite.user("author", name="Gone Person")
    ok(lite.admin.post(f"/v1/principals/{gone.id}/erasure", json={"reason": "asked"}))
    found, shown = review(lite.admin), lite.admin.verdict("access").stdout
    assert ("credit-*" in shown, "(erased)" in shown, "never" in shown, "\x1b" in shown) == (True, True, True, False)

    for name in ("access.csv", "access.XLSX"):
        assert lite.admin.verdict("access", "--at", lite.size(), "-o", tmp_path / name).exit_code == 0
    rows = csv_rows((tmp_path / "access.csv").read_bytes())
    assert [row["principal"] for row in rows] == [row["principal"] for row in found["roles"] + found["credentials"]]
    role, token = (row for row in rows if row["principal"] == kim.id)
    assert (role["name"][:3], role["sheets"], role["granted_by_name"]) == ("'=H", "credit-*", "Administrator")
    assert (token["credential"], token["status"], token["last_wrote"]) == ("token", "active", "")

    book = CalamineWorkbook.from_path(tmp_path / "access.XLSX")
    assert book.sheet_names == ["roles", "credentials", "about"]
    _, *cells = book.get_sheet_by_name("roles", load_merged_cells=False).to_python()
    assert [row[1:5] for row in cells] == [
        [row["principal"], "human", row["role"], row["sheets"]] for row in found["roles"]
    ]
    assert (cells[-1][0], cells[-2][0][:10]) == ("(erased)", "=HYPERLINK")

    changes = Visitor(lite.url, lite.admin.token).get("/access/xlsx", params={"from": "2001-01-01"})
    book = CalamineWorkbook.from_filelike(io.BytesIO(changes.content))
    _, *cells = book.get_sheet_by_name("changes", load_merged_cells=False).to_python()
    assert len(cells) == len(lite.admin.typed().access_changes().changes)


def test_the_console_shows_a_moment_and_names_a_bad_one(lite):
    lite.user("auditor:credit-*", name="Kim")
    visitor = Visitor(lite.url, lite.admin.token)
    assert "Kim Auditor credit-* Active" in visitor.read("/access")
    assert "Kim" not in visitor.read("/access", at=4)
    assert "Kim Granted auditor:credit-* Administrator" in visitor.read("/access", **{"from": "2001-01-01"})
    assert "is not a date" in words(visitor.get("/access", params={"at": "yesterday"}), 422)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (("--at", "5", "--from", "2027-01-01"), "either --at"),
        (("-o", "access.pdf"), "csv or xlsx"),
        (("--at", "31/01/2027"), "is not a date"),
    ],
)
def test_a_request_that_cannot_be_met_says_why(lite, arguments, cause):
    done = lite.admin.verdict("access", *arguments)
    assert (done.exit_code, cause in done.stderr) == (2, True)
