"""The workbook: runs, findings, approvals and exceptions, from one pass over the ledger."""

from collections import Counter
from collections.abc import Iterable, Iterator
from tempfile import TemporaryFile
from typing import IO

from ledger.domain.run import Run
from ledger.tlog.notes import to_base64
from projections.exports.exceptions import ExceptionItem, Exceptions, exception_slots
from projections.exports.extract import cells_naming, first_page_slots, or_erased
from projections.exports.rows import Cell
from projections.exports.spreadsheet import Spreadsheet, WorkbookTable, replayed
from projections.report import ERASED_TEXT, Report, assessment_of
from projections.wording import DECISION_MEANINGS, VERDICT_MEANINGS, not_applied, waived

_ID, _TIME, _PERSON = 40, 31, 23
_RUNS = {"id": _ID, "sheet": 24, "version": 12, "time": _TIME, "target": 26, "reference": 20, "verdict": 12}
_RUNS |= {"review": 13, "score": 10, "readiness": 24, "flags": 10, "undecided": 15, "submitter": _PERSON}
_RUNS |= {
    "submitter_name": 24,
    "superseded_by": _ID,
    "position": 13,
    "authors": 48,
    "incomplete": 50,
    "not_applicable": 50,
}
_ABOUT_RUN = {"run": _ID, "sheet": 28, "target": 26}
_FINDINGS = _ABOUT_RUN | {"rank": 9, "tier": 9, "rule": 26, "label": 36, "subject": 26, "bucket": 16, "detail": 70}
_FINDINGS |= {"waiver": 44}
_FINDINGS |= {"occurrences": 16}
_APPROVALS = _ABOUT_RUN | {"time": _TIME, "name": 24, "decision": 13, "meaning": 42, "reason": 50, "counts": 11}
_APPROVALS |= {"self_approval": 18, "person": _PERSON, "relayed_by": _PERSON, "basis": 52, "position": 13}
_APPROVALS |= {"assurance": 70}
_EXCEPTIONS = {"kind": 26} | _ABOUT_RUN | {"time": _TIME, "name": 24, "detail": 60, "reason": 50}
_EXCEPTIONS |= {"person": _PERSON, "position": 13}
_ABOUT = {"item": 38, "number": 14, "text": 130}
_WAITING = {"findings": _FINDINGS, "approvals": _APPROVALS, "exceptions": _EXCEPTIONS}
_NUMERIC = {"score", "readiness", "flags", "undecided", "position", "rank", "number", "occurrences"}


def write_xlsx(exceptions: Exceptions) -> Iterator[bytes]:
    """Runs are sent as they are read, while the rows of the other sheets wait in temporary files."""
    with TemporaryFile() as findings, TemporaryFile() as approvals, TemporaryFile() as noted, TemporaryFile() as spill:
        book = Spreadsheet(f"Verdict Ledger, at position {exceptions.extract.view.position}", spill)
        waiting: dict[str, IO[bytes]] = dict(zip(_WAITING, (findings, approvals, noted), strict=True))
        rows = _Rows(exceptions, book, waiting)
        yield from book.write(
            [
                WorkbookTable("runs", rows.run_columns, rows.runs(), _NUMERIC),
                *(WorkbookTable(name, _WAITING[name], replayed(file), _NUMERIC) for name, file in waiting.items()),
                WorkbookTable("about", _ABOUT, (book.row(_ABOUT, cells) for cells in rows.about()), _NUMERIC),
            ]
        )


class _Rows:
    def __init__(self, exceptions: Exceptions, book: Spreadsheet, waiting: dict[str, IO[bytes]]) -> None:
        self.exceptions, self.extract, self.book, self.waiting = exceptions, exceptions.extract, book, waiting
        self.counts: Counter[str] = Counter()
        self.run_columns = _RUNS | dict.fromkeys(self.extract.labels.titles(), 24)

    def runs(self) -> Iterator[bytes]:
        for run, bodies in self.extract.runs(lambda run: first_page_slots(run) + exception_slots(run)):
            about = cells_naming(run)
            ranked = 0
            for report in self.extract.pages(run, bodies):
                self._keep("findings", ((*about, *cells) for cells in _findings(run, report, ranked)))
                ranked += len(report.findings)
            self._keep("approvals", ((*about, *cells) for cells in _approvals(run, report)))
            self._keep("exceptions", map(_exception, self.exceptions.of_run(run, bodies)))
            yield self.book.row(self.run_columns, (*_run(run, report), *self.extract.labels.cells(report.labels)))
        self._keep("exceptions", map(_exception, self.exceptions.of_no_run()))

    def about(self) -> Iterator[tuple[Cell, Cell, Cell]]:
        extract = self.extract
        yield "Ledger", None, extract.checkpoint.origin
        yield "As of", None, extract.time
        yield "Filter", None, extract.chosen.describe()
        yield "Position", extract.view.position, "Every sheet shows the ledger as it stood at this position of its log."
        yield "Checkpoint", None, extract.checkpoint.note.rstrip()
        yield "Rows: runs", extract.rows, "One for each run that the filter chose. Times are UTC."
        yield "Rows: findings", self.counts["findings"], "One for each flag, ranked within its run."
        yield "Rows: approvals", self.counts["approvals"], "One for each decision, whether or not it still counts."
        yield "Rows: exceptions", self.counts["exceptions"], "What an auditor should look at, of these kinds:"
        for kind, count in self.exceptions.counts.items():
            yield f"Exceptions: {kind}", count, None
        for verdict, meaning in VERDICT_MEANINGS.items():
            yield f"Verdict: {verdict}", None, meaning
        yield "Completeness", None, "A workbook that was cut short does not open. A full sheet goes on in another."
        proof = "This workbook is not signed. A bundle of the same filter and position is: verdict verify checks it."
        yield "Proof", None, proof

    def _keep(self, sheet: str, rows: Iterable[Iterable[Cell]]) -> None:
        for row in rows:
            self.waiting[sheet].write(self.book.row(_WAITING[sheet], row))
            self.counts[sheet] += 1


def _run(run: Run, report: Report) -> tuple[Cell, ...]:
    readiness = report.readiness.text
    return (
        *(report.id, report.sheet.slug, report.sheet.version, report.time, report.target, report.reference),
        *(report.verdict, report.review, report.score, int(readiness) if readiness.isdecimal() else readiness),
        *(len(assessment_of(run).flags), report.rules.undecided),
        *(report.submitter.id, report.submitter.name or ERASED_TEXT, report.superseded_by, run.submitted.position),
        ", ".join(f"{author.name or ERASED_TEXT} ({author.id})" for author in report.authors) or None,
        *(report.incomplete, not_applied(report, 200) or None),
    )


def _findings(run: Run, report: Report, ranked: int) -> Iterator[tuple[Cell, ...]]:
    for rank, found in enumerate(report.findings, ranked + 1):
        detail = found.detail or or_erased(None, run.outcomes[found.rule, found.subject], "detail")
        yield (
            rank,
            found.tier,
            found.rule,
            found.label,
            found.subject or None,
            found.bucket,
            detail,
            waived(found),
            found.occurrences,
        )


def _approvals(run: Run, report: Report) -> Iterator[tuple[Cell, ...]]:
    for event, given in zip(run.decisions, report.approvals, strict=True):
        yield (
            *(given.time, given.name or ERASED_TEXT, given.decision, DECISION_MEANINGS[given.decision]),
            or_erased(given.reason, event, "reason"),
            *("yes" if answer else "no" for answer in (given.counts, given.self_approval)),
            *(given.person, given.on_behalf_of and given.actor, to_base64(given.basis), given.position),
            given.assurance.describe(),
        )


def _exception(item: ExceptionItem) -> tuple[Cell, ...]:
    what = item.kind, item.run, item.sheet, item.target, item.time
    return *what, item.name or ERASED_TEXT, item.detail, item.reason, item.person, item.position
