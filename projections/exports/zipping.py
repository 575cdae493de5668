"""Writing a zip as a stream, in flat memory."""

import io
from collections.abc import Iterable, Iterator
from functools import partial
from typing import IO, Any
from zipfile import ZIP_DEFLATED, ZipFile

_CHUNK_BYTES = 256 * 1024


class _Sink(io.RawIOBase):
    def __init__(self) -> None:
        self.written = bytearray()

    def write(self, data: Any) -> int:
        self.written += data
        return len(data)

    def take(self) -> bytes:
        taken, self.written = bytes(self.written), bytearray()
        return taken


def stream_zip(files: Iterable[tuple[str, Iterable[bytes]]], *, zip64: bool = True) -> Iterator[bytes]:
    """Zip files that are given as names and chunks. The directory comes last, so a zip that was cut will not open."""
    sink = _Sink()
    with ZipFile(sink, "w", ZIP_DEFLATED, compresslevel=1) as archive:
        for name, chunks in files:
            with archive.open(name, "w", force_zip64=zip64) as member:
                for chunk in chunks:
                    member.write(chunk)
                    if len(sink.written) >= _CHUNK_BYTES:
                        yield sink.take()
    yield sink.take()


def chunks_of(file: IO[bytes]) -> Iterator[bytes]:
    """A file from its start, in chunks."""
    file.seek(0)
    return iter(partial(file.read, _CHUNK_BYTES), b"")
