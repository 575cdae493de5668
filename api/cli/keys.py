"""`user key`."""

from pathlib import Path
from typing import TYPE_CHECKING

import click

from api.cli.options import FILE, as_json, needs_reason, principal_id, read_text, signs, with_client
from api.cli.terminal import print_json, say, table
from ledger.ssh.keys import fingerprint, load_key
from ledger.ssh.signatures import NAMESPACE
from projections.people.personal_keys import PersonalKey, PersonalKeys
from projections.wording import moment
from sheets.errors import Invalid, quoted

if TYPE_CHECKING:
    from api.calls.signing import Sign
    from api.client import Client


@click.group("key")
def key_group() -> None:
    """The keys with which people sign their decisions. WHO is an id or a name."""


@key_group.command("add")
@click.argument("file", metavar="FILE.pub", type=FILE)
@signs
@click.option("--replace", is_flag=True, help="Then remove the key that --sign names.")
@as_json
@with_client
def add_key(client: "Client", file: Path, sign: "Sign | None", replace: bool, as_json: bool) -> None:
    """Enrol an SSH key of your own. From then on, your decisions count only when signed.

    The private key must be beside FILE.pub, or in the agent. If you already have a key, name one with --sign.
    """
    from api.calls.ssh import SshSigner

    key, prove = _read_key(file), SshSigner(file)
    if not client.my_keys().keys:
        sign, replace = None, False
    elif sign is None:
        raise Invalid("is required: adding or replacing a key takes one that you already have", "--sign")
    held = client.add_key(key, prove, sign)
    if replace:
        [old] = (one.key for one in held.keys if one.fingerprint == held.keys[-1].signed_by)
        held = client.remove_key(old, prove)
    _print_keys(held, as_json=as_json)


@key_group.command("remove")
@click.argument("which", metavar="KEY")
@signs
@as_json
@with_client
def remove_key(client: "Client", which: str, sign: "Sign | None", as_json: bool) -> None:
    """Take away one of your keys, but not the last. KEY is its fingerprint, or its .pub file."""
    if sign is None:
        raise Invalid("is required: removing a key takes one of your keys", "--sign")
    wanted = which if which.startswith("SHA256:") else fingerprint(_read_key(Path(which)))
    if not (found := [one.key for one in client.my_keys().keys if one.fingerprint == wanted]):
        raise Invalid(f"you have no key {quoted(wanted)}; see `verdict user key list`")
    _print_keys(client.remove_key(found[0], sign), as_json=as_json)


@key_group.command("list")
@click.argument("who", required=False)
@click.option("--signers", is_flag=True, help="Print lines for an allowed-signers file, to confirm with the person.")
@as_json
@with_client
def list_keys(client: "Client", who: str | None, signers: bool, as_json: bool) -> None:
    """List your keys, or those of WHO."""
    held = client.personal_keys(principal_id(client, who)) if who else client.my_keys()
    if not signers:
        _print_keys(held, as_json=as_json)
    for one in held.keys if signers else ():
        say(f'{held.person} namespaces="{NAMESPACE}" {one.key}')


@key_group.command("reset")
@click.argument("who")
@needs_reason
@as_json
@with_client
def reset_keys(client: "Client", who: str, reason: str, as_json: bool) -> None:
    """Take away all of a person's keys, when they are lost. Their later decisions, and the exceptions, show it."""
    _print_keys(client.reset_keys(principal_id(client, who), reason), as_json=as_json)


def _read_key(file: Path) -> str:
    try:
        return str(load_key(read_text(file)))
    except Invalid as error:
        raise Invalid(error.cause, str(file)) from None


def _print_keys(held: PersonalKeys, *, as_json: bool) -> None:
    if as_json:
        print_json(held)
        return
    if held.keys:
        table(("fingerprint", "kind", "enrolled", "how"), list(map(_row, held.keys)))
    for reset in held.resets:
        say(f"{reset.admin_name or reset.admin} reset the keys on {moment(reset.time)}.", colour="yellow")
    if held.keys:
        say("Decisions count only when signed.")
    else:
        say("No key, so no decision counts until one is enrolled." if held.must_sign else "No key is enrolled.")


def _row(key: PersonalKey) -> tuple[str, ...]:
    return key.fingerprint, "passkey" if key.passkey else key.key.partition(" ")[0], moment(key.time), key.origin()
