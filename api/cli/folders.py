"""The files that a command line names, one by one or by their folder."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import click

from api.cli.options import read_file
from api.cli.terminal import inert
from ledger.commands.drafts import File
from sheets import limits
from sheets.decoding import decode_json
from sheets.errors import Invalid, TooLarge, VerdictError

FILE_OR_FOLDER = click.Path(exists=True, path_type=Path)


def read_paths(paths: Sequence[Path]) -> list[File]:
    """Each file, and each report in or below a folder. Whatever else is in a folder is named on standard error."""
    files, size = [], 0
    for path in paths:
        for file in _reports_in(path) if path.is_dir() else [File(path.name, read_file(path))]:
            files.append(file)
            if (size := size + len(file.data)) > limits.BODY_BYTES:
                raise TooLarge(f"the files are over the limit of {limits.BODY_BYTES // 2**20} MB; add some later")
    return files


def _reports_in(folder: Path) -> Iterator[File]:
    found = False
    for path in _walk(folder):
        if path.is_file() and (data := _report(path)):
            found = True
            yield File(path.relative_to(folder).as_posix(), data)
        else:
            click.echo(inert(f"Not a report, so left out: {path}"), err=True)
    if not found:
        raise Invalid("the folder holds no report", str(folder))


def _walk(folder: Path) -> Iterator[Path]:
    """Unlike `rglob`, this does not pass over a folder that it may not read."""
    for path in sorted(folder.iterdir(), key=lambda path: path.name):
        yield from _walk(path) if path.is_dir() and not path.is_symlink() else [path]


def _report(path: Path) -> bytes | None:
    """A file whose name promises a report, and that is empty or broken, is what a crashed tool leaves."""
    from sheets.readers.formats import recognise
    from sheets.readers.markup import check_well_formed
    from sheets.readers.table import ZIP_SIGNATURE

    suffix = path.suffix.lower()
    promised = suffix in (".xml", ".sarif", ".json", ".jsonl", ".csv", ".tsv", ".xlsx")
    if not promised and path.stat().st_size > limits.BODY_BYTES:
        return None
    data = read_file(path)
    if recognise(data) and (promised or not data.startswith(ZIP_SIGNATURE)):
        return data
    try:
        if suffix == ".sarif" or (promised and not data.strip()):
            raise Invalid("is empty or holds no report, so its tool may have crashed")
        if suffix == ".xml":
            check_well_formed(data)
        elif suffix == ".json":
            decode_json(data)
    except VerdictError as error:
        raise type(error)(error.cause, str(path)) from None
    return None
