"""The Merkle tree of RFC 6962, section 2.1, free of I/O.

A leaf is SHA-256(0x00 ‖ entry) and an inner node SHA-256(0x01 ‖ left ‖ right). A `Node` names a perfect subtree:
`(level, index)` covers the leaves from `index << level` up to `(index + 1) << level`.
"""

from collections.abc import Callable, Iterable, Sequence
from hashlib import sha256
from itertools import islice

from ledger.errors import Unproven

Node = tuple[int, int]
NodeReader = Callable[[Sequence[Node]], list[bytes]]

HASH_BYTES = 32
STORED_LEVEL = 8
"""Nodes from this level up are stored. A lower one is hashed again from its tile of 256 leaves."""


def leaf_hash(entry: bytes) -> bytes:
    """The leaf of one entry."""
    return sha256(b"\x00" + entry).digest()


def leaf_hashes(entries: Iterable[bytes]) -> list[bytes]:
    """The leaves of many entries, without a call for each."""
    return [sha256(b"\x00" + entry).digest() for entry in entries]


def parents(hashes: Iterable[bytes]) -> list[bytes]:
    """The level above these hashes. An odd one at the end has no parent yet."""
    pairs = iter(hashes)
    return [sha256(b"\x01" + left + right).digest() for left, right in zip(pairs, pairs, strict=False)]


def unpack(packed: bytes) -> list[bytes]:
    """Split hashes that stand end to end."""
    return [packed[start : start + HASH_BYTES] for start in range(0, len(packed), HASH_BYTES)]


def _join(left: bytes, right: bytes) -> bytes:
    return sha256(b"\x01" + left + right).digest()


def root_of(subtree_hashes: Sequence[bytes]) -> bytes:
    """The hash over neighbouring perfect subtrees, given largest first."""
    if not subtree_hashes:
        return sha256().digest()
    root = subtree_hashes[-1]
    for left in reversed(subtree_hashes[:-1]):
        root = _join(left, root)
    return root


class Frontier:
    """The right edge of a tree: all that is needed to grow it and to know its root."""

    def __init__(self, size: int = 0, packed: bytes = b"") -> None:
        self.size = size
        self._hashes = unpack(packed)

    def packed(self) -> bytes:
        """The form that the constructor takes back."""
        return b"".join(self._hashes)

    def root(self) -> bytes:
        """The root at the present size."""
        return root_of(self._hashes)

    def extend(self, hashes: list[bytes], level: int = 0) -> list[tuple[int, int, bytes]]:
        """Add leaves, or subtrees of one level, and return the `(level, index, hash)` of each new node to store."""
        index = self.size >> level
        self.size += len(hashes) << level
        edge: list[bytes] = []
        to_store: list[tuple[int, int, bytes]] = []
        while hashes:
            if level >= STORED_LEVEL:
                to_store += [(level, index + offset, node) for offset, node in enumerate(hashes)]
            if index & 1:
                hashes = [self._hashes.pop(), *hashes]
            if len(hashes) & 1:
                edge.append(hashes[-1])
            hashes = parents(hashes)
            level, index = level + 1, index >> 1
        self._hashes += reversed(edge)
        return to_store


def subtrees(start: int, stop: int) -> list[Node]:
    """The fewest perfect subtrees that cover the leaves from `start` up to `stop`, left to right."""
    nodes = []
    while start < stop:
        level = (stop - start).bit_length() - 1
        if start:
            level = min(level, (start & -start).bit_length() - 1)
        nodes.append((level, start >> level))
        start += 1 << level
    return nodes


def tree_root(size: int, read: NodeReader) -> bytes:
    """The root of the first `size` leaves."""
    return root_of(read(subtrees(0, size)))


def prove_inclusion(index: int, size: int, read: NodeReader) -> list[bytes]:
    """The audit path of a leaf (RFC 6962, 2.1.1)."""
    return _hash_ranges(_siblings(index, index + 1, size, single_leaf=True)[1], read)


def check_inclusion(leaf: bytes, index: int, size: int, proof: Sequence[bytes], root: bytes) -> None:
    """Raise unless the proof puts this leaf at this index under this root."""
    if not 0 <= index < size:
        raise Unproven(f"index {index} is outside a tree of {size} entries")
    _, siblings = _siblings(index, index + 1, size, single_leaf=True)
    _check_shape([leaf, *proof], len(siblings) + 1)
    node = leaf
    for (start, _), sibling in zip(siblings, proof, strict=True):
        node = _join(sibling, node) if start < index else _join(node, sibling)
    if node != root:
        raise Unproven(f"the entry at position {index + 1} is not in the tree of size {size}")


def prove_consistency(old_size: int, size: int, read: NodeReader) -> list[bytes]:
    """The proof that a tree grew from an earlier one (RFC 6962, 2.1.2)."""
    start, siblings = _siblings(old_size - 1, old_size, size, single_leaf=False)
    return _hash_ranges([(start, old_size), *siblings] if start else siblings, read)


def check_consistency(old_size: int, old_root: bytes, size: int, root: bytes, proof: Sequence[bytes]) -> None:
    """Raise unless the proof shows that the old tree is a prefix of the new one."""
    if not 0 < old_size <= size:
        raise Unproven(f"a tree of size {size} cannot have grown from one of size {old_size}")
    start, siblings = _siblings(old_size - 1, old_size, size, single_leaf=False)
    _check_shape(proof, len(siblings) + bool(start))
    old, *path = proof if start else [old_root, *proof]
    new = old
    for (sibling_start, _), sibling in zip(siblings, path, strict=True):
        if sibling_start < start:
            old, new = _join(sibling, old), _join(sibling, new)
        else:
            new = _join(new, sibling)
    if old != old_root or new != root:
        raise Unproven(f"the tree of size {size} did not grow from the tree of size {old_size}")


def frontier_in(old_size: int, old_root: bytes, size: int, proof: Sequence[bytes]) -> Frontier:
    """The old tree's frontier, which a consistency proof spells out. The proof must have been checked."""
    start, siblings = _siblings(old_size - 1, old_size, size, single_leaf=False)
    last, *path = proof if start else [old_root, *proof]
    left = [node for (node_start, _), node in zip(siblings, path, strict=True) if node_start < start]
    return Frontier(old_size, b"".join([*reversed(left), last]))


def _siblings(leaf: int, edge: int, size: int, *, single_leaf: bool) -> tuple[int, list[tuple[int, int]]]:
    """Walk from the root toward a leaf, down to it or only to the first subtree that ends at `edge`.

    Returns where the last subtree starts, and the ranges passed by, lowest first.
    """
    start, stop = 0, size
    passed = []
    while stop - start > 1 and (single_leaf or stop != edge):
        middle = start + (1 << (stop - start - 1).bit_length() - 1)
        if leaf < middle:
            passed.append((middle, stop))
            stop = middle
        else:
            passed.append((start, middle))
            start = middle
    return start, passed[::-1]


def _hash_ranges(ranges: list[tuple[int, int]], read: NodeReader) -> list[bytes]:
    covers = [subtrees(start, stop) for start, stop in ranges]
    hashes = iter(read([node for cover in covers for node in cover]))
    return [root_of(list(islice(hashes, len(cover)))) for cover in covers]


def _check_shape(hashes: Sequence[bytes], expected: int) -> None:
    if len(hashes) != expected or any(len(node) != HASH_BYTES for node in hashes):
        raise Unproven("the proof has the wrong number or length of hashes")
