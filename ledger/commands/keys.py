"""A person's own keys."""

from collections.abc import Callable

from msgspec.structs import replace

from ledger.commands.checks import required_reason
from ledger.commands.drafts import draft
from ledger.commands.requests import KeyRemoval, KeyRequest
from ledger.commands.signing import read_signature
from ledger.domain.access import Caller
from ledger.domain.content import Draft
from ledger.domain.events import REGISTRY_STREAM, PersonalKeyAdded, PersonalKeyRemoved, PersonalKeysReset
from ledger.ssh.keys import load_key
from ledger.write.transaction import Command, Transaction


def add_key(caller: Caller, request: KeyRequest) -> Command:
    """Enrol a key of the caller's own."""
    added = PersonalKeyAdded(
        principal=caller.id,
        change=0,
        key=str(load_key(request.key)),
        passkey=request.passkey,
        proof=read_signature(request.proof),
        signature=read_signature(request.signature),
    )
    return _changing(caller, caller.id, lambda change: draft(replace(added, change=change)))


def remove_key(caller: Caller, request: KeyRemoval) -> Command:
    """Take away one of the caller's keys."""
    key, signature = str(load_key(request.key)), read_signature(request.signature)
    removed = PersonalKeyRemoved(principal=caller.id, change=0, key=key, signature=signature)
    return _changing(caller, caller.id, lambda change: draft(replace(removed, change=change)))


def reset_keys(caller: Caller, principal_id: str, reason: str) -> Command:
    """Take away all of a person's keys, so that they can enrol one without an old one."""
    reason = required_reason(reason)
    return _changing(
        caller,
        principal_id,
        lambda change: draft(PersonalKeysReset(principal=principal_id, change=change), reason=reason),
    )


def _changing(caller: Caller, person: str, drafted: Callable[[int], Draft]) -> Command:
    def act(transaction: Transaction) -> None:
        transaction.append((REGISTRY_STREAM, [drafted(transaction.registry.keys_of(person).changes + 1)]))

    return Command(caller, act)
