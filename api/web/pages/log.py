"""The log: its entries, checkpoint, key and proofs."""

from litestar import Router, get
from litestar.params import FromPath

from api.http.call import Given
from api.http.replies import TEXT, Reply, Streamed, attachment, download_reply
from api.http.requests import whole_number
from api.service.exports import export_run, export_runs
from api.service.queries import Queries
from api.web.paging import PAGE_SIZE
from api.web.rendering import Page
from api.web.routing import SignedIn, again, drawn
from api.web.visit import Visit
from ledger.domain.access import PEOPLE_READERS, RUN_READERS
from ledger.domain.events import decode_entry
from ledger.storage.sightings import as_time
from ledger.tlog.checkpoints import parse_checkpoint
from projections.summary import RunFilter


@get("/log", guards=[SignedIn()])
@drawn
def log_page(queries: Given[Queries], visit: Given[Visit]) -> Page:
    """What is signed, by which key, and how to check it. Anyone who is signed in may read these."""
    head = queries.view.head
    witnesses = [(name, standing, as_time(standing.time)) for name, standing in visit.node.offering.standings()]
    oversees = queries.principal.on(None).scope(*PEOPLE_READERS)
    destinations = visit.node.deliveries.standings() if oversees else []
    return Page(
        "log", destinations=destinations, head=head, checkpoint=parse_checkpoint(head.checkpoint), witnesses=witnesses
    )


@get("/log/events", guards=[SignedIn()])
@drawn
def events_page(queries: Given[Queries], visit: Given[Visit]) -> Page:
    """Entries from a position backwards."""
    last = visit.number("to", queries.view.position)
    entries = queries.entries_until(last, PAGE_SIZE)
    rows = [(decode_entry(entry), entry.decode()) for _, entry in entries]
    after = entries[0][0] - 1 if entries else 0
    newer = max((position for position, _ in queries.entries_after(last, PAGE_SIZE)), default=last)
    return Page("events", rows=rows[::-1], older=after, newer=newer, last=last)


@get("/log/checkpoint", guards=[SignedIn()])
@drawn
def download_checkpoint(queries: Given[Queries], visit: Given[Visit]) -> Reply:
    """The latest checkpoint, to keep."""
    head = queries.view.head
    return Reply(head.checkpoint.encode(), TEXT, headers=attachment(f"checkpoint-{head.size}.txt"))


@get("/log/bundle", guards=[SignedIn(*RUN_READERS)])
@again(log_page)
@drawn
def download_later_bundle(queries: Given[Queries], visit: Given[Visit]) -> Streamed:
    """One run, or every run, with the proof that the log only grew since a checkpoint that was kept."""
    since, run = whole_number(visit.query.get("since", ""), "since"), visit.query.get("run", "").strip()
    if run:
        return download_reply(export_run(queries, run, "bundle", since))
    return download_reply(export_runs(queries, RunFilter(), "bundle", since=since))


@get("/log/key", guards=[SignedIn()])
@drawn
def download_key(queries: Given[Queries], visit: Given[Visit]) -> Reply:
    """The verifier key, to pin."""
    return Reply(f"{queries.view.registry.keys[-1]}\n".encode(), TEXT, headers=attachment("ledger.key"))


@get("/log/proof/{position:str}", guards=[SignedIn()])
@drawn
def download_proof(queries: Given[Queries], visit: Given[Visit], position: FromPath[str]) -> Reply:
    """The proof that an entry is under the latest checkpoint."""
    number = whole_number(position, "position")
    return Reply(queries.view.proof(number).encode(), TEXT, headers=attachment(f"{number}.tlog-proof"))


router = Router(
    "/",
    route_handlers=[log_page, events_page, download_checkpoint, download_later_bundle, download_key, download_proof],
)
