"""Starting a process as if on Windows."""

from pathlib import Path

AS_ON_WINDOWS = {"PYTHONPATH": str(Path(__file__).with_name("stand_in")), "PYTHONWARNDEFAULTENCODING": "1"}
