"""Erasure and legal holds."""

import json
import subprocess
from random import Random

from tests.postgres import find_binaries
from tests.projections.evidence.forging import period_bundle, run_bundle
from tests.site import CLEAN, MEMO, ok, refused, sheet_of

MARKER = "Xq7-private-Zk9"


def everything_stored(site):
    stored = b"".join(path.read_bytes() for path in site.folder.path.iterdir())
    if url := site.folder.database_url:
        schema = url.rpartition("search_path=")[2].split()[0].strip("'")
        stored += subprocess.run(
            [find_binaries() / "pg_dump", url, "-n", schema], capture_output=True, check=True
        ).stdout
    return stored


def is_stored(stored, text):
    return text.encode() in stored or text.encode().hex().encode() in stored


def erase(site, run):
    return site.admin.post(f"/v1/runs/{run['id']}/erasure", json={"reason": "the subject asked"})


def test_erased_text_is_nowhere_and_verdicts_and_proofs_stand(site):
    site.admin.register(sheet_of({"id": "scan", "reported": True}, {"id": "named", "expr": "name == 'x'"}))
    person, key = site.user("submitter", name=MARKER), {"idempotency-key": "k"}
    request = {"sheet": "s", "document": {"name": MARKER, "long": MARKER * 5_000}}
    files = {
        "run": json.dumps(request),
        "file": f"rule,status,detail\nscan,fail,{MARKER}",
        "attachment": (MARKER, MARKER),
    }
    run = ok(person.post("/v1/runs", files=files, headers=key))
    ok(site.admin.record(run, "scan", "pass", MARKER, detail=MARKER))
    before = ok(site.admin.decide(site.admin.report(run), "reject", reason=MARKER))
    hold = ok(site.admin.post("/v1/holds", json={"run": run["id"], "reason": MARKER}))
    ok(site.admin.post(f"/v1/holds/{hold['id']}/release", json={"reason": MARKER}))
    assert is_stored(everything_stored(site), MARKER)

    ok(erase(site, run), 201)
    ok(site.admin.post(f"/v1/principals/{person.id}/erasure", json={"reason": "left"}), 201)
    assert not is_stored(everything_stored(site), MARKER)
    after, replay = site.admin.report(run), ok(site.admin.get(f"/v1/runs/{run['id']}/replay"))
    retried = ok(person.post("/v1/runs", files=files, headers=key), 201)
    answers = [after, replay, retried, site.admin.report(run, at=run["position"]), ok(site.admin.get("/v1/holds"))]
    assert MARKER not in json.dumps(answers)
    kept = ("verdict", "score", "review", "basis", "readiness", "counts")
    assert ([after[key] for key in kept], after["erased"]) == ([before[key] for key in kept], True)
    assert (retried["receipt"], replay["erased_inputs"]) == (run["receipt"], ["document", "file", "attachment.1"])
    refused(site.admin.get(f"/v1/runs/{run['id']}/files/document"), 404, "erased")

    bundles = [run_bundle(site, run), period_bundle(site), period_bundle(site, at=run["position"])]
    assert not any(MARKER.encode() in file for bundle in bundles for file in bundle.values())
    for result in [site.verify(), *(bundle.verify(site) for bundle in bundles)]:
        assert (result.exit_code, "not re-performed" in result.stdout) == (3, True), result.output


def test_no_copy_is_left_in_the_file_whatever_is_erased_in_whatever_order(lite):
    chance = Random(1)
    runs = {f"{MARKER}-{n}-": None for n in range(150)}
    for marker in runs:
        runs[marker] = lite.admin.submit(MEMO, CLEAN | {"note": marker * chance.choice([1, 9, 60, 200, 900])})
    erased = chance.sample(sorted(runs), 110)
    for marker in erased:
        ok(erase(lite, runs[marker]))
    stored = everything_stored(lite)
    assert {marker for marker in runs if is_stored(stored, marker)} == runs.keys() - set(erased)


def test_a_hold_protects_a_run_and_the_names_in_it_until_it_is_released(lite):
    person = lite.user("submitter", name="A name")
    run = person.submit(MEMO, CLEAN)
    hold = json.loads(lite.admin.verdict("hold", "place", run["id"], "--reason", "a dispute", "--json").stdout)
    refused(erase(lite, run), 409, hold["id"])
    refused(lite.admin.post(f"/v1/principals/{person.id}/erasure", json={"reason": "left"}), 409, hold["id"])
    assert "a dispute" in lite.admin.verdict("hold", "list").stdout
    assert lite.admin.verdict("hold", "release", hold["id"], "--reason", "settled").exit_code == 0
    assert lite.admin.verdict("erase", "--user", "A name", "--reason", "left").exit_code == 0
    assert lite.verify().exit_code == 0
    assert lite.admin.verdict("erase", run["id"], "--reason", "asked").exit_code == 0
    refused(lite.admin.decide(run), 409, "erased")
