"""A second process that decides the rules of a batch's later lines, while the server records the earlier ones.

Nothing depends on its answers. The server decides for itself any line that it has no answer for in time, and
any that is refused or slow. The process reads and answers on its standard input, and ends when that is closed.
"""

import asyncio
import gc
import pickle
import socket
import subprocess
import sys
from collections.abc import Sequence
from contextlib import suppress

from sheets.decoding import decode_json
from sheets.engine.program import decide
from sheets.model import Sheet
from sheets.outcomes import Outcome
from sheets.watching import QUICK_STEPS, watched

Job = tuple[Sheet | None, bytes]
"""A sheet, and a line of a batch."""
Answer = list[Outcome] | None

_ANSWERS_AT_ONCE = 32
_SENDING_SECONDS = 0.005


class Decider:
    """The server's end. The process starts with the first batch, and takes one batch at a time."""

    def __init__(self) -> None:
        self._process: subprocess.Popen[bytes] | None = None
        self._task: asyncio.Task[None] | None = None

    async def start(self, jobs: Sequence[Job]) -> list[Answer]:
        """A list that the answers are added to, in order, as they come."""
        answers: list[Answer] = []
        if self._task is None or self._task.done():
            sent = asyncio.get_running_loop().create_future()
            self._task = asyncio.create_task(self._ask(jobs, sent, answers))
            await asyncio.wait([sent], timeout=_SENDING_SECONDS)
        return answers

    async def close(self) -> None:
        """End the process."""
        if self._task:
            self._task.cancel()
            await asyncio.wait([self._task])
        self._stop()

    async def _ask(self, jobs: Sequence[Job], sent: asyncio.Future[None], answers: list[Answer]) -> None:
        try:
            if self._process is None:
                await self._spawn()
            self._writer.write(pickle.dumps(jobs))
            await self._writer.drain()
            sent.set_result(None)
            while len(answers) < len(jobs):
                length = int.from_bytes(await self._reader.readexactly(8))
                answers += pickle.loads(await self._reader.readexactly(length))
        except (OSError, EOFError):
            pass
        finally:
            # Answers are known only by their order, so none that is left unread may reach the next batch.
            if len(answers) < len(jobs):
                self._stop()

    async def _spawn(self) -> None:
        ours, theirs = socket.socketpair()
        with theirs:
            self._reader, self._writer = await asyncio.open_connection(sock=ours, limit=2**20)
            # -P keeps the working directory, where a user's own `api` may be, off the path.
            command = [sys.executable, "-P", "-m", __name__]
            self._process = subprocess.Popen(command, stdin=theirs.fileno(), start_new_session=True)

    def _stop(self) -> None:
        if self._process:
            self._writer.close()
            self._process.kill()
            self._process.wait()
            self._process = None


def _serve() -> None:
    gc.freeze()
    gc.set_threshold(20_000, 20, 100)
    with socket.socket(fileno=0) as server, server.makefile("rb") as requests:
        while True:
            jobs = pickle.load(requests)
            for start in range(0, len(jobs), _ANSWERS_AT_ONCE):
                message = pickle.dumps([_answer(*job) for job in jobs[start : start + _ANSWERS_AT_ONCE]])
                server.sendall(len(message).to_bytes(8) + message)


def _answer(sheet: Sheet | None, line: bytes) -> Answer:
    """Only the server knows on which day a line is recorded, so it decides the sheets that ask."""
    if sheet is None or sheet.reads_today:
        return None
    try:
        with watched(steps=QUICK_STEPS):
            return decide(sheet, decode_json(line)["run"].get("document"))
    except Exception:
        return None


if __name__ == "__main__":
    with suppress(EOFError, OSError, pickle.UnpicklingError):
        _serve()
