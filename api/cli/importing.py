"""`verdict import`."""

import sys
from codecs import BOM_UTF8
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from hashlib import blake2b
from pathlib import Path
from typing import IO

import click
import msgspec

from api.cli.options import FILE, as_json, with_client
from api.cli.terminal import inert, print_json, progress, say
from api.client import Client
from api.schemas import BatchItem
from projections.wording import plural
from sheets import limits
from sheets.decoding import decode_json
from sheets.errors import Unreadable, VerdictError

_BATCH_BYTES = 4 * 1024 * 1024
_LINE_BYTES = limits.BODY_BYTES - 1024
_check_syntax = msgspec.json.Decoder(msgspec.Raw).decode


class _Imported(msgspec.Struct):
    """What became of a file's lines. `repeated` ones were recorded by an earlier import."""

    recorded: int = 0
    repeated: int = 0
    verdicts: dict[str, int] = {}
    refused: dict[int, str] = {}

    def refuse(self, number: int, cause: str) -> None:
        self.refused[number] = cause
        click.echo(inert(f"line {number}: {cause}"), err=True)


@click.command("import")
@click.argument("file", type=FILE)
@click.option("--sheet", help="Take each line as a document under this sheet.")
@as_json
@with_client
def import_command(client: Client, file: Path, sheet: str | None, as_json: bool) -> None:
    """Record a run for each line of FILE, in order. A line is the JSON that POST /v1/runs takes.

    It is safe to stop and to run again, also after mending the file: a line that you have imported is known by its
    text, and is not recorded twice. A bad line is reported by number, the others are recorded, and the exit code is 2.
    """
    result, size = _Imported(), file.stat().st_size
    with file.open("rb") as lines, progress("Importing") as advance:
        if lines.peek(64).removeprefix(BOM_UTF8).split(b"\n")[0].strip() in (b"[", b"{"):
            raise Unreadable("this is indented JSON; an import takes JSON Lines, one whole run to a line", str(file))
        for batch in _ahead(_batches(_keyed(lines, sheet, result))):
            for number, item in _submitted(client, batch):
                if item.problem:
                    result.refuse(number, item.problem.detail.removeprefix("run.").removeprefix("run: "))
                elif item.repeated:
                    result.repeated += 1
                elif item.verdict:
                    result.recorded += 1
                    result.verdicts[item.verdict] = result.verdicts.get(item.verdict, 0) + 1
            advance(lines.tell() if size else 0, size)
    if as_json:
        print_json(result)
    else:
        mix = ", ".join(f"{count:,} {verdict}" for verdict, count in sorted(result.verdicts.items()))
        recorded = f"{plural(result.recorded, 'run')} recorded{f' ({mix})' if mix else ''}"
        say(f"{recorded}, {result.repeated:,} already there, {plural(len(result.refused), 'line')} refused")
    sys.exit(2 if result.refused else 0)


def _submitted(client: Client, batch: dict[int, bytes]) -> Iterator[tuple[int, BatchItem]]:
    """What became of each line. Those for which a batch had no room go in the next."""
    while batch:
        for number, item in zip(list(batch), client.submit_batch(list(batch.values())).items, strict=True):
            if item.problem and item.problem.field == "batch":
                break
            del batch[number]
            yield number, item


def _keyed(file: IO[bytes], sheet: str | None, result: _Imported) -> Iterator[tuple[int, bytes]]:
    """Each line as a line of a batch. Its key is its text, and how often that text has come before in the file."""
    seen: Counter[bytes] = Counter()
    for number, raw in enumerate(iter(lambda: file.readline(_LINE_BYTES), b""), 1):
        if len(raw) == _LINE_BYTES and not raw.endswith(b"\n"):
            while (rest := file.readline(_BATCH_BYTES)) and not rest.endswith(b"\n"):
                pass
            result.refuse(number, f"it is over the limit of {limits.BODY_BYTES // 2**20} MB")
        elif line := raw.removeprefix(BOM_UTF8).strip():
            if fault := _syntax_fault(line):
                result.refuse(number, fault)
                continue
            run = b'{"sheet":%b,"document":%b}' % (msgspec.json.encode(sheet), line) if sheet else line
            digest = blake2b(run, digest_size=16).digest()
            seen[digest] += 1
            yield number, b'{"key":"%b-%d","run":%b}' % (digest.hex().encode(), seen[digest], run)


def _syntax_fault(line: bytes) -> str | None:
    """A line must be one JSON value before it is put inside another. The server does the strict reading."""
    try:
        _check_syntax(line)
    except (msgspec.DecodeError, RecursionError):
        try:
            decode_json(line)
        except VerdictError as error:
            return str(error).replace(" at line 1", "")
    return None


def _ahead(batches: Iterator[dict[int, bytes]]) -> Iterator[dict[int, bytes]]:
    """Read each batch while the server has the one before."""
    with ThreadPoolExecutor(1) as reader:
        coming = reader.submit(next, batches, None)
        while batch := coming.result():
            coming = reader.submit(next, batches, None)
            yield batch


def _batches(lines: Iterator[tuple[int, bytes]]) -> Iterator[dict[int, bytes]]:
    batch: dict[int, bytes] = {}
    size = 0
    for number, line in lines:
        if batch and (len(batch) == limits.BATCH_RUNS or size + len(line) > _BATCH_BYTES):
            yield batch
            batch, size = {}, 0
        batch[number] = line
        size += len(line)
    if batch:
        yield batch
