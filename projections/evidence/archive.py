"""Opening a bundle that nobody vouches for yet."""

import zlib
from collections import Counter
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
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
_NO_FILE = FileDigest(-1, b"")


class _Seal(msgspec.Struct):
    """What the manifest of any format has, so that a newer bundle is told from a tampered one."""

    format: Annotated[int, msgspec.Meta(ge=1)]
    key: str
    rotations: list[str]


class Archive:
    """A bundle whose manifest is signed, and lists its files and their sizes. Read it first within `checking_files`."""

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
        self._listed = sorted(listed)
        self._digests: dict[str, bytes] = {}
        """Of the files that have been read to their end."""
        if any(self.manifest.files.get(name, _NO_FILE).size != self.size(name) for name in listed):
            self._check_files()

    @contextmanager
    def checking_files(self) -> Iterator[None]:
        """Hold each file to the manifest when the block ends. One that differs is the fault, whatever the block raised.

        Files are hashed as the block reads them, so none is inflated just for that.
        """
        try:
            yield
        except Exception:
            self._check_files()
            raise
        self._check_files()

    def size(self, name: str) -> int:
        """How long a file is."""
        return self._file.getinfo(name).file_size

    def small(self, name: str) -> bytes:
        """The whole of a short file."""
        with self._file.open(name) as member:
            data = member.read(_SMALL_FILE_BYTES + 1)
        if len(data) > _SMALL_FILE_BYTES:
            raise Unproven("the file is far too long", name)
        return data

    def batches(self, name: str) -> Iterator[list[bytes]]:
        """A file's lines without their newlines, a few megabytes at a time."""
        digest = sha256()
        # Inflating and hashing need no GIL. Members are opened by this thread alone, since a zip counts them unlocked.
        with self._file.open(name) as member, ThreadPoolExecutor(1) as thread:
            ahead = thread.submit(_whole_lines, member, digest.update)
            while chunk := ahead.result():
                if not chunk.endswith(b"\n"):
                    raise Unproven("a line has no end", name)
                ahead = thread.submit(_whole_lines, member, digest.update)
                lines = chunk.split(b"\n")
                lines.pop()
                yield lines
        self._digests.setdefault(name, digest.digest())

    def lines(self, name: str) -> Iterator[bytes]:
        """A file's lines, one at a time."""
        for batch in self.batches(name):
            yield from batch

    def _check_files(self) -> None:
        with _as_zip():
            for name in self._listed:
                if name not in self._digests:
                    with self._file.open(name) as member:
                        self._digests[name] = _digest(member)
                if self.manifest.files.get(name) != FileDigest(self.size(name), self._digests[name]):
                    raise Unproven("the file is not the one that the signed manifest lists", name)


def _digest(member: IO[bytes]) -> bytes:
    digest = sha256()
    for chunk in chunks_of(member):
        digest.update(chunk)
    return digest.digest()


def _whole_lines(member: IO[bytes], see: Callable[[bytes], None]) -> bytes:
    chunk = member.read(_BATCH_BYTES)
    see(chunk := chunk if chunk.endswith(b"\n") else chunk + member.readline(_LINE_BYTES))
    return chunk


def _check_names(found: Counter[str], expected: set[str]) -> None:
    for name in sorted({*found, *expected}):
        if found[name] != (name in expected):
            raise Unproven("the file is missing, repeated or no part of the bundle", quoted(name))


@contextmanager
def _as_zip() -> Iterator[None]:
    try:
        yield
    except (BadZipFile, zlib.error, EOFError, OSError, RuntimeError, ValueError, OverflowError) as error:
        raise Unproven(f"the file is not a whole zip archive: {ascii(str(error))[1:-1][:200]}", "bundle") from None


@contextmanager
def open_archive(path: Path, pinned: Verifier | None) -> Iterator[Archive]:
    """Open a bundle. With no pinned key, its own key is used, and shows only that the bundle agrees with itself."""
    with path.open("rb") as handle:
        with _as_zip():
            archive = Archive(ZipFile(handle), pinned)
        yield archive
