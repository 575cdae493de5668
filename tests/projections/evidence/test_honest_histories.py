"""Whatever honest people do, and in whatever order, no evidence reads as forged, and none says too much."""

import json
import re
import zipfile
from contextlib import closing
from io import BytesIO

import pytest

from ledger.commands.mending import record_restore
from ledger.domain.events import SheetRetired
from ledger.domain.times import system_clock
from ledger.storage.folder import Folder
from projections.evidence import outcome
from tests.history import History
from tests.ledger.released.thawing import thaw
from tests.site import Site, User, folder_flags, verdict

HONEST_GAPS = re.compile("erased|before the upgrade|rest of the period|after position")


def text_of(answer):
    assert answer.is_success, (answer.url, answer.text)
    if not zipfile.is_zipfile(data := BytesIO(answer.content)):
        return answer.text
    with zipfile.ZipFile(data) as archive:
        return b"\n".join(map(archive.read, archive.namelist())).decode()


@pytest.mark.parametrize("seed", [10])
def test_all_evidence_of_a_random_history_verifies_and_holds_nothing_erased_or_of_another_line(
    tmp_path, monkeypatch, seed
):
    folder, backup, saved = Folder(tmp_path / "data"), tmp_path / "backup.db", tmp_path / "bundle.zip"
    thaw(folder)
    monkeypatch.setattr(outcome, "system_clock", lambda: system_clock() + site.shift)

    def verifies(*evidence):
        result = verdict("verify", *evidence, "--key", key, "--json")
        assert result.exit_code in (0, 3), result.output
        assert all(map(HONEST_GAPS.search, json.loads(result.stdout)["unchecked"])), result.stdout

    with Site(folder) as site, closing(History(site, seed)) as history:
        key, token = site.key(), site.user("auditor:credit-*").token
        history.play(100)
        assert verdict("backup", backup, *folder_flags(folder)).exit_code == 0
        history.play(40)
        verifies(*folder_flags(folder))
        shift = site.shift
    assert verdict("restore", backup, "--replace", *folder_flags(folder)).exit_code == 0

    with Site(folder) as site, closing(history):
        site.shift = shift
        refused = record_restore(site.ledger, "The disk failed").refused
        assert {type(event) for event, _ in refused} <= {SheetRetired}  # Its successor may be lost.
        history.move_to(site)
        history.play(100)
        everyone, credit = site.admin, User(site.url, token)

        def fetched(user, route, **query):
            answer = user.get(route, params=query)
            text = text_of(answer)
            assert not [word for word in history.erased if word in text], (route, query)
            assert user is everyone or not re.findall(".{0,200}turbine.{0,99}", text), (route, query)
            return answer

        def bundle_verifies(user, route="/v1/exports/runs", **query):
            saved.write_bytes(fetched(user, route, **query).content)
            verifies(saved)

        verifies(*folder_flags(folder))
        for run in everyone.get("/v1/runs?limit=500").json()["items"]:
            reader = credit if run["sheet"].startswith("credit") else everyone
            bundle_verifies(reader, f"/v1/runs/{run['id']}/bundle")
            fetched(reader, f"/v1/runs/{run['id']}/replay")
        starts = [{"from": start} for start in history.times[60::80]]
        for period in {}, *starts, {"at": site.size() - 30}, {"verdict": "pending"} | starts[1]:
            for user in everyone, credit:
                bundle_verifies(user, format="bundle", **period)
            bundle_verifies(everyone, format="bundle", sheet="turbine-scan", **period)
        drawn = credit.verdict("sample", "--size", 3, "--seed", seed, "--output", tmp_path / "sample")
        assert drawn.exit_code == 0, drawn.output
        verifies(tmp_path / "sample")
        verifies(backup)
        for format in "csv", "xlsx", "jsonl", "oscal":
            fetched(credit, "/v1/exports/runs", format=format)
        for route in "exceptions", "waivers", "holds", "access", "access/changes", "events", "principals", "stats":
            fetched(credit, f"/v1/{route}")
