"""What only the operator does, holding the signing key and the database."""

from collections.abc import Callable

from ledger.commands.drafts import draft
from ledger.commands.people import draft_principal
from ledger.commands.requests import PrincipalRequest
from ledger.domain.access import THE_OPERATOR
from ledger.domain.events import REGISTRY_STREAM, KeyRotated, LedgerCreated
from ledger.domain.formats import FORMAT
from ledger.errors import Conflict
from ledger.storage.keyring import Keyring
from ledger.tlog.checkpoints import sign_statement
from ledger.tlog.notes import Signer, Verifier
from ledger.write.transaction import Command, Transaction

FIRST_ADMIN = PrincipalRequest("Administrator", "human", ["admin", "author", "submitter", "approver", "auditor"])


def found_ledger(key: Verifier, secret: str, keep_secret: Callable[[], None]) -> Command:
    """Write the first event and the first principal, unless another process has."""

    def act(transaction: Transaction) -> int | None:
        if transaction.size:
            return 1
        # The token is saved first. After a crash a token without a ledger is harmless; the reverse locks everyone out.
        keep_secret()
        created = draft(LedgerCreated(format=FORMAT.number, origin=key.name, key=str(key)))
        transaction.append((REGISTRY_STREAM, [created, *draft_principal(transaction.registry, FIRST_ADMIN, secret)]))
        return None

    return Command(THE_OPERATOR, act)


def rotate_key(keyring: Keyring, new: Signer) -> Command:
    """Hand over to a new key, with the old key's signature on it."""
    key = str(new.verifier)

    def act(transaction: Transaction) -> None:
        if key in transaction.registry.keys:
            raise Conflict("another rotation has just handed over to this key")
        statement = sign_statement(keyring.signer(transaction.registry.keys[-1]), "next-key", key)
        transaction.append((REGISTRY_STREAM, [draft(KeyRotated(key=key, statement=statement))]))

    return Command(THE_OPERATOR, act)


def recover_admin(name: str, secret: str) -> Command:
    """Create an admin, with a token, without being one."""

    def act(transaction: Transaction) -> None:
        request = PrincipalRequest(name, "human", ["admin"])
        transaction.append((REGISTRY_STREAM, draft_principal(transaction.registry, request, secret)))

    return Command(THE_OPERATOR, act)
