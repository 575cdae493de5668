"""Submitting many runs at once."""

import asyncio
import sys
import time
from collections.abc import AsyncIterator, Sequence
from contextlib import suppress
from functools import partial

import msgspec

from api.schemas import BatchLine
from api.service.capacity import MODERATE_STEPS, SHARE
from api.service.committer import FEW_BYTES, Committer, Idempotency, Work, is_large, quick_sheet
from api.service.decider import Answer, Job
from ledger.application import Ledger
from ledger.commands import runs
from ledger.commands.drafts import Submission
from ledger.commands.requests import RunRequest
from ledger.domain.registry import Registry
from ledger.errors import Unavailable
from ledger.write.transaction import Command, Results
from sheets import limits
from sheets.decoding import decode_as, decode_json, skim
from sheets.errors import Invalid, VerdictError
from sheets.watching import QUICK_STEPS, PastAllowance, charge, watched

_LEAST_SLICE, _MOST_SLICE = 64, 256
_SLICE_STEPS = MODERATE_STEPS // 2
"""A slice ends once it has taken this many, so that its commit keeps other writes waiting only briefly."""
_HEAD_START = 64
"""The lines that the server decides itself, while the decider gets going."""
_WORTH_SHARING = 250


class Line(msgspec.Struct, frozen=True, gc=False):
    """One line of a batch. Its document is decoded only when it is decided, so that few are in memory at once."""

    text: bytes
    request: RunRequest | None = None
    """None if it is long, or cannot be read."""
    idempotency: Idempotency = None


class _LongLine(msgspec.Struct):
    key: str | None = None


_Array = msgspec.defstruct(
    "array",
    [(f"item{number}", msgspec.Raw, msgspec.Raw()) for number in range(limits.BATCH_RUNS + 1)],
    array_like=True,
)
"""An array's items, undecoded so that each fails alone. Those past one too many are skipped, and take no memory."""


def read_lines(ledger: Ledger, body: bytes, whole: Idempotency) -> list[Line]:
    """The lines of a batch, or the items of its array. `whole` stands in for the key of a line that has none."""
    if body.lstrip()[:1] == b"[":
        texts = [bytes(item) for item in msgspec.structs.astuple(skim(body, _Array)) if item]
    else:
        texts = body.removesuffix(b"\n").split(b"\n", limits.BATCH_RUNS)
    if len(texts) > limits.BATCH_RUNS:
        raise Invalid(f"a batch may have {limits.BATCH_RUNS:,} lines, no more")
    lines = []
    for number, text in enumerate(texts):
        try:
            line = skim(text, BatchLine) if len(text) <= FEW_BYTES else skim(text, _LongLine)
        except VerdictError:
            lines.append(Line(text))
            continue
        idempotency = None
        if line.key is not None:
            # An importer makes keys from content, so only a keyed digest of one may be stored.
            idempotency = ledger.request_digest(line.key.encode()).hex(), ledger.request_digest(text)
        elif whole:
            idempotency = f"{whole[0]}\n{number}", whole[1]
        lines.append(Line(text, line.run if isinstance(line, BatchLine) else None, idempotency))
    return lines


async def submit_lines(committer: Committer, lines: Sequence[Line]) -> AsyncIterator[Results]:
    """Submit runs in order, and give what became of them a slice at a time. The caller may stop after any slice."""
    registry, answers = committer.ledger.registry, list[Answer]()

    def submit(number: int, latest: Registry) -> Command:
        line, place = lines[number], number - _HEAD_START
        charge(0 if line.request else len(line.text))
        request = line.request or decode_as(line.text, BatchLine).run
        if latest is registry and 0 <= place < len(answers) and answers[place] is not None:
            return runs.submit(latest, committer.caller, Submission(request, decided=answers[place]))
        return runs.submit(latest, committer.caller, Submission(request, decode_json(line.text)["run"].get("document")))

    work = [(partial(submit, number), line.idempotency) for number, line in enumerate(lines)]
    jobs = _jobs(registry, lines)
    if jobs and len(jobs) >= _WORTH_SHARING:
        answers = await committer.node.decider.start(jobs[_HEAD_START:])
    SHARE.get().watch()
    start, commands = 0, await _prepare_slice(committer, work, None, quick=jobs is not None)
    while commands:
        stop, fault = start + len(commands), None
        storing = committer.node.queue.submit(commands)
        try:
            commands = await _prepare_slice(committer, work[stop:], storing, quick=jobs is not None)
        except Unavailable as error:
            fault = error  # The caller must first learn what became of the slice that is being stored.
        yield await committer.commit_all(work[start:stop], storing)
        if fault:
            raise fault
        start = stop


def _jobs(registry: Registry, lines: Sequence[Line]) -> list[Job] | None:
    """Each line with its sheet, unless one of them is too slow for the event loop."""
    requests = [line.request for line in lines if line.request]
    if any(map(is_large, requests)) or any(len(line.text) > FEW_BYTES for line in lines):
        return None
    sheets = {name: quick_sheet(registry, name) for name in {request.sheet for request in requests}}
    if None in sheets.values():
        return None
    return [(sheets[line.request.sheet] if line.request else None, line.text) for line in lines]


async def _prepare_slice(
    committer: Committer, work: Work, storing: asyncio.Future[Results] | None, *, quick: bool
) -> list[Command]:
    """Prepare the next commands while the database stores the slice before."""
    share, work = SHARE.get(), work[:_MOST_SLICE]
    if not work:
        return []
    if share.stopped:
        raise Unavailable(share.stopped)
    commands = await _prepare_on_loop(committer, work, storing) if quick else []
    return commands or await share.decide(partial(_prepare_off_loop, committer, work))


async def _prepare_on_loop(committer: Committer, work: Work, storing: asyncio.Future[Results] | None) -> list[Command]:
    """The loop gets a turn every millisecond. The slice ends before the first line that is too slow for it."""
    commands: list[Command] = []
    turn, steps = 0.0, 0.0
    with suppress(PastAllowance):
        for item in work:
            if time.monotonic() > turn:
                await asyncio.sleep(0)
                if steps > _SLICE_STEPS or (len(commands) >= _LEAST_SLICE and (storing is None or storing.done())):
                    break
                turn = time.monotonic() + 0.001
            with watched(steps=QUICK_STEPS) as watch:
                commands.append(committer.prepare(*item))
            steps += QUICK_STEPS - watch.left
    return commands


def _prepare_off_loop(committer: Committer, work: Work) -> list[Command]:
    commands = []
    with watched(steps=sys.maxsize) as watch:
        for item in work:
            commands.append(committer.prepare(*item))
            if sys.maxsize - watch.left > _SLICE_STEPS:
                break
    return commands
