"""Public keys, written as OpenSSH writes them: a type, a space, and the key in base64.

`cryptography` is imported only for a key that needs it, since loading it would slow every command.
"""

from base64 import b64decode
from collections.abc import Callable
from functools import lru_cache, partial
from hashlib import sha256
from typing import TYPE_CHECKING

from ledger.ssh.wire import Reader
from ledger.tlog.notes import PublicKey, to_base64
from sheets.errors import Invalid, quoted

if TYPE_CHECKING:
    from cryptography.hazmat.primitives.asymmetric import ec, rsa

SECURITY_ECDSA = "sk-ecdsa-sha2-nistp256@openssh.com"
_ED25519 = ("ssh-ed25519", "sk-ssh-ed25519@openssh.com")
_CURVE_BITS = {f"ecdsa-sha2-nistp{bits}": bits for bits in (256, 384, 521)} | {SECURITY_ECDSA: 256}
_RSA_BITS = range(2_048, 8_193)

_Check = Callable[[str, bytes, bytes], bool]


class SshKey:
    """An Ed25519, ECDSA or RSA key, which may live in a security key. `str()` gives its one spelling."""

    def __init__(self, blob: bytes) -> None:
        reader = Reader(blob, "key")
        self.blob, self.type = blob, reader.name()
        self._check = _read_material(self.type, reader)
        self.application = reader.string() if self.type.startswith("sk-") else None
        """What a security key signs for: `ssh:`, or for a passkey the host of its site."""
        reader.finish()

    def __str__(self) -> str:
        return key_line(self.blob)

    def signed(self, algorithm: str, message: bytes, signature: bytes) -> bool:
        """Whether this is the key's signature of the message, by an algorithm that goes with the key."""
        return (algorithm == self.type or self.type == "ssh-rsa") and self._check(algorithm, message, signature)


@lru_cache(1_024)
def load_key(line: str) -> SshKey:
    """Read a public key as it stands in a `.pub` file. Its comment is dropped."""
    if "PRIVATE KEY" in line:
        raise Invalid("this is a private key, which must stay with you; give the file that ends in .pub")
    try:
        kind, encoded = line.split()[:2]
        blob = b64decode(encoded, validate=True)
    except ValueError:
        raise Invalid("this is not an OpenSSH public key, which looks like `ssh-ed25519 AAAA…`") from None
    if len(line.strip().splitlines()) > 1:
        raise Invalid("there is more than one line here; give one key")
    if (key := SshKey(blob)).type != kind:
        raise Invalid(f"the key is not of the type {quoted(kind)} that is written before it")
    return key


def key_line(blob: bytes) -> str:
    """A key's bytes as text."""
    return f"{Reader(blob, 'key').name()} {to_base64(blob)}"


def fingerprint(line: str) -> str:
    """What `ssh-keygen -l` prints for a key that `key_line` wrote."""
    return f"SHA256:{to_base64(sha256(b64decode(line.rpartition(' ')[2])).digest()).rstrip('=')}"


def _read_material(kind: str, reader: Reader) -> _Check:
    if kind in _ED25519:
        if len(point := reader.string()) != 32:
            raise Invalid("an Ed25519 key has 32 bytes")
        key = PublicKey("", point)
        return lambda _, message, signature: key.signed(message, signature)
    if kind != "ssh-rsa" and kind not in _CURVE_BITS:
        raise Invalid(f"a key of type {quoted(kind)} is not taken; use a plain Ed25519, ECDSA or RSA key")
    from cryptography.hazmat.primitives.asymmetric import ec, rsa

    try:
        if bits := _CURVE_BITS.get(kind):
            curve = {256: ec.SECP256R1(), 384: ec.SECP384R1(), 521: ec.SECP521R1()}[bits]
            if reader.name() != f"nistp{bits}" or (point := reader.string())[:1] != b"\x04":
                raise ValueError
            return partial(_check_ecdsa, ec.EllipticCurvePublicKey.from_encoded_point(curve, point))
        exponent, modulus = reader.integer(), reader.integer()
        if modulus.bit_length() not in _RSA_BITS or exponent.bit_length() > 32:
            raise Invalid(f"an RSA key must have {_RSA_BITS[0]:,} to {_RSA_BITS[-1]:,} bits, and a small exponent")
        return partial(_check_rsa, rsa.RSAPublicNumbers(exponent, modulus).public_key())
    except ValueError:
        raise Invalid("the numbers in the key do not make a key") from None


def _check_ecdsa(key: "ec.EllipticCurvePublicKey", _: str, message: bytes, signature: bytes) -> bool:
    from cryptography.hazmat.primitives import hashes
    from cryptography.hazmat.primitives.asymmetric import ec, utils

    reader = Reader(signature, "signature")
    encoded = utils.encode_dss_signature(reader.integer(), reader.integer())
    reader.finish()
    digest = {256: hashes.SHA256(), 384: hashes.SHA384(), 521: hashes.SHA512()}[key.key_size]  # RFC 5656, section 6.2.1
    return _holds(partial(key.verify, encoded, message, ec.ECDSA(digest)))


def _check_rsa(key: "rsa.RSAPublicKey", algorithm: str, message: bytes, signature: bytes) -> bool:
    from cryptography.hazmat.primitives import hashes
    from cryptography.hazmat.primitives.asymmetric import padding

    digest = {"rsa-sha2-256": hashes.SHA256(), "rsa-sha2-512": hashes.SHA512()}.get(algorithm)
    padded = signature.rjust((key.key_size + 7) // 8, b"\0")  # RFC 8332 lets a signer leave out leading zeros.
    return digest is not None and _holds(partial(key.verify, padded, message, padding.PKCS1v15(), digest))


def _holds(verify: Callable[[], None]) -> bool:
    from cryptography.exceptions import InvalidSignature

    try:
        verify()
    except InvalidSignature:
        return False
    return True
