"""The write queue: whatever arrives while one transaction commits goes into the next. There is no timer."""

import asyncio
from collections.abc import Callable, Sequence
from functools import partial

from ledger.errors import Unavailable
from ledger.waiting import Runner, off_loop
from ledger.write.transaction import Command, Results

MOST_WAITING = 4_096
MOST_ON_LOOP = 256
"""A larger batch is committed in a thread."""


class WriteQueue:
    """Feeds one writer from one event loop."""

    def __init__(
        self,
        commit: Callable[[list[Command]], Results],
        is_contended: Callable[[], bool],
        most_waiting: int = MOST_WAITING,
    ) -> None:
        self._commit = commit
        self._is_contended = is_contended
        self._most_waiting = most_waiting
        self._runner = Runner()
        self._commands: list[Command] = []
        self._callers: list[tuple[asyncio.Future[Results], int]] = []
        self._drain: asyncio.Task[None] | None = None
        self._arrived = asyncio.Event()
        self._answering = 0
        """How many callers the last batch had."""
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
            self._drain = loop.create_task(self._commit_until_closed())
        self._arrived.set()
        return future

    async def close(self) -> None:
        """Take no more, and commit what waits."""
        self._closed = True
        self._arrived.set()
        if self._drain:
            await self._drain
        self._runner.close()

    async def _commit_until_closed(self) -> None:
        while self._callers or not self._closed:
            self._arrived.clear()
            await (self._commit_all() if self._callers else self._arrived.wait())

    async def _commit_all(self) -> None:
        # With the lock to itself, it starts a batch before answering the last, so the database works while the loop
        # does. Where others want the lock too, it answers first, and then holds the lock as briefly as it can.
        while self._callers:
            contended = self._is_contended()
            if contended and self._answering > 1:
                await self._gather()
            commands, callers, self._commands, self._callers = self._commands, self._callers, [], []
            self._runner.crowded = not contended and max(self._answering, len(commands)) > 1
            self._answering = len(callers)
            commit = partial(self._commit, commands)
            quick = len(commands) <= MOST_ON_LOOP and all(command.quick for command in commands)
            try:
                results = await self._runner.start(commit if quick else partial(off_loop, commit))
            except Exception as error:
                results = [error] * len(commands)
            start = 0
            for future, count in callers:
                if not future.cancelled():
                    future.set_result(results[start : start + count])
                start += count

    async def _gather(self) -> None:
        """Let requests that have already arrived join the batch. One takes two turns of the loop to get here."""
        before = 0
        while before < len(self._commands) < MOST_ON_LOOP // 2:
            before = len(self._commands)
            await asyncio.sleep(0)
            await asyncio.sleep(0)
