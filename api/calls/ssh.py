"""Signing with an SSH key. OpenSSH does it, so passphrases, the agent and security keys work as they do for `git`."""

import shutil
import subprocess
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from ledger.ssh.signatures import NAMESPACE
from sheets.errors import Invalid


@dataclass(frozen=True)
class SshSigner:
    """Signs statements with a private key's file, or with a `.pub` file whose key is beside it or in the agent."""

    path: Path | str

    def __call__(self, statement: str) -> str:
        if not (program := shutil.which("ssh-keygen")):
            raise Invalid("signing needs `ssh-keygen`, from OpenSSH 8.2 or later, and it is not on the PATH")
        # The statement goes in a file, which leaves the terminal free for a passphrase or a touch.
        with TemporaryDirectory(prefix="verdict-") as folder:
            text = Path(folder, "statement")
            text.write_bytes(statement.encode())
            key = Path(self.path).absolute()
            if subprocess.run([program, "-q", "-Y", "sign", "-n", NAMESPACE, "-f", key, text], check=False).returncode:
                cause = "`ssh-keygen` did not sign; the private key must be beside its .pub file, or in the agent"
                raise Invalid(cause, str(self.path))
            return text.with_suffix(".sig").read_text("ascii")
