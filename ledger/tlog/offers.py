"""What a log sends to a witness's `add-checkpoint` (C2SP tlog-witness).

old <the size that the witness last cosigned>
<a consistency proof from that size, one hash a line>
<an empty line>
<a checkpoint>
"""

import re
from collections.abc import Sequence

import msgspec

from ledger.errors import Unproven
from ledger.tlog.notes import from_base64, to_base64
from sheets.errors import Unreadable

_OFFER = re.compile(r"old (0|[1-9][0-9]{0,17})\n((?:[A-Za-z0-9+/]{43}=\n){0,63})\n(.*)", re.DOTALL)


class Offer(msgspec.Struct, frozen=True):
    """A checkpoint that is offered for cosigning. Nothing in it is verified."""

    old_size: int
    proof: list[bytes]
    note: str


def format_offer(old_size: int, proof: Sequence[bytes], checkpoint: str) -> str:
    """Write an offer."""
    return f"old {old_size}\n" + "".join(f"{to_base64(node)}\n" for node in proof) + f"\n{checkpoint}"


def parse_offer(text: str) -> Offer:
    """Read an offer."""
    if not (found := _OFFER.fullmatch(text)):
        raise Unreadable("the body must be `old SIZE`, up to 63 hashes, an empty line and a checkpoint")
    try:
        return Offer(int(found[1]), [from_base64(line) for line in found[2].split()], found[3])
    except Unproven as error:
        raise Unreadable(error.cause) from None
