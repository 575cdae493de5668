"""A registered version of a sheet, and its rules under each scoring version."""

from collections.abc import Collection
from hashlib import sha256
from typing import Literal, Self

import msgspec
from msgspec.structs import replace

from ledger.domain import content
from ledger.domain.events import NOW, SheetRegistered, SheetReviewed
from ledger.errors import Conflict, Unproven
from sheets.errors import Invalid, TooLarge, Unreadable
from sheets.language.parsing import parse_sheet
from sheets.model import Sheet, load_sheet
from sheets.scoring_versions import NEWEST, scoring_version

SheetStanding = Literal["awaiting", "rejected", "open", "retired"]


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
    needs: int = 0
    """How many approvers must accept it before it takes runs."""
    reviews: tuple[SheetReviewed, ...] = ()
    opened: int = NOW
    """The position after which it took runs, which for one that awaits review is still to come."""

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
        return cls(event, leaf, sheet, source=source, opened=event.position)

    @property
    def name(self) -> str:
        """`slug@version`."""
        return f"{self.sheet.slug}@{self.sheet.version}"

    @property
    def awaits_review(self) -> bool:
        """Whether approvers can still open it to runs."""
        return self.opened == NOW and self.retired is None

    @property
    def standing(self) -> SheetStanding:
        """Whether it takes runs, and if not, why."""
        if self.awaits_review:
            return "rejected" if any(review.decision == "reject" for review in self.decisions()) else "awaiting"
        return "retired" if self.retired else "open"

    def decisions(self) -> list[SheetReviewed]:
        """Each reviewer's latest decision."""
        return list({review.actor: review for review in self.reviews}.values())

    def following(self, earlier: Collection["SheetVersion"]) -> Self:
        """This version as it starts out among a sheet's others. A patch of rules that are open needs no review."""
        is_patch = any(other.is_open() and other.sheet.ruleset == self.sheet.ruleset for other in earlier)
        needs = 0 if is_patch else acceptances_due(earlier)
        return replace(self, needs=needs, opened=NOW) if needs else self

    def reviewed(self, review: SheetReviewed) -> Self:
        """This version after one more decision. It opens once enough accept it and nobody rejects it."""
        after = replace(self, reviews=(*self.reviews, review))
        decisions = [one.decision for one in after.decisions()]
        return after if "reject" in decisions or len(decisions) < self.needs else replace(after, opened=review.position)

    def is_open(self, at: int = NOW) -> bool:
        """Whether it took runs at that position."""
        return self.opened < at and (self.retired is None or self.retired >= at)

    def under(self, number: int) -> Sheet:
        """The rules that a run of this scoring version is held to. An older compiler's mistakes do not carry over."""
        found = self._recompiled(number)
        if isinstance(found, str):
            raise Conflict(f"{self.name} takes no new runs; register a minor version that mends this: {found}", "sheet")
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


def in_force(versions: Collection[SheetVersion], at: int = NOW) -> list[SheetVersion]:
    """Of a sheet's versions, given highest first: the highest that was open, and the last new rules to have opened."""
    opened = sorted((version for version in versions if version.opened < at), key=lambda version: version.opened)
    newest = list({version.sheet.ruleset: version for version in opened}.values())[-1:]
    return [version for version in versions if version.is_open(at)][:1] + newest


def acceptances_due(versions: Collection[SheetVersion]) -> int:
    """What a change of rules needs. Neither retiring a version nor registering a lower one gets around it."""
    return max((version.sheet.approval.changes for version in in_force(versions)), default=0)


def intact_part(bodies: content.Bodies, event: SheetRegistered, name: str) -> bytes:
    """A sheet's source or rules. No erasure reaches them, so they must be there."""
    body = bodies.get(content.slots(event).get(name, 0))
    if body is None or not event.content or sha256(body).digest() != event.content[name]:
        raise Unproven(f"the sheet's content '{name}' is missing or was altered", f"position {event.position}")
    return body[content.SALT_BYTES :]
