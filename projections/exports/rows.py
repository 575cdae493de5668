"""The table of runs, and CSV that no spreadsheet will run. Bundles hold this table, so its form is frozen."""

import csv
from collections.abc import Iterable
from types import SimpleNamespace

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
    return "".join(each_line(rows)).encode()


def each_line(rows: Iterable[Iterable[Cell]]) -> list[str]:
    """The same, row by row."""
    lines: list[str] = []
    csv.writer(SimpleNamespace(write=lines.append)).writerows(
        [_inert(cell) if type(cell) is str and not cell[:1].isalnum() else cell for cell in row] for row in rows
    )
    return lines


def _inert(text: str) -> str:
    dangerous = text.startswith(("\t", "\r", "\n")) or text.lstrip().startswith(_FORMULA_STARTS)
    return f"'{text}" if dangerous else text
