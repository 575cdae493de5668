"""A node is cut off from PostgreSQL while it holds the write lock."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

from tests.postgres import find_binaries
from tests.shared import require


def test_the_others_write_on_and_the_node_that_is_cut_off_acknowledges_nothing_and_comes_back(tmp_path):
    require(find_binaries(), "PostgreSQL")
    require(shutil.which("ip"), "iproute2")
    require(os.geteuid() == 0 and not subprocess.run(["unshare", "--net", "true"]).returncode, "network namespaces")
    command = ["unshare", "--net", sys.executable, "-m", "tests.faults.partition", tmp_path]
    done = subprocess.run(command, cwd=Path(__file__).parents[2], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
