"""Verifying a bundle with no server, against a key that the auditor pinned.

1. The manifest and the checkpoint are signed by that key, or one that it leads to, and each file is as listed.
2. The entries, with the hashes of the gaps between them, give the checkpoint's root.
3. The log extends the auditor's checkpoint, if one is given.
4. A period bundle has no gap from the entry before the period on.
5. The registry and each run pass the audit, and no pinned person signs with another key. In a bundle for some
   sheets, their commands' numbers have no hole.
6. Applying the filter and folding each run gives the bundle's reports and table, byte for byte.
7. If the auditor names witnesses or timestamp authorities, they saw each entry soon after its date.

Entries and content wait in a scratch database, so that memory stays flat.
"""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from hashlib import sha256
from itertools import zip_longest
from pathlib import Path
from tempfile import TemporaryDirectory

from ledger.domain import content
from ledger.domain.events import sheet_named
from ledger.domain.misdating import bearing_on
from ledger.domain.registry import Registry
from ledger.errors import Unproven
from ledger.storage.database import Source
from ledger.storage.log import read_bodies
from ledger.storage.streams import find_event, stream_of
from ledger.tlog.checkpoints import Checkpoint, open_checkpoint
from ledger.tlog.growth import check_growth, forked
from ledger.tlog.notes import Verifier
from projections.evidence import format
from projections.evidence.archive import Archive, open_archive
from projections.evidence.audit import audit_registry
from projections.evidence.delays import check_dates
from projections.evidence.extent import state_period, state_run
from projections.evidence.format import FileDigest, Manifest
from projections.evidence.outcome import NO_KEY, AuditCounts, Verification, dated_ahead, on_trust
from projections.evidence.outsiders import Outsiders, Timeline
from projections.evidence.page_audit import PageAudit, Record
from projections.evidence.precedents import check_review_steps
from projections.evidence.reach import Reach, check_numbers
from projections.evidence.sequence import blame
from projections.evidence.sighted import Sighted
from projections.evidence.signers import Signers, acts_in
from projections.evidence.unpacking import Unpacked, unpack
from projections.exports.rows import RUN_COLUMNS, csv_lines
from projections.pages import SHORT_PAGE, Progress, is_worth_sharing, no_progress, share_pages
from projections.sharing import Helpers
from projections.wording import plural
from sheets.decoding import decode_as
from sheets.errors import quoted

_USUAL_ENTRY_BYTES = 300


@dataclass(frozen=True)
class ProvenBundle:
    """A bundle in which nothing wrong was found, with its entries and content at hand."""

    result: Verification
    counts: AuditCounts
    checkpoint: Checkpoint
    archive: Archive
    database: Source
    registry: Registry


@contextmanager
def open_proven(
    path: Path,
    pinned: Verifier | None,
    kept: str | None = None,
    progress: Progress = no_progress,
    outsiders: Outsiders | None = None,
    signers: Signers = None,
) -> Iterator[ProvenBundle]:
    """Check a bundle, and keep it open for the block. Raises `Unproven` at the first thing that is wrong."""
    with open_archive(path, pinned) as archive, ExitStack() as held:  # Step 1
        # Helpers end before the scratch folder is removed, since Windows keeps a file that is open.
        with archive.checking_files(), ExitStack() as stopped_first:
            manifest, key = archive.manifest, archive.keys[-1]
            is_long = manifest.kind != "run" and is_worth_sharing(archive.size(format.ENTRIES) // _USUAL_ENTRY_BYTES)
            helpers = stopped_first.enter_context(Helpers(PageAudit.__module__, is_long=is_long))
            checkpoint = open_checkpoint(archive.small(format.CHECKPOINT).decode(errors="replace"), key)
            earlier = None if kept is None else open_checkpoint(kept, *archive.keys)
            scratch = Path(held.enter_context(TemporaryDirectory(prefix="verdict-")))
            kept_size = earlier.size if earlier else 0
            unpacked = held.enter_context(unpack(archive, checkpoint, scratch, kept_size))  # Step 2
            grown = earlier is not None and _check_grown(manifest, unpacked, earlier, checkpoint)  # Step 3
            _check_extent(manifest, unpacked, checkpoint)  # Step 4
            counts = AuditCounts(parts=len(unpacked.registry_bodies))
            registry = audit_registry(
                unpacked.database,
                stream_of(unpacked.registry_entries),
                unpacked.registry_bodies,
                counts,
                whole=manifest.kind == "period",
            )
            if registry.keys[-1] != str(key):
                raise Unproven("it is signed by a key that the ledger was not using then", "checkpoint")
            counts.acts.note(registry, acts_in(registry.history), signers)
            audit = PageAudit(unpacked.database, manifest, registry, checkpoint.size, signers)
            records = _records(helpers, audit, unpacked, counts, progress)  # Step 5
            _check_records(archive, records)  # Step 6
            reach = check_numbers(manifest, registry, counts, unpacked)
            _check_misdated(manifest, reach, registry)
            if manifest.kind != "run" and reach.first == 1 and not (reach.unchecked or counts.unfolded):
                check_review_steps(counts.review_steps)
            _check_plain_files(manifest, unpacked)
            if counts.parts != unpacked.parts:
                raise Unproven("it holds content of runs that are not selected", format.CONTENT)
            timeline = _timeline(archive, outsiders, checkpoint, registry) if outsiders else None  # Step 7
            result = _state(archive, unpacked, registry, counts, timeline, reach)
            if grown:
                result.proved.insert(1, "history was not rewritten since the kept checkpoint")
            elif earlier:
                result.unchecked.append(
                    f"growth from the kept checkpoint: ask for the bundle with since={earlier.size}"
                )
            if pinned is None:
                result.unchecked.append(NO_KEY)
        yield ProvenBundle(result, counts, checkpoint, archive, unpacked.database, registry)


def _state(
    archive: Archive,
    unpacked: Unpacked,
    registry: Registry,
    counts: AuditCounts,
    timeline: Timeline | None,
    reach: Reach,
) -> Verification:
    manifest, key, chosen = archive.manifest, archive.keys[-1], archive.manifest.filter
    result = Verification(
        subject=f"{chosen.describe() if chosen else f'run {manifest.run}'}, as of position {manifest.at:,}",
        proved=[f"{plural(unpacked.entries, 'entry is', 'entries are')} in the log signed by {key.label}"],
        unchecked=counts.unchecked() + dated_ahead(unpacked.last_time),
        on_trust=on_trust(registry, counts),
    )
    if chosen:
        state_period(result, manifest, counts, reach, unpacked.last_time, timeline)
    else:
        state_run(result)
    result.proved += counts.proved()
    if not counts.unfolded:
        result.proved.append("every report and table is what the events give")
    if timeline:
        first = reach.first if chosen else unpacked.first_submission
        if manifest.kind == "sheets":
            first = max(first, next((event.position for event in registry.history if sheet_named(event)), first))
        check_dates(result, timeline, archive.batches(format.ENTRIES), first, chosen.start if chosen else None)
    return result


def _timeline(archive: Archive, outsiders: Outsiders, checkpoint: Checkpoint, registry: Registry) -> Timeline:
    outsiders.check_listed(registry.keys)
    lines = archive.lines(format.SIGHTINGS) if format.SIGHTINGS in archive.manifest.files else ()
    with blame(format.SIGHTINGS):
        return Timeline(outsiders, checkpoint, (decode_as(line, Sighted) for line in lines))


def _check_grown(manifest: Manifest, unpacked: Unpacked, earlier: Checkpoint, checkpoint: Checkpoint) -> bool:
    """Whether the bundle lets growth be checked at all. If it does and the check fails, this raises."""
    proof = manifest.consistency
    if earlier.size >= checkpoint.size or (proof and proof.since == earlier.size):
        check_growth(earlier, checkpoint, lambda *_: proof.hashes if proof else [])
        return True
    if unpacked.earlier_root not in (None, earlier.root):
        raise forked(earlier)
    return unpacked.earlier_root is not None


def _check_extent(manifest: Manifest, unpacked: Unpacked, checkpoint: Checkpoint) -> None:
    if manifest.kind == "run":
        if (manifest.filter, manifest.at, manifest.runs, unpacked.submissions) != (None, checkpoint.size, 1, 1):
            raise Unproven("a run bundle holds one run, as it stands at the checkpoint", format.MANIFEST)
        return
    chosen, first = manifest.filter, unpacked.unbroken_from
    if chosen is None or chosen != chosen.normalised() or not 0 <= manifest.at <= checkpoint.size:
        raise Unproven("the filter or the position is malformed", format.MANIFEST)
    boundary = find_event(unpacked.database, first)
    if manifest.kind == "period" and first > 1 and not (boundary and chosen.start and boundary.time < chosen.start):
        raise Unproven("an entry of the period is left out", f"position {first - 1}")


def _check_misdated(manifest: Manifest, reach: Reach, registry: Registry) -> None:
    """Before a correction, an entry may be of the period whatever the dates that follow it say."""
    for one in bearing_on(registry.corrections, manifest.filter.start, manifest.filter.end) if manifest.filter else ():
        if reach.first > max(one.first - 1, 1):
            raise Unproven(
                "an entry that was dated ahead, and may be of the period, is left out", f"position {one.first}"
            )


def _records(
    helpers: Helpers, audit: PageAudit, unpacked: Unpacked, counts: AuditCounts, progress: Progress
) -> Iterator[Record]:
    first, kind = unpacked.first_submission, audit.manifest.kind
    last = first if kind == "run" else audit.size
    starts = range(max(first - 1, 0), last if first else 0, SHORT_PAGE)
    for page_counts, records in share_pages(helpers, audit, starts, progress):
        counts.add(page_counts)
        yield from records
    if kind != "period" and counts.events + len(audit.registry.history) != unpacked.entries:
        raise Unproven("it holds entries of another run", format.ENTRIES)


def _check_records(archive: Archive, records: Iterator[Record]) -> None:
    rows, found = archive.lines(format.TABLE), 0
    if next(rows, b"") != csv_lines([RUN_COLUMNS])[:-1]:
        raise Unproven("its header is wrong", format.TABLE)
    listed = zip_longest(archive.lines(format.REPORTS), rows)
    report, row = next(listed, (None, None))
    for record in records:
        is_listed = report is not None and record.id.encode() in report[:60]
        if record.report_digest is None:
            if not is_listed:
                continue
        elif report is None or sha256(report).digest() != record.report_digest:
            fault = "is not what its events give" if is_listed else "is left out"
            raise Unproven(f"its report in {format.REPORTS} {fault}", f"run {record.id}")
        elif row != record.row:
            raise Unproven(f"its row in {format.TABLE} is not what its events give", f"run {record.id}")
        found += 1
        report, row = next(listed, (None, None))
    if (report, row) != (None, None):
        raise Unproven("it lists more runs than the events give", format.REPORTS if report else format.TABLE)
    if found != archive.manifest.runs:
        raise Unproven(f"it counts {archive.manifest.runs} runs, and the events give {found}", format.MANIFEST)


def _check_plain_files(manifest: Manifest, unpacked: Unpacked) -> None:
    expected: dict[str, bytes] = {}
    if manifest.kind == "run" and (submitted := find_event(unpacked.database, unpacked.first_submission)):
        with unpacked.database.session() as session:
            expected = format.plain_files(
                submitted, read_bodies(session, content.slots_of([submitted])), manifest.format
            )
    for name in sorted({*expected, *manifest.files} - {*format.FILES, format.SIGHTINGS}):
        data = expected.get(name)
        if data is None or manifest.files.get(name) != FileDigest(len(data), sha256(data).digest()):
            raise Unproven("it is not what the run's submission holds", quoted(name))
