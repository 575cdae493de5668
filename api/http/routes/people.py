"""Principals and tokens."""

from api.http.endpoint import Call, reads, writes
from api.schemas import Principals, PrincipalView, Tokens, TokenView
from api.service.commands import Writes
from api.service.queries import Reader
from ledger.commands.requests import PrincipalChange, PrincipalRequest, TokenRequest
from ledger.domain.access import PEOPLE_READERS


@reads("/v1/me")
def get_me(reader: Reader, call: Call) -> PrincipalView:
    """The principal that this token belongs to."""
    return PrincipalView.of(reader.principal)


@writes("POST", "/v1/principals", "admin", takes=PrincipalRequest)
async def create_principal(writer: Writes, call: Call) -> PrincipalView:
    """Create a person or a service, with a first token that is shown only now."""
    return await writer.create_principal(await call.json(PrincipalRequest))


@reads("/v1/principals", *PEOPLE_READERS)
def list_principals(reader: Reader, call: Call) -> Principals:
    """Every principal."""
    return Principals(reader.principals())


@writes("PATCH", "/v1/principals/{id}", "admin", takes=PrincipalChange, statuses=(200,))
async def change_principal(writer: Writes, call: Call) -> PrincipalView:
    """Set roles, disable or enable, or link an OpenID account."""
    return await writer.change_principal(call.path["id"], await call.json(PrincipalChange))


@writes("POST", "/v1/tokens", "admin", takes=TokenRequest)
async def issue_token(writer: Writes, call: Call) -> TokenView:
    """Issue a token, or the secret of a one-time sign-in link."""
    return await writer.issue_token(await call.json(TokenRequest))


@reads("/v1/tokens", *PEOPLE_READERS)
def list_tokens(reader: Reader, call: Call) -> Tokens:
    """Every token, without its secret."""
    return Tokens(reader.tokens())


@writes("DELETE", "/v1/tokens/{id}", "admin", statuses=(200,))
async def revoke_token(writer: Writes, call: Call) -> TokenView:
    """Revoke a token, on every node at once."""
    return await writer.revoke_token(call.path["id"])
