"""Small private files that must survive a crash."""

import os
import tempfile
from pathlib import Path


def write_private(path: Path, text: str) -> None:
    """Replace a file, readable by its owner alone. On return it is on disk, and it was never seen half written."""
    descriptor, draft = tempfile.mkstemp(dir=path.parent, prefix=f".{path.name}.")
    with os.fdopen(descriptor, "wb") as file:
        file.write(text.encode())
    put_in_place(Path(draft), path)


def put_in_place(draft: Path, path: Path) -> None:
    """Give a finished file its name. On return both are on disk."""
    sync(draft)
    draft.replace(path)
    # The rename is in the folder's own data, which needs an fsync too.
    sync(path.parent)


def sync(path: Path) -> None:
    """Flush a file or a folder to disk."""
    if hasattr(os, "O_DIRECTORY"):
        descriptor = os.open(path, os.O_RDONLY)
    elif path.is_dir():
        return  # Windows cannot open a folder,
    else:
        descriptor = os.open(path, os.O_RDWR)  # and flushes only what is open for writing.
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
