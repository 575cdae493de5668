"""Many runs in one request."""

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
from sheets import limits
from sheets.errors import TooLarge

_OUTCOMES_ON_LOOP = 5_000
_FULL = f"a batch stops once it has recorded {limits.BATCH_OUTCOMES:,} outcomes; send this line in another"


@post(
    "/v1/batches",
    guards=[Bearer("submitter")],
    takes={JSON_LINES: BatchLine, JSON: list[BatchLine]},
    status_code=200,
    bytes_per_step=8,
)
async def submit_batch(request: Call, commands: Given[Commands], body: RawBody) -> Batch:
    """Submit up to 1,000 runs, one to a line or in an array. Each fails alone, and is appended once for its key."""
    ledger = request.node.ledger
    lines = await request.decode(read_lines, ledger, body, commands.idempotency)
    items: list[BatchItem] = []
    receipt, outcomes = None, 0
    try:
        async for results in submit_lines(commands, lines):
            added = sum(len(result.run.outcomes) for result in results if type(result) is Committed and result.run)
            slow = added > _OUTCOMES_ON_LOOP or Earlier in map(type, results)
            items += await request.node.lanes.moderate.run(_items, ledger, results) if slow else _items(ledger, results)
            if last := next((result for result in reversed(results) if type(result) is Committed), None):
                receipt = receipt_of(last)
            if fault := next((result for result in results if isinstance(result, Unavailable)), None):
                raise fault
            if (outcomes := outcomes + added) >= limits.BATCH_OUTCOMES:
                items += [BatchItem(problem=problem_of(TooLarge(_FULL, "batch")))] * (len(lines) - len(items))
                break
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
