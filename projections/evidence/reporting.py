"""What a bundle says of its runs, worked out a page at a time. It reads no document or file, so a page stays small."""

from collections.abc import Callable
from dataclasses import dataclass

import msgspec

from ledger.domain.content import Bodies
from ledger.domain.coverage import Coverage
from ledger.domain.erasure import erased_in
from ledger.domain.registry import Registry
from ledger.domain.run import fold_until
from ledger.storage.database import Session, Source
from ledger.storage.log import read_bodies
from ledger.storage.streams import Stream, with_bodies
from projections.assurance import admins_behind
from projections.evidence import format
from projections.report import report_slots
from projections.summary import RunFilter, summarise

Page = Callable[[Session], list[Stream]]
"""Reads some runs' events up to the checkpoint."""


class Reported(msgspec.Struct):
    """The chosen runs of one page."""

    runs: int
    reports: bytes
    rows: bytes
    parts: list[format.Part]
    """All their content."""
    erased: set[int]
    """The positions of the entries whose content is rightly gone."""
    people: set[str]
    waivers: list[str]


@dataclass(frozen=True)
class Reporter:
    """Reports runs as they stood at `position`, in a log of this `size`."""

    database: Source
    registry: Registry
    position: int
    size: int
    chosen: RunFilter | None

    def __call__(self, page: Page) -> Reported:
        """Each step is taken for all of the page before the next, which is a fifth quicker than run by run."""
        registry, chosen = self.registry, self.chosen
        with self.database.session() as session:
            streams = page(session)
        folded = [(stream, fold_until(registry, *stream, self.position)) for stream in streams]
        selected = [
            (stream, run)
            for stream, run in folded
            if run and (not chosen or chosen.matches(summarise(run), registry.corrections))
        ]
        runs, events = [run for _, run in selected], [stream[0] for stream, _ in selected]
        reports = [
            format.report_line(run, registry, bodies, self.position, format.BUNDLE_FORMAT)
            for run, bodies in zip(runs, with_bodies(self.database, list(map(report_slots, runs))), strict=True)
        ]
        every = [event for of_run in events for event in of_run]
        return Reported(
            runs=len(runs),
            reports=b"\n".join([*reports, b""]),
            rows=b"".join(format.table_lines(runs)),
            parts=format.parts_in(every),
            erased={position for of_run in events for position in erased_in(registry, of_run)},
            people={
                person
                for run, of_run in zip(runs, events, strict=True)
                for person in run.people() | admins_behind(registry, of_run)
            },
            waivers=[name for stream, _ in selected for name in self.waivers_for(stream)] if registry.waivers else [],
        )

    def waivers_for(self, stream: Stream) -> list[str]:
        """The ids of those of a run as the bundle reports it, and as it stands at the checkpoint."""
        positions = {self.position, self.size} if self.registry.waivers else ()
        states = ((fold_until(self.registry, *stream, position), position) for position in positions)
        related = (Coverage(self.registry, run, position, self._read).related() for run, position in states if run)
        return [waiver.id for waivers in related for waiver in waivers]

    def _read(self, slots: list[int]) -> Bodies:
        with self.database.session() as session:
            return read_bodies(session, slots)
