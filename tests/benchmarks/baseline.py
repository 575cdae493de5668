"""What a user would write instead: plain Litestar over stock eventsourcing, with no rules, tokens or proofs.

It stores the same events (a submission with its document, eight outcomes, approvals), with ids that grow with time,
uvloop, httptools and a frozen collector. The *tuned* baseline also swaps eventsourcing's JSON transcoder for msgspec.
"""

import gc
import os
import time
from typing import Any
from uuid import UUID

import msgspec
from eventsourcing.application import Application
from eventsourcing.domain import Aggregate, event
from eventsourcing.persistence import Transcoder
from litestar import Litestar, post
from psycopg.conninfo import conninfo_to_dict

RULES = ["structure", "schema", "evidence", "math_dscr", "math_ltv", "dscr_gate", "ltv_gate", "coc_nonneg"]


class Run(Aggregate):
    @staticmethod
    def create_id():
        return UUID(int=time.time_ns() << 64 | int.from_bytes(os.urandom(8)))

    @event("Submitted")
    def __init__(self, sheet, document, target):
        self.sheet, self.target, self.outcomes, self.approvals = sheet, target, {}, []

    @event("OutcomeRecorded")
    def record(self, rule, status):
        self.outcomes[rule] = status

    @event("Approved")
    def approve(self, decision):
        self.approvals.append(decision)

    def verdict(self):
        return "propolis" if "fail" in self.outcomes.values() else "honey" if self.approvals else "pending"


class FastJson(Transcoder):
    encode = staticmethod(msgspec.json.Encoder().encode)
    decode = staticmethod(msgspec.json.Decoder().decode)


class RunRequest(msgspec.Struct):
    sheet: str
    document: Any
    target: str | None = None


class Decision(msgspec.Struct):
    decision: str


def environment(path, url, tuned):
    """eventsourcing's settings for a SQLite file, or for a PostgreSQL database."""
    shared = {"TRANSCODER_TOPIC": f"{__name__}:FastJson"} if tuned else {}
    if url is None:
        return shared | {"PERSISTENCE_MODULE": "eventsourcing.sqlite", "SQLITE_DBNAME": str(path)}
    settings = {f"POSTGRES_{name.upper()}": value for name, value in conninfo_to_dict(url).items()}
    return shared | settings | {"PERSISTENCE_MODULE": "eventsourcing.postgres", "POSTGRES_PASSWORD": ""}


def new_run(request):
    run = Run(request.sheet, request.document, request.target)
    for rule in RULES:
        run.record(rule, "pass")
    return run


def create_app():
    application, threaded = Application(), os.environ["BASELINE_THREADED"] == "yes"

    @post("/v1/runs", sync_to_thread=threaded)
    def submit(data: RunRequest) -> dict[str, Any]:
        application.save(run := new_run(data))
        return {"id": run.id, "verdict": run.verdict()}

    @post("/v1/runs/{run_id:uuid}/approvals", sync_to_thread=threaded)
    def approve(run_id: UUID, data: Decision) -> dict[str, Any]:
        run = application.repository.get(run_id)
        run.approve(data.decision)
        application.save(run)
        return {"id": run.id, "verdict": run.verdict()}

    @post("/v1/batches", sync_to_thread=threaded)
    def submit_many(data: list[RunRequest]) -> list[UUID]:
        runs = list(map(new_run, data))
        application.save(*runs)
        return [run.id for run in runs]

    app = Litestar([submit, approve, submit_many], openapi_config=None)
    gc.freeze()
    gc.set_threshold(20_000, 20, 100)
    return app


def rebuild(application):
    """Replay every event into its run, and store each verdict in a table. Returns how many runs there are."""
    runs, start = {}, 1
    while page := application.recorder.select_notifications(start, 10_000):
        for notification in page:
            found = application.mapper.to_domain_event(notification)
            runs[found.originator_id] = found.mutate(runs.get(found.originator_id))
        start = page[-1].id + 1
    rows = [(str(run.id), run.sheet, run.target, run.verdict()) for run in runs.values()]
    with application.factory.datastore.transaction(commit=True) as cursor:
        cursor.execute("DROP TABLE IF EXISTS verdicts")
        cursor.execute("CREATE TABLE verdicts (id text PRIMARY KEY, sheet text, target text, verdict text)")
        if hasattr(cursor, "copy"):
            with cursor.copy("COPY verdicts FROM STDIN") as copy:
                for row in rows:
                    copy.write_row(row)
        else:
            cursor.executemany("INSERT INTO verdicts VALUES (?, ?, ?, ?)", rows)
    return len(rows)
