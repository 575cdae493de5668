"""Writing bundles."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from functools import partial
from hashlib import sha256
from itertools import chain, groupby, islice, pairwise
from operator import itemgetter
from tempfile import TemporaryFile
from typing import IO, Any

import msgspec

from ledger.domain import content, events
from ledger.domain.events import NOW, Event
from ledger.domain.numbering import Serials
from ledger.domain.waiver import Waiver
from ledger.errors import Unavailable
from ledger.storage.blocks import PAGE
from ledger.storage.streams import in_stretches, streams_starting
from ledger.tlog.checkpoints import sign_statement
from ledger.tlog.merkle import subtrees
from ledger.tlog.notes import to_base64
from ledger.view import View
from projections.evidence import format
from projections.evidence.format import Consistency, FileDigest, Manifest
from projections.evidence.grounds import ids_in, registry_for
from projections.evidence.reporting import Page, Reported, Reporter
from projections.evidence.sighted import Sighted, Sightings
from projections.evidence.signers import acts_in
from projections.exports.rows import RUN_COLUMNS, csv_lines
from projections.exports.zipping import chunks_of, stream_zip
from projections.pages import SHORT_PAGE, is_worth_sharing
from projections.sharing import STEPS_BESIDE_A_SERVER, Helpers
from projections.summary import RunFilter

_README = b"""This is an evidence bundle from a Verdict Ledger. To check it, with no server:

    verdict verify BUNDLE.zip --key KEY

KEY is the ledger's verifier key, which you must have from somewhere other than this file.
If there is a sightings.jsonl, add --witnesses POLICY or --timestamp-roots PEM to check the dates too.
runs.csv and reports.jsonl are recomputed from entries.jsonl and content.jsonl when you do.
"""


Span = tuple[int, int]
"""The first and the last position of some neighbouring entries."""
_SPANS_AT_ONCE = 1_000


def run_bundle(view: View, run_id: str, since: int | None = None) -> Iterator[bytes]:
    """A zip with one run, and the sheet, people and keys that it rests on. Refusals come before the first byte."""
    stream = view.stream(run_id)
    view = view.within(events.sheet_named(stream[0][0]) or "")
    writer = BundleWriter(view, since)
    registered = list(registry_for(view.registry, ids_in(stream[0]).union(writer.reporter.waivers_for(stream))))
    ends = {event.end for event in (*registered, *stream[0]) if event.position >= stream[0][0].position}
    return writer.write(
        spans_of(stream[0]), registered, [lambda _: [stream]], writer.sightings.of_entries(ends), run=run_id
    )


def period_bundle(view: View, chosen: RunFilter, since: int | None = None) -> Iterator[bytes]:
    """A zip with every entry from the one before the period on, and content for the runs that the filter chooses."""
    writer = BundleWriter(view, since, chosen)
    before = view.at(view.head.size).span(chosen.start, chosen.end)[0]
    if chosen.start and before:
        # An entry's own date is the key's word. What outsiders had seen before the period began is not.
        before = min(before, writer.sightings.seen_before(chosen.start, before) + 1)
    last = view.span(chosen.start, chosen.end)[1]
    pages = [
        partial(streams_starting, after=after, at=view.head.size, page_size=SHORT_PAGE)
        for after in range(before, last, SHORT_PAGE)
    ]
    sighted = writer.sightings.of_all_from(max(before - 1, 1))
    return writer.write([(max(before, 1), view.head.size)], view.registry.history, pages, sighted)


def spans_of(held: Iterable[Event]) -> list[Span]:
    """Where these events are."""
    return _joined((event.position, event.position) for event in held)


class BundleWriter:
    """Writes one bundle under a view's checkpoint."""

    def __init__(self, view: View, since: int | None, chosen: RunFilter | None = None) -> None:
        self.view = view
        self.reporter = Reporter(view.ledger.database, view.registry, view.position, view.head.size, chosen)
        self.signer = view.signer
        self.time = view.ledger.now()
        self.consistency = (
            None if since is None else Consistency(since, view.consistency(since, view.head.size, "since"))
        )
        self.sightings = Sightings(view.ledger.database, view.head.size)
        self._sizes, self._hashes = Counter[str](), defaultdict[str, Any](sha256)
        self.runs = 0

    def write(
        self,
        spans: Iterable[Span],
        registered: list[Event],
        pages: Iterable[Page],
        sighted: Iterable[Sighted],
        *,
        run: str | None = None,
        serials: Serials | None = None,
    ) -> Iterator[bytes]:
        """The entries of these spans and registry events, and content for the runs in `pages` that are chosen."""
        held = _joined([*spans, *spans_of(registered)])
        is_long = not run and is_worth_sharing(sum(last - first + 1 for first, last in held))
        with (
            Helpers(Reporter.__module__, is_long=is_long, steps=STEPS_BESIDE_A_SERVER) as helpers,
            TemporaryFile() as reports,
            TemporaryFile() as table,
        ):

            def files() -> Iterator[tuple[str, Iterable[bytes]]]:
                yield format.README, [_README]
                yield format.CHECKPOINT, [self.view.head.checkpoint.encode()]
                yield format.ENTRIES, self._entries(held)
                yield format.GAPS, self._gaps(held)
                yield format.CONTENT, self._content(helpers.map(self.reporter, pages), registered, reports, table)
                yield format.REPORTS, chunks_of(reports)
                yield format.TABLE, chunks_of(table)
                if self.sightings:
                    self.sightings.wait_for(held[-1][1])
                    yield format.SIGHTINGS, (msgspec.json.encode(one) + b"\n" for one in sighted)
                yield from ((name, [data]) for name, data in self._plain_files(run).items())
                manifest = self._manifest(run, serials)
                yield format.MANIFEST, [manifest]
                yield (
                    format.SIGNATURE,
                    [sign_statement(self.signer, "manifest", to_base64(sha256(manifest).digest())).encode()],
                )

            yield from stream_zip(files(), see=self._see)

    def _see(self, name: str, piece: bytes) -> None:
        self._sizes[name] += len(piece)
        self._hashes[name].update(piece)

    def _entries(self, spans: list[Span]) -> Iterator[bytes]:
        """One read serves all the spans in a page of the log."""
        pieces = (
            (page, max(first - 1, page), min(last, page + PAGE))
            for first, last in spans
            for page in range((first - 1) // PAGE * PAGE, last, PAGE)
        )
        for _, group in groupby(pieces, itemgetter(0)):
            near = list(group)
            start = near[0][1]
            entries = self.view.at(self.view.head.size).entries(start, near[-1][2] - start)
            yield b"\n".join(chain(*(entries[after - start : last - start] for _, after, last in near), [b""]))

    def _gaps(self, spans: list[Span]) -> Iterator[bytes]:
        gaps = pairwise([(0, 0), *spans, (self.view.head.size + 1, 0)])
        while some := list(islice(gaps, _SPANS_AT_ONCE)):
            nodes = [node for (_, held), (following, _) in some for node in subtrees(held, following - 1)]
            yield "".join(f"{to_base64(node)}\n" for node in self.view.nodes(nodes)).encode()

    def _content(
        self, pages: Iterable[Reported], registry_events: list[Event], reports: IO[bytes], table: IO[bytes]
    ) -> Iterator[bytes]:
        view, people, waivers = self.view, set[str](), dict[str, Waiver]()
        table.write(csv_lines([RUN_COLUMNS]))
        for page in pages:
            for stretch, found in in_stretches(view.ledger.database, [[slot] for slot, _, _ in page.parts]):
                # A bundle pinned before an erasure must not lack what that erasure took: it would look like tampering.
                if not all(slot in found or position in page.erased for slot, position, _ in page.parts[stretch]):
                    raise _gone_meanwhile()
                yield format.content_lines(page.parts[stretch], found)
            reports.write(page.reports)
            table.write(page.rows)
            people |= page.people
            waivers |= {name: view.registry.waivers[name] for name in page.waivers}
            self.runs += page.runs
        explained = [event for waiver in waivers.values() for event in waiver.unerased()]
        people |= {event.actor for waiver in waivers.values() for event in waiver.events(NOW)}
        if len(bodies := view.bodies(slots := content.slots_of(explained))) < len(slots):
            raise _gone_meanwhile()
        yield format.content_lines(format.parts_in(explained), bodies)
        people |= {act.actor for act in acts_in(registry_events)}
        for event in registry_events:
            named = isinstance(event, events.PrincipalCreated) and event.principal in people
            if named or isinstance(event, events.SheetRegistered | events.RestoreRecorded | events.ClockCorrected):
                bodies = view.bodies(content.slots_of([event]))
                if not bodies and isinstance(event, events.PrincipalCreated) and view.registry.name(event.principal):
                    raise _gone_meanwhile()
                yield format.content_lines(format.parts_in([event]), bodies)

    def _plain_files(self, run_id: str | None) -> dict[str, bytes]:
        if run_id is None:
            return {}
        run = self.view.run(run_id)
        bodies = self.view.bodies(content.slots_of([run.submitted]))
        if run.submitted.content and not bodies and not run.erasures:
            raise _gone_meanwhile()
        return format.plain_files(run.submitted, bodies, format.BUNDLE_FORMAT)

    def _manifest(self, run: str | None, serials: Serials | None) -> bytes:
        manifest = Manifest(
            format=format.BUNDLE_FORMAT,
            kind="run" if run else "period" if serials is None else "sheets",
            run=run,
            filter=self.reporter.chosen,
            at=self.view.position,
            runs=self.runs,
            serials=serials,
            time=self.time,
            key=str(self.signer.verifier),
            rotations=self.view.registry.rotations,
            consistency=self.consistency,
            files={name: FileDigest(size, self._hashes[name].digest()) for name, size in self._sizes.items()},
        )
        return msgspec.json.format(msgspec.json.encode(manifest)) + b"\n"


def _gone_meanwhile() -> Unavailable:
    return Unavailable(
        "content went missing while the bundle was written; if it was not erased just now, verify the ledger"
    )


def _joined(spans: Iterable[Span]) -> list[Span]:
    """Spans in order, with those that touch or overlap made one."""
    joined: list[Span] = []
    for first, last in sorted(spans):
        if joined and first <= joined[-1][1] + 1:
            joined[-1] = joined[-1][0], max(last, joined[-1][1])
        else:
            joined.append((first, last))
    return joined
