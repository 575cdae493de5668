"""Asking outsiders to vouch for the log's head: a witness for a cosignature, or an authority for a timestamp."""

import re
import time
from abc import ABC, abstractmethod
from contextlib import suppress

import httpx

from ledger.errors import Unavailable, Unproven
from ledger.storage.sightings import Sighting
from ledger.tlog.cosignatures import WitnessKey
from ledger.tlog.notes import split_note
from ledger.tlog.offers import format_offer
from ledger.tlog.witness_policy import WitnessPolicy
from ledger.view import View
from sheets.errors import Invalid

PATIENCE_SECONDS = 5
_MOST_BYTES = 64 * 1024
_FORKED = "it has cosigned a history that this log does not extend"
_REFUSALS = {403: "it does not accept this log's key", 404: "it does not know this log", 409: _FORKED, 422: _FORKED}


class Observer(ABC):
    """An outsider at an address. `id` names it in the database, and `name` to people."""

    pause: float
    """The least time between two turns, in seconds."""
    renews = False
    """Whether a head that has not moved is worth offering again: a cosignature also says that nothing followed."""

    def __init__(self, id: str, name: str, url: str) -> None:
        self.id, self.name, self.url = id, name, url

    @abstractmethod
    def ask(self, http: httpx.Client, view: View, known_size: int) -> Sighting:
        """The observer's sighting of the view's head. A fault is raised in words that are fit for the Log page."""


class RemoteWitness(Observer):
    """A witness (C2SP tlog-witness)."""

    pause = 2
    renews = True

    def __init__(self, name: str, key: WitnessKey, url: str) -> None:
        super().__init__(key.label, name, url.rstrip("/"))
        self._key = key

    def ask(self, http: httpx.Client, view: View, known_size: int) -> Sighting:
        status, answer = self._offer(http, view, known_size)
        if status == 403 and view.registry.rotations:
            for statement in view.registry.rotations:
                _post(http, f"{self.url}/add-rotation", statement.encode())
            status, answer = self._offer(http, view, known_size)
        if status == 409 and re.fullmatch(rb"[0-9]{1,18}\n", answer):
            # Another process may have offered a later head meanwhile.
            view = view.ledger.view()
            if int(answer) > view.head.size:
                raise Unproven(f"it has cosigned {int(answer):,} entries, and this log has only {view.head.size:,}")
            status, answer = self._offer(http, view, int(answer))
        if status != 200:
            raise Unavailable(_REFUSALS.get(status, f"it answers with HTTP status {status}"))
        with suppress(Unproven):
            if found := self._key.cosigned(view.head.checkpoint + answer.decode(errors="replace")):
                return Sighting(self.id, view.head.size, found[0], "cosignature", found[1].encode())
        raise Unproven("its answer is not a cosignature of this checkpoint by the key in the policy")

    def _offer(self, http: httpx.Client, view: View, old_size: int) -> tuple[int, bytes]:
        proof = view.consistency(old_size, view.head.size) if 0 < old_size < view.head.size else []
        return _post(http, f"{self.url}/add-checkpoint", format_offer(old_size, proof, view.head.checkpoint).encode())


class Authority(Observer):
    """A timestamp authority (RFC 3161, section 3.4)."""

    pause = 8

    def __init__(self, url: str) -> None:
        # An address may hold a password or an account's number, and its host alone is fit to be shown.
        host = httpx.URL(url).netloc.decode()
        super().__init__(f"timestamps {host}", f"timestamps from {host}", url)

    def ask(self, http: httpx.Client, view: View, known_size: int) -> Sighting:
        from ledger.tlog.timestamps import TimestampRequest

        request = TimestampRequest(split_note(view.head.checkpoint)[0])
        status, reply = _post(http, self.url, request.body, "application/timestamp-query")
        if status != 200:
            raise Unavailable(f"it answers with HTTP status {status}")
        return Sighting(self.id, view.head.size, request.answered(reply), "timestamp", reply)


def observers_of(policy: WitnessPolicy | None, timestamp_url: str | None) -> tuple[Observer, ...]:
    """Everyone whom a server is told to ask."""
    found: list[Observer] = [
        RemoteWitness(name, witness.key, _checked(witness.url, f"the URL of the witness {name}"))
        for name, witness in (policy.witnesses.items() if policy else ())
    ]
    if policy and not found:
        raise Invalid("the policy names no witness", "--witnesses")
    return (*found, Authority(_checked(timestamp_url, "--timestamp-url"))) if timestamp_url else tuple(found)


def _checked(url: str | None, field: str) -> str:
    with suppress(httpx.InvalidURL, UnicodeError):
        if url and (parsed := httpx.URL(url)).scheme in ("http", "https") and parsed.host:
            return url
    raise Invalid("must be an address that starts with https:// or http://", field)


def _post(http: httpx.Client, url: str, body: bytes, content_type: str = "text/plain") -> tuple[int, bytes]:
    deadline, answer = time.monotonic() + PATIENCE_SECONDS, b""
    headers = {"content-type": content_type, "accept-encoding": "identity"}
    try:
        with http.stream("POST", url, content=body, headers=headers, timeout=PATIENCE_SECONDS) as response:
            for chunk in response.iter_raw():
                answer += chunk
                if len(answer) > _MOST_BYTES or time.monotonic() > deadline:
                    raise Unavailable("its answer does not end")
            return response.status_code, answer
    except httpx.TimeoutException:
        raise Unavailable(f"it did not answer within {PATIENCE_SECONDS} seconds") from None
    except httpx.HTTPError as error:
        raise Unavailable(f"it cannot be reached ({type(error).__name__})") from None
