"""Writing bundles."""

from collections.abc import Callable, Iterable, Iterator
from hashlib import sha256
from tempfile import TemporaryFile
from typing import IO

import msgspec

from ledger.domain import content, events
from ledger.domain.events import Event
from ledger.domain.registry import Registry
from ledger.domain.run import Run, fold_until
from ledger.errors import Unavailable
from ledger.storage.blocks import PAGE, stream_entries
from ledger.storage.streams import Stream, streams_starting, with_bodies
from ledger.tlog.checkpoints import sign_statement
from ledger.tlog.merkle import subtrees
from ledger.tlog.notes import to_base64
from ledger.view import View
from projections.evidence import format
from projections.evidence.format import Consistency, FileDigest, Manifest
from projections.evidence.sighted import Sighted, Sightings
from projections.exports.rows import RUN_COLUMNS, csv_lines
from projections.exports.zipping import chunks_of, stream_zip
from projections.summary import RunFilter, summarise

_README = b"""This is an evidence bundle from a Verdict Ledger. To check it, with no server:

    verdict verify BUNDLE.zip --key KEY

KEY is the ledger's verifier key, which you must have from somewhere other than this file.
If there is a sightings.jsonl, add --witnesses POLICY or --timestamp-roots PEM to check the dates too.
runs.csv and reports.jsonl are recomputed from entries.jsonl and content.jsonl when you do.
"""


def run_bundle(view: View, run_id: str, since: int | None = None) -> Iterator[bytes]:
    """A zip with one run, and the sheets, people and keys that it rests on. Refusals come before the first byte."""
    stream = view.stream(run_id)
    writer = _Writer(view, since)
    registered = list(_registry_for(view.registry, stream[0]))
    needed = {event.position for event in registered}
    placed = [pair for pair in _placed(view, events.REGISTRY_STREAM, view.registry.history) if pair[0] in needed]
    placed += _placed(view, run_id, stream[0])
    ends = {event.end for event in (*registered, *stream[0]) if event.position >= stream[0][0].position}
    writer.sightings.wait_for(max(ends))
    sighted = writer.sightings.of_entries(ends)
    return writer.write(sorted(placed), view.head.size, [[stream]], lambda _: True, sighted, run=run_id, chosen=None)


def period_bundle(view: View, chosen: RunFilter, since: int | None = None) -> Iterator[bytes]:
    """A zip with every entry from the one before the period on, and content for the runs that the filter chooses."""
    writer = _Writer(view, since)
    before = view.at(view.head.size).last_position_by(chosen.start, inclusive=False) if chosen.start else 0
    if chosen.start and before:
        # An entry's own date is the key's word. What outsiders had seen before the period began is not.
        before = min(before, writer.sightings.seen_before(chosen.start, before) + 1)
    last = view.last_position_by(chosen.end) if chosen.end else view.position
    placed = [pair for pair in _placed(view, events.REGISTRY_STREAM, view.registry.history) if pair[0] < before]

    def pages() -> Iterator[list[Stream]]:
        for after in range(before, last, PAGE):
            with view.ledger.database.session() as session:
                streams = streams_starting(session, after, view.head.size)
            yield streams

    writer.sightings.wait_for(view.head.size)
    all_after = max(before - 1, 0)
    sighted = writer.sightings.of_all_from(max(all_after, 1))
    return writer.write(placed, all_after, pages(), lambda run: chosen.matches(summarise(run)), sighted, None, chosen)


class _Writer:
    def __init__(self, view: View, since: int | None) -> None:
        self.view = view
        self.signer = view.signer
        self.time = view.ledger.now()
        self.consistency = (
            None if since is None else Consistency(since, view.consistency(since, view.head.size, "since"))
        )
        self.sightings = Sightings(view.ledger.database, view.head.size)
        self.digests: dict[str, FileDigest] = {}
        self.runs = 0

    def write(
        self,
        placed: list[tuple[int, bytes]],
        all_after: int,
        pages: Iterable[list[Stream]],
        selects: Callable[[Run], bool],
        sighted: Iterable[Sighted],
        run: str | None,
        chosen: RunFilter | None,
    ) -> Iterator[bytes]:
        """`placed` is single entries with their positions; every entry after position `all_after` follows them."""
        with TemporaryFile() as reports, TemporaryFile() as table:
            positions = [position for position, _ in placed]
            registry_events = [event for event in self.view.registry.history if event.position > all_after]
            included = set(positions)
            registry_events += [event for event in self.view.registry.history if event.position in included]

            def files() -> Iterator[tuple[str, Iterable[bytes]]]:
                yield self._file(format.README, [_README])
                yield self._file(format.CHECKPOINT, [self.view.head.checkpoint.encode()])
                yield self._file(format.ENTRIES, self._entries(placed, all_after))
                yield self._file(format.GAPS, self._gaps([*positions, all_after + 1]))
                yield self._file(format.CONTENT, self._content(pages, selects, registry_events, reports, table))
                yield self._file(format.REPORTS, chunks_of(reports))
                yield self._file(format.TABLE, chunks_of(table))
                if self.sightings:
                    yield self._file(format.SIGHTINGS, (msgspec.json.encode(one) + b"\n" for one in sighted))
                yield from (self._file(name, [data]) for name, data in self._plain_files(run).items())
                manifest = self._manifest(run, chosen)
                yield format.MANIFEST, [manifest]
                yield (
                    format.SIGNATURE,
                    [sign_statement(self.signer, "manifest", to_base64(sha256(manifest).digest())).encode()],
                )

            yield from stream_zip(files())

    def _file(self, name: str, chunks: Iterable[bytes]) -> tuple[str, Iterator[bytes]]:
        def hashed() -> Iterator[bytes]:
            digest, size = sha256(), 0
            for chunk in chunks:
                digest.update(chunk)
                size += len(chunk)
                yield chunk
            self.digests[name] = FileDigest(size, digest.digest())

        return name, hashed()

    def _entries(self, placed: list[tuple[int, bytes]], all_after: int) -> Iterator[bytes]:
        yield b"".join(entry + b"\n" for _, entry in placed)
        for page in self.view.at(self.view.head.size).pages(all_after):
            yield b"\n".join(page) + b"\n"

    def _gaps(self, positions: list[int]) -> Iterator[bytes]:
        gaps = zip([0, *positions], positions, strict=False)
        nodes = [node for held, following in gaps for node in subtrees(held, following - 1)]
        yield "".join(f"{to_base64(node)}\n" for node in self.view.nodes(nodes)).encode()

    def _content(
        self,
        pages: Iterable[list[Stream]],
        selects: Callable[[Run], bool],
        registry_events: list[Event],
        reports: IO[bytes],
        table: IO[bytes],
    ) -> Iterator[bytes]:
        view, people = self.view, set[str]()
        table.write(csv_lines([RUN_COLUMNS]))
        for streams in pages:
            folded = ((stream[0], fold_until(view.registry, *stream, view.position)) for stream in streams)
            selected = [(stream, run) for stream, run in folded if run and selects(run)]
            wanted = [content.slots_of(stream) for stream, _ in selected]
            for (stream, run), bodies in zip(selected, with_bodies(view.ledger.database, wanted), strict=True):
                _check_whole(stream, bodies)
                yield b"".join(format.content_lines(stream, bodies))
                report, row = format.record_of(run, view.registry, bodies, format.BUNDLE_FORMAT)
                reports.write(report)
                table.write(row)
                people |= run.people()
                self.runs += 1
        for event in registry_events:
            named = isinstance(event, events.PrincipalCreated) and event.principal in people
            if named or isinstance(event, events.SheetRegistered | events.RestoreRecorded):
                bodies = view.bodies(content.slots_of([event]))
                if not bodies and isinstance(event, events.PrincipalCreated) and view.registry.name(event.principal):
                    raise _gone_meanwhile()
                yield b"".join(format.content_lines([event], bodies))

    def _plain_files(self, run_id: str | None) -> dict[str, bytes]:
        if run_id is None:
            return {}
        run = self.view.run(run_id)
        bodies = self.view.bodies(content.slots_of([run.submitted]))
        if run.submitted.content and not bodies and not run.erasures:
            raise _gone_meanwhile()
        return format.plain_files(run.submitted, bodies, format.BUNDLE_FORMAT)

    def _manifest(self, run: str | None, chosen: RunFilter | None) -> bytes:
        manifest = Manifest(
            format=format.BUNDLE_FORMAT,
            kind="period" if run is None else "run",
            run=run,
            filter=chosen,
            at=self.view.position,
            runs=self.runs,
            time=self.time,
            key=str(self.signer.verifier),
            rotations=self.view.registry.rotations,
            consistency=self.consistency,
            files=self.digests,
        )
        return msgspec.json.format(msgspec.json.encode(manifest)) + b"\n"


def _gone_meanwhile() -> Unavailable:
    return Unavailable(
        "content went missing while the bundle was written; if it was not erased just now, verify the ledger"
    )


def _check_whole(stream: list[Event], bodies: content.Bodies) -> None:
    """A bundle pinned before an erasure must not lack what that erasure took: it would look like tampering."""
    erased_at = content.erased_before(stream)
    if not all(slot in bodies for slot in content.slots_of(event for event in stream if event.position >= erased_at)):
        raise _gone_meanwhile()


def _placed(view: View, stream: str, known: list[Event]) -> list[tuple[int, bytes]]:
    """The position and the entry of each of a stream's events that the view has."""
    with view.ledger.database.session() as session:
        entries = stream_entries(session, stream)
    return [(event.position, entry) for event, entry in zip(known, entries, strict=False)]


def _registry_for(registry: Registry, run: list[Event]) -> Iterator[Event]:
    """The registry events that a run rests on, and in turn those that they rest on, latest first."""
    submitted = run[0]
    assert isinstance(submitted, events.RunSubmitted)
    needed = {submitted.stream, submitted.owner, *submitted.authors}
    needed |= {name for event in run for name in (event.actor, event.token)}
    needed |= {event.owner for event in run if isinstance(event, events.ReportAdded)}
    needed |= {event.person for event in run if isinstance(event, events.ApprovalRecorded)}
    needed |= {hold.placed.id for hold in registry.holds.values() if hold.placed.run == submitted.stream}
    for event in reversed(registry.history):
        match event:
            case events.SheetRegistered() | events.SheetRetired():
                wanted = event.sheet == submitted.sheet
            case (
                events.PrincipalCreated()
                | events.PrincipalChanged()
                | events.PrincipalErased()
                | events.AccountLinked()
            ):
                wanted = event.principal in needed
            case events.AliasesSet():
                wanted = False
            case events.TokenIssued() | events.TokenRevoked() | events.HoldPlaced() | events.HoldReleased():
                wanted = event.id in needed
            case _:
                wanted = True
        if wanted:
            needed |= {event.actor, event.token, event.owner if isinstance(event, events.PrincipalCreated) else None}
            yield event
