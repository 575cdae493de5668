"""A PostgreSQL connection that sends prepared statements ahead, and waits once for all their answers.

Round trips cost more than rows do. This uses libpq's pipeline mode through `psycopg.pq`, because psycopg's own
`pipeline()` spends more on bookkeeping than the round trips that it saves.
"""

from collections.abc import Sequence
from functools import lru_cache
from itertools import count
from typing import Any

import psycopg
from psycopg.adapt import PyFormat, Transformer
from psycopg.pq import ExecStatus, Format, PipelineStatus

from ledger.storage.database import Row
from ledger.waiting import wait_for_socket

_MOST_PREPARED = 400


class Pipeline(psycopg.Connection[Any]):
    """After any error it must be closed, since what is prepared and what is still unanswered are then unknown."""

    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options)
        self._names: dict[tuple[str, Any], bytes] = {}
        self._transformers: dict[tuple[int, ...], psycopg.abc.Transformer] = {}

    def send(self, sql: str, values: Sequence[Any] = (), types: tuple[int, ...] = ()) -> None:
        """Queue a statement, in which `?` stands for a value. `types` spares working out the type of each."""
        pgconn, transformer = self.pgconn, self._transformer(types)
        packed = transformer.dump_sequence(values, [PyFormat.AUTO] * len(values))
        if not self.is_owed_answers:
            pgconn.enter_pipeline_mode()
        key = sql, None if types else transformer.types
        if key not in self._names:
            if len(self._names) == _MOST_PREPARED:
                self._names.clear()
                pgconn.send_query_params(b"DEALLOCATE ALL", None)
            self._names[key] = b"ledger%d" % len(self._names)
            pgconn.send_prepare(self._names[key], _numbered(sql), transformer.types)
        pgconn.send_query_prepared(self._names[key], packed, transformer.formats, Format.BINARY)

    @property
    def is_owed_answers(self) -> bool:
        """Whether anything was queued since the last `finish`."""
        return self.pgconn.pipeline_status != PipelineStatus.OFF

    def finish(self, *, quick: bool = True) -> list[Row]:
        """Wait for all that was queued, and give the last statement's rows. The first error among them is raised."""
        pgconn, last = self.pgconn, None
        pgconn.pipeline_sync()
        while True:
            while pgconn.is_busy():
                wait_for_socket(pgconn.socket, writing=bool(pgconn.flush()), quick=quick)
                pgconn.consume_input()
            if (result := pgconn.get_result()) is None:
                if self.closed:
                    raise psycopg.OperationalError("the connection is lost")
            elif result.status == ExecStatus.PIPELINE_SYNC:
                break
            elif result.status in (ExecStatus.COMMAND_OK, ExecStatus.TUPLES_OK):
                last = result
            else:
                raise psycopg.errors.error_from_result(result)
        pgconn.exit_pipeline_mode()
        if last is None or not last.ntuples:
            return []
        transformer = self._transformer(())
        transformer.set_pgresult(last)
        rows = transformer.load_rows(0, last.ntuples, tuple)
        last.clear()
        return rows

    def _transformer(self, types: tuple[int, ...]) -> psycopg.abc.Transformer:
        found = self._transformers.get(types)
        if found is None:
            found = self._transformers[types] = Transformer(self)
            if types:
                found.set_dumper_types(types, Format.BINARY)
        return found


@lru_cache(512)
def _numbered(sql: str) -> bytes:
    numbers = count(1)
    first, *rest = sql.split("?")
    return (first + "".join(f"${next(numbers)}{piece}" for piece in rest)).encode()
