"""Verifying a whole ledger where it is stored. Nothing in the database is trusted.

1. The head's checkpoint is signed by the pinned key, or by one that it leads to.
2. Every entry hashes to the signed root, and every stored hash is right.
3. The registry and every run pass the audit, no entry is left over, each sheet's commands are numbered without
   holes, and the index is what a rebuild gives.
4. The log extends the guard's checkpoint, and the auditor's if one is given.
5. If the auditor names witnesses or timestamp authorities, they saw each entry soon after its date.
"""

from collections.abc import Iterator
from contextlib import suppress
from functools import partial

from ledger.domain import content
from ledger.domain.erasure import taken
from ledger.domain.events import REGISTRY_STREAM, Event, KeyRotated, PrincipalErased
from ledger.domain.formats import FORMAT
from ledger.domain.numbering import pack_serials
from ledger.domain.registry import Registry
from ledger.errors import Unproven
from ledger.storage import log
from ledger.storage.blocks import PAGE, entries_between, stream_entries
from ledger.storage.continuity import Guarded
from ledger.storage.database import Source
from ledger.storage.streams import find_event, load_runs, load_streams, stream_of, streams_starting, with_bodies
from ledger.tlog.checkpoints import follow_rotations, open_checkpoint
from ledger.tlog.growth import check_growth
from ledger.tlog.merkle import prove_consistency
from ledger.tlog.notes import Verifier
from projections.evidence.audit import audit_content, audit_digests, audit_entries, audit_registry
from projections.evidence.delays import check_dates
from projections.evidence.outcome import ERASED, AuditCounts, Verification, dated_ahead, on_trust
from projections.evidence.outsiders import Outsiders, Timeline
from projections.evidence.precedents import check_review_steps
from projections.evidence.rehash import rehash
from projections.evidence.sequence import check_sequence
from projections.evidence.serials import NUMBERED
from projections.evidence.sighted import Sightings
from projections.evidence.signers import Signers, acts_in, reviews_in
from projections.index.checking import StoredIndex, check_summaries, has_index
from projections.index.rows import IndexRows
from projections.pages import Progress, map_pages, no_progress
from projections.wording import plural
from sheets.errors import Unsupported


def verify_ledger(
    database: Source,
    pinned: Verifier,
    kept: str | None = None,
    progress: Progress = no_progress,
    guarded: Guarded | None = None,
    outsiders: Outsiders | None = None,
    signers: Signers = None,
) -> Verification:
    """Check everything, while the ledger may go on taking writes."""
    is_indexed = has_index(database)
    with database.session("snapshot") as session:
        head = log.read_head(session)
        last_row = session.rows("SELECT max(position) FROM events")[0][0] or 0
        entries = stream_entries(session, REGISTRY_STREAM)
        try:
            events, leaves = stream_of(entries)
        except Unproven:
            rehash(database, head.size)
            raise
        bodies = log.read_bodies(session, content.slots_of(events))
        stored_index = StoredIndex(session, head) if is_indexed else None

    # Step 1
    rotations = [event.statement for event in events if isinstance(event, KeyRotated)]
    keys = follow_rotations(pinned, rotations)
    checkpoint = open_checkpoint(head.checkpoint, keys[-1])
    if last_row > checkpoint.size:
        raise Unproven("the entry was added without a checkpoint", f"position {checkpoint.size + 1}")

    def audit() -> tuple[Registry, AuditCounts]:
        of_registry = AuditCounts(parts=len(bodies))
        registry = audit_registry(database, (events, leaves), bodies, of_registry, whole=True)
        counts = _audit_runs(
            database,
            registry,
            head.size,
            stored_index,
            signers,
            lambda done, total: progress(total + 9 * done, 10 * total),
        )
        _check_registry_content(database, registry, head.size, bodies)
        counts.add(of_registry)
        counts.acts.note(registry, acts_in(registry.history), signers)
        return registry, counts

    # Step 2
    try:
        if rehash(database, checkpoint.size, lambda done, total: progress(done, 10 * total)) != checkpoint.root:
            raise Unproven("entries were altered along with their hashes", f"positions 1 to {checkpoint.size}")
    except Unproven as error:
        if (error.field or "").startswith("positions"):
            with suppress(Unsupported):
                audit()  # Hashes show only a range. The audit can usually name the position or the run.
        raise
    if (head.size, head.registry_version) != (checkpoint.size, len(events)):
        raise Unproven("the head of the log does not agree with its checkpoint and entries")

    # Step 3
    registry, counts = audit()
    if not counts.unfolded:
        _check_numbering(registry, counts, head)
    database.check_pages()

    # Step 4
    if kept is not None:
        nodes = partial(log.fetch_nodes, database, head.size)
        check_growth(open_checkpoint(kept, *keys), checkpoint, lambda old, new: prove_consistency(old, new, nodes))
    with database.session() as session:
        if guarded and (how := guarded.setback(session, head, registry)):
            raise Unproven(f"the log {how}", "guard")

    last = find_event(database, head.size)
    if last and last.time != head.time:
        raise Unproven("the head of the log does not have the date of its last entry")
    result = Verification(
        subject=f"the ledger {checkpoint.origin}, at size {head.size:,}",
        proved=[
            f"{plural(head.size, 'entry', 'entries')} hash to the root signed by {keys[-1].label}",
            *([] if kept is None else ["history was not rewritten since the kept checkpoint"]),
            *counts.proved(),
            *([] if counts.unfolded else [NUMBERED]),
            *(["the run index equals a rebuild"] if stored_index and not counts.unfolded else []),
        ],
        unchecked=counts.unchecked() + dated_ahead(head.time),
        on_trust=on_trust(registry, counts),
    )
    if guarded and not is_indexed:
        index = "the run index, which is not this release's: `verdict init` builds it again"
        (result.unchecked if registry.format_at() is FORMAT else result.on_trust).append(index)

    # Step 5
    if outsiders:
        outsiders.check_listed(registry.keys)
        sightings = Sightings(database, head.size)
        if guarded:
            sightings.wait_for(head.size)
        check_dates(result, Timeline(outsiders, checkpoint, sightings.of_all_from(1)), _pages(database, head.size))
    return result


def _pages(database: Source, size: int) -> Iterator[list[bytes]]:
    for after in range(0, size, PAGE):
        with database.session() as session:
            page = entries_between(session, after, min(after + PAGE, size))
        yield page


def _check_numbering(registry: Registry, counts: AuditCounts, head: log.Head) -> None:
    counts.commands.add_registry(registry)
    counts.commands.check_whole(registry)
    if (head.serials or pack_serials(registry, {})) != pack_serials(registry, counts.commands.last()):
        raise Unproven("the head of the log does not agree with the numbers of the sheets' commands")


def _audit_runs(
    database: Source,
    registry: Registry,
    size: int,
    stored_index: StoredIndex | None,
    signers: Signers,
    progress: Progress,
) -> AuditCounts:
    counts = AuditCounts(events=registry.version)
    rebuilt, job = IndexRows(), partial(_audit_page, registry, size, stored_index is not None, signers)
    for found, rows in map_pages(database, job, 0, size, progress):
        counts.add(found)
        rebuilt.cohorts |= rows.cohorts
        rebuilt.tallies.update(rows.tallies)
    if counts.events != size:
        raise Unproven(f"{plural(size - counts.events, 'entry is', 'entries are')} not filed under any run")
    if not counts.unfolded:
        check_review_steps(counts.review_steps)
    if stored_index and not counts.unfolded:
        stored_index.check(rebuilt)
    return counts


def _audit_page(
    registry: Registry, at: int, indexed: bool, signers: Signers, database: Source, after: int
) -> tuple[AuditCounts, IndexRows]:
    start, last = max(after - 1, 0), min(after + PAGE, at)
    with database.session() as session:
        for position, event in enumerate(check_sequence(None, entries_between(session, start, last)), start + 1):
            if event.position != position or (position == at and event.end != at):
                raise Unproven("the entry is not where it says it is", f"position {position}")
        streams = streams_starting(session, after, at)
    counts, rows, find = AuditCounts(), IndexRows(), partial(find_event, database)
    wanted = [content.slots_of(events) for events, _ in streams]
    for stream, bodies in zip(streams, with_bodies(database, wanted), strict=True):
        run = audit_entries(registry, stream, find, counts)
        if run is None:
            audit_digests(stream[0], bodies, counts)
            continue
        try:
            audit_content(registry, run, stream, bodies, counts)
        except Unproven:
            if not _erased_since(database, run.id, at):
                raise
            counts.leave(run.id, ERASED)
        counts.acts.note(registry, reviews_in(stream[0]), signers)
        rows.add(run)
    if indexed and not counts.unfolded:
        check_summaries(database, registry, rows.added, after, last, at)
    rows.added.clear()
    return counts, rows


def _erased_since(database: Source, run_id: str, at: int) -> bool:
    with database.session() as session:
        return content.erased_before(event for events, _ in load_streams(session, [run_id]) for event in events) > at


def _check_registry_content(database: Source, registry: Registry, at: int, bodies: content.Bodies) -> None:
    """Names and the reasons for holds and waivers may be gone only where an erasure took them."""
    erased: set[int] = set()
    erasures: list[Event] = [event for event in registry.history if isinstance(event, PrincipalErased)]
    held = {hold.placed.run for hold in registry.holds.values() if hold.placed.run}
    with database.session() as session:
        for run in load_runs(session, registry, held, at).values():
            erasures += run.erasures
    for erasure in erasures:
        subject = erasure.principal if isinstance(erasure, PrincipalErased) else erasure.stream
        erased.update(event.position for event in taken(registry, erasure.position, registry.about(subject)))
    erased.update(event.position for one in registry.waivers.values() for event in one.events(one.erased))
    for event in registry.history:
        found = [slot in bodies for slot in content.slots(event).values()]
        if any(found) if event.position in erased else not all(found):
            fault = "was erased, and is still there" if event.position in erased else "is missing, with no erasure"
            raise Unproven(f"its content {fault}", f"position {event.position}")
