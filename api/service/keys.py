"""Reading and changing personal keys, for the API and the console."""

from api.service.commands import Commands, receipt_of
from api.service.committer import Prepare
from api.service.queries import Queries
from ledger.commands import keys
from ledger.commands.requests import KeyRemoval, KeyRequest
from ledger.domain.access import PEOPLE_READERS
from ledger.errors import NotFound
from projections.people.personal_keys import PersonalKeys, personal_keys
from sheets.errors import quoted


def keys_of(queries: Queries, principal_id: str) -> PersonalKeys:
    """Anyone reads their own keys. Another's are for those who may read people."""
    registry = queries.view.registry
    if principal_id != queries.principal.id:
        registry = queries.acting_as(*PEOPLE_READERS).view.registry
        if principal_id not in registry.principals or principal_id in registry.outsiders:
            raise NotFound(f"there is no principal {quoted(principal_id)}")
    found = personal_keys(registry, principal_id)
    if principal_id != queries.principal.id:
        found.previous = 0  # It may be an act on a sheet that the reader cannot see.
    return found


async def add_key(commands: Commands, request: KeyRequest) -> PersonalKeys:
    """Enrol a key of the caller's."""
    return await _change(commands, commands.caller.id, lambda _: keys.add_key(commands.caller, request))


async def remove_key(commands: Commands, request: KeyRemoval) -> PersonalKeys:
    """Take away a key of the caller's."""
    return await _change(commands, commands.caller.id, lambda _: keys.remove_key(commands.caller, request))


async def reset_keys(commands: Commands, principal_id: str, reason: str) -> PersonalKeys:
    """Take away all of a person's keys."""
    return await _change(commands, principal_id, lambda _: keys.reset_keys(commands.caller, principal_id, reason))


async def _change(commands: Commands, principal_id: str, prepare: Prepare) -> PersonalKeys:
    done = await commands.commit(prepare, slow=True)
    changed = personal_keys(done.registry, principal_id, done.event.position + 1)
    changed.receipt = receipt_of(done)
    return changed
