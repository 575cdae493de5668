"""The write queue: whatever arrives while one transaction commits goes into the next. There is no timer."""

import asyncio
from collections.abc import Callable, Sequence
from queue import SimpleQueue
from threading import Thread

from ledger.errors import Unavailable
from ledger.write.transaction import Command, Results

MOST_WAITING = 4_096
_QUIET_TURNS = 4
"""The turns of the loop from a commit to the next write of a client that it answered, if that client is prompt."""


class WriteQueue:
    """Feeds the writer's thread from one event loop."""

    def __init__(self, commit: Callable[[list[Command]], Results], most_waiting: int = MOST_WAITING) -> None:
        self._commit = commit
        self._most_waiting = most_waiting
        self._batches: SimpleQueue[tuple[list[Command], asyncio.Future[Results]] | None] = SimpleQueue()
        self._thread = Thread(target=self._write_all, name="writer", daemon=True)
        self._thread.start()
        self._commands: list[Command] = []
        self._callers: list[tuple[asyncio.Future[Results], int]] = []
        self._crowd = 0
        """How many callers there were when the last transaction ended, in it and behind it."""
        self._drain: asyncio.Task[None] | None = None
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
        if self._drain is None or self._drain.done():
            self._drain = loop.create_task(self._commit_all())
        return future

    async def close(self) -> None:
        """Take no more, and commit what waits."""
        self._closed = True
        if self._drain:
            await self._drain
        self._batches.put(None)
        self._thread.join()

    async def _commit_all(self) -> None:
        while self._callers:
            await self._gather()
            commands, callers, self._commands, self._callers = self._commands, self._callers, [], []
            done: asyncio.Future[Results] = asyncio.get_running_loop().create_future()
            self._batches.put((commands, done))
            results = await done
            start, self._crowd = 0, len(callers) + len(self._callers)
            for future, count in callers:
                if not future.cancelled():
                    future.set_result(results[start : start + count])
                start += count

    async def _gather(self) -> None:
        """Let the loop finish the requests that it has, until the last crowd is back or nobody more comes.

        A writer that starts earlier shares the GIL with the loop, and holds the ledger's lock for twice as long.
        """
        quiet = 0
        while (waiting := len(self._callers)) < self._crowd and quiet < _QUIET_TURNS:
            await asyncio.sleep(0)
            quiet = quiet + 1 if len(self._callers) == waiting else 0

    def _write_all(self) -> None:
        """The writer's thread. An executor would add its futures and locks to every commit."""
        while batch := self._batches.get():
            self._write(*batch)
            del batch  # It may be large, and the next may be long in coming.

    def _write(self, commands: list[Command], done: asyncio.Future[Results]) -> None:
        try:
            results = self._commit(commands)
        except Exception as error:
            results = [error] * len(commands)
        if not done.cancelled():
            done.get_loop().call_soon_threadsafe(done.set_result, results)
