"""Real servers on loopback, and ways to use one as its users do."""

import json
import os
import re
import signal
import socket
import subprocess
import sys
import threading
import time
from contextlib import asynccontextmanager
from datetime import timedelta
from pathlib import Path

import httpx
import uvicorn
from click.testing import CliRunner

from api.cli.main import main
from api.client import Client
from api.http.connections import Connection
from api.server import assemble
from api.service.node import Node
from api.service.wiring import start_ledger
from api.settings import Settings
from ledger.domain.times import system_clock

VERDICT = str(Path(sys.executable).with_name("verdict"))
CASES = Path(__file__).parent / "cases"
MEMO_SHEET = json.loads((CASES / "dscr" / "sheet.json").read_text())
MEMO_CASES = json.loads((CASES / "dscr" / "runs.json").read_text())
MEMO = MEMO_SHEET["slug"]
CLEAN, THIN = MEMO_CASES[0]["document"], MEMO_CASES[1]["document"]


def sheet_of(*rules, slug="s", version="1.0.0", **more):
    return {"slug": slug, "name": "A sheet", "version": version, "eval_spec": {"rules": list(rules)}, **more}


def ok(response, status=None):
    """The JSON of a successful answer."""
    assert response.status_code == status if status else response.is_success, response.text
    return response.json()


def refused(response, status, saying=""):
    """Check that an answer is a problem document with this status, which mentions something."""
    assert response.status_code == status, response.text
    assert response.headers["content-type"] == "application/problem+json"
    assert saying in response.json()["detail"]
    return response.json()


def verdict(*arguments, **environment):
    """Run the command line in this process."""
    return CliRunner().invoke(main, list(map(str, arguments)), env=environment, catch_exceptions=False)


class User(httpx.Client):
    """A principal at the HTTP API."""

    def __init__(self, url, token, principal_id=None):
        super().__init__(base_url=url, headers={"authorization": f"Bearer {token}"}, timeout=60, verify=False)
        self.url, self.token, self.id = url, token, principal_id

    def register(self, sheet):
        return ok(self.post("/v1/sheets", json=sheet))

    def submit(self, sheet=MEMO, document=None, **fields):
        return ok(
            self.post("/v1/runs", json={"sheet": sheet, **({"document": document} if document else {}), **fields}), 201
        )

    def report(self, run, **query):
        return ok(self.get(f"/v1/runs/{run['id']}", params=query))

    def decide(self, run, decision="approve", **fields):
        return self.post(
            f"/v1/runs/{run['id']}/approvals", json={"decision": decision, "basis": run["basis"], **fields}
        )

    def record(self, run, rule, status, reason=None, **fields):
        outcome = {"rule": rule, "status": status, **fields}
        return self.post(f"/v1/runs/{run['id']}/outcomes", json={"outcomes": [outcome], "reason": reason})

    def verdict(self, *arguments):
        return verdict(*arguments, VERDICT_URL=self.url, VERDICT_TOKEN=self.token)

    def typed(self, **options):
        return Client(self.url, self.token, **options)


class Served:
    """What every running server offers a test. `admin` is the first principal, with every role but relay."""

    def connect(self, folder, url):
        self.folder, self.url = folder, url
        self.admin = User(url, folder.admin_token_path.read_text().strip())

    def user(self, *roles, name=None, kind="human", **more):
        body = {"name": name or " and ".join(roles) or "nobody", "kind": kind, "roles": list(roles), **more}
        created = ok(self.admin.post("/v1/principals", json=body), 201)
        return User(self.url, created["token"], created["id"])

    def size(self):
        return int(self.admin.get("/v1/log/checkpoint").text.split("\n")[1])

    def key(self):
        return self.admin.get("/v1/log/key").text.strip()

    def verify(self, *arguments):
        return verdict("verify", *folder_flags(self.folder), *arguments)


def folder_flags(folder):
    return ["--data", str(folder.path), *(["--database", folder.database_url] if folder.database_url else [])]


class Site(Served):
    """A server in a thread of this process: quick to start, with a clock that `shift` moves."""

    def __init__(self, folder, **settings):
        self.shift = timedelta()
        self.ledger = start_ledger(folder, lambda: system_clock() + self.shift)
        self.node = Node(
            self.ledger,
            observers=settings.get("observers", ()),
            destinations=settings.get("destinations", ()),
            console_url=settings.get("public_url", ""),
        )

        @asynccontextmanager
        async def lifespan(_):
            yield
            await self.node.close()

        listener = socket.create_server(("127.0.0.1", 0))
        port = listener.getsockname()[1]
        app = assemble(self.node, Settings(folder=folder, port=port, log_requests=False, **settings), lifespan)
        self._server = uvicorn.Server(
            uvicorn.Config(app, log_config=None, access_log=False, ws="none", proxy_headers=False, http=Connection)
        )
        self._thread = threading.Thread(target=self._server.run, args=([listener],), daemon=True)
        self._thread.start()
        self.connect(folder, f"http://127.0.0.1:{port}")

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.node.stop()
        self._server.should_exit = True
        self._thread.join()


class Process(Served):
    """`verdict serve` in a process of its own. Its standard error goes to `log`. `workers=None` is its default."""

    def __init__(self, folder, *flags, port=0, wait=True, program=None, workers=1, **popen):
        self.folder = folder
        self.log = folder.path.with_name(f"{folder.path.name}-{time.monotonic_ns()}.log")
        flags = (*(("--workers", workers) if workers else ()), *flags)
        command = [program or VERDICT, "serve", *folder_flags(folder), "--port", str(port), *map(str, flags)]
        with self.log.open("wb") as log:
            self.process = subprocess.Popen(
                command, stdout=subprocess.PIPE, stderr=log, start_new_session=True, **popen
            )
        if wait:
            self.wait()

    def wait(self):
        found = re.search(rb"http://\S+", self.process.stdout.readline())
        assert found, self.log.read_text()
        self.connect(self.folder, found[0].decode())
        assert self.admin.get("/healthz").is_success
        return self

    def kill(self):
        if self.process.poll() is None:
            os.killpg(self.process.pid, signal.SIGKILL)
        self.process.communicate()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        if self.process.returncode is None:
            self.process.terminate()
            self.process.communicate(timeout=40)
