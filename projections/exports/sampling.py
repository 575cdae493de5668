"""Audit samples that anyone can draw again from a list of run ids."""

from hashlib import sha256
from heapq import nsmallest

import msgspec

from projections.exports.extract import Extract
from projections.index.listing import each_summary
from projections.summary import RunFilter, Summary

MOST_RUNS = 10_000
SEED_CHARS = 200
METHOD = "the runs with the smallest draw, which is the SHA-256 of the UTF-8 text SEED:ID, in hex"
RECORD, CHECKPOINT = "sample.json", "checkpoint.txt"
"""The files in a sample's folder, beside its bundles."""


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


def bundle_name(run_id: str) -> str:
    """What a run's bundle is called in a sample's folder."""
    return f"run-{run_id}.zip"


def draw_of(seed: str, run_id: str) -> str:
    """A run's draw."""
    return sha256(f"{seed}:{run_id}".encode()).hexdigest()


def as_drawn(seed: str, row: Summary) -> Drawn:
    """A run as a sample's record lists it."""
    listed = row.id, row.time, row.sheet, row.version, row.target, row.reference, row.verdict, row.review
    return Drawn(draw_of(seed, row.id), *listed)


def draw_sample(extract: Extract, seed: str, size: int) -> Sample:
    """Draw a sample. A larger one with the same seed starts with the smaller one."""
    population = each_summary(extract.view, extract.chosen)
    runs = [as_drawn(seed, row) for row in nsmallest(size, population, key=lambda row: draw_of(seed, row.id))]
    return Sample(
        seed, size, METHOD, extract.chosen, extract.rows, extract.view.position, extract.checkpoint.note, runs
    )
