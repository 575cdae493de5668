"""Writers that retry through any fault, and the check that every fault test ends in."""

import json
import os
import threading
import time
from base64 import b64decode
from collections import Counter
from contextlib import closing, suppress
from itertools import count

import httpx
import pytest

from api.notices.delivery import TURN_SECONDS
from api.operations.verifying import verify_folder
from api.service.wiring import open_ledger
from ledger.domain.events import ApprovalRecorded, RunSubmitted, decode_entries
from ledger.tlog.checkpoints import open_checkpoint
from ledger.tlog.merkle import Frontier, leaf_hash
from tests.site import CLEAN, MEMO, THIN, User

LONG = os.environ.get("VERDICT_FAULTS") == "long"
long_only = pytest.mark.skipif(not LONG, reason="a long form; set VERDICT_FAULTS=long")

PATIENCE = 120
"""Seconds after which something that should have happened is taken to hang. No test asserts a speed."""


def times(short, long):
    return long if LONG else short


def until(condition):
    """Wait for something to be true, and return it."""
    deadline = time.monotonic() + PATIENCE
    while not (found := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.01)
    return found


def answers(url, path, status):
    with suppress(httpx.TransportError):
        return httpx.get(url + path, verify=False, timeout=PATIENCE).status_code == status


class Load:
    """Threads that submit runs and approve some, each write under one key until it is acknowledged.

    Tries go round `urls`. One more thread collects checkpoints.
    """

    def __init__(self, server, urls=None, writers=4, each=None):
        self.folder, self.urls = server.folder, urls or [server.url]
        self._receiver = getattr(server, "receiver", None)
        self.receipts, self.checkpoints, self.failures = {}, set(), Counter()
        self.name = os.urandom(4).hex()
        self._tokens = server.admin.token, server.user("approver").token
        self._stopping, self._errors, self._turns = threading.Event(), [], count()
        self._writers = [self._thread(self._write, writer, each) for writer in range(writers)]
        self._watcher = self._thread(self._watch)

    def __enter__(self):
        for thread in [*self._writers, self._watcher]:
            thread.start()
        return self.advance()

    def __exit__(self, failed, *_):
        if failed:
            self._errors.append(failed)
        self.stop()
        assert failed or not self._errors, self._errors

    def stop(self):
        """Let each writer finish the write in hand."""
        self._stopping.set()
        for thread in [*self._writers, self._watcher]:
            thread.join()

    def advance(self, writes=10):
        """Wait until this many more writes are acknowledged."""
        goal = len(self.receipts) + writes
        until(lambda: self._errors or len(self.receipts) >= goal)
        assert not self._errors, self._errors
        return self

    def finish(self):
        """Wait for writers that were given a number of runs `each`."""
        for thread in self._writers:
            thread.join()

    def check(self, folder=None):
        """The ledger verifies, holds our acknowledged writes once each and no others, and extends each checkpoint."""
        with closing(open_ledger(folder or self.folder)) as ledger:
            assert verify_folder(folder or self.folder).unchecked == []
            entries = [entry for page in ledger.view().pages() for entry in page]
            keys = ledger.keyring.verifiers()
        names, written = {}, Counter()
        for event in decode_entries(entries):
            if type(event) is RunSubmitted and (event.reference or "").startswith(self.name):
                names[event.stream] = event.reference
                written[event.reference, event.end] += 1
            elif type(event) is ApprovalRecorded and event.stream in names:
                written[f"{names[event.stream]} approval", event.end] += 1
        assert written == Counter((key, receipt["position"]) for key, receipt in self.receipts.items())
        leaves = list(map(leaf_hash, entries))
        for receipt in self.receipts.values():
            assert leaves[receipt["position"] - 1] == b64decode(receipt["leaf_hash"])
        tree = Frontier()
        for checkpoint in sorted((open_checkpoint(note, *keys) for note in self.checkpoints), key=lambda c: c.size):
            tree.extend(leaves[tree.size : checkpoint.size])
            assert (tree.size, tree.root()) == (checkpoint.size, checkpoint.root)
        if self._receiver:
            self._wait_for_notices(set(names))
        figures = {"writes": len(self.receipts), "checkpoints": len(self.checkpoints), "events": len(entries)}
        print(json.dumps(figures | {"failed tries": self.failures}))

    def _wait_for_notices(self, runs):
        """A sender that was killed keeps its turn for a while."""
        deadline = time.monotonic() + TURN_SECONDS + PATIENCE
        while untold := runs - {notice["data"]["run"] for notice in self._receiver.first_arrivals()}:
            assert time.monotonic() < deadline, f"{len(untold)} of {len(runs)} runs got no notice"
            time.sleep(1)

    def _thread(self, work, *arguments):
        def run():
            try:
                with User("", self._tokens[0]) as http:
                    work(http, *arguments)
            except Exception as error:
                self._errors.append(error)

        return threading.Thread(target=run, daemon=True)

    def _write(self, http, writer, each):
        for number in range(each) if each else count():
            if self._stopping.is_set():
                return
            key = f"{self.name}-{writer}-{number}"
            body = {"sheet": MEMO, "document": THIN if number % 2 else CLEAN, "reference": key}
            run = self._post(http, "/v1/runs", body, key, self._tokens[0])
            if number % 4 == 0:
                body = {"decision": "approve", "basis": run["basis"], "reason": "Read and agreed"}
                self._post(http, f"/v1/runs/{run['id']}/approvals", body, f"{key} approval", self._tokens[1])

    def _post(self, http, path, body, key, token):
        headers = {"idempotency-key": key, "authorization": f"Bearer {token}"}

        def attempt():
            assert not self._errors, "another thread failed"
            try:
                response = http.post(self._url() + path, json=body, headers=headers)
            except httpx.TransportError as error:
                self.failures["refused" if isinstance(error, httpx.ConnectError) else "cut"] += 1
            else:
                if response.status_code != 503:
                    assert response.status_code == 201, response.text
                    return response.json()
                assert response.headers["retry-after"]
                self.failures["503"] += 1
            time.sleep(0.05)
            return None

        answer = until(attempt)
        self.receipts[key] = answer["receipt"]
        self.checkpoints.add(answer["receipt"]["checkpoint"])
        return answer

    def _watch(self, http):
        while not self._stopping.wait(0.02):
            with suppress(httpx.TransportError):
                response = http.get(self._url() + "/v1/log/checkpoint")
                assert response.status_code in (200, 503), response.text
                if response.is_success:
                    self.checkpoints.add(response.text)

    def _url(self):
        return self.urls[next(self._turns) % len(self.urls)]
