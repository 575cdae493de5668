"""When each credential last wrote. It is read from the log itself, from the end back, so it rests on no index."""

from collections.abc import Iterable, Iterator
from itertools import compress, islice

from ledger.domain.events import Event, decode_entries
from ledger.storage.blocks import ENTRIES, PAGE, blocks_between
from ledger.view import View
from projections.credentials import Grants
from projections.feed import in_scope
from sheets.watching import charge

_COMMANDS_AT_ONCE = 1_000


def last_writes(view: View, granted_at: Iterable[int]) -> dict[int, str]:
    """The time of the last command in the view that was made with each credential, by the position of its grant.

    A view with a scope shows nothing of writes to other sheets.
    """
    grants, starts, unseen, found = Grants(view.registry), _starts(view), set(granted_at), dict[int, str]()
    while unseen and (batch := list(islice(starts, _COMMANDS_AT_ONCE))) and batch[0].position > min(unseen):
        made = ((start, grants.grant(start.actor, start.token, start.position)) for start in batch)
        wanted = [(start, grant.position) for start, grant in made if grant and grant.position in unseen]
        for start, granted in compress(wanted, in_scope(view, [start for start, _ in wanted])):
            found.setdefault(granted, start.time)
            unseen.discard(granted)
    return found


def _starts(view: View) -> Iterator[Event]:
    """The first event of each command, latest first. Only that one names the token."""
    later = None
    for last in range(view.position, 0, -PAGE):
        after = max(last - PAGE, 0)
        with view.ledger.database.session() as session:
            blocks = blocks_between(session, ENTRIES, after, last)
        charge(last - after)
        firsts = [entries.partition(b"\n")[0] for first, _, entries in reversed(blocks) if first > after]
        for start in decode_entries(firsts):
            if later and later.end != start.end:
                yield later
            later = start
    if later:
        yield later
