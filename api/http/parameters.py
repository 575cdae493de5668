"""Query parameters that several routes share."""

from typing import Annotated

import msgspec

from ledger.domain.run import Review
from projections.scoring import Verdict
from projections.summary import RunFilter

Position = Annotated[int, msgspec.Meta(ge=0, le=2**53)]
At = Annotated[str, msgspec.Meta(description="A position, a date or a time to read the ledger as of")] | None
Since = Annotated[int, msgspec.Meta(ge=1, le=2**53, description="The size of a checkpoint that you kept")] | None


class NoQuery(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """The parameters of a route that takes none, and the base of all others."""


class AtQuery(NoQuery, frozen=True, kw_only=True):
    """Now, or as of some point."""

    at: At = None


class FilterQuery(AtQuery, frozen=True, kw_only=True):
    """Which runs, as of some point."""

    sheet: Annotated[str, msgspec.Meta(description="A slug, slug@version, or a pattern")] | None = None
    verdict: Verdict | None = None
    review: Review | None = None
    target: str | None = None
    reference: str | None = None
    start: Annotated[str, msgspec.Meta(description="Submitted at or after")] | None = msgspec.field(
        default=None, name="from"
    )
    end: Annotated[str, msgspec.Meta(description="Submitted at or before")] | None = msgspec.field(
        default=None, name="to"
    )
    superseded: bool | None = None
    label: Annotated[list[str], msgspec.Meta(description="NAME=VALUE, or a name alone. Repeat it for each")] = []
    flagged: Annotated[str, msgspec.Meta(description="The id of a rule that has a flag")] | None = None
    search: Annotated[str, msgspec.Meta(description="Part of the target or of the reference, in any case")] | None = (
        None
    )

    def chosen(self) -> RunFilter:
        """The filter alone."""
        return RunFilter(**{name: getattr(self, name) for name in FilterQuery.__struct_fields__ if name != "at"})


class PageQuery(FilterQuery, frozen=True, kw_only=True):
    """A page of those runs."""

    limit: Annotated[int, msgspec.Meta(ge=1, le=1_000)] = 50
    cursor: Annotated[int, msgspec.Meta(ge=1, le=2**53, description="`next` from the page before")] | None = None
