"""The runs that an export is of, read in flat memory, and what every export says about itself."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Self

from ledger.domain.content import Bodies
from ledger.domain.events import Event
from ledger.domain.registry import Registry
from ledger.domain.run import Run
from ledger.domain.waiver import Moment
from ledger.storage.streams import with_bodies
from ledger.tlog.checkpoints import Checkpoint, parse_checkpoint
from ledger.tlog.notes import to_base64
from ledger.view import View
from projections.exports.labels import LabelColumns
from projections.index.listing import each_batch, each_summary
from projections.report import ERASED_TEXT, Report, assessment_of, build_report, load_report, report_slots
from projections.summary import RunFilter

_WINDOW = 2_000
_FIRST = slice(_WINDOW)


def first_page_slots(run: Run) -> list[int]:
    """The content that `Extract.pages` must be given."""
    return report_slots(run, _FIRST)


@dataclass(frozen=True)
class Extract:
    """The `rows` runs that a filter chooses at one position, under the checkpoint of that position."""

    view: View
    chosen: RunFilter
    rows: int
    checkpoint: Checkpoint
    labels: LabelColumns
    moment: Moment

    @classmethod
    def of(cls, view: View, chosen: RunFilter) -> Self:
        """Count the runs first, so that the first row can already say how many there are."""
        # The empty log was never signed, so a moment before the first entry gets the first entry's checkpoint.
        checkpoint = parse_checkpoint(view.checkpoint_at(max(view.position, 1)))
        rows, labels = 0, LabelColumns()
        for summary in each_summary(view, chosen):
            rows += 1
            labels.note(summary.labels)
        return cls(view, chosen, rows, checkpoint, labels, view.moment())

    @property
    def time(self) -> str:
        """When the checkpoint's last entry was recorded."""
        return self.view.at(self.checkpoint.size).event(self.checkpoint.size).time

    def statement(self) -> dict[str, str | int]:
        """What each row repeats. The root has a prefix because base64 may start with a plus, as a formula does."""
        return {
            "export_rows": self.rows,
            "export_filter": self.chosen.describe(),
            "export_position": self.view.position,
            "export_root": f"sha256:{to_base64(self.checkpoint.root)}",
        }

    def runs(self, slots: Callable[[Run], list[int]] = first_page_slots) -> Iterator[tuple[Run, Bodies]]:
        """Each run, oldest first, with the content that `slots` names for it."""
        for batch in each_batch(self.view, self.chosen):
            yield from zip(batch, with_bodies(self.view.ledger.database, list(map(slots, batch))), strict=True)

    def pages(self, run: Run, bodies: Bodies) -> Iterator[Report]:
        """A run's report, as often as it takes to show its findings, undecided pairs and corrections in windows."""
        yield build_report(run, self.view.registry, bodies, _FIRST, self.moment)
        for start in range(_WINDOW, _longest_list(run), _WINDOW):
            yield load_report(run, self.view.registry, self.view.bodies, slice(start, start + _WINDOW), self.moment)


def has_pages(run: Run) -> bool:
    """Whether a run's report takes more than one page."""
    return _longest_list(run) > _WINDOW


def cells_naming(run: Run) -> tuple[str, str, str | None]:
    """A run's id, sheet and target, for a row that is about something in it."""
    return run.id, f"{run.sheet.slug}@{run.sheet.version}", run.submitted.target


def named(registry: Registry, principal_id: str) -> str:
    """A principal's name with its id, since two may share a name."""
    return f"{registry.name(principal_id) or ERASED_TEXT} ({principal_id})"


def or_erased(text: str | None, event: Event | None, part: str) -> str | None:
    """A part of an event for people to read, so that text which is gone does not pass for text never written."""
    return ERASED_TEXT if text is None and event and part in (event.content or ()) else text


def _longest_list(run: Run) -> int:
    assessment = assessment_of(run)
    return max(len(assessment.flags), len(assessment.undecided), len(run.corrections))
