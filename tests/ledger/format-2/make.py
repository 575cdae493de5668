"""How the files beside this one were made, once. They are never made again: later releases must read them as they are.

The story starts from the frozen ledger of format 1, and has every kind of event after the upgrade but the first.
"""

import gzip
import json
from datetime import timedelta
from pathlib import Path
from tempfile import TemporaryDirectory

from ledger.commands import people
from ledger.commands.requests import Account
from ledger.domain.access import Caller
from ledger.storage.folder import Folder
from sheets import library
from tests.ledger.test_frozen import thaw
from tests.releasing import Team, release_sheet, scan
from tests.signing import Passkey, enrol, signed
from tests.site import Site, folder_flags, ok, verdict

HERE = Path(__file__).parent
WHY = "For the record"
SKIPPING = (
    '<testsuite><testcase classname="t" name="a"/><testcase classname="t" name="b"><skipped/></testcase></testsuite>'
)


def do(user, *arguments):
    result = user.verdict(*arguments, "--json")
    assert result.exit_code in (0, 1) and result.stdout, result.output
    return json.loads(result.stdout)


def operate(folder, *arguments):
    result = verdict(*arguments, *folder_flags(folder))
    assert result.exit_code == 0, result.output


def releases(site):
    """Waivers, added reports, authors, cautions and signatures, under the sheet `release`."""
    team = Team(site, release_sheet(slug="release"))
    writer = site.user("auditor:release", name="A developer")
    do(site.admin, "user", "set", writer.id, "--alias", "developer@example.com")
    flagged = team.build("a constant", ("a password", "keys.py", "secret"), sheet="release")
    team.waive(flagged)
    team.waive(flagged, "accepted_risk", rule="sql", subject="app.py")
    ok(team.ann.decide(team.ann.report(flagged), "reject", reason=WHY))
    again = team.build(
        ("a password", "keys.py", "secret"),
        sheet="release",
        supersedes=flagged["id"],
        authors=["developer@example.com"],
    )
    last = team.build(
        ("a password", "keys.py", "secret"), sheet="release", supersedes=again["id"], labels={"team": "shop"}
    )
    ok(team.ci.post(f"/v1/runs/{last['id']}/reports", files={"file": scan()}))
    signed(enrol(team.bob), last, reason=WHY)
    with team.bob.typed() as client:
        client.add_key((passkey := Passkey()).line, passkey, team.bob.key)
        client.remove_key(team.bob.key.line, passkey)
    signed(team.bob, team.build(sheet="release", target="till"), key=passkey)
    do(site.admin, "user", "key", "reset", team.bob.id, "--reason", WHY)
    erased = team.build("a secret of its own", sheet="release", target="gone")
    ok(team.revoke(team.waive(erased), by=team.ann))
    do(site.admin, "erase", erased["id"], "--reason", WHY)
    do(
        site.admin,
        "hold",
        "release",
        do(site.admin, "hold", "place", last["id"], "--reason", WHY)["id"],
        "--reason",
        WHY,
    )
    return team, last


def documents(site, team, scratch):
    """Every sample of the library, a reviewed change of rules, an excuse and an incomplete run."""
    for name in library.names():
        (folder := scratch / name).mkdir()
        for filename, data in library.files(name).items():
            (folder / filename).write_bytes(data.replace(f"slug: {name}\n".encode(), f"slug: new-{name}\n".encode()))
        do(site.admin, "sheet", "add", folder / "sheet.yaml")
        for sample in sorted(folder.iterdir()):
            if sample.name != "sheet.yaml":
                team.ci.verdict("submit", f"new-{name}", sample, "--target", sample.stem)
    tests = {"slug": "new-tests", "approval": {"changes": 1}, "eval_spec": {"rules": [{"id": "t", "reported": True}]}}
    site.admin.register(tests | {"version": "1.0.0"})
    site.admin.register(tests | {"version": "1.1.0", "headline": "readiness"})
    do(team.ann, "sheet", "accept", "new-tests@1.1.0", "--reason", WHY)
    do(site.admin, "sheet", "retire", "new-tests@1.0.0")
    skipping = team.send(SKIPPING, sheet="new-tests")
    ok(team.ann.decide(ok(team.ann.record(skipping, "t", "not_applicable", WHY, subject="b")), reason=WHY))
    team.send(SKIPPING, sheet="new-tests", target="killed", tool_exit=137)


def newcomer(site):
    person, expires = site.user("approver:new-*", name="A newcomer"), site.ledger.clock() + timedelta(hours=1)
    invitation = {"principal": person.id, "expires": expires.isoformat(), "invitation": True}
    invited = Caller(person.id, ok(site.admin.post("/v1/tokens", json=invitation))["id"])
    site.ledger.execute(people.accept_invitation(site.ledger.registry, invited, Account("issuer", "subject")))
    do(site.admin, "token", "revoke", ok(site.admin.post("/v1/tokens", json={"principal": person.id}))["id"])
    do(site.admin, "user", "set", person.id, "--disable")
    do(site.admin, "erase", "--user", person.id, "--reason", WHY)


def mishaps(folder, scratch):
    """A restore that loses an entry, a clock that is two days fast, and a new key."""
    operate(folder, "backup", scratch / "backup.db")
    with Site(folder) as site:
        site.user(name="Lost in the restore")
    operate(folder, "restore", scratch / "backup.db", "--replace")
    operate(folder, "record-restore", "--reason", WHY)
    with Site(folder) as site:
        site.shift = timedelta(days=2)
        site.admin.submit("new-invoice", {"number": "dated ahead"})
    operate(folder, "correct-clock", "--reason", WHY)
    operate(folder, "rotate-key")


def freeze(site, run):
    bundles = {
        "period": "/v1/exports/runs?format=bundle",
        "sheets": "/v1/exports/runs?format=bundle&sheet=new-*",
        "run": f"/v1/runs/{run['id']}/bundle",
    }
    for name, route in bundles.items():
        (HERE / f"{name}.zip").write_bytes(site.admin.get(route).raise_for_status().content)
    kept = "id", "position", "basis", "verdict", "review", "score", "scoring_version"
    reports = map(site.admin.report, ok(site.admin.get("/v1/runs?limit=1000"))["items"])
    expected = {
        "checkpoint": site.admin.get("/v1/log/checkpoint").text,
        "keys": site.folder.key_path.read_text(),
        "reports": [{key: report[key] for key in kept} for report in reports],
    }
    (HERE / "expected.json").write_text(json.dumps(expected, indent=1) + "\n")


with TemporaryDirectory() as temporary:
    scratch = Path(temporary)
    thaw(folder := Folder(scratch / "data"))
    with Site(folder) as site:
        team, run = releases(site)
        documents(site, team, scratch)
        newcomer(site)
    mishaps(folder, scratch)
    with Site(folder) as site:
        freeze(site, run)
    operate(folder, "backup", scratch / "frozen.db")
    (HERE / "ledger.db.gz").write_bytes(gzip.compress((scratch / "frozen.db").read_bytes(), mtime=0))
