"""Signed notes (C2SP signed-note) with Ed25519 keys.

    <text, ending in a newline>
    <an empty line>
    — <name> <base64(key id ‖ signature of the text)>

A verifier key is `<name>+<key id, hex>+<base64(0x01 ‖ public key)>`, and the key id is the first four bytes of
SHA-256(name ‖ 0x0A ‖ 0x01 ‖ public key).
"""

import re
from base64 import b64decode, b64encode
from hashlib import sha256
from typing import Self

from nacl.bindings import crypto_sign, crypto_sign_open, crypto_sign_seed_keypair
from nacl.exceptions import BadSignatureError

from ledger.errors import Unproven
from sheets.errors import Invalid, quoted

_ED25519 = b"\x01"
_NAME = r"[^\s+\x00-\x1f\x7f-\x9f]{1,255}"
_KEY = re.compile(rf"({_NAME})\+([0-9a-f]{{8}})\+([A-Za-z0-9+/]{{44}})")
_SIGNATURE = re.compile(rf"— ({_NAME}) (\S+)")
_PRIVATE = "PRIVATE+KEY+"
_SIGNATURE_BYTES = 64
_MOST_SIGNATURES = 100


def to_base64(data: bytes) -> str:
    """Standard base64, as every hash here is written."""
    return b64encode(data).decode()


def from_base64(text: str) -> bytes:
    """Read base64, refusing any spelling but the one that `to_base64` gives."""
    try:
        if to_base64(data := b64decode(text)) == text:
            return data
    except ValueError:
        pass
    raise Unproven(f"{quoted(text)} is not base64")


def split_note(note: str) -> tuple[str, list[tuple[str, bytes]]]:
    """A note's text and its `(name, key id ‖ signature)` pairs. Nothing is verified."""
    text, gap, block = note.rpartition("\n\n")
    lines = [_SIGNATURE.fullmatch(line) for line in block[:-1].split("\n", _MOST_SIGNATURES)]
    if not gap or not block.endswith("\n") or not all(lines) or re.search(r"[\x00-\x09\x0b-\x1f\ud800-\udfff]", text):
        raise Unproven("this is not a signed note: text, an empty line, then signature lines")
    return text + "\n", [(line[1], from_base64(line[2])) for line in lines if line]


def signature_line(name: str, signature: bytes) -> str:
    """One line under a note. `signature` starts with the key id."""
    return f"— {name} {to_base64(signature)}\n"


class PublicKey:
    """An Ed25519 public key with its name. `str()` gives the text that an auditor pins."""

    TYPE = _ED25519
    SHAPE = "a verifier key, which looks like origin+1a2b3c4d+AbC…"

    def __init__(self, name: str, public_key: bytes) -> None:
        self.name = name
        self.key_id = sha256(name.encode() + b"\n" + self.TYPE + public_key).digest()[:4]
        self.label = f"{name}+{self.key_id.hex()}"
        self._text = f"{self.label}+{to_base64(self.TYPE + public_key)}"
        self.public_key = public_key

    def __str__(self) -> str:
        return self._text

    @classmethod
    def parse(cls, text: str) -> Self:
        """Read a verifier key."""
        found = _KEY.fullmatch(text.strip())
        if found and str(key := cls(found[1], b64decode(found[3])[1:])) == found[0]:
            return key
        raise Invalid(f"is not {cls.SHAPE}", "key")

    def own(self, signatures: list[tuple[str, bytes]]) -> list[bytes]:
        """Those of a note's signatures that claim to be this key's, without the key id."""
        return [signature[4:] for name, signature in signatures if (name, signature[:4]) == (self.name, self.key_id)]

    def signed(self, message: bytes, signature: bytes) -> bool:
        """Whether this is the key's signature of the message."""
        try:
            # The two go in end to end, so only the right message coming out shows that the signature was whole.
            return crypto_sign_open(signature + message, self.public_key) == message
        except BadSignatureError:
            return False


class Verifier(PublicKey):
    """The public key of a log."""

    def open(self, note: str) -> str:
        """The text of a note, if this key signed it."""
        text, signatures = split_note(note)
        if not (ours := self.own(signatures)):
            raise Unproven(f"it is not signed by the key {self.label}")
        if not all(self.signed(text.encode(), signature) for signature in ours):
            raise Unproven("the signature does not match the signed text")
        return text


class Signer:
    """A private key with its name."""

    def __init__(self, name: str, seed: bytes) -> None:
        if not re.fullmatch(_NAME, name):
            raise Invalid("must be 1 to 255 characters with no space or plus sign, like example.com/ledger", "origin")
        public_key, self._key = crypto_sign_seed_keypair(seed)
        self.seed = seed
        self.verifier = Verifier(name, public_key)

    @classmethod
    def parse(cls, text: str) -> Self:
        """Read what `private_text` wrote."""
        if found := _KEY.fullmatch(text.removeprefix(_PRIVATE)):
            signer = cls(found[1], b64decode(found[3])[1:])
            if signer.private_text() == text:
                return signer
        raise Invalid("a line is not a private key", "key file")

    def private_text(self) -> str:
        """The key as one line, in the form that Go's `sumdb/note` reads."""
        return f"{_PRIVATE}{self.verifier.label}+{to_base64(_ED25519 + self.seed)}"

    def sign(self, text: str) -> str:
        """The note of this text."""
        return f"{text}\n{signature_line(self.verifier.name, self.verifier.key_id + self.signature(text.encode()))}"

    def signature(self, message: bytes) -> bytes:
        """The bare signature of a message."""
        return crypto_sign(message, self._key)[:_SIGNATURE_BYTES]
