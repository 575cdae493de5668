"""Principals and tokens."""

from litestar import Router, delete, get, patch, post
from litestar.params import FromPath, JSONBody

from api.http.call import Bearer, Given, quick
from api.schemas import Principals, PrincipalView, Tokens, TokenView
from api.service.commands import Commands
from api.service.queries import Queries
from ledger.commands.requests import PrincipalChange, PrincipalRequest, TokenRequest
from ledger.domain.access import PEOPLE_READERS


@get("/v1/me", guards=[Bearer()])
@quick
def get_me(queries: Given[Queries]) -> PrincipalView:
    """The principal that this token belongs to."""
    return PrincipalView.of(queries.principal)


@post("/v1/principals", guards=[Bearer("admin")])
async def create_principal(commands: Given[Commands], data: JSONBody[PrincipalRequest]) -> PrincipalView:
    """Create a person or a service, with a first token that is shown only now."""
    return await commands.create_principal(data)


@get("/v1/principals", guards=[Bearer(*PEOPLE_READERS)])
@quick
def list_principals(queries: Given[Queries]) -> Principals:
    """Every principal."""
    return Principals(queries.principals(), queries.view.position)


@patch("/v1/principals/{id:str}", guards=[Bearer("admin")])
async def change_principal(
    commands: Given[Commands], id: FromPath[str], data: JSONBody[PrincipalChange]
) -> PrincipalView:
    """Set roles or aliases, disable or enable, or link or unlink an OpenID account."""
    return await commands.change_principal(id, data)


@post("/v1/tokens", guards=[Bearer("admin")])
async def issue_token(commands: Given[Commands], data: JSONBody[TokenRequest]) -> TokenView:
    """Issue a token, or the secret of a one-time sign-in link or of an invitation to single sign-on."""
    return await commands.issue_token(data)


@get("/v1/tokens", guards=[Bearer(*PEOPLE_READERS)])
@quick
def list_tokens(queries: Given[Queries]) -> Tokens:
    """Every token, without its secret."""
    return Tokens(queries.tokens())


@delete("/v1/tokens/{id:str}", guards=[Bearer("admin")], status_code=200)
async def revoke_token(commands: Given[Commands], id: FromPath[str]) -> TokenView:
    """Revoke a token, on every node at once."""
    return await commands.revoke_token(id)


router = Router(
    "/",
    route_handlers=[
        get_me,
        create_principal,
        list_principals,
        change_principal,
        issue_token,
        list_tokens,
        revoke_token,
    ],
    tags=["people"],
)
