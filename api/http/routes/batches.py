"""Many runs in one request."""

import asyncio

from litestar import Router, post
from litestar.params import RawBody

from api.http.call import Bearer, Call, Given
from api.http.replies import JSON, JSON_LINES, problem_of
from api.schemas import Batch, BatchItem, BatchLine
from api.service.batches import read_lines, submit_lines
from api.service.commands import Commands, receipt_of
from ledger.application import Ledger
from ledger.errors import Unavailable
from ledger.write.transaction import Committed, Earlier, Results
from projections.report import assessment_of


@post(
    "/v1/batches", guards=[Bearer("submitter")], takes={JSON_LINES: BatchLine, JSON: list[BatchLine]}, status_code=200
)
async def submit_batch(request: Call, commands: Given[Commands], body: RawBody) -> Batch:
    """Submit up to 1,000 runs, one to a line or in an array. Each fails alone, and is appended once for its key."""
    ledger = request.node.ledger
    lines = await request.decode(read_lines, ledger, body, commands.idempotency)
    items: list[BatchItem] = []
    receipt = None
    try:
        async for results in submit_lines(commands, lines):
            repeats = Earlier in map(type, results)
            items += await asyncio.to_thread(_items, ledger, results) if repeats else _items(ledger, results)
            if last := next((result for result in reversed(results) if type(result) is Committed), None):
                receipt = receipt_of(last)
            if fault := next((result for result in results if isinstance(result, Unavailable)), None):
                raise fault
    except Unavailable as fault:
        # A client sends again what was answered with 503, so that must not hide a run that would then be doubled.
        if all(line.idempotency or item.problem for line, item in zip(lines, items, strict=False)):
            raise
        items += [BatchItem(problem=problem_of(fault))] * (len(lines) - len(items))
    return Batch(items, receipt)


def _items(ledger: Ledger, results: Results) -> list[BatchItem]:
    earlier = [result.position for result in results if isinstance(result, Earlier)]
    ids = ledger.view().streams_ending(earlier) if earlier else {}
    items = []
    for result in results:
        if isinstance(result, Earlier):
            items.append(BatchItem(ids[result.position], repeated=True))
        elif isinstance(result, Committed) and result.run:
            items.append(BatchItem(result.run.id, assessment_of(result.run).verdict("awaiting")))
        elif isinstance(result, Exception):
            items.append(BatchItem(problem=problem_of(result)))
    return items


router = Router("/", route_handlers=[submit_batch], tags=["batches"])
