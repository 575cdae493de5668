"""What only the operator does, holding the signing key and the database."""

from collections.abc import Callable

from ledger.access import THE_OPERATOR
from ledger.checkpoints import sign_statement
from ledger.commands.checks import required_reason
from ledger.commands.people import draft_principal
from ledger.drafts import draft
from ledger.events import FORMAT, REGISTRY_STREAM, KeyRotated, LedgerCreated, RestoreRecorded
from ledger.keyring import Keyring
from ledger.notes import Signer, Verifier
from ledger.requests import PrincipalRequest
from ledger.transaction import Command, Transaction

FIRST_ADMIN = PrincipalRequest("Administrator", "human", ["admin", "author", "submitter", "approver", "auditor"])


def create_ledger(key: Verifier, secret: str, keep_secret: Callable[[], None]) -> Command:
    """Write the first event and the first principal, unless another process has."""

    def act(transaction: Transaction) -> int | None:
        if transaction.size:
            return 1
        # The token is saved first. After a crash a token without a ledger is harmless; the reverse locks everyone out.
        keep_secret()
        created = draft(LedgerCreated(format=FORMAT, origin=key.name, key=str(key)))
        transaction.append((REGISTRY_STREAM, [created, *draft_principal(transaction.registry, FIRST_ADMIN, secret)]))
        return None

    return Command(THE_OPERATOR, act)


def rotate_key(keyring: Keyring, new: Signer) -> Command:
    """Hand over to a new key, with the old key's signature on it."""
    key = str(new.verifier)

    def act(transaction: Transaction) -> None:
        statement = sign_statement(keyring.signer(transaction.registry.keys[-1]), "next-key", key)
        transaction.append((REGISTRY_STREAM, [draft(KeyRotated(key=key, statement=statement))]))

    return Command(THE_OPERATOR, act)


def record_restore(abandoned: str, reason: str) -> Command:
    """Put on record that the history under a checkpoint was given up."""
    drafts = [draft(RestoreRecorded(abandoned=abandoned), reason=required_reason(reason))]
    return Command(THE_OPERATOR, lambda transaction: transaction.append((REGISTRY_STREAM, drafts)))
