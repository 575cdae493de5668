"""Writing JSON that is too long to hold, in chunks of a size worth sending."""

from collections.abc import Iterable, Iterator, Mapping

import msgspec

_CHUNK_BYTES = 256 * 1024

encode = msgspec.json.Encoder().encode


def chunked(pieces: Iterable[bytes]) -> Iterator[bytes]:
    """Small pieces joined into chunks. No piece is split."""
    held: list[bytes] = []
    size = 0
    for piece in pieces:
        held.append(piece)
        size += len(piece)
        if size >= _CHUNK_BYTES:
            yield b"".join(held)
            held, size = [], 0
    if held:
        yield b"".join(held)


def opened(fields: Mapping[str, object] | msgspec.Struct) -> bytes:
    """An object with at least one member, less its closing brace, so that more members can follow."""
    return encode(fields)[:-1]


def array_member(name: str, items: Iterable[object], gap: bytes = b"") -> Iterator[bytes]:
    """One more member of an open object: an array, with `gap` around each item."""
    yield b',"%b":[' % name.encode()
    before = gap
    for item in items:
        yield before + encode(item)
        before = b"," + gap
    yield gap + b"]"
