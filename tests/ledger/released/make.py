"""Write the files beside this one with the release itself: `python -m tests.ledger.released.make PATH/TO/verdict`.

That is the `verdict` of commit b354992. The signing key comes from the seed 1, and protects nothing.
"""

import gzip
import json
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from ledger.storage.folder import Folder
from tests import site
from tests.ledger.test_frozen import KEYS
from tests.postgres import Postgres
from tests.site import CLEAN, MEMO, MEMO_SHEET, THIN, Process, folder_flags, ok, sheet_of

HERE = Path(__file__).parent


def tell_story(server):
    admin, approver, gone = server.admin, server.user("approver"), server.user("submitter")
    admin.register(MEMO_SHEET)
    request = json.dumps({"sheet": MEMO, "document": CLEAN, "target": "deal-1"})
    runs = [ok(admin.post("/v1/runs", content=request, headers={"idempotency-key": "released"}))]
    runs += [gone.submit(MEMO, THIN, target="deal-2"), admin.submit(MEMO, THIN), admin.submit(MEMO, CLEAN)]
    ok(approver.decide(runs[0]))
    ok(approver.decide(runs[1], "reject", reason="The cover is thin"))
    runs.append(admin.submit(MEMO, CLEAN, target="deal-2", supersedes=runs[1]["id"]))
    [token] = [token for token in ok(admin.get("/v1/tokens"))["items"] if token["principal"] == gone.id]
    ok(admin.delete(f"/v1/tokens/{token['id']}"))
    return {
        "tokens": {"admin": admin.token, "approver": approver.token, "revoked": gone.token},
        "request": request,
        "entries": admin.get("/v1/events").text,
        "checkpoint": admin.get("/v1/log/checkpoint").text,
        "list": ok(admin.get("/v1/runs"))["items"],
    }


def interrupt(server):
    """Two runs of a test session that was interrupted, which the release scores 100. The first is approved."""
    approver = server.user("approver")
    server.admin.register(sheet_of({"id": "tests", "reported": True, "match": ["*"]}))
    report = b'<testsuite name="pytest" tests="1"><testcase classname="c" name="t"/><testcase time="0"/></testsuite>'
    runs = [
        ok(server.admin.post("/v1/runs", files={"run": json.dumps({"sheet": "s", "reference": name}), "file": report}))
        for name in ("approved", "waiting")
    ]
    assert ok(approver.decide(runs[0]))["verdict"] == "honey"
    tokens = {"admin": server.admin.token, "approver": approver.token}
    return {"tokens": tokens, "checkpoint": server.admin.get("/v1/log/checkpoint").text, "list": runs}


def write(name, folder, dump, story=tell_story):
    folder.path.mkdir()
    folder.key_path.write_text(KEYS[0].private_text() + "\n")
    with Process(folder, cwd=folder.path) as server:
        expected = story(server)
    backup = folder.path.with_suffix(".db")
    subprocess.run([site.VERDICT, "backup", backup, *folder_flags(folder)], check=True, cwd=folder.path)
    files = {"data": dump(), "json": json.dumps(expected).encode()}
    for kind, data in (files | ({"backup": backup.read_bytes()} if story is tell_story else {})).items():
        (HERE / f"{name}.{kind}.gz").write_bytes(gzip.compress(data, mtime=0))


if __name__ == "__main__":
    site.VERDICT = sys.argv[1]
    with TemporaryDirectory() as scratch, Postgres() as cluster:
        lite = Folder(Path(scratch, "sqlite"))
        write("sqlite", lite, lite.sqlite_path.read_bytes)
        stopped = Folder(Path(scratch, "interrupted"))
        write("interrupted", stopped, stopped.sqlite_path.read_bytes, interrupt)
        pg_dump = "pg_dump", "--no-owner", "--no-privileges", "--inserts", cluster.url
        write("postgres", Folder(Path(scratch, "postgres"), cluster.url), lambda: cluster.run(*pg_dump).stdout)
