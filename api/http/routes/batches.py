"""Many runs in one request."""

import asyncio

import msgspec

from api.http.endpoint import Call, writes
from api.http.replies import JSON, JSON_LINES, problem_of
from api.schemas import Batch, BatchItem, BatchLine
from api.writing import Idempotency, Writes, receipt_of
from ledger.application import Ledger
from ledger.drafts import Submission
from ledger.errors import Unavailable
from ledger.transaction import Committed, Earlier
from projections.report import assessment_of
from sheets import limits
from sheets.decoding import decode_as, decode_json, reshape
from sheets.errors import Invalid, VerdictError


@writes("POST", "/v1/batches", "submitter", takes={JSON_LINES: BatchLine, JSON: list[BatchLine]}, statuses=(200,))
async def submit_batch(writer: Writes, call: Call) -> Batch:
    """Submit up to 1,000 runs, one to a line or in an array. Each fails alone, and is appended once for its key."""
    ledger = call.service.ledger
    lines = await call.decode(_read_lines, ledger, call.body, writer.idempotency)
    results = iter(await writer.submit_many([line for line in lines if not isinstance(line, VerdictError)]))
    outcomes = [line if isinstance(line, VerdictError) else next(results) for line in lines]
    if fault := next((outcome for outcome in outcomes if isinstance(outcome, Unavailable)), None):
        raise fault
    last = next((outcome for outcome in reversed(outcomes) if isinstance(outcome, Committed)), None)
    return Batch(await asyncio.to_thread(_items, ledger, outcomes), receipt_of(last) if last else None)


def _read_lines(ledger: Ledger, body: bytes, whole: Idempotency) -> list[tuple[Submission, Idempotency] | VerdictError]:
    if body.lstrip()[:1] == b"[":
        lines = list(map(bytes, decode_as(body, list[msgspec.Raw])))
    else:
        lines = body.removesuffix(b"\n").split(b"\n", limits.BATCH_RUNS)
    if len(lines) > limits.BATCH_RUNS:
        raise Invalid(f"a batch may have {limits.BATCH_RUNS:,} lines, no more")
    read: list[tuple[Submission, Idempotency] | VerdictError] = []
    for number, text in enumerate(lines):
        try:
            fields, line = decode_json(text), reshape(text, BatchLine)
        except VerdictError as error:
            read.append(error)
            continue
        idempotency = None
        if line.key is not None:
            # An importer makes keys from content, so only a keyed digest of one may be stored.
            idempotency = ledger.request_digest(line.key.encode()).hex(), ledger.request_digest(text)
        elif whole:
            idempotency = f"{whole[0]}\n{number}", whole[1]
        read.append((Submission(line.run, fields["run"].get("document")), idempotency))
    return read


def _items(ledger: Ledger, outcomes: list[Committed | Earlier | Exception]) -> list[BatchItem]:
    earlier = [outcome.position for outcome in outcomes if isinstance(outcome, Earlier)]
    ids = ledger.view().streams_ending(earlier) if earlier else {}
    items = []
    for outcome in outcomes:
        if isinstance(outcome, Earlier):
            items.append(BatchItem(ids[outcome.position], repeated=True))
        elif isinstance(outcome, Committed) and outcome.run:
            items.append(BatchItem(outcome.run.id, assessment_of(outcome.run).verdict("awaiting")))
        elif isinstance(outcome, Exception):
            items.append(BatchItem(problem=problem_of(outcome)))
    return items
