"""Finding a run's precedents in the index."""

from collections.abc import Collection
from itertools import starmap

from ledger.domain.cautions import Line, Precedent, PrecedentFinder, candidate_of, precedent_of
from ledger.domain.run import Run
from ledger.storage.database import Later, Row, Session
from ledger.write.transaction import Transaction
from projections.index.tables import IN_ORDER, index_of


class IndexedPrecedents:
    """The precedents of one run. The usual question is asked at once, so that many share a round trip."""

    def __init__(self, session: Session, generation: int, run: Run) -> None:
        self._session, self._table = session, index_of(generation).summaries.name
        candidate = candidate_of(run)
        self._asked = {line: self._ask(line, candidate.position, False, 1) for line in candidate.lines}

    def find(self, line: Line, before: int, approved: bool, fresher: Collection[Run] = ()) -> Precedent | None:
        """`fresher` are runs whose present state the index does not have yet."""
        if not (approved or fresher):
            return next(starmap(Precedent, self._asked[line]()), None)
        pairs = ((run.id, precedent_of(run)) for run in fresher if run.submitted.position < before)
        fresh = {run_id: precedent for run_id, (precedent, lines) in pairs if line in lines}
        rows = self._ask(line, before, approved, len(fresh) + 1) if approved or fresh else self._asked[line]
        found = [Precedent(*row) for row in rows() if row[1] not in fresh] + list(filter(None, fresh.values()))
        return max((one for one in found if not approved or one.review == "approved"), default=None)

    def _ask(self, line: Line, before: int, approved: bool, limit: int) -> Later[list[Row]]:
        where = f"{line[0]}_line = ? AND {IN_ORDER} < ?" + (" AND review = 'approved'" if approved else "")
        sql = f"SELECT position, id, review, assessed FROM {self._table} WHERE {where} ORDER BY {IN_ORDER} DESC LIMIT ?"
        return self._session.ask(sql, line[1], before, limit)


def look_up_precedents(transaction: Transaction, run: Run) -> PrecedentFinder:
    """The precedents under the write lock, with what the commands before have changed."""
    indexed = IndexedPrecedents(transaction.session, transaction.head.index_generation, run)

    def find(line: Line, before: int, approved: bool) -> Precedent | None:
        return indexed.find(line, before, approved, transaction.changed_for(run.submitted.target))

    return find
