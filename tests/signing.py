"""Keys that tests make for themselves: real ones through OpenSSH, and quick ones and security keys in software."""

import json
import os
import shutil
import subprocess
from base64 import b64encode, urlsafe_b64encode
from hashlib import sha256

from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.serialization import Encoding, PublicFormat

from ledger.ssh.keys import SshKey
from ledger.ssh.passkeys import Assertion, as_signature, passkey
from ledger.ssh.signatures import NAMESPACE, armour, pack, signed_data
from ledger.ssh.wire import strings
from ledger.tlog.notes import Signer
from tests.shared import require


def keygen(*arguments, **options):
    """Run `ssh-keygen`, with no agent but one that the test names."""
    program = require(shutil.which("ssh-keygen"), "OpenSSH")
    return subprocess.run([program, *map(str, arguments)], env={}, capture_output=True, **options)


def key_file(folder, name="id", kind="ed25519", *more, passphrase=""):
    """A new private key, with its `.pub` beside it."""
    keygen("-q", "-t", kind, *more, "-N", passphrase, "-C", "someone@example.com", "-f", folder / name, check=True)
    return folder / name


def openssh_accepts(folder, statement, signature, key):
    (folder / "allowed").write_text(f"person {key}\n")
    (folder / "signature").write_text(signature)
    files = ["-f", folder / "allowed", "-s", folder / "signature"]
    return keygen("-Y", "verify", "-I", "person", "-n", NAMESPACE, *files, input=statement.encode()).returncode == 0


class Key:
    """An Ed25519 key that signs in this process. With an `application`, it answers as a security key does."""

    def __init__(self, application=None):
        self._signer, self._application = Signer("key", os.urandom(32)), application
        kind = "sk-ssh-ed25519@openssh.com" if application else "ssh-ed25519"
        self.key = SshKey(strings(kind, self._signer.verifier.public_key, *filter(None, [application])))
        self.line = str(self.key)

    def __call__(self, statement):
        data, state = signed_data(statement.encode()), b""
        if self._application:
            state = b"\x01\x00\x00\x00\x07"
            data = sha256(self._application.encode()).digest() + state + sha256(data).digest()
        return armour(pack(self.key, strings(self.key.type, self._signer.signature(data)) + state))


class Passkey:
    """A passkey for ledger.example, which answers as an authenticator and a browser would."""

    def __init__(self, origin="https://ledger.example", flags=0x05, kind="webauthn.get", extensions=b""):
        self._private, self._origin, self._kind = ec.generate_private_key(ec.SECP256R1()), origin, kind
        self._data = sha256(b"ledger.example").digest() + bytes([flags, 0, 0, 0, 1]) + extensions
        public = self._private.public_key().public_bytes(Encoding.DER, PublicFormat.SubjectPublicKeyInfo)
        self.line = str(passkey(public, "ledger.example"))

    def __call__(self, statement):
        challenge = urlsafe_b64encode(signed_data(statement.encode())).rstrip(b"=").decode()
        members = {"type": self._kind, "challenge": challenge, "origin": self._origin}
        client = json.dumps(members, separators=(",", ":")).encode()
        signature = self._private.sign(self._data + sha256(client).digest(), ec.ECDSA(hashes.SHA256()))
        return armour(as_signature(Assertion(self.line, self._data, client, signature)))


def enrol(user, sign=None):
    """Give a user a new key, which becomes `user.key`."""
    user.key = Key()
    with user.typed() as client:
        client.add_key(user.key.line, user.key, sign)
    return user


def signed(user, run, decision="approve", reason=None, key=None, on_behalf_of=None):
    """Decide on a run as it stands, with a signature."""
    with user.typed() as client:
        report = client.run(run["id"])
        sign = key or user.key
        return client.decide(
            report.id, decision, report.basis, reason, on_behalf_of, sign=sign, cautions=report.cautions
        )


def signed_request(user, run, decision="approve", reason=None):
    """The body that the client would send for a signed decision, kept back."""
    with user.typed() as client:
        client._write = lambda _shape, _method, _route, request: request
        request = client.decide(run["id"], decision, client.run(run["id"]).basis, reason, sign=user.key)
    signing = {"salt": b64encode(request.signing.salt).decode(), "signature": request.signing.signature}
    return {"decision": decision, "basis": b64encode(request.basis).decode(), "reason": reason, "signing": signing}
