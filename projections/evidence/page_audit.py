"""Auditing the runs that were submitted in one page of a bundle, and working out what its files must say of them."""

from dataclasses import dataclass
from functools import cached_property, partial
from hashlib import sha256

import msgspec

from ledger.domain import content
from ledger.domain.content import Bodies
from ledger.domain.coverage import Coverage
from ledger.domain.events import PrincipalErased
from ledger.domain.registry import Registry
from ledger.domain.run import Run, each_state, fold_until
from ledger.errors import Unproven
from ledger.storage.database import Source
from ledger.storage.log import read_bodies
from ledger.storage.streams import Stream, find_event, in_stretches, streams_starting
from projections.assurance import admins_behind
from projections.evidence import format
from projections.evidence.audit import audit_content, audit_digests, audit_entries
from projections.evidence.format import Manifest
from projections.evidence.outcome import AuditCounts
from projections.evidence.signers import Signers, reviews_in
from projections.evidence.waived import check_reasons
from projections.pages import SHORT_PAGE
from projections.summary import RunFilter, summarise


class Record(msgspec.Struct, frozen=True, gc=False):
    """What the bundle's files must say of one run. With no digest, it could not be folded and they are not checked."""

    id: str
    report_digest: bytes | None = None
    row: bytes = b""


@dataclass(frozen=True)
class PageAudit:
    """The audit of an unpacked bundle, whose checkpoint is of this `size`."""

    database: Source
    manifest: Manifest
    registry: Registry
    size: int
    signers: Signers

    def __call__(self, after: int) -> tuple[AuditCounts, list[Record]]:
        """Each step is taken for many runs before the next, which is a fifth quicker than going run by run."""
        with self.database.session() as session:
            streams = streams_starting(session, after, self.size, SHORT_PAGE)
        counts, records, find = AuditCounts(), list[Record](), partial(find_event, self.database)
        runs = [(stream, audit_entries(self.registry, stream, find, counts)) for stream in streams]
        states = [(stream, run, run and self._as_reported(stream, run, counts)) for stream, run in runs]
        for stretch, bodies in in_stretches(self.database, [content.slots_of(events) for events, _ in streams]):
            for stream, run, then in states[stretch]:
                if run is None:
                    audit_digests(stream[0], bodies, counts)
                elif then:
                    audit_content(self.registry, run, stream, bodies, counts)
            for stream, _, then in states[stretch]:
                if then:
                    self._check_named(stream, then, counts)
            rows = iter(format.table_lines([then for _, _, then in states[stretch] if then]))
            for (events, _), run, then in states[stretch]:
                if then:
                    report = format.report_line(then, self.registry, bodies, self.manifest.at, self.manifest.format)
                    records.append(Record(then.id, sha256(report).digest(), next(rows)[:-1]))
                elif run is None:
                    records.append(Record(events[0].stream))
        return counts, records

    def _as_reported(self, stream: Stream, run: Run, counts: AuditCounts) -> Run | None:
        """A run as it stood at the bundle's position, if the bundle must report it."""
        at, chosen = self.manifest.at, self.manifest.filter
        then = run if run.position <= at else fold_until(self.registry, *stream, at)
        selected = then is not None and (self._matches(chosen, then) if chosen else run.id == self.manifest.run)
        if chosen and then is not run and (selected or self._matched_since(chosen, stream)):
            counts.changed += then is not None
            counts.later += then is None
        elif chosen and not selected:
            counts.unselected += 1
        return then if selected else None

    def _matches(self, chosen: RunFilter, run: Run) -> bool:
        return chosen.matches(summarise(run), self.registry.corrections)

    def _matched_since(self, chosen: RunFilter, stream: Stream) -> bool:
        """Whether the filter would have chosen a run after any of its commands that follow the bundle's position."""
        states = each_state(self.registry, *stream)
        return any(run.position > self.manifest.at and self._matches(chosen, run) for run in states)

    def _check_named(self, stream: Stream, run: Run, counts: AuditCounts) -> None:
        """The waivers that a report names must have their content, and its people their names and pinned keys."""
        registry, events = self.registry, stream[0]
        if registry.waivers:
            check_reasons(Coverage(registry, run, self.manifest.at, self._read), self._read)
        counts.acts.note(registry, reviews_in(events), self.signers)
        people = run.people() | (admins_behind(registry, events) if self.manifest.format > 1 else set())
        for person in people - self._erased:
            if registry.name(person) is None:
                raise Unproven(f"the name of {person} is missing, and no erasure accounts for it", f"run {run.id}")

    @cached_property
    def _erased(self) -> set[str]:
        return {event.principal for event in self.registry.history if isinstance(event, PrincipalErased)}

    def _read(self, slots: list[int]) -> Bodies:
        with self.database.session() as session:
            return read_bodies(session, slots)
