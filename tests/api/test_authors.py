"""Whoever wrote the work counts as its submitter, even when a shared token sent it."""

import json
from base64 import b64encode
from hashlib import sha256

import pytest

from tests.api.test_exports_audit import exceptions, token_for
from tests.api.web.visitor import Visitor, words
from tests.projections.evidence.forging import period_bundle, run_bundle
from tests.site import CLEAN, MEMO, MEMO_SHEET, ok, refused, sheet_of, verdict

ALIAS = "dana.dev@example.com"


@pytest.fixture
def team(lite):
    lite.ci = lite.user("submitter", kind="service")
    lite.dana, lite.other = lite.user("approver", name="Dana", aliases=[ALIAS]), lite.user("approver")
    return lite


def send(site, sheet=MEMO, **fields):
    return site.ci.post("/v1/runs", json={"sheet": sheet, "document": CLEAN, **fields})


def test_an_author_cannot_approve_what_a_shared_token_sent(team, tmp_path):
    (memo := tmp_path / "memo.json").write_text(json.dumps(CLEAN))
    run = json.loads(team.ci.verdict("submit", MEMO, memo, "--author", ALIAS, "--json").stdout)
    assert run["authors"] == [{"id": team.dana.id, "name": "Dana"}]
    size = team.size()
    refused(team.dana.decide(run), 403, "whoever is an author of a run cannot approve it")
    assert team.size() == size
    assert ok(team.other.decide(run))["verdict"] == "honey"
    assert team.verify().exit_code == 0
    for bundle in (run_bundle(team, run), period_bundle(team), period_bundle(team, sheet=MEMO)):
        assert bundle.verify(team).exit_code == 0
        assert json.loads(bundle["reports.jsonl"])["authors"] == run["authors"]
        assert b'"part":"aliases"' not in bundle["content.jsonl"]


@pytest.mark.parametrize("spelling", ["{id}", ALIAS.upper(), f" {ALIAS}\n", f"Dev, Dana <{ALIAS}>"])
def test_an_author_is_found_as_tools_write_one_and_counted_once(team, spelling):
    report = team.ci.typed().submit(MEMO, CLEAN, authors=[spelling.format(id=team.dana.id), ALIAS])
    assert [author.id for author in report.authors] == [team.dana.id]


@pytest.mark.parametrize("unknown", ["nobody@example.com", "Dana", "", "operator"])
def test_an_unknown_author_is_refused_and_appends_nothing(team, unknown):
    size = team.size()
    problem = refused(
        send(team, authors=[ALIAS, unknown]), 422, f"{unknown!r} is neither a principal's id nor an alias"
    )
    assert (problem["field"], team.size()) == ("authors", size)


def test_the_owner_of_a_service_that_is_an_author_is_one_too(team):
    added = team.admin.verdict(
        "user", "add", "Bot", "--service", "--owner", "Dana", "--alias", "bot@example.com", "--json"
    )
    run = ok(send(team, authors=["bot@example.com"]))
    assert [author["id"] for author in run["authors"]] == [json.loads(added.stdout)["id"], team.dana.id]
    refused(team.dana.decide(run), 403, "author")


def test_an_author_neither_settles_nor_has_a_decision_relayed(team):
    team.admin.register(sheet_of({"id": "seen", "checklist": True}, approval={"allow_relay": True}))
    run = ok(send(team, "s", authors=[ALIAS]))
    refused(team.dana.record(run, "seen", "pass"), 403, "whoever is an author of a run cannot settle")
    run = ok(team.other.record(run, "seen", "pass"))
    refused(team.user("relay", kind="service").decide(run, on_behalf_of=team.dana.id), 403, "author")
    hers = team.user("relay", kind="service", owner=team.dana.id)
    refused(hers.decide(run, on_behalf_of=team.other.id), 403, "its owner's")


def test_being_named_gives_no_right_to_the_run(team):
    named = team.user("submitter")
    run = ok(send(team, authors=[named.id]))
    refused(named.get(f"/v1/runs/{run['id']}"), 404)
    refused(named.post("/v1/runs", json={"sheet": MEMO, "document": CLEAN, "supersedes": run["id"]}), 404)


def test_sending_the_same_work_again_sheds_no_author(team):
    first = ok(send(team, authors=[ALIAS], target="main", reference="a"))
    again = ok(send(team, supersedes=first["id"], target="main", reference="a"))
    refused(team.dana.decide(again), 403, "author")
    assert ok(send(team, supersedes=again["id"], target="main", reference="b"))["authors"] == []
    assert team.verify().exit_code == 0


def test_a_sheet_can_insist_on_authors(team, tmp_path):
    sheet = MEMO_SHEET | {"slug": "strict", "approval": {"require_authors": True}}
    team.admin.register(sheet)
    refused(send(team, "strict"), 422, "approval.require_authors")
    lines = [{"run": {"sheet": "strict", "document": CLEAN, "authors": authors}} for authors in ([], [ALIAS])]
    without, named = ok(team.ci.post("/v1/batches", json=lines))["items"]
    assert (without["problem"]["field"], named["verdict"]) == ("authors", "pending")
    refused(team.admin.post("/v1/sheets", json=sheet | {"version": "1.0.1", "approval": {}}), 422, "approval")

    (tmp_path / "sheet.json").write_text(json.dumps(sheet)), (tmp_path / "memo.json").write_text(json.dumps(CLEAN))
    assert verdict("check", tmp_path / "sheet.json", tmp_path / "memo.json").exit_code == 0


def test_exceptions_take_an_author_for_a_submitter(team):
    author = team.user("author", "approver", "admin")
    author.register(sheet_of({"id": "seen", "checklist": True}, approval={"allow_self": True}))
    run = ok(author.decide(ok(author.record(ok(send(team, "s", authors=[author.id])), "seen", "pass"))))
    assert run["self_approved"]
    ok(token_for(author, team.other).decide(ok(send(team, authors=[author.id]))))
    found = {item["kind"]: item["detail"] for item in exceptions(team.admin)}
    assert {"own_rules", "self_settled", "submitter_issued_token"} <= found.keys()
    assert found["self_approval"] == "approved a run of which they are an author"


def test_an_alias_names_one_principal_until_it_is_taken_away(team):
    refused(team.admin.patch(f"/v1/principals/{team.other.id}", json={"aliases": [ALIAS.upper()]}), 409, team.dana.id)
    refused(team.admin.post("/v1/principals", json={"name": "x", "aliases": [team.dana.id]}), 409, "already names")
    for bad in ([""], ["a\nb"], ["a" * 321], list(map(str, range(101)))):
        refused(team.admin.patch(f"/v1/principals/{team.other.id}", json={"aliases": bad}), 422, "aliases")
    refused(team.dana.patch(f"/v1/principals/{team.dana.id}", json={"aliases": []}), 403, "admin")

    assert ok(team.admin.patch(f"/v1/principals/{team.dana.id}", json={"roles": ["approver"]}))["aliases"] == [ALIAS]
    assert team.admin.verdict("user", "set", "Dana", "--no-aliases").exit_code == 0
    refused(send(team, authors=[ALIAS]), 422)
    assert ALIAS in team.admin.verdict("user", "set", team.other.id, "--alias", ALIAS).stdout
    assert ok(send(team, authors=[ALIAS]))["authors"][0]["id"] == team.other.id


def test_the_console_gives_aliases_and_takes_and_shows_authors(team):
    admin, home = Visitor(team.url, team.admin.token), f"/people/{team.other.id}"
    assert "also known as a@example.com, b" in words(
        admin.send_form(home, f"{home}/aliases", aliases="A@example.com\r\n\r\nb")
    )
    words(admin.send_form(home, f"{home}/aliases", aliases=ALIAS), 409)
    upload = {"file": ("memo.json", json.dumps(CLEAN))}
    page = admin.send_form("/submit", "/submit", upload, sheet=MEMO, authors=f"{ALIAS}\r\nb\r\n")
    assert "written by Dana, approver" in words(page)
    for command in ("show", "replay"):
        assert "Dana, approver" in team.admin.verdict(command, page.url.path.rpartition("/")[2]).stdout


def test_erasing_a_person_leaves_no_alias_and_no_digest_of_one(site, caplog):
    site.ci, dana = site.user("submitter", kind="service"), site.user("approver", aliases=["former@example.com"])
    path, change = f"/v1/principals/{dana.id}", {"json": {"aliases": [ALIAS]}, "headers": {"idempotency-key": "k"}}
    ok(site.admin.patch(path, **change))
    ok(site.admin.patch(path, json={"roles": ["approver", "auditor"]}))
    run = ok(send(site, authors=[ALIAS]))
    ok(site.admin.post(f"{path}/erasure", json={"reason": "asked"}))

    refused(send(site, authors=[ALIAS]), 422, "neither")
    refused(dana.decide(run), 403, "author")
    assert site.admin.report(run)["authors"] == [{"id": dana.id, "name": None}]
    kept = (site.admin.patch(path, **change).text + site.admin.get("/v1/principals").text + caplog.text).encode()
    with site.ledger.database.session() as session:
        for table in site.ledger.database.table_names():
            cells = (cell for row in session.rows(f"SELECT * FROM {table}") for cell in row)
            kept += b"".join(cell if isinstance(cell, bytes) else str(cell).encode() for cell in cells)
    kept += b"".join(file.read_bytes() for file in site.folder.path.iterdir() if file.is_file())
    for alias in (ALIAS.encode(), b"former@example.com"):
        digest = sha256(alias).digest()
        assert not [form for form in (alias, digest, digest.hex().encode(), b64encode(digest)) if form in kept]
    assert (run_bundle(site, run).verify(site).exit_code, site.verify().exit_code) == (0, 0)
