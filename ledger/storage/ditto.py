"""Ditto marks, which halve a block on a database that does not compress.

The entries of a block repeat the stream, time, actor and end of its first. After that one, each such phrase is stored
as a control byte, which JSON cannot hold. Expanding gives back the very bytes that were hashed, and leaves a block
with no marks as it is. A compressor would save more, but each call to one lets go of the GIL under the write lock.
"""

import re

from ledger.storage.blocks import BLOCK_ENTRIES

_REPEATED = re.compile(
    rb'[^,]*,"position":\d+(,"stream":"[^"]{1,64}","version":)\d+(,"time":"[^"]{1,64}","actor":"[^"]{1,64}","end":)'
)
_OUTCOME = b'{"type":"RuleOutcomeRecorded","position":'


def abridge(entries: bytes) -> bytes:
    """A block's entries, as they are stored."""
    first, newline, rest = entries.partition(b"\n")
    if not rest or not (found := _REPEATED.match(first)):
        return entries
    for phrase, mark in (found[2], b"\2"), (found[1], b"\1"), (_OUTCOME, b"\3"):
        rest = mark.join(rest.split(phrase, BLOCK_ENTRIES))  # `replace` would search twice.
    return first + newline + rest


def expand(stored: bytes) -> bytes:
    """The entries again. Only as many marks count as a block has entries, so a forged one cannot fill the memory."""
    if not stored or not (found := _REPEATED.match(stored)):
        return stored
    stored = stored.replace(b"\3", _OUTCOME, BLOCK_ENTRIES).replace(b"\1", found[1], BLOCK_ENTRIES)
    return stored.replace(b"\2", found[2], BLOCK_ENTRIES)
