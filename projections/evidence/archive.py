"""Opening a bundle that nobody vouches for yet."""

import zlib
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from hashlib import sha256
from pathlib import Path
from typing import IO, Annotated
from zipfile import BadZipFile, ZipFile

import msgspec

from ledger.errors import Unproven
from ledger.tlog.checkpoints import follow_rotations, open_statement
from ledger.tlog.notes import Verifier, to_base64
from projections.evidence import format
from projections.evidence.format import FileDigest, Manifest
from projections.evidence.sequence import blame
from projections.exports.zipping import chunks_of
from sheets import limits
from sheets.decoding import decode_as, reshape
from sheets.errors import Unsupported, quoted

_SMALL_FILE_BYTES = 1024 * 1024
_BATCH_BYTES = 2 * 1024 * 1024
_LINE_BYTES = 16 * limits.BODY_BYTES


class _Seal(msgspec.Struct):
    """What the manifest of any format has, so that a newer bundle is told from a tampered one."""

    format: Annotated[int, msgspec.Meta(ge=1)]
    key: str
    rotations: list[str]


class Archive:
    """A bundle whose manifest is signed, and whose files are those that the manifest lists."""

    def __init__(self, file: ZipFile, pinned: Verifier | None) -> None:
        self._file = file
        names = Counter(file.namelist())
        _check_names(names, {*names, format.MANIFEST, format.SIGNATURE})
        with blame(format.MANIFEST):
            signed = self.small(format.MANIFEST)
            seal = decode_as(signed, _Seal)
            own = Verifier.parse(seal.key)
        self.keys = follow_rotations(pinned or own, seal.rotations)
        with blame(format.SIGNATURE):
            stated = open_statement(self.small(format.SIGNATURE).decode(errors="replace"), "manifest", self.keys[-1])
        if stated != to_base64(sha256(signed).digest()):
            raise Unproven("it is not the manifest that was signed", format.MANIFEST)
        if seal.format > format.BUNDLE_FORMAT:
            raise Unsupported(f"bundle format {seal.format} needs a newer release", format.MANIFEST)
        with blame(format.MANIFEST):
            self.manifest = reshape(signed, Manifest)
        listed = {*format.FILES, *self.manifest.files}
        _check_names(names, {*listed, format.MANIFEST, format.SIGNATURE})
        # Inflating and hashing need no GIL. Members are opened by this thread alone, since a zip counts them unlocked.
        with ExitStack() as opened, ThreadPoolExecutor(2) as threads:
            members = {name: opened.enter_context(file.open(name)) for name in sorted(listed)}
            for name, digest in zip(members, threads.map(_digest, members.values()), strict=True):
                if self.manifest.files.get(name) != FileDigest(file.getinfo(name).file_size, digest):
                    raise Unproven("the file is not the one that the signed manifest lists", name)

    def small(self, name: str) -> bytes:
        """The whole of a short file."""
        with self._file.open(name) as member:
            data = member.read(_SMALL_FILE_BYTES + 1)
        if len(data) > _SMALL_FILE_BYTES:
            raise Unproven("the file is far too long", name)
        return data

    def batches(self, name: str) -> Iterator[list[bytes]]:
        """A file's lines without their newlines, a few megabytes at a time."""
        with self._file.open(name) as member, ThreadPoolExecutor(1) as thread:
            ahead = thread.submit(_whole_lines, member)
            while chunk := ahead.result():
                if not chunk.endswith(b"\n"):
                    raise Unproven("a line has no end", name)
                ahead = thread.submit(_whole_lines, member)
                yield chunk[:-1].split(b"\n")

    def lines(self, name: str) -> Iterator[bytes]:
        """A file's lines, one at a time."""
        for batch in self.batches(name):
            yield from batch


def _digest(member: IO[bytes]) -> bytes:
    digest = sha256()
    for chunk in chunks_of(member):
        digest.update(chunk)
    return digest.digest()


def _whole_lines(member: IO[bytes]) -> bytes:
    chunk = member.read(_BATCH_BYTES)
    return chunk if chunk.endswith(b"\n") else chunk + member.readline(_LINE_BYTES)


def _check_names(found: Counter[str], expected: set[str]) -> None:
    for name in sorted({*found, *expected}):
        if found[name] != (name in expected):
            raise Unproven("the file is missing, repeated or no part of the bundle", quoted(name))


@contextmanager
def open_archive(path: Path, pinned: Verifier | None) -> Iterator[Archive]:
    """Open a bundle. With no pinned key, its own key is used, and shows only that the bundle agrees with itself."""
    with path.open("rb") as handle:
        try:
            archive = Archive(ZipFile(handle), pinned)
        except (BadZipFile, zlib.error, EOFError, OSError, RuntimeError, ValueError, OverflowError) as error:
            raise Unproven(f"the file is not a whole zip archive: {ascii(str(error))[1:-1][:200]}", "bundle") from None
        yield archive
