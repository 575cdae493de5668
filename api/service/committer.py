"""Getting one caller's commands prepared, queued and committed, without holding up the event loop."""

import asyncio
from collections.abc import Callable, Sequence
from functools import partial
from typing import NoReturn, TypeVar

from api.service.capacity import SHARE
from api.service.node import Node
from ledger.commands.requests import RunRequest
from ledger.domain.access import Caller
from ledger.domain.registry import Registry
from ledger.errors import Outdated, Unavailable, Unread
from ledger.write.transaction import Command, Committed, Earlier, Results, Transaction
from sheets.errors import VerdictError
from sheets.model import Sheet
from sheets.scoring_versions import NEWEST
from sheets.watching import QUICK_STEPS, PastAllowance, watched

T = TypeVar("T")

Prepare = Callable[[Registry], Command]
Idempotency = tuple[str, bytes] | None
Work = Sequence[tuple[Prepare, Idempotency]]

FEW = 100
FEW_BYTES = 32 * 1024
"""More rules, outcomes or bytes than these are slow: they are handled off the event loop."""
_ATTEMPTS = 5


class Committer:
    """With `idempotency`, a key and a digest, a repeat of the request gets the first result."""

    def __init__(self, node: Node, caller: Caller, idempotency: Idempotency = None) -> None:
        self.node = node
        self.ledger = node.ledger
        self.caller = caller
        self.idempotency = idempotency

    async def commit(self, prepare: Prepare, *, slow: bool = False) -> Committed:
        """Commit the request's one command, raising its refusal."""
        started = None if slow else self._start(prepare)
        if started and type(result := (await started)[0]) is Committed:
            return result
        [result] = await self.commit_all([(prepare, self.idempotency)], started)
        if isinstance(result, Committed):
            return result
        if isinstance(result, Earlier):
            return await self.look_back(partial(self.ledger.recall, result))
        raise result

    async def look_back(self, read: Callable[[], T]) -> T:
        """Read what the answer to a write needs. The write stands, so a long wait is no cause for a refusal."""
        return await SHARE.get().read(read, quick=True, patient=True)

    def prepare(self, prepare: Prepare, idempotency: Idempotency) -> Command:
        """Do what needs no lock. If the registry changes before the commit, the result there is `Outdated`."""
        registry = self.ledger.registry
        try:
            command = prepare(registry)
        except VerdictError as refusal:
            command = Command(self.caller, partial(_confirm, refusal, registry.version))
        command.idempotency = idempotency
        return command

    async def commit_all(self, work: Work, started: asyncio.Future[Results] | None = None) -> Results:
        """Commit many commands in one transaction, which may be under way. Each stands or falls alone."""
        results = await (started or self._commit_slowly(work))
        for _ in range(_ATTEMPTS - 1):
            if not (outdated := [index for index, result in enumerate(results) if isinstance(result, Outdated)]):
                return results
            try:
                for run_id in {result.run_id for result in results if isinstance(result, Unread)}:
                    await SHARE.get().decide(partial(self.ledger.read_ahead, run_id))
                again = await self._commit_slowly([work[index] for index in outdated])
            except Unavailable as fault:  # The other commands are committed, and their results must not be lost.
                again = [fault] * len(outdated)
            for index, result in zip(outdated, again, strict=True):
                results[index] = result
        return [
            Unavailable("sheets, people or the run keep changing") if isinstance(result, Outdated) else result
            for result in results
        ]

    def _start(self, prepare: Prepare) -> asyncio.Future[Results] | None:
        """Prepare a command on the event loop and queue it, unless that takes too many steps."""
        try:
            with watched(steps=QUICK_STEPS):
                command = self.prepare(prepare, self.idempotency)
        except PastAllowance:
            return None
        return self.node.queue.submit([command])

    async def _commit_slowly(self, work: Work) -> Results:
        commands = await SHARE.get().decide(lambda: [self.prepare(*item) for item in work])
        return await self.node.queue.submit(commands)


def is_large(request: RunRequest) -> bool:
    """Whether a run is too large to decide on the event loop."""
    return bool(request.subjects) or len(request.outcomes) > FEW or len(request.document) > FEW_BYTES


def quick_sheet(registry: Registry, reference: str) -> Sheet | None:
    """The sheet of that name, if it is known and has few rules."""
    try:
        sheet = registry.sheet(reference).under(NEWEST)
    except VerdictError:
        return None
    return None if len(sheet.rules) > FEW else sheet


def _confirm(refusal: VerdictError, registry_version: int, transaction: Transaction) -> NoReturn:
    """A refusal made outside the lock goes to the writer too. It may rest on a registry that another node has since
    changed, or be the retry of a request that succeeded before a sheet was retired."""
    raise refusal if transaction.registry.version == registry_version else Outdated
