"""A PostgreSQL connection that sends prepared statements ahead, and waits once for all their answers.

Round trips cost more than rows do. This uses libpq's pipeline mode through `psycopg.pq`, because psycopg's own
`pipeline()` spends more on bookkeeping than the round trips that it saves.
"""

import select
import time
from collections import deque
from collections.abc import Sequence
from functools import lru_cache
from itertools import count
from typing import Any

import psycopg
from psycopg.adapt import PyFormat, Transformer
from psycopg.pq import ExecStatus, Format
from psycopg.pq.abc import PGresult
from psycopg.types.string import BytesBinaryDumper

from ledger.storage.database import Row

_MOST_PREPARED = 400
_IDLE_SECONDS = 0.1


class Answer:
    """The rows of a statement, once they have come."""

    rows: list[Row] | None = None


class Pipeline(psycopg.Connection[Any]):
    """It closes on any fault while it waits, since what is prepared and what is unanswered are then unknown."""

    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options)
        self.owed: deque[Answer] = deque()
        """The answers that have yet to come."""
        self._used = time.monotonic()
        self._names: dict[tuple[str, Any], bytes] = {}
        self._transformers: dict[tuple[int, ...], psycopg.abc.Transformer] = {}

    def send(self, sql: str, values: Sequence[Any] = (), types: tuple[int, ...] = ()) -> Answer:
        """Queue a statement, in which `?` stands for a value. `types` spares working out the type of each."""
        pgconn, transformer = self.pgconn, self._transformer(types)
        packed = transformer.dump_sequence(values, [PyFormat.AUTO] * len(values))
        if not self.owed:
            pgconn.enter_pipeline_mode()
        key = sql, None if types else transformer.types
        if key not in self._names:
            if len(self._names) == _MOST_PREPARED:
                pgconn.send_query_params(b"DEALLOCATE ALL", None)
                self.owed.append(Answer())
                self._names.clear()
            name = b"ledger%d" % len(self._names)
            pgconn.send_prepare(name, _numbered(sql), transformer.types)
            self.owed.append(Answer())
            self._names[key] = name
        pgconn.send_query_prepared(self._names[key], packed, transformer.formats, Format.BINARY)
        self.owed.append(answer := Answer())
        return answer

    def finish(self) -> None:
        """Wait for all that was queued. The first error among the answers is raised."""
        try:
            self.pgconn.pipeline_sync()
            while (result := self._next_result()).status != ExecStatus.PIPELINE_SYNC:
                if result.status not in (ExecStatus.COMMAND_OK, ExecStatus.TUPLES_OK):
                    raise psycopg.errors.error_from_result(result)
                self.owed.popleft().rows = self._rows(result) if result.ntuples else []
            self.pgconn.exit_pipeline_mode()
            self._used = time.monotonic()
        except BaseException:
            self.close()
            raise

    def was_ended(self) -> bool:
        """Whether the server or a proxy hung up while it was idle, when nothing else has cause to speak."""
        return time.monotonic() - self._used > _IDLE_SECONDS and self._wait(0)

    def _wait(self, milliseconds: int | None = None, *, writing: bool = False) -> bool:
        ready = select.poll()
        ready.register(self.pgconn.socket, select.POLLIN | (select.POLLOUT if writing else 0))
        return bool(ready.poll(milliseconds))

    def _next_result(self) -> PGresult:
        pgconn = self.pgconn
        while not self.closed:
            while pgconn.is_busy():
                self._wait(writing=bool(pgconn.flush()))
                pgconn.consume_input()
            if result := pgconn.get_result():
                return result
        raise psycopg.OperationalError("the connection is lost")

    def _rows(self, result: PGresult) -> list[Row]:
        transformer = self._transformer(())
        transformer.set_pgresult(result)
        rows = transformer.load_rows(0, result.ntuples, tuple)
        result.clear()
        return rows

    def _transformer(self, types: tuple[int, ...]) -> psycopg.abc.Transformer:
        found = self._transformers.get(types)
        if found is None:
            # Asked for by type, bytea would otherwise get a dumper that is written in Python.
            self.adapters.register_dumper(bytes, BytesBinaryDumper)
            found = self._transformers[types] = Transformer(self)
            if types:
                found.set_dumper_types(types, Format.BINARY)
        return found


@lru_cache(512)
def _numbered(sql: str) -> bytes:
    numbers = count(1)
    first, *rest = sql.split("?")
    return (first + "".join(f"${next(numbers)}{piece}" for piece in rest)).encode()
