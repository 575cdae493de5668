"""Hashing a stored log again, from its entries up to its root."""

from functools import partial

from ledger.errors import Unproven
from ledger.storage import log
from ledger.storage.blocks import PAGE, entries_between, find_damage, leaves_between
from ledger.storage.database import Source
from ledger.tlog.merkle import STORED_LEVEL, Frontier, leaf_hashes, parents
from projections.pages import Progress, map_pages, no_progress


def rehash(database: Source, size: int, progress: Progress = no_progress) -> bytes:
    """The root of the first `size` entries. Every stored hash is compared on the way, and none is used."""
    frontier = Frontier()
    for tiles, leaves in map_pages(database, partial(_hash_page, size), 0, size, progress):
        nodes = frontier.extend(tiles, STORED_LEVEL) + frontier.extend(leaves)
        with database.session() as session:
            stored = log.read_nodes(session, size, [(level, index) for level, index, _ in nodes])
        for (level, index, node), found in zip(nodes, stored, strict=True):
            if node != found:
                where = f"positions {(index << level) + 1} to {index + 1 << level}"
                raise Unproven("entries or their stored hashes were altered", where)
    return frontier.root()


def _hash_page(size: int, database: Source, after: int) -> tuple[list[bytes], list[bytes]]:
    """The hashes of a page's whole tiles, and the leaves that are left over."""
    last = min(after + PAGE, size)
    with database.session() as session:
        hashes = leaf_hashes(entries_between(session, after, last))
        if b"".join(hashes) != leaves_between(session, after, last):
            raise find_damage(session, after, last)
    leaves = hashes[len(hashes) >> STORED_LEVEL << STORED_LEVEL :]
    for _ in range(STORED_LEVEL):
        hashes = parents(hashes)
    return hashes, leaves
