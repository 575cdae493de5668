"""Reading a verified bundle's runs with no server. Everything is folded again from its entries."""

from collections.abc import Iterator, Sequence

import msgspec

from ledger.domain.content import Bodies, erased_before
from ledger.domain.run import Run, fold_until
from ledger.domain.times import parse_time
from ledger.domain.waiver import Moment
from ledger.errors import NotFound
from ledger.storage.log import read_bodies
from ledger.storage.streams import Stream, find_event, load_streams
from ledger.tlog.merkle import HASH_BYTES
from projections.evidence import format
from projections.evidence.verify_bundle import ProvenBundle
from projections.replay import Replay, replay_from
from projections.report import Report, load_report
from projections.wording import plural
from sheets.decoding import decode_as
from sheets.errors import Invalid, quoted


class _Listed(msgspec.Struct):
    id: str


class BundleRuns:
    """The runs that a bundle reports. `at` is a position or a time, and by default that of the bundle's reports."""

    def __init__(self, proven: ProvenBundle) -> None:
        self._proven, self._registry = proven, proven.registry

    def ids(self) -> Iterator[str]:
        """Their ids, in order of submission."""
        return (decode_as(line, _Listed).id for line in self._proven.archive.lines(format.REPORTS))

    def pick(self, run_id: str | None) -> str:
        """The run that a user named, or the only one. Others have entries here, but were not decided again."""
        count = self._proven.archive.manifest.runs
        if run_id is None and count != 1:
            raise Invalid(f"the bundle has {plural(count, 'run')}; name one after it, from its runs.csv")
        if found := next((listed for listed in self.ids() if run_id in (None, listed)), None):
            return found
        raise NotFound(f"the bundle does not report a run {quoted(run_id or '')}")

    def state(self, run_id: str, at: str | None = None) -> Run:
        """A run as it stood."""
        return self._fold(self._stream(run_id), at)

    def run(self, run_id: str, at: str | None = None) -> Report:
        """A run's report, as the client gives it."""
        return load_report(self.state(run_id, at), self._registry, self._bodies, moment=self._moment(at))

    def replay(self, run_id: str, at: str | None = None) -> Replay:
        """A run's story."""
        events, leaves = stream = self._stream(run_id)
        first, latest = self._fold(stream, str(events[0].end)), self._fold(stream, at)
        later = events[first.version : latest.version], leaves[first.version * HASH_BYTES :]
        return replay_from(
            first, later, latest, self._registry, self._bodies, self._moment(at), erased=bool(erased_before(events))
        )

    def _stream(self, run_id: str) -> Stream:
        with self._proven.database.session() as session:
            return load_streams(session, [run_id])[0]

    def _fold(self, stream: Stream, at: str | None) -> Run:
        if at is None:
            position = self._proven.archive.manifest.at
        elif not (at.isascii() and at.isdecimal()):
            time = parse_time(at, "at", end_of_day=True)
            position = max((event.end for event in stream[0] if event.time <= time), default=0)
        elif (position := int(at[:40])) > (size := self._proven.checkpoint.size):
            raise Invalid(f"is past the bundle's checkpoint, which is at position {size}", "at")
        if run := fold_until(self._registry, *stream, position):
            return run
        raise NotFound("the run had not been submitted by then")

    def _moment(self, at: str | None) -> Moment:
        """A bundle may lack the entry at a position, so there its waivers are judged by the last entry that it has."""
        manifest = self._proven.archive.manifest
        if at is None:
            return Moment(manifest.at, manifest.time or "")
        history = self._registry.history
        if at.isascii() and at.isdecimal():
            with self._proven.database.session() as session:
                [(last,)] = session.rows("SELECT max(position) FROM events WHERE position <= ?", int(at[:15]))
            held = [find_event(self._proven.database, last or 0), *history]
            return Moment(int(at[:15]), max((e.time for e in held if e and e.position <= int(at[:15])), default=""))
        time = parse_time(at, "at", end_of_day=True)
        return Moment(max((event.end for event in history if event.time <= time), default=0), time)

    def _bodies(self, slots: Sequence[int]) -> Bodies:
        with self._proven.database.session() as session:
            return read_bodies(session, slots)
