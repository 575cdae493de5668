"""The little of an entry that says when it claims to be from. It reads the same in every format."""

from collections.abc import Sequence

import msgspec

from ledger.errors import Unproven


class Dated(msgspec.Struct, frozen=True, gc=False):
    """An entry's kind, place and date."""

    type: str
    position: int
    end: int
    stream: str
    time: str


_decode = msgspec.json.Decoder(Dated).decode


def read_dates(entries: Sequence[bytes]) -> list[Dated]:
    """Read entries that far."""
    try:
        return list(map(_decode, entries))
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError):
        raise Unproven("an entry is malformed") from None
