"""Signatures as `ssh-keygen -Y sign` makes them (OpenSSH's PROTOCOL.sshsig).

    signature    "SSHSIG", version 1, then as strings: key, namespace, reserved, hash algorithm, and the key's answer
    signed data  "SSHSIG", then as strings: namespace, reserved, hash algorithm, and the hash of the message

A security key does not sign that data itself, but (PROTOCOL.u2f)

    SHA-256(application) ‖ flags ‖ counter ‖ extensions ‖ SHA-256(signed data)

and a passkey has, in the last place, the hash of the browser's client data, whose challenge is the signed data.
"""

import hashlib
import re
from base64 import b64decode, urlsafe_b64encode
from textwrap import wrap

from ledger.ssh.keys import SECURITY_ECDSA, SshKey, key_line, load_key
from ledger.ssh.wire import Reader, strings
from ledger.tlog.notes import to_base64
from sheets.errors import Invalid, quoted

NAMESPACE = "verdict-ledger"
"""Keeps what a key signs here apart from the commits and files that it signs elsewhere."""
WEBAUTHN = f"webauthn-{SECURITY_ECDSA}"
SIGNATURE_BYTES = 4_096

_MAGIC = b"SSHSIG"
_HEAD = _MAGIC + (1).to_bytes(4)
_BEGIN, _END = "-----BEGIN SSH SIGNATURE-----", "-----END SSH SIGNATURE-----"
_PRESENT, _VERIFIED, _ATTESTED, _EXTENDED = 0x01, 0x04, 0x40, 0x80


class Signature:
    """A signature that was read, and not yet checked."""

    def __init__(self, blob: bytes) -> None:
        if len(blob) > SIGNATURE_BYTES:
            raise Invalid(f"the signature has {len(blob):,} bytes; the limit is {SIGNATURE_BYTES:,}")
        reader = Reader(blob, "signature")
        if reader.take(len(_HEAD)) != _HEAD:
            raise Invalid("this is not an SSH signature of version 1")
        self.key = key_line(reader.string())
        """The key that it claims to be by."""
        if (namespace := reader.name()) != NAMESPACE:
            raise Invalid(f"the signature is for the namespace {quoted(namespace)}; sign with `-n {NAMESPACE}`")
        reader.string()
        self._hash, self._answer = reader.name(), reader.string()
        reader.finish()
        if self._hash not in ("sha256", "sha512"):
            raise Invalid(f"the signature uses the hash {quoted(self._hash)}, and not sha256 or sha512")

    def is_of(self, message: bytes) -> bool:
        """Whether its key signed this message."""
        key, data, reader = load_key(self.key), signed_data(message, self._hash), Reader(self._answer, "signature")
        algorithm, signature = reader.name(), reader.string()
        if key.application is not None:
            flags, counter, extensions = reader.take(1), reader.take(4), b""
            if (algorithm, key.type) == (WEBAUTHN, SECURITY_ECDSA):
                origin, client_data, extensions = reader.string(), reader.string(), reader.string()
                _check_ceremony(key, origin, flags[0], extensions)
                if not client_data.startswith(_client_data_start(data, origin)):
                    return False
                algorithm, data = key.type, client_data
            elif not key.application.startswith(b"ssh:"):
                raise Invalid("a passkey signs only through a browser, which verifies its holder and names the site")
            data = _sha256(key.application) + flags + counter + extensions + _sha256(data)
        reader.finish()
        return key.signed(algorithm, data, signature)


def signed_data(message: bytes, hash_name: str = "sha512") -> bytes:
    """What a key is asked to sign for a message."""
    return _MAGIC + strings(NAMESPACE, b"", hash_name, hashlib.new(hash_name, message).digest())


def pack(key: SshKey, answer: bytes) -> bytes:
    """A signature, from a key's answer to `signed_data`."""
    return _HEAD + strings(key.blob, NAMESPACE, b"", "sha512", answer)


def armour(blob: bytes) -> str:
    """A signature as the text of a `.sig` file."""
    return "\n".join([_BEGIN, *wrap(to_base64(blob), 70), _END, ""])


def unarmour(text: str) -> bytes:
    """Read a `.sig` file."""
    found = re.fullmatch(rf"{_BEGIN}([^-]*){_END}", text.strip())
    try:
        return b64decode("".join(found[1].split()) if found else "-", validate=True)
    except ValueError:
        raise Invalid(f"this is not an SSH signature, which is base64 between {_BEGIN} and {_END}") from None


def _check_ceremony(key: SshKey, origin: bytes, flags: int, extensions: bytes) -> None:
    """What WebAuthn asks of a relying party (section 7.2), beyond the signature."""
    host = re.fullmatch(rb'https?://([^:/"]+)(:[0-9]+)?', origin)
    if not host or host[1] != key.application:
        raise Invalid("the passkey signed for a page of another site")
    if not (flags & _PRESENT and flags & _VERIFIED):
        raise Invalid("the passkey did not verify its holder, by a PIN, a fingerprint or a face")
    if flags & _ATTESTED or bool(flags & _EXTENDED) != bool(extensions):
        raise Invalid("the passkey's flags do not agree with its data")


def _client_data_start(challenge: bytes, origin: bytes) -> bytes:
    """Browsers write these members first and in this order, so that a verifier need not parse JSON."""
    encoded = urlsafe_b64encode(challenge).rstrip(b"=")
    return b'{"type":"webauthn.get","challenge":"%b","origin":"%b"' % (encoded, origin)


def _sha256(data: bytes) -> bytes:
    return hashlib.sha256(data).digest()
