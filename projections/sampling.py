"""Audit samples that anyone can draw again from a list of run ids."""

from hashlib import sha256
from heapq import nsmallest

import msgspec

from projections.exports.extract import Extract
from projections.index.listing import each_summary
from projections.summary import RunFilter

MOST_RUNS = 10_000
SEED_CHARS = 200
METHOD = "the runs with the smallest draw, which is the SHA-256 of the UTF-8 text SEED:ID, in hex"


class Drawn(msgspec.Struct, frozen=True):
    """A run in a sample."""

    draw: str
    id: str
    time: str
    sheet: str
    version: str
    target: str | None
    reference: str | None
    verdict: str
    review: str


class Sample(msgspec.Struct, frozen=True):
    """`size` runs, or all if there are fewer, of the `population` that the filter chose at `position`."""

    seed: str
    size: int
    method: str
    filter: RunFilter
    population: int
    position: int
    checkpoint: str
    runs: list[Drawn]


def draw_sample(extract: Extract, seed: str, size: int) -> Sample:
    """Draw a sample. A larger one with the same seed starts with the smaller one."""
    population = each_summary(extract.view, extract.chosen)
    ranked = nsmallest(size, ((sha256(f"{seed}:{row.id}".encode()).hexdigest(), row) for row in population))
    runs = [
        Drawn(draw, row.id, row.time, row.sheet, row.version, row.target, row.reference, row.verdict, row.review)
        for draw, row in ranked
    ]
    return Sample(
        seed, size, METHOD, extract.chosen, extract.rows, extract.view.position, extract.checkpoint.note, runs
    )
