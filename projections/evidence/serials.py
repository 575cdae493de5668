"""Checking the numbers of each sheet's commands."""

from array import array

import msgspec

from ledger.domain.events import Event, sheet_named
from ledger.domain.numbering import Serials, predates_numbering
from ledger.domain.registry import Registry
from ledger.errors import Unproven

NUMBERED = "each sheet's commands are numbered without holes"


class Hole(msgspec.Struct, frozen=True):
    """The last number of a sheet that evidence lacks, and the position of the next, unless it was the last of all."""

    sheet: str
    serial: int
    following: int | None

    def refusal(self) -> Unproven:
        """The failed check, where nothing excuses the hole."""
        where = f"before position {self.following}" if self.following else "at the end"
        return Unproven(f"its command number {self.serial:,} is missing, {where}", f"sheet {self.sheet}")


class CommandNumbers:
    """The position and the number of each command that an audit has passed, in 16 bytes each."""

    def __init__(self) -> None:
        self._by_sheet: dict[str, array[int]] = {}

    def note(self, slug: str, first: Event) -> None:
        """Take in a command, by its first entry."""
        if not 0 <= first.serial <= first.position + 1:
            raise Unproven(f"the command has the impossible number {first.serial}", f"position {first.position}")
        self._of(slug).extend((first.position, first.serial))

    def add(self, other: "CommandNumbers") -> None:
        """Take in those of one more page."""
        for slug, pairs in other._by_sheet.items():
            self._of(slug).extend(pairs)

    def add_registry(self, registry: Registry) -> None:
        """Take in those that are in the registry."""
        for event in registry.history:
            if slug := sheet_named(event):
                self.note(slug, event)

    def last(self) -> Serials:
        """The highest number of each sheet."""
        return {slug: max(pairs[1::2]) for slug, pairs in self._by_sheet.items()}

    def holes(self, registry: Registry, last: Serials) -> list[Hole]:
        """The latest hole of each sheet that has one. Raises if a number is repeated, out of order or past the last."""
        found = (self._hole(registry, slug, last.get(slug, 0)) for slug in self._by_sheet)
        return [hole for hole in found if hole]

    def check_whole(self, registry: Registry) -> None:
        """Raise unless each sheet's numbers run from its first without a hole."""
        for hole in self.holes(registry, self.last()):
            raise hole.refusal()

    def _of(self, slug: str) -> "array[int]":
        return self._by_sheet.get(slug) or self._by_sheet.setdefault(slug, array("q"))

    def _hole(self, registry: Registry, slug: str, expected: int) -> Hole | None:
        pairs, before_first = self._by_sheet[slug], int(predates_numbering(registry, slug))
        hole = following = None
        for position, serial in sorted(zip(pairs[::2], pairs[1::2], strict=True), reverse=True):
            if not registry.format_at(position).numbers_commands:
                break
            if not before_first < serial <= expected:
                fault = f"has the number {serial:,}, which is repeated or out of order" if serial else "has no number"
                raise Unproven(f"this command of sheet {slug} {fault}", f"position {position}")
            if serial < expected:
                hole = hole or Hole(slug, expected, following)
            expected, following = serial - 1, position
        return hole or (Hole(slug, expected, following) if expected > before_first else None)
