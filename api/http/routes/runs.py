"""Runs: submitting, reading and reviewing them."""

import msgspec

from api.http.endpoint import Call, reads, writes
from api.http.queries import AtQuery, PageQuery
from api.http.replies import JSON, MULTIPART, Reply, attachment
from api.service.commands import Writes
from api.service.queries import Reader
from ledger.commands.drafts import File, Submission, read_submission
from ledger.commands.requests import DecisionRequest, OutcomesRequest, RunRequest
from ledger.domain.access import RUN_READERS
from projections.comparison import Comparison
from projections.history import History
from projections.index.listing import RunPage
from projections.replay import Replay
from projections.report import Report
from sheets.errors import Invalid


class RunForm(msgspec.Struct):
    """A run with files: `run` is its JSON, `file` a tool's report, and `attachment` may repeat."""

    run: RunRequest
    file: bytes = b""
    attachment: list[bytes] = []


class ComparisonQuery(AtQuery, frozen=True, kw_only=True):
    """Without `before`, the run of the same sheet and target that came before `after`."""

    after: str
    before: str | None = None


@writes("POST", "/v1/runs", "submitter", "approver", takes={JSON: RunRequest, MULTIPART: RunForm})
async def submit_run(writer: Writes, call: Call) -> Report:
    """Submit a document, outcomes or a tool's report. An approver may only submit a run that supersedes another."""
    if call.form is None:
        return await writer.submit(await call.decode(read_submission, call.body))
    return await writer.submit(await call.decode(_read_form, call.form))


def _read_form(form: list[tuple[str, File]]) -> Submission:
    parts: dict[str, list[File]] = {"run": [], "file": [], "attachment": []}
    for name, file in form:
        if name not in parts:
            raise Invalid("is not a known part; they are run, file and attachment", name[:80])
        parts[name].append(file)
    if len(parts["run"]) != 1:
        raise Invalid("is required, once", "run")
    if len(parts["file"]) > 1:
        raise Invalid("a run takes one tool's report", "file")
    return read_submission(parts["run"][0].data, next(iter(parts["file"]), None), parts["attachment"])


@reads("/v1/runs", *RUN_READERS, query=PageQuery)
def list_runs(reader: Reader, call: Call) -> RunPage:
    """List runs, newest first. A submitter sees its own."""
    return reader.runs(call.query.chosen(), call.query.limit, call.query.cursor, call.query.at)


@reads("/v1/runs/{id}", *RUN_READERS, query=AtQuery)
def get_run(reader: Reader, call: Call) -> Report:
    """The report of a run, now or as it stood."""
    return reader.report(call.path["id"], call.query.at)


@reads("/v1/runs/{id}/replay", *RUN_READERS, query=AtQuery)
def replay_run(reader: Reader, call: Call) -> Replay:
    """How the verdict was reached, one command at a time."""
    return reader.replay(call.path["id"], call.query.at)


@reads("/v1/runs/{id}/files/{part}", *RUN_READERS, gives=("application/octet-stream",))
def get_run_file(reader: Reader, call: Call) -> Reply:
    """A run's document, tool's report or attachment, byte for byte. The report's `files` names the parts."""
    file = reader.file(call.path["id"], call.path["part"])
    return Reply(file.data, "application/octet-stream", headers=attachment(file.name))


@writes("POST", "/v1/runs/{id}/outcomes", "submitter", "approver", takes=OutcomesRequest, statuses=(201, 200))
async def record_outcomes(writer: Writes, call: Call) -> Report:
    """Add, settle or correct outcomes. If all equal the current ones, nothing is appended."""
    return await writer.record_outcomes(call.path["id"], await call.json(OutcomesRequest))


@writes("POST", "/v1/runs/{id}/approvals", "approver", "relay", takes=DecisionRequest)
async def decide_run(writer: Writes, call: Call) -> Report:
    """Approve, reject, escalate or withdraw, naming the basis that you saw."""
    return await writer.record_decision(call.path["id"], await call.json(DecisionRequest))


@reads("/v1/comparisons", *RUN_READERS, query=ComparisonQuery)
def compare_runs(reader: Reader, call: Call) -> Comparison:
    """Compare two runs. There is a delta only if both assessed the same things under the same rules."""
    return reader.compare(call.query.before, call.query.after, call.query.at)


@reads("/v1/history", *RUN_READERS, query=PageQuery)
def get_history(reader: Reader, call: Call) -> History:
    """The runs of a target, split wherever they stop being comparable."""
    return reader.history(call.query.chosen(), call.query.limit, call.query.cursor, call.query.at)
