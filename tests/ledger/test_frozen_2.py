"""A ledger and bundles that format 2 wrote under scoring version 2. Every later release must read them as they are."""

import gzip
import json
from pathlib import Path

import pytest

from ledger.domain.events import EVENTS
from tests.ledger.test_frozen import KEYS, TOKEN
from tests.site import CLEAN, Site, folder_flags, verdict

FROZEN = Path(__file__).with_name("format-2")
EXPECTED = json.loads((FROZEN / "expected.json").read_text())


def test_it_has_every_kind_of_event_opens_with_the_same_hashes_and_verdicts_and_takes_more(folder):
    folder.path.mkdir()
    folder.key_path.write_text(EXPECTED["keys"])
    folder.admin_token_path.write_text(TOKEN)
    folder.sqlite_path.write_bytes(gzip.decompress((FROZEN / "ledger.db.gz").read_bytes()))
    if folder.database_url:
        assert verdict("migrate", *folder_flags(folder)).exit_code == 0
    with Site(folder) as site:
        assert site.admin.get("/v1/log/checkpoint").text == EXPECTED["checkpoint"]
        first, *kinds = [json.loads(entry)["type"] for page in site.ledger.view().pages() for entry in page]
        assert {first, *kinds[kinds.index("LedgerUpgraded") :]} == {kind.__name__ for kind in EVENTS}
        for expected in EXPECTED["reports"]:
            report = site.admin.report(expected)
            assert {key: report[key] for key in expected} == expected
        assert site.admin.submit("loan-memo", CLEAN)["score"] == 100
        result = site.verify("--key", KEYS[0].verifier, "--json")
        assert [line[:52] for line in json.loads(result.stdout)["unchecked"]] == [ERASED]


ERASED = "2 runs not re-performed, because inputs were erased:"


@pytest.mark.parametrize(("name", "unchecked"), [("run", []), ("sheets", []), ("period", [ERASED])])
def test_its_bundles_still_verify(name, unchecked):
    result = verdict("verify", FROZEN / f"{name}.zip", "--key", KEYS[0].verifier, "--json")
    assert [line[:52] for line in json.loads(result.stdout)["unchecked"]] == unchecked, result.output
