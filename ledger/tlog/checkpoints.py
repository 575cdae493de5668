"""What the ledger's key signs, and the proofs that lead to it.

A checkpoint (C2SP tlog-checkpoint) is a note whose text is `<origin>\\n<size>\\n<base64 root>\\n`.
An inclusion proof (C2SP tlog-proof) is `c2sp.org/tlog-proof@v1\\nindex <n>\\n`, one hash a line, an empty line and a
checkpoint. Any other signed text is a statement: `verdict-ledger statement v1\\n<kind> <value>\\n`. No origin has a
space in it and no kind is a number, so a statement never reads as a checkpoint.
"""

import re
from collections.abc import Iterable, Sequence

import msgspec

from ledger.errors import Unproven
from ledger.tlog.merkle import check_inclusion
from ledger.tlog.notes import Signer, Verifier, from_base64, split_note, to_base64
from sheets.errors import Invalid

_CHECKPOINT = re.compile(r"([^\n]+)\n(0|[1-9][0-9]{0,17})\n([A-Za-z0-9+/]{43}=)\n(?:[^\n]+\n)*")
_PROOF_HEADER = "c2sp.org/tlog-proof@v1\n"
_PROOF = re.compile(re.escape(_PROOF_HEADER) + r"index (0|[1-9][0-9]{0,17})\n((?:[^\n]+\n){0,64})\n(.*)", re.DOTALL)
_STATEMENT_HEADER = "verdict-ledger statement v1\n"


class Checkpoint(msgspec.Struct, frozen=True):
    """The size and root of a tree, with the note that says so."""

    origin: str
    size: int
    root: bytes
    note: str


def checkpoint_text(origin: str, size: int, root: bytes) -> str:
    """What the ledger's key, a witness or a timestamp authority signs of a tree."""
    return f"{origin}\n{size}\n{to_base64(root)}\n"


def sign_checkpoint(signer: Signer, size: int, root: bytes) -> str:
    """The checkpoint of a tree."""
    return signer.sign(checkpoint_text(signer.verifier.name, size, root))


def parse_checkpoint(note: str) -> Checkpoint:
    """Read a checkpoint without looking at its signature."""
    found = _CHECKPOINT.fullmatch(split_note(note)[0])
    if not found:
        raise Unproven("this is not a checkpoint: an origin, a size and a root, one to a line")
    return Checkpoint(found[1], int(found[2]), from_base64(found[3]), note)


def open_checkpoint(note: str, *keys: Verifier) -> Checkpoint:
    """Read a checkpoint that one of these keys signed."""
    checkpoint = parse_checkpoint(note)
    signed_by = {signature[:4] for _, signature in split_note(note)[1]}
    key = next((key for key in keys if key.key_id in signed_by), keys[-1])
    try:
        key.open(note)
    except Unproven as error:
        raise Unproven(error.cause, "checkpoint") from None
    if checkpoint.origin != key.name:
        raise Unproven(f"it is of another log than {key.name}", "checkpoint")
    return checkpoint


def format_proof(index: int, path: Sequence[bytes], checkpoint: str) -> str:
    """Write an inclusion proof."""
    return f"{_PROOF_HEADER}index {index}\n" + "".join(f"{to_base64(node)}\n" for node in path) + f"\n{checkpoint}"


def is_proof(start: bytes) -> bool:
    """Whether a file that starts with these bytes is meant as an inclusion proof."""
    return _PROOF_HEADER.rstrip().encode() in start[: 2 * len(_PROOF_HEADER)]


def check_proof(proof: str, leaf: bytes, position: int, *keys: Verifier) -> Checkpoint:
    """Raise unless the proof puts this leaf at this position under a checkpoint that one of the keys signed."""
    found = _PROOF.fullmatch(proof)
    if not found or int(found[1]) != position - 1:
        raise Unproven(f"this is not an inclusion proof for position {position}")
    checkpoint = open_checkpoint(found[3], *keys)
    path = [from_base64(line) for line in found[2].split()]
    check_inclusion(leaf, position - 1, checkpoint.size, path, checkpoint.root)
    return checkpoint


def sign_statement(signer: Signer, kind: str, value: str) -> str:
    """Sign something that is not a checkpoint."""
    return signer.sign(f"{_STATEMENT_HEADER}{kind} {value}\n")


def open_statement(note: str, kind: str, key: Verifier) -> str:
    """The value of a statement of this kind that this key signed."""
    text = key.open(note)
    if not text.startswith(start := f"{_STATEMENT_HEADER}{kind} "):
        raise Unproven(f"the signed text is not a {kind} statement")
    return text[len(start) : -1]


def follow_rotations(pinned: Verifier, rotations: Iterable[str]) -> list[Verifier]:
    """The pinned key and each later one that it leads to. Rotations that it does not lead to count for nothing."""
    keys = [pinned]
    for rotation in rotations:
        try:
            key = Verifier.parse(open_statement(rotation, "next-key", keys[-1]))
        except (Unproven, Invalid):
            continue
        # Witnesses know a log by its name. Under a second name, a second history could be cosigned.
        if key.name == pinned.name:
            keys.append(key)
    return keys
