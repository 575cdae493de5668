"""A run in one row, and the filter that lists, exports and period bundles choose rows by."""

from collections.abc import Iterable

import msgspec
from msgspec.structs import replace

from ledger.domain.labels import Labels, has_label
from ledger.domain.misdating import Corrections, in_period
from ledger.domain.run import Review, Run
from ledger.domain.scopes import EVERY_SHEET, Scope, check_pattern, covers
from ledger.domain.times import parse_time
from projections.report import assessment_of
from projections.scoring import Verdict
from sheets.errors import Invalid
from sheets.language.parsing import normalise_version
from sheets.limits import check_identifier
from sheets.text import lower


class Summary(msgspec.Struct, frozen=True, gc=False):
    """A run that was submitted at `position` and last changed at `updated`."""

    position: int
    updated: int
    id: str
    time: str
    sheet: str
    version: str
    target: str | None
    reference: str | None
    submitter: str
    owner: str | None
    verdict: Verdict
    review: Review
    score: float | None
    readiness: float | None
    """Null where the evidence is insufficient."""
    readiness_text: str
    flags: int
    scope: bytes
    """A digest of what was directly assessed."""
    superseded_by: str | None
    scoring_version: int
    incomplete: str | None
    """Why a tool's report is not whole."""
    joiners: str | None
    """Those who became submitters by adding a report, with spaces between their ids."""
    labels: Labels
    flagged: list[str]
    """The rules that have a flag. The index keeps these last two fields as JSON."""


def summarise(run: Run) -> Summary:
    """The row of a run."""
    assessment, submitted, review = assessment_of(run), run.submitted, run.review
    return Summary(
        submitted.position,
        run.position,
        run.id,
        submitted.time,
        submitted.sheet,
        submitted.sheet_version,
        submitted.target,
        submitted.reference,
        submitted.actor,
        submitted.owner,
        assessment.verdict(review),
        review,
        assessment.score,
        None if assessment.shown_readiness is None else assessment.readiness.value,
        assessment.readiness.text,
        assessment.flag_count,
        assessment.scope,
        run.superseded_by,
        submitted.scoring_version,
        run.incomplete,
        " ".join(sorted(run.joiners)) if run.joiners else None,
        submitted.labels,
        assessment.flagged_rules,
    )


class RunFilter(msgspec.Struct, frozen=True, kw_only=True, omit_defaults=True, forbid_unknown_fields=True):
    """Which runs. `from` and `to` bound the time of submission and are inclusive. An empty target means none."""

    sheet: str | None = None
    verdict: Verdict | None = None
    review: Review | None = None
    target: str | None = None
    reference: str | None = None
    start: str | None = msgspec.field(default=None, name="from")
    end: str | None = msgspec.field(default=None, name="to")
    superseded: bool | None = None
    label: list[str] = []
    """All of these, each as `NAME=VALUE` or as a name alone."""
    flagged: str | None = None
    """The id of a rule that has a flag."""
    search: str | None = None
    """Part of the target or of the reference, in any letter case."""
    submitter: str | None = None
    """A principal's id: the runs that it, or a service that it owns, submitted or added a report to."""
    any_submitter: Scope | None = None
    """The sheets that `submitter` does not apply to."""
    within: Scope | None = None
    """Only these sheets."""

    @property
    def slug(self) -> str:
        """The sheet that is named, without a version, or nothing."""
        return (self.sheet or "").partition("@")[0]

    def normalised(self) -> "RunFilter":
        """The filter as a user typed it, checked, with dates and the version written out in full."""
        for field in ("sheet", "target", "reference", "submitter", "flagged", "search"):
            check_identifier(getattr(self, field) or "", field)
        for part in (part for label in self.label for part in label.split("=")):
            check_identifier(part, "label")
        slug, at_sign, version = (self.sheet or "").partition("@")
        start = parse_time(self.start, "from") if self.start else None
        end = parse_time(self.end, "to", end_of_day=True) if self.end else None
        if start and end and start > end:
            raise Invalid("is after `to`", "from")
        return replace(
            self, sheet=f"{slug}@{normalise_version(version)}" if at_sign else slug or None, start=start, end=end
        )

    def as_asked(self) -> "RunFilter":
        """The normalised filter that a user means by this one. A superseded run awaits nobody."""
        current = self.review == "awaiting" and self.superseded is None
        return (replace(self, superseded=False) if current else self).normalised()

    def with_pattern(self) -> "RunFilter":
        """The filter with a `sheet` that is a pattern, or several joined by commas, put as `within`."""
        if not self.sheet or set(self.sheet).isdisjoint("*?,"):
            return self
        for pattern in self.sheet.split(","):
            check_pattern(pattern, "sheet")
        return replace(self, sheet=None, within=self.sheet)

    def inside(self, scope: Scope, slugs: Iterable[str]) -> "RunFilter":
        """The filter, held to a scope. Where it has one already, it names those of `slugs` that are in both."""
        if scope in (EVERY_SHEET, self.within):
            return self
        if self.within is not None:
            scope = ",".join(slug for slug in slugs if covers(self.within, slug) and covers(scope, slug))
        return replace(self, within=scope)

    def matches(self, row: Summary, corrections: Corrections) -> bool:
        """Whether a run is chosen. The filter must be normalised."""
        return (
            (self.sheet is None or self.sheet in (row.sheet, f"{row.sheet}@{row.version}"))
            and self.verdict in (None, row.verdict)
            and self.review in (None, row.review)
            and self.target in (None, row.target or "")
            and self.reference in (None, row.reference or "")
            and in_period(corrections, row.position, row.time, self.start, self.end)
            and self.superseded in (None, row.superseded_by is not None)
            and (not self.label or all(has_label(row.labels, label) for label in self.label))
            and (self.flagged is None or self.flagged in row.flagged)
            and (self.search is None or lower(self.search) in lower(f"{row.target or ''}\n{row.reference or ''}"))
            and (self.submitter is None or self._is_of_submitter(row))
            and (self.within is None or covers(self.within, row.sheet))
        )

    def _is_of_submitter(self, row: Summary) -> bool:
        senders = row.submitter, row.owner, *(row.joiners or "").split()
        return self.submitter in senders or covers(self.any_submitter or "", row.sheet)

    def describe(self) -> str:
        """The filter in words, for an export to state."""
        return ", ".join(f"{name}={value}" for name, value in self.parameters()) or "all runs"

    def parameters(self) -> list[tuple[str, object]]:
        """The filter as a query has it, where a name may repeat."""
        given = msgspec.to_builtins(self).items()
        return [(name, one) for name, value in given for one in (value if type(value) is list else [value])]
