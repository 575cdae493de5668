"""The write queue: whatever arrives while one transaction commits goes into the next. There is no timer."""

import asyncio
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

from ledger.errors import Unavailable
from ledger.transaction import Command, Committed, Earlier

Results = list[Committed | Earlier | Exception]

MOST_WAITING = 4_096
_WORTH_GATHERING = 128


class WriteQueue:
    """Feeds one writer thread from one event loop.

    The loop stands still for up to `patience` seconds of a commit. That is for an embedded database, whose commit is
    mostly computing: two threads that pass the GIL back and forth over it are slower than one.
    """

    def __init__(
        self, commit: Callable[[list[Command]], Results], patience: float = 0, most_waiting: int = MOST_WAITING
    ) -> None:
        self._commit = commit
        self._patience = patience
        self._most_waiting = most_waiting
        self._thread = ThreadPoolExecutor(1, "writer")
        self._commands: list[Command] = []
        self._callers: list[tuple[asyncio.Future[Results], int]] = []
        self._drain: asyncio.Task[None] | None = None
        self._busy = False
        """Whether the last batch had several callers. A lone caller is spared the search for others."""
        self._closed = False

    @property
    def waiting(self) -> int:
        """How many commands wait for the next transaction."""
        return len(self._commands)

    def submit(self, commands: Sequence[Command]) -> asyncio.Future[Results]:
        """Queue commands. The future is done once they are committed."""
        if self._closed:
            raise Unavailable("the server is stopping")
        if len(self._commands) >= self._most_waiting:
            raise Unavailable(f"{len(self._commands):,} writes are already waiting")
        loop = asyncio.get_running_loop()
        future: asyncio.Future[Results] = loop.create_future()
        self._commands += commands
        self._callers.append((future, len(commands)))
        if self._drain is None:
            self._drain = loop.create_task(self._commit_all())
        return future

    async def close(self) -> None:
        """Take no more, and commit what waits."""
        self._closed = True
        if self._drain:
            await self._drain
        self._thread.shutdown()

    async def _commit_all(self) -> None:
        while self._callers:
            if self._busy:
                await self._gather()
            commands, callers, self._commands, self._callers = self._commands, self._callers, [], []
            self._busy = len(callers) > 1
            try:
                committing = self._thread.submit(self._commit, commands)
                with suppress(TimeoutError):
                    committing.exception(self._patience)
                results = committing.result() if committing.done() else await asyncio.wrap_future(committing)
            except Exception as error:
                results = [error] * len(commands)
            start = 0
            for future, count in callers:
                if not future.cancelled():
                    future.set_result(results[start : start + count])
                start += count
        self._drain = None

    async def _gather(self) -> None:
        """Let requests that have already arrived join the batch. One takes two turns of the loop to get here."""
        before = 0
        while before < len(self._commands) < _WORTH_GATHERING:
            before = len(self._commands)
            await asyncio.sleep(0)
            await asyncio.sleep(0)
