"""`user` and `token`."""

from datetime import timedelta
from itertools import compress

import click

from api.cli.keys import key_group
from api.cli.options import as_json, principal_id, with_client
from api.cli.terminal import print_json, say, table
from api.client import Client
from api.schemas import PrincipalView
from ledger.commands.requests import INVITATION_DAYS, Account, PrincipalChange, PrincipalRequest, TokenRequest
from ledger.domain.scopes import ROLES
from ledger.domain.times import format_time, system_clock
from projections.wording import moment

_roles = click.option(
    "--role",
    "roles",
    multiple=True,
    metavar="ROLE[:PATTERN]",
    help=f"One of {', '.join(ROLES)}, for every sheet or for those that match, as in 'auditor:credit-*'; may repeat.",
)
_account = click.option("--account", nargs=2, metavar="ISSUER SUBJECT", help="The OpenID account to sign in with.")
_aliases = click.option(
    "--alias", "aliases", multiple=True, help="Another name for it in `submit --author`, such as an e-mail; may repeat."
)
_expires = click.option("--expires", metavar="DATE", help="When the token stops working.")


def _print_principals(principals: list[PrincipalView]) -> None:
    rows = [
        (p.id, p.name or "(erased)", p.kind, ", ".join(p.roles) or "none", p.owner, ", ".join(p.aliases), _notes(p))
        for p in principals
    ]
    table(("id", "name", "kind", "roles", "owner", "aliases", ""), rows)


def _notes(principal: PrincipalView) -> str:
    return ", ".join(compress(("disabled", "account linked"), (principal.disabled, principal.has_account)))


def _print_secret(secret: str | None) -> None:
    say(f"Token, shown only now: {secret}" if secret else "The token was lost with a first answer; issue another.")


@click.group("user")
def user_group() -> None:
    """People and services. WHO is an id or a name."""


user_group.add_command(key_group)


@user_group.command("add")
@click.argument("name")
@_roles
@click.option("--service", is_flag=True, help="It is a program, not a person.")
@click.option("--owner", metavar="WHO", help="The person who counts as the submitter of a service's runs.")
@_account
@_aliases
@_expires
@as_json
@with_client
def add_user(
    client: Client,
    name: str,
    roles: tuple[str, ...],
    service: bool,
    owner: str | None,
    account: tuple[str, str] | None,
    aliases: tuple[str, ...],
    expires: str | None,
    as_json: bool,
) -> None:
    """Add a person or a service, and print its first token."""
    owner = owner and principal_id(client, owner)
    request = PrincipalRequest(
        name,
        "service" if service else "human",
        list(roles),
        owner,
        account and Account(*account),
        expires,
        list(aliases),
    )
    created = client.create_principal(request)
    if as_json:
        print_json(created)
    else:
        _print_principals([created])
        _print_secret(created.token)


@user_group.command("list")
@as_json
@with_client
def list_users(client: Client, as_json: bool) -> None:
    """List every principal."""
    principals = client.principals()
    print_json(principals) if as_json else _print_principals(principals.items)


@user_group.command("me")
@as_json
@with_client
def show_me(client: Client, as_json: bool) -> None:
    """Show whose token this is."""
    me = client.me()
    print_json(me) if as_json else _print_principals([me])


@user_group.command("set")
@click.argument("who")
@_roles
@click.option("--no-roles", is_flag=True, help="Take every role away.")
@click.option("--disable/--enable", "disabled", default=None, help="A disabled principal's tokens and sessions stop.")
@_account
@click.option(
    "--unlink", is_flag=True, help="Stop its OpenID account from signing in, and end that account's sessions."
)
@_aliases
@click.option("--no-aliases", is_flag=True, help="Take every alias away.")
@as_json
@with_client
def set_user(
    client: Client,
    who: str,
    roles: tuple[str, ...],
    no_roles: bool,
    disabled: bool | None,
    account: tuple[str, str] | None,
    unlink: bool,
    aliases: tuple[str, ...],
    no_aliases: bool,
    as_json: bool,
) -> None:
    """Change a principal. The roles or aliases that you name replace those that it had."""
    change = PrincipalChange(
        roles=list(roles) if roles or no_roles else None,
        disabled=disabled,
        account=account and Account(*account),
        unlink=unlink,
        aliases=list(aliases) if aliases or no_aliases else None,
    )
    if change == PrincipalChange():
        raise click.UsageError("name something to change")
    changed = client.change_principal(principal_id(client, who), change)
    print_json(changed) if as_json else _print_principals([changed])


@user_group.command("invite")
@click.argument("who")
@click.option(
    "--days", type=click.IntRange(1, 30), default=INVITATION_DAYS, show_default=True, help="How long it lasts."
)
@as_json
@with_client
def invite_user(client: Client, who: str, days: int, as_json: bool) -> None:
    """Print a link for single sign-on. The account that follows it signs in as this person from then on."""
    expires = format_time(system_clock() + timedelta(days=days))
    issued = client.issue_token(TokenRequest(principal_id(client, who), expires, invitation=True))
    print_json(issued) if as_json else say(f"{client.transport.url}/sign-in/invitation?secret={issued.token}")


@click.group("token")
def token_group() -> None:
    """Tokens and sign-in links. WHO is an id or a name."""


@token_group.command("issue")
@click.argument("who")
@_expires
@as_json
@with_client
def issue_token(client: Client, who: str, expires: str | None, as_json: bool) -> None:
    """Issue a token."""
    issued = client.issue_token(TokenRequest(principal_id(client, who), expires))
    print_json(issued) if as_json else _print_secret(issued.token)


@token_group.command("link")
@click.argument("who")
@click.option(
    "--minutes", type=click.IntRange(1, 7 * 24 * 60), default=30, show_default=True, help="How long it lasts."
)
@as_json
@with_client
def issue_link(client: Client, who: str, minutes: int, as_json: bool) -> None:
    """Print a link that signs a person in to the console, once."""
    expires = format_time(system_clock() + timedelta(minutes=minutes))
    issued = client.issue_token(TokenRequest(principal_id(client, who), expires, link=True))
    print_json(issued) if as_json else say(f"{client.transport.url}/sign-in/link?secret={issued.token}")


@token_group.command("list")
@as_json
@with_client
def list_tokens(client: Client, as_json: bool) -> None:
    """List every token, without its secret."""
    tokens = client.tokens()
    if as_json:
        print_json(tokens)
        return
    names = {principal.id: principal.name or principal.id for principal in client.principals().items}
    rows = [
        (
            token.id,
            names[token.principal],
            "invitation" if token.invitation else "link" if token.link else "token",
            moment(token.issued),
            "revoked" if token.revoked else "used" if token.used else token.expires and moment(token.expires),
        )
        for token in tokens.items
    ]
    table(("id", "principal", "kind", "issued", "ends"), rows)


@token_group.command("revoke")
@click.argument("token_id")
@as_json
@with_client
def revoke_token(client: Client, token_id: str, as_json: bool) -> None:
    """Revoke a token by its id, on every node at once."""
    revoked = client.revoke_token(token_id)
    print_json(revoked) if as_json else say(f"Revoked {revoked.id}.")
