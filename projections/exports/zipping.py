"""Writing a zip as a stream, in flat memory."""

import io
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial
from typing import IO, Any
from zipfile import ZIP_DEFLATED, ZipFile

try:
    # ISA-L deflates five times as fast as zlib, and a little smaller. It is built for the common processors alone.
    from isal.isal_zlib import compressobj
except ImportError:
    from zlib import compressobj  # type: ignore[assignment]

_CHUNK_BYTES = 256 * 1024
_PIECE_BYTES = 1024 * 1024


class _Sink(io.RawIOBase):
    def __init__(self) -> None:
        self.written = bytearray()

    def write(self, data: Any) -> int:
        self.written += data
        return len(data)

    def take(self) -> bytes:
        taken, self.written = bytes(self.written), bytearray()
        return taken


def stream_zip(
    files: Iterable[tuple[str, Iterable[bytes]]],
    *,
    zip64: bool = True,
    see: Callable[[str, bytes], None] = lambda name, piece: None,
) -> Iterator[bytes]:
    """Zip files that are given as names and chunks. The directory comes last, so a zip that was cut will not open.

    `see` has had all of a file before the next is asked for.
    """
    sink = _Sink()

    def write(name: str, member: IO[bytes], piece: bytes) -> int:
        see(name, piece)
        return member.write(piece)

    with ZipFile(sink, "w", ZIP_DEFLATED, compresslevel=1) as archive:
        for name, chunks in files:
            # Compressing and hashing need no GIL, so a thread does them while the next chunks are made.
            with archive.open(name, "w", force_zip64=zip64) as member, ThreadPoolExecutor(1, "zip") as thread:
                member._compressor = compressobj(1, ZIP_DEFLATED, -15)  # type: ignore[attr-defined]
                writing: Future[int] | None = None
                for piece in _gathered(chunks):
                    written = sink.take() if writing and writing.result() else b""
                    writing = thread.submit(write, name, member, piece)
                    if written:
                        yield written
                if writing:
                    writing.result()
    yield sink.take()


def _gathered(chunks: Iterable[bytes]) -> Iterator[bytes]:
    """Larger pieces. Even an empty file has one."""
    pieces, size = [], 0
    for chunk in chunks:
        pieces.append(chunk)
        if (size := size + len(chunk)) >= _PIECE_BYTES:
            yield b"".join(pieces)
            pieces, size = [], 0
    yield b"".join(pieces)


def chunks_of(file: IO[bytes]) -> Iterator[bytes]:
    """A file from its start, in chunks."""
    file.seek(0)
    return iter(partial(file.read, _CHUNK_BYTES), b"")
