"""A real witness and a receiver of webhooks, for servers that faults are done to."""

import json
import subprocess
from contextlib import ExitStack, contextmanager

from ledger.storage.keyring import Keyring
from tests.receivers import Receiver
from tests.site import VERDICT


@contextmanager
def witness(key, data):
    """A running `verdict witness`, as its line in a policy."""
    arguments = [VERDICT, "witness", "--key", key, "--data", data, "--name", data.name, "--port", "0"]
    with subprocess.Popen(arguments, stdout=subprocess.PIPE, text=True) as process:
        try:
            yield next(line for line in process.stdout if line.startswith("  witness "))
        finally:
            process.terminate()


@contextmanager
def outsiders(folder, scratch):
    """The flags that make servers of this ledger tell both, and the receiver. Neither may see anything amiss."""
    folder.path.mkdir(exist_ok=True)
    if not folder.key_path.exists():
        Keyring.create(folder.key_path)
    with ExitStack() as running:
        line = running.enter_context(witness(str(folder.keyring().first.verifier), scratch / "firm"))
        receiver = running.enter_context(Receiver())
        (scratch / "policy").write_text(f"{line}quorum firm\n")
        (scratch / "notices.json").write_text(json.dumps({"destinations": [receiver.destination()]}))
        flags = {"--witnesses": scratch / "policy", "--notices": scratch / "notices.json"}
        yield [word for pair in flags.items() for word in pair] + ["--public-url", "http://localhost"], receiver
    positions = [notice["data"]["position"] for notice in receiver.first_arrivals()]
    assert positions and positions == sorted(positions)
    assert list(scratch.glob("firm/*/checkpoint")) and not list(scratch.glob("firm/*/evidence/*"))
