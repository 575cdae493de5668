"""What auditors run works without what Windows lacks. The manual's examples run under the same stand-in."""

import json
import os
import subprocess
import sys

import pytest

from api.cli.main import POSIX_COMMANDS
from tests.docs.generated import leaves
from tests.site import CASES, CLEAN, MEMO, VERDICT
from tests.windows.environment import AS_ON_WINDOWS

FOREIGN = "Łódź 東京 🐝"


@pytest.fixture
def run(tmp_path):
    def run(*command, expected=0, **environment):
        done = subprocess.run(command, cwd=tmp_path, env=os.environ | AS_ON_WINDOWS | environment, capture_output=True)
        assert done.returncode == expected, (done.stdout + done.stderr).decode()
        return (done.stderr if expected == 2 else done.stdout).decode()

    return run


@pytest.mark.parametrize(
    ("code", "fault"),
    [
        ("import fcntl", "ModuleNotFoundError"),
        ("os.pread", "AttributeError"),
        ("os.open('.', os.O_RDONLY)", "a folder cannot be opened"),
        ("held = open('a', 'wb'); os.replace('a', 'b')", "in use"),
        ("os.fsync(os.open('a', os.O_CREAT))", "only for reading"),
        ("open('a', 'w')", "EncodingWarning"),
        ("print('東')", "UnicodeEncodeError"),
    ],
)
def test_the_stand_in_fails_where_windows_would(run, code, fault):
    script = f"import os, sys\n__name__ = 'api.x'\ntry: {code}\nexcept Exception as error: print(ascii(error))"
    assert fault in run(sys.executable, "-c", script)


def test_the_client_and_every_command_but_the_servers_load(run):
    names = [name.split() for name, _ in leaves() if name.split()[0] not in POSIX_COMMANDS]
    script = f"""
import api.client
from api.cli.main import main
for name in {names}:
    assert main([*name, "--help"], standalone_mode=False) == 0, name
"""
    assert run(sys.executable, "-c", script).count("Usage:") == len(names) > 30


def test_the_servers_commands_say_that_they_need_posix(run, lite):
    for command in [*([name] for name in POSIX_COMMANDS), ["verify", "--data", lite.folder.path]]:
        assert "needs a POSIX system" in run(VERDICT, *command, expected=2)


def test_an_auditors_day(run, lite, tmp_path):
    def verdict(*arguments):
        return run(VERDICT, *arguments, VERDICT_URL=lite.url, VERDICT_TOKEN=lite.admin.token)

    (tmp_path / "memo.json").write_text(json.dumps(CLEAN | {"note": FOREIGN}, ensure_ascii=False), "utf-8")
    verdict("check", CASES / "dscr" / "sheet.json", "memo.json")
    run_id = json.loads(verdict("submit", MEMO, "memo.json", "--target", FOREIGN, "--json"))["id"]
    assert FOREIGN in verdict("show", run_id) and FOREIGN in verdict("runs")
    assert verdict("log", "checkpoint") == lite.admin.get("/v1/log/checkpoint").text
    for _ in range(2):
        verdict("monitor", "--key", lite.key())
        verdict("export", "--run", run_id, "-o", "run.zip")
    assert (tmp_path / "monitor.checkpoint").read_bytes() == lite.admin.get("/v1/log/checkpoint").content
    verdict("export", "-o", "period.zip")
    verdict("sample", "--size", "1", "--seed", FOREIGN, "-o", "sample")
    for evidence in ("run.zip", "period.zip", "sample"):
        assert "VERIFIED" in verdict("verify", evidence, "--key", lite.key())
