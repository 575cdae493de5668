"""Witnesses and timestamp authorities on loopback, with clocks that a test moves."""

import shutil
import subprocess
import threading
from datetime import timedelta
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import httpx

from api.witnessing.observers import observers_of
from api.witnessing.offering import offer
from api.witnessing.witness import Witness
from api.witnessing.witness_app import in_thread
from ledger.domain.times import system_clock
from ledger.storage import sightings
from ledger.tlog.notes import Verifier
from ledger.tlog.witness_policy import WitnessPolicy
from tests.shared import require


class RunningWitness:
    """A witness of one log, in a thread of this process."""

    def __init__(self, folder, key, name="witness.example", origin=None):
        self.shift, key = timedelta(), Verifier.parse(key)
        self.witness = Witness(folder, {origin or key.name: key}, name, lambda: system_clock() + self.shift)
        self.name, self.key, self.log = name, self.witness.key, self.witness.folder_of(origin or key.name)
        self._serving = in_thread(self.witness)

    def __enter__(self):
        self.url = self._serving.__enter__()
        return self

    def __exit__(self, *error):
        self._serving.__exit__(*error)


def policy_of(*witnesses, count="all"):
    lines = [f"witness {each.name} {each.key} {each.url}" for each in witnesses]
    return "\n".join([*lines, f"group firms {count} {' '.join(each.name for each in witnesses)}", "quorum firms", ""])


def offer_now(ledger, *witnesses, timestamp_url=None):
    """One turn with each, as the server's threads take it. Returns how each then stands."""
    observers = observers_of(WitnessPolicy(policy_of(*witnesses), "policy") if witnesses else None, timestamp_url)

    def standings():
        with ledger.database.session() as session:
            return [sightings.standing(session, observer.id) for observer in observers]

    with httpx.Client(verify=False) as http:
        for observer, known in zip(observers, standings(), strict=True):
            if not known.tried:
                sightings.claim_turn(ledger.database, known, 1.0)
            offer(ledger, http, observer, known)
    return standings()


class Answering:
    """A server that answers each POST with what `answer` makes of its body: a status and bytes."""

    def __init__(self, answer):
        self.answer, self.bodies, outer = answer, [], self

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self):
                outer.bodies.append(body := self.rfile.read(int(self.headers["content-length"])))
                outer.content_type = self.headers["content-type"]
                status, reply = outer.answer(body)
                self.send_response(status)
                self.end_headers()
                self.wfile.write(reply)

            def log_message(self, *_):
                pass

        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self._server.server_port}"
        threading.Thread(target=self._server.serve_forever, args=(0.02,), daemon=True).start()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._server.shutdown()
        self._server.server_close()


_CONFIG = """
[tsa]
default_tsa = ours
[ours]
serial = serial
signer_cert = signer.pem
signer_key = signer.key
signer_digest = sha256
default_policy = 1.2.3.4.1
digests = sha256
ess_cert_id_alg = sha256
"""


class OpenSSLAuthority:
    """`openssl ts`, with a root, an intermediate and a signing certificate. `roots` is the root's file."""

    def __init__(self, folder):
        require(shutil.which("openssl"), "openssl")
        folder.mkdir()
        self.folder, self.roots = folder, folder / "root.pem"
        (folder / "tsa.cnf").write_text(_CONFIG)
        (folder / "serial").write_text("01\n")
        authority = ["basicConstraints=critical,CA:true", "keyUsage=critical,keyCertSign"]
        self._certify("root", None, authority)
        self._certify("middle", "root", authority)
        self._certify("signer", "middle", ["basicConstraints=CA:false", "extendedKeyUsage=critical,timeStamping"])
        self.chain("middle")

    def chain(self, *names):
        """Which certificates a reply carries after the signer's."""
        (self.folder / "chain.pem").write_bytes(b"".join((self.folder / f"{name}.pem").read_bytes() for name in names))

    def openssl(self, *arguments):
        done = subprocess.run(["openssl", *map(str, arguments)], cwd=self.folder, capture_output=True)
        assert done.returncode == 0, done.stderr.decode()
        return done.stdout

    def reply(self, query):
        (self.folder / "query.tsq").write_bytes(query)
        return self.openssl("ts", "-reply", "-config", "tsa.cnf", "-queryfile", "query.tsq", "-chain", "chain.pem")

    def _certify(self, name, issuer, extensions):
        self.openssl(
            *("req", "-x509", "-config", "tsa.cnf", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes"),
            *("-subj", f"/CN={self.folder.name} {name}", "-keyout", f"{name}.key", "-out", f"{name}.pem"),
            *(("-CA", f"{issuer}.pem", "-CAkey", f"{issuer}.key") if issuer else ()),
            *(word for extension in extensions for word in ("-addext", extension)),
        )
