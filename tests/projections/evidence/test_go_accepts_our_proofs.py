import json
import os
import shutil
import subprocess
from itertools import combinations_with_replacement
from pathlib import Path

from tests.shared import require
from tests.site import CLEAN, MEMO, ok

GOPATH = Path("/usr/share/gocode")


def test_sumdb_accepts_checkpoints_and_both_kinds_of_proof(lite, tmp_path):
    require(shutil.which("go") and (GOPATH / "src/golang.org/x/mod").is_dir(), "Go with golang-golang-x-mod-dev")
    environment = os.environ | {"GO111MODULE": "off", "GOPATH": str(GOPATH), "GOFLAGS": "", "GOCACHE": str(tmp_path)}
    subprocess.run(
        ["go", "build", "-o", tmp_path / "checker", Path(__file__).with_name("checker") / "main.go"],
        env=environment,
        check=True,
    )

    notes = [lite.admin.submit(MEMO, CLEAN, target="Zürich")["receipt"]["checkpoint"] for _ in range(65)][::9]
    entries = lite.admin.get("/v1/events").text.splitlines()
    inclusions = [
        {"Entry": entry, "Proof": lite.admin.get(f"/v1/log/proof/{position}").text}
        for position, entry in enumerate(entries, 1)
    ]
    growths = [
        {"Old": old, "New": new}
        | ok(lite.admin.get("/v1/log/consistency", params={"from": old.split()[1], "to": new.split()[1]}))
        for old, new in combinations_with_replacement(notes, 2)
    ]

    def check(**changes):
        question = {"Key": lite.key(), "Inclusions": inclusions, "Growths": growths} | changes
        return subprocess.run([tmp_path / "checker"], input=json.dumps(question), capture_output=True, text=True)

    assert check().stdout == f"{4 + 65 * 9} 36\n"
    assert check(Inclusions=[inclusions[0] | {"Entry": entries[1]}]).returncode == 1
    assert check(Growths=[growths[1] | {"hashes": growths[2]["hashes"]}]).returncode == 1
