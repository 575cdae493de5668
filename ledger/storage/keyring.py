"""The ledger's private keys: a file outside the database, one key a line, oldest first."""

import hmac
import os
from contextlib import suppress
from pathlib import Path

from ledger.errors import Unavailable
from ledger.storage.files import write_private
from ledger.storage.locks import locked
from ledger.tlog.notes import Signer, Verifier
from sheets.errors import Invalid


class Keyring:
    """The keys in one file. It is read again when a key is asked for that another node may have added."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._signers = self._read()

    @staticmethod
    def create(path: Path, origin: str | None = None) -> None:
        """Write a file with one new key."""
        signer = Signer(origin or f"verdict-ledger/{os.urandom(8).hex()}", os.urandom(32))
        write_private(path, signer.private_text() + "\n")

    @property
    def first(self) -> Signer:
        """The oldest key."""
        return next(iter(self._signers.values()))

    def secret(self, purpose: str) -> bytes:
        """A secret that all nodes share and that outlasts rotations, since it comes from the oldest key."""
        return hmac.digest(self.first.seed, purpose.encode(), "sha256")

    def verifiers(self) -> list[Verifier]:
        """The public half of each key, oldest first."""
        return [signer.verifier for signer in self._signers.values()]

    def signer(self, key: str) -> Signer:
        """The private half of a verifier key."""
        if key not in self._signers:
            with suppress(OSError, Invalid):
                self._signers = self._read()
        if key not in self._signers:
            raise Unavailable(f"{self.path.name} does not hold this ledger's signing key, {key}")
        return self._signers[key]

    def spare(self, used: list[str]) -> Signer:
        """A key that the ledger has not used: one that waits in the file, or else a new one, added to the file."""
        with locked(self.path.parent):
            self._signers = self._read()
            for key, signer in self._signers.items():
                if key not in used:
                    return signer
            if not os.access(self.path.parent, os.W_OK):
                raise Invalid(f"{self.path} is read-only; add the next key to a copy with --prepare", "key file")
            signer = Signer(self.first.verifier.name, os.urandom(32))
            write_private(self.path, "".join(f"{held.private_text()}\n" for held in [*self._signers.values(), signer]))
            return signer

    def _read(self) -> dict[str, Signer]:
        signers = [Signer.parse(line) for line in self.path.read_text("utf-8", "replace").split()]
        if not signers:
            raise Invalid(f"{self.path} holds no key", "key file")
        return {str(signer.verifier): signer for signer in signers}
