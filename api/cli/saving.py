"""Writing a file that is never seen half done."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from ledger.storage.files import sync
from sheets.errors import Invalid


@contextmanager
def whole_file(output: Path) -> Iterator[IO[bytes]]:
    """A file that takes its name only once it is complete and on disk. A pipe or a device is written as it is."""
    if output.exists() and not output.is_file():
        with output.open("wb") as file:
            yield file
        return
    if not output.parent.is_dir():
        raise Invalid("there is no such folder", str(output.parent))
    output = output.resolve()
    draft = output.with_name(f".verdict-{os.urandom(6).hex()}.part")
    try:
        with draft.open("xb") as file:
            yield file
        sync(draft)
        draft.replace(output)
    finally:
        draft.unlink(missing_ok=True)
