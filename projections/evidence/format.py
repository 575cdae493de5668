"""Bundles. docs/formats.md describes them for those who write another verifier.

manifest.json   what the bundle is of, and the size and SHA-256 of every file below
manifest.sig    a signed statement of the manifest's SHA-256
checkpoint.txt  the checkpoint that everything is proven against
entries.jsonl   entries, byte for byte, in log order
gaps.txt        the hash of each subtree that covers entries left out, in log order
content.jsonl   content, with its salt
reports.jsonl   the report of each selected run, in order of submission
runs.csv        the same runs as a table
sightings.jsonl cosignatures and timestamps, if the ledger has any, each tied to the checkpoint
README.txt      how to verify
run/…           in a run bundle, its document and files once more, as files that can be opened
"""

import re
from collections.abc import Iterable
from typing import Literal

import msgspec

from ledger.domain import content
from ledger.domain.content import SALT_BYTES, SLOTS_PER_ENTRY, Bodies
from ledger.domain.events import Event
from ledger.domain.registry import Registry
from ledger.domain.run import Run
from ledger.domain.waiver import Moment
from projections.evidence.records import RECORDS
from projections.exports.rows import each_line, run_row
from projections.report import build_report
from projections.summary import RunFilter, summarise

BUNDLE_FORMAT = max(RECORDS)
MANIFEST, SIGNATURE = "manifest.json", "manifest.sig"
CHECKPOINT, ENTRIES, GAPS, CONTENT = "checkpoint.txt", "entries.jsonl", "gaps.txt", "content.jsonl"
REPORTS, TABLE, README = "reports.jsonl", "runs.csv", "README.txt"
SIGHTINGS = "sightings.jsonl"
FILES = (CHECKPOINT, ENTRIES, GAPS, CONTENT, REPORTS, TABLE, README)

Part = tuple[int, int, str]
"""A piece of content: its slot, its entry's position, and its name there."""


class FileDigest(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """What a file must be."""

    size: int
    sha256: bytes


class Consistency(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """The proof that the bundle's tree grew from the tree of an earlier size."""

    since: int
    hashes: list[bytes]


class Manifest(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """Signing this states, for a run bundle, that it holds all of the run's events up to the checkpoint."""

    format: int
    kind: Literal["run", "period", "sheets"]
    run: str | None
    filter: RunFilter | None
    at: int
    """The position that the reports are of."""
    runs: int
    serials: dict[str, int] | None = None
    """In a bundle for some sheets, the number of each one's last command up to the checkpoint, or 0 if it has none."""
    time: str | None = None
    """When the bundle was made, by the ledger's clock. Format 1 has none."""
    key: str
    """The key that signed. It is never trusted: the pinned key must be it, or lead to it through `rotations`."""
    rotations: list[str]
    consistency: Consistency | None
    files: dict[str, FileDigest]


class ContentLine(msgspec.Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True, gc=False):
    """One part of an entry's content: as `text` where it is UTF-8, otherwise as `base64`."""

    position: int
    part: str
    salt: bytes
    text: str | None = None
    base64: bytes | None = None

    def body(self) -> bytes:
        """What the entry's digest is of."""
        return self.salt + (self.base64 or b"" if self.text is None else self.text.encode())


_EXTENSION = re.compile(rb"(\.tar)?\.[A-Za-z0-9]{1,10}\Z")
_encoder = msgspec.json.Encoder()


def parts_in(events: Iterable[Event]) -> list[Part]:
    """The content of these events."""
    return [
        (slot, event.position, name)
        for event in events
        if event.content
        for slot, name in enumerate(event.content, event.position * SLOTS_PER_ENTRY)
    ]


def content_lines(parts: Iterable[Part], bodies: Bodies) -> bytes:
    """The lines of `content.jsonl` for those of these parts that exist."""
    lines = []
    for slot, position, name in parts:
        if (body := bodies.get(slot)) is not None:
            try:
                line = ContentLine(position, name, body[:SALT_BYTES], body[SALT_BYTES:].decode())
            except UnicodeDecodeError:
                line = ContentLine(position, name, body[:SALT_BYTES], base64=body[SALT_BYTES:])
            lines.append(line)
    return _encoder.encode_lines(lines)


def plain_files(submitted: Event, bodies: Bodies, bundle_format: int) -> dict[str, bytes]:
    """What a run bundle repeats outside `content.jsonl`. Of a user's own file name, only a plain extension is used."""
    found = {}
    for part in submitted.content or ():
        data = content.part(bodies, submitted, part)
        if data is not None and re.fullmatch(r"document|file|(document|attachment)\.[0-9]+", part):
            name = content.part(bodies, submitted, f"{part}.name") or b".json" * (part == "document")
            extension = _EXTENSION.search(name) if part == "document" or bundle_format > 1 else None
            found[f"run/{part}{extension[0].decode() if extension else ''}"] = data
    return found


def report_line(run: Run, registry: Registry, bodies: Bodies, at: int, bundle_format: int) -> bytes:
    """A run's line in `reports.jsonl`, without its newline."""
    # No field of a record depends on the time.
    report = build_report(run, registry, bodies, moment=Moment(at, run.last.time))
    return _encoder.encode(msgspec.convert(report, RECORDS[bundle_format], from_attributes=True))


def table_lines(runs: Iterable[Run]) -> list[bytes]:
    """The lines of these runs in `runs.csv`."""
    return list(map(str.encode, each_line([run_row(summarise(run)) for run in runs])))
