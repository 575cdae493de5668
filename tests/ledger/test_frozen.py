"""A ledger and a bundle that format 1 wrote. They are never made again: every later release must read them as they are.

The ledger has every kind of event. Its signing keys are made from the seeds 1 and 2, and protect nothing.
"""

import gzip
import json
from pathlib import Path

from ledger.tlog.notes import Signer
from tests.site import CLEAN, Site, folder_flags, ok, verdict

FROZEN = Path(__file__).with_name("format-1")
EXPECTED = json.loads((FROZEN / "expected.json").read_text())
KEYS = [Signer("example.com/frozen", bytes([seed]) * 32) for seed in (1, 2)]
TOKEN = "vlt_frozen"


def thaw(folder):
    folder.path.mkdir()
    folder.key_path.write_text("".join(f"{key.private_text()}\n" for key in KEYS))
    folder.admin_token_path.write_text(TOKEN)
    folder.sqlite_path.write_bytes(gzip.decompress((FROZEN / "ledger.db.gz").read_bytes()))
    if folder.database_url:
        assert verdict("migrate", *folder_flags(folder)).exit_code == 0


def test_it_opens_with_the_same_hashes_and_verdicts_and_takes_more(folder):
    thaw(folder)
    with Site(folder) as site:
        *kinds, last = [json.loads(line)["type"] for line in site.admin.get("/v1/events").text.splitlines()]
        assert (len(set(kinds)), last) == (17, "LedgerUpgraded")
        assert site.ledger.view().checkpoint_at(len(kinds)) == EXPECTED["checkpoint"]
        for expected in EXPECTED["reports"]:
            report = site.admin.report(expected)
            assert {key: report[key] for key in expected} == expected
        again = site.admin.post("/v1/runs", content=EXPECTED["request"], headers={"idempotency-key": "frozen"})
        assert ok(again, 201)["id"] == EXPECTED["reports"][0]["id"]
        assert site.admin.submit("loan-memo", CLEAN)["score"] == 100
        result = site.verify("--key", KEYS[0].verifier)
        assert (result.exit_code, "1 run not re-performed" in result.stdout) == (3, True), result.output


def test_its_bundle_still_verifies():
    result = verdict("verify", FROZEN / "period.zip", "--key", KEYS[0].verifier)
    assert (result.exit_code, "1 run not re-performed" in result.stdout) == (3, True), result.output
