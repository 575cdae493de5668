"""A registered version of a sheet, and its rules under each scoring version."""

from hashlib import sha256
from typing import Self

import msgspec

from ledger.domain import content
from ledger.domain.events import NOW, SheetRegistered
from ledger.errors import Conflict, Unproven
from sheets.errors import Invalid, TooLarge, Unreadable
from sheets.language.parsing import parse_sheet
from sheets.model import Sheet, load_sheet
from sheets.scoring_versions import NEWEST, scoring_version


class SheetVersion(msgspec.Struct, frozen=True):
    """A sheet as it was compiled at registration, and the position of its retirement if there was one."""

    registered: SheetRegistered
    leaf: bytes
    sheet: Sheet
    retired: int | None = None
    source: bytes = b""
    """Kept only where a later scoring version has to compile it again."""
    recompiled: dict[int, Sheet | str] = {}
    """By scoring version, the rules or the cause of their refusal, once they have been asked for."""

    @classmethod
    def load(cls, event: SheetRegistered, leaf: bytes, bodies: content.Bodies) -> Self:
        """The version that an event registers."""
        scoring_version(event.scoring_version)
        where = f"position {event.position}"
        try:
            sheet = load_sheet(intact_part(bodies, event, "rules"))
        except (msgspec.DecodeError, UnicodeDecodeError):
            raise Unproven("the sheet's rules cannot be read", where) from None
        named = event.sheet, event.sheet_version, event.scoring_version
        if (sheet.slug, sheet.version, sheet.scoring_version) != named:
            raise Unproven("the rules are those of another sheet", where)
        source = intact_part(bodies, event, "source") if event.scoring_version < NEWEST else b""
        return cls(event, leaf, sheet, source=source)

    def is_open(self, at: int = NOW) -> bool:
        """Whether it took runs at that position."""
        return self.registered.position < at and (self.retired is None or self.retired >= at)

    def under(self, number: int) -> Sheet:
        """The rules that a run of this scoring version is held to. An older compiler's mistakes do not carry over."""
        found = self._recompiled(number)
        if isinstance(found, str):
            name = f"{self.sheet.slug}@{self.sheet.version}"
            raise Conflict(f"{name} takes no new runs; register a minor version that mends this: {found}", "sheet")
        return found

    @property
    def current(self) -> Sheet:
        """The rules that a new run gets or, if it is refused, those that were registered."""
        found = self._recompiled(NEWEST)
        return self.sheet if isinstance(found, str) else found

    @property
    def refusal(self) -> str | None:
        """What the newest scoring version finds wrong with this one, if it takes no new runs for that."""
        found = self._recompiled(NEWEST)
        return found if isinstance(found, str) else None

    def _recompiled(self, number: int) -> Sheet | str:
        if number == self.sheet.scoring_version:
            return self.sheet
        return self.recompiled.get(number) or self.recompiled.setdefault(number, self._compile(number))

    def _compile(self, number: int) -> Sheet | str:
        if scoring_version(number).number < self.sheet.scoring_version:
            raise Unproven(f"a run cannot have scoring version {number} under a sheet that a later one compiled")
        try:
            return parse_sheet(self.source, number).sheet
        except (Invalid, TooLarge, Unreadable) as error:
            return str(error)


def intact_part(bodies: content.Bodies, event: SheetRegistered, name: str) -> bytes:
    """A sheet's source or rules. No erasure reaches them, so they must be there."""
    body = bodies.get(content.slots(event).get(name, 0))
    if body is None or not event.content or sha256(body).digest() != event.content[name]:
        raise Unproven(f"the sheet's content '{name}' is missing or was altered", f"position {event.position}")
    return body[content.SALT_BYTES :]
