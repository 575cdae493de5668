"""Cosignatures (C2SP tlog-cosignature): a witness's word that, at some time, a tree was the largest that it had seen.

A cosignature is a signature line of a checkpoint, holding `key id ‖ time ‖ signature`. The time is eight bytes of
seconds since 1970, and the signed message is `cosignature/v1\\ntime <seconds>\\n` followed by the checkpoint's text.
"""

from ledger.errors import Unproven
from ledger.tlog.notes import PublicKey, Signer, signature_line, split_note

_TIME_BYTES = 8
_YEAR_9000 = 221_845_392_000


class WitnessKey(PublicKey):
    """The public key of a witness."""

    TYPE = b"\x04"
    SHAPE = "a witness's verifier key, which looks like name+1a2b3c4d+BAb…"

    def cosigned(self, note: str) -> tuple[int, str] | None:
        """The time and the line of this key's earliest cosignature of a checkpoint. A false one raises."""
        text, signatures = split_note(note)
        found = []
        for signature in self.own(signatures):
            time = int.from_bytes(signature[:_TIME_BYTES])
            if not self.signed(_message(time, text), signature[_TIME_BYTES:]):
                raise Unproven(f"the cosignature of {self.label} is not of this history")
            # A witness that gives no time writes zero, which would read as having seen everything in good time.
            if 0 < time < _YEAR_9000:
                found.append((time, signature_line(self.name, self.key_id + signature)))
        return min(found, default=None)


class Cosigner:
    """The private key of a witness."""

    def __init__(self, signer: Signer) -> None:
        self._signer = signer
        self.key = WitnessKey(signer.verifier.name, signer.verifier.public_key)

    def cosign(self, text: str, time: int) -> str:
        """The signature line for a checkpoint's text."""
        signature = self._signer.signature(_message(time, text))
        return signature_line(self.key.name, self.key.key_id + time.to_bytes(_TIME_BYTES) + signature)


def _message(time: int, text: str) -> bytes:
    return f"cosignature/v1\ntime {time}\n{text}".encode()
