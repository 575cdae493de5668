"""The table of runs, and CSV that no spreadsheet will run. Bundles hold this table, so its form is frozen."""

import csv
import io
from collections.abc import Iterable

from projections.summary import Summary

Cell = str | int | float | None

_FORMULA_STARTS = tuple("=+-@＝＋－＠")

RUN_COLUMNS = (
    "id",
    "sheet",
    "version",
    "time",
    "target",
    "reference",
    "verdict",
    "review",
    "score",
    "readiness",
    "flags",
    "submitter",
    "superseded_by",
    "position",
)


def run_row(run: Summary) -> tuple[Cell, ...]:
    """The cells of a run, in the order of `RUN_COLUMNS`."""
    return (
        run.id,
        run.sheet,
        run.version,
        run.time,
        run.target,
        run.reference,
        run.verdict,
        run.review,
        run.score,
        run.readiness_text,
        run.flags,
        run.submitter,
        run.superseded_by,
        run.position,
    )


def csv_lines(rows: Iterable[Iterable[Cell]]) -> bytes:
    """Rows as CSV. Text that a spreadsheet would take for a formula gets an apostrophe in front; numbers do not."""
    lines = io.StringIO()
    csv.writer(lines).writerows(
        [_inert(cell) if type(cell) is str and not cell[:1].isalnum() else cell for cell in row] for row in rows
    )
    return lines.getvalue().encode()


def _inert(text: str) -> str:
    dangerous = text.startswith(("\t", "\r", "\n")) or text.lstrip().startswith(_FORMULA_STARTS)
    return f"'{text}" if dangerous else text
