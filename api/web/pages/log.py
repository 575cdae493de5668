"""The log: its entries, checkpoint, key and proofs."""

from api.http.replies import TEXT, Reply, attachment
from api.http.requests import whole_number
from api.service.queries import Reader
from api.web.paging import PAGE_SIZE
from api.web.rendering import Page
from api.web.routing import page
from api.web.visit import Visit
from ledger.domain.events import decode_entries
from ledger.tlog.checkpoints import parse_checkpoint


@page("/log")
def log_page(reader: Reader, visit: Visit) -> Page:
    """What is signed, by which key, and how to check it. Anyone who is signed in may read these."""
    head = reader.view.head
    return Page("log", head=head, checkpoint=parse_checkpoint(head.checkpoint))


@page("/log/events")
def events_page(reader: Reader, visit: Visit) -> Page:
    """Entries from a position backwards."""
    last = visit.number("to", reader.view.position)
    after = max(last - PAGE_SIZE, 0)
    entries = reader.entries(after, last - after)
    reader.view.checked(last, "to")
    rows = list(zip(decode_entries(entries), map(bytes.decode, entries), strict=True))
    return Page("events", rows=rows[::-1], older=after, newer=min(last + PAGE_SIZE, reader.view.position), last=last)


@page("/log/checkpoint")
def download_checkpoint(reader: Reader, visit: Visit) -> Reply:
    """The latest checkpoint, to keep."""
    head = reader.view.head
    return Reply(head.checkpoint.encode(), TEXT, headers=attachment(f"checkpoint-{head.size}.txt"))


@page("/log/key")
def download_key(reader: Reader, visit: Visit) -> Reply:
    """The verifier key, to pin."""
    return Reply(f"{reader.view.registry.keys[-1]}\n".encode(), TEXT, headers=attachment("ledger.key"))


@page("/log/proof/{position}")
def download_proof(reader: Reader, visit: Visit) -> Reply:
    """The proof that an entry is under the latest checkpoint."""
    position = whole_number(visit.params["position"], "position")
    return Reply(reader.view.proof(position).encode(), TEXT, headers=attachment(f"{position}.tlog-proof"))
