"""The keys that people sign with."""

from litestar import Router, get, post
from litestar.params import FromPath, JSONBody

from api.http.call import Bearer, Given, quick
from api.service import keys
from api.service.commands import Commands
from api.service.queries import Queries
from ledger.commands.requests import KeyRemoval, KeyRequest, ReasonRequest
from ledger.domain.access import PEOPLE_READERS
from projections.people.personal_keys import PersonalKeys


@get("/v1/me/keys", guards=[Bearer()])
@quick
def get_my_keys(queries: Given[Queries]) -> PersonalKeys:
    """Your keys, and what you need to write a statement."""
    return keys.keys_of(queries, queries.principal.id)


@post("/v1/me/keys", guards=[Bearer()])
async def add_key(commands: Given[Commands], data: JSONBody[KeyRequest]) -> PersonalKeys:
    """Enrol a key. From then on, your decisions count only when signed."""
    return await keys.add_key(commands, data)


@post("/v1/me/keys/removal", guards=[Bearer()])
async def remove_key(commands: Given[Commands], data: JSONBody[KeyRemoval]) -> PersonalKeys:
    """Take away one of your keys, but not the last."""
    return await keys.remove_key(commands, data)


@get("/v1/principals/{id:str}/keys", guards=[Bearer(*PEOPLE_READERS)])
@quick
def get_personal_keys(queries: Given[Queries], id: FromPath[str]) -> PersonalKeys:
    """A person's keys, and how each was enrolled."""
    return keys.keys_of(queries, id)


@post("/v1/principals/{id:str}/keys/reset", guards=[Bearer("admin")])
async def reset_keys(commands: Given[Commands], id: FromPath[str], data: JSONBody[ReasonRequest]) -> PersonalKeys:
    """Take away all of a person's keys. Their later decisions, and the exceptions report, show it."""
    return await keys.reset_keys(commands, id, data.reason)


router = Router("/", route_handlers=[get_my_keys, add_key, remove_key, get_personal_keys, reset_keys], tags=["people"])
