"""Clients that other people's generators make from /openapi.json do the main job."""

import json
import shutil
import subprocess
from pathlib import Path

import pytest

from tests.shared import require
from tests.site import CLEAN, MEMO

HERE = Path(__file__).parent
TOOLS = HERE.parents[2] / ".tools"


@pytest.fixture
def run(lite, tmp_path):
    (tmp_path / "openapi.json").write_bytes(lite.admin.get("/openapi.json").content)

    def run(*command):
        done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    return run


@pytest.fixture
def arguments(lite):
    return lite.url, lite.user("submitter").token, lite.user("approver").token, MEMO, json.dumps(CLEAN)


def test_a_generated_python_client_submits_approves_and_uploads_raw_bytes(run, arguments, tmp_path):
    tools = TOOLS / "openapi-python-client" / "bin"
    require(tools.is_dir(), "openapi-python-client")
    (tmp_path / "settings.yaml").write_text("post_hooks: []")
    options = "--path openapi.json --meta none --output-path generated --config settings.yaml"
    run(tools / "openapi-python-client", "generate", *options.split())
    shutil.copy(HERE / "use.py", tmp_path)
    assert json.loads(run(tools / "python", "use.py", *arguments)) == ["pending", "honey", [0, 255, 10]]


def test_a_generated_typescript_client_compiles_submits_and_approves(run, arguments, tmp_path):
    modules = TOOLS / "typescript" / "node_modules"
    require(modules.is_dir(), "openapi-typescript")
    (tmp_path / "node_modules").symlink_to(modules)
    run(modules / ".bin" / "openapi-typescript", "openapi.json", "--output", "generated.d.ts")
    shutil.copy(HERE / "use.mts", tmp_path)
    run(modules / ".bin" / "tsc", "--strict", "--skipLibCheck", "--module", "nodenext", "--target", "es2022", "use.mts")
    assert json.loads(run("node", "use.mjs", *arguments)) == ["pending", "honey"]
