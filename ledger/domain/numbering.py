"""Each sheet's commands are numbered without holes, so that evidence of one sheet can be complete by itself.

The number is an entry's `serial`. It is on the first entry that a command adds to a run, and on every registry entry
that names a sheet. For a sheet that is older than numbering, 1 stands for all that went before, and no entry has it.
"""

from collections.abc import Sequence

import msgspec
from msgspec.structs import replace

from ledger.domain.content import Draft
from ledger.domain.events import sheet_named
from ledger.domain.registry import Registry

Serials = dict[str, int]
"""By slug, the last number that was given."""

_decode = msgspec.msgpack.Decoder(list[int]).decode


def predates_numbering(registry: Registry, slug: str) -> bool:
    """Whether a sheet has commands with no number."""
    versions = registry.sheets.get(slug, {}).values()
    return not all(registry.format_at(version.registered.position).numbers_commands for version in versions)


def numbered(
    registry: Registry, given: Serials, taken: Serials, drafts: Sequence[Draft], run_sheet: str | None
) -> list[Draft]:
    """One command's drafts for a run of a sheet, or else for the registry. Their numbers are noted in `taken`."""
    result = list(drafts)
    for place, (event, bodies) in enumerate(drafts[:1] if run_sheet else drafts):
        if slug := run_sheet or sheet_named(event):
            taken[slug] = (taken.get(slug) or given.get(slug) or predates_numbering(registry, slug)) + 1
            result[place] = replace(event, serial=taken[slug]), bodies
    return result


def pack_serials(registry: Registry, serials: Serials) -> bytes:
    """For the head of the log, which every commit writes: a few bytes for each sheet, oldest sheet first."""
    return msgspec.msgpack.encode([serials.get(slug, 0) for slug in registry.sheets])


def unpack_serials(registry: Registry, packed: bytes) -> Serials:
    """The same again, given the whole registry under that head."""
    return dict(zip(registry.sheets, _decode(packed) if packed else (), strict=False))
