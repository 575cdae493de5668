"""HTTP for the client: retries that are safe, and problem documents turned back into errors."""

import os
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, TypeVar

import httpx
import msgspec

from api.schemas import STATUSES, Problem
from ledger.errors import Unavailable
from sheets.errors import Invalid, VerdictError

T = TypeVar("T")

Query = Mapping[str, str | int | bool | Sequence[str] | None]

_ERRORS = {status: error for error, status in STATUSES.items() if status != 500}
_PASSING = (502, 503, 504)


class Transport:
    """A connection to one server. A request that gets no clear answer is sent again, for up to `patience` seconds."""

    def __init__(self, url: str, token: str, patience: float) -> None:
        if not (token.isascii() and token.isprintable() and token.strip()):
            raise Invalid("is not a token", "token")
        if not url.startswith(("http://", "https://")):
            raise Invalid("must start with http:// or https://", "url")
        self.url = url.rstrip("/")
        self.patience = patience
        try:
            # Loading the trusted certificates takes longer than most commands do, and plain HTTP has no use for them.
            self._http = httpx.Client(
                base_url=url,
                headers={"authorization": f"Bearer {token.strip()}"},
                timeout=httpx.Timeout(300, connect=5),
                verify=url.startswith("https://"),
            )
        except httpx.InvalidURL as error:
            raise Invalid(str(error), "url") from None

    def close(self) -> None:
        """Close the connections."""
        self._http.close()

    def get(self, shape: type[T], path: str, query: Query | None = None) -> T:
        """Read a struct."""
        return _decode(self.send("GET", path, query), shape)

    def write(self, shape: type[T], method: str, path: str, key: str | None = None, **body: Any) -> T:
        """Write, under one idempotency key for every try. Keys that grow with time are the cheapest to store."""
        headers = {"idempotency-key": key or f"{time.time_ns():x}-{os.urandom(8).hex()}"}
        return _decode(self.send(method, path, headers=headers, **body), shape)

    def send(
        self, method: str, path: str, query: Query | None = None, *, stream: bool = False, **more: Any
    ) -> httpx.Response:
        """Send a request until it gets an answer. A refusal is raised as the error that the server raised."""
        deadline, pause = time.monotonic() + self.patience, 0.05
        parameters = {name: value for name, value in (query or {}).items() if value is not None}
        while True:
            try:
                response = self._http.send(
                    self._http.build_request(method, path, params=parameters, **more), stream=stream
                )
                if response.is_success:
                    return response
                response.read()
                error = _refusal(response)
                if response.status_code not in _PASSING:
                    raise error
                wait = response.headers.get("retry-after", "")
                pause = max(pause, min(int(wait), 30)) if wait.isdecimal() else pause
            except httpx.InvalidURL as fault:
                raise Invalid(str(fault)) from None
            except httpx.TransportError as fault:
                error = Unavailable(
                    f"no answer from {self._http.base_url.netloc.decode()}: {fault or type(fault).__name__}"
                )
            if time.monotonic() + pause > deadline:
                raise error
            time.sleep(pause)
            pause = min(pause * 2, 2)

    @contextmanager
    def stream(self, path: str, query: Query | None = None, **more: Any) -> Iterator[httpx.Response]:
        """Read an answer bit by bit. If it is cut short, that is raised."""
        response = self.send("GET", path, query, stream=True, **more)
        try:
            yield response
        except httpx.TransportError:
            raise Unavailable("the answer was cut short") from None
        finally:
            response.close()


def _decode(response: httpx.Response, shape: type[T]) -> T:
    try:
        return msgspec.json.decode(response.content, type=shape)
    except msgspec.DecodeError:
        raise VerdictError(f"{response.url.host} did not answer as a ledger does") from None


def error_of(problem: Problem) -> VerdictError:
    """The error that a problem document stands for."""
    cause = problem.detail.removeprefix(f"{problem.field}: ")
    return _ERRORS.get(problem.status, VerdictError)(cause, problem.field)


def _refusal(response: httpx.Response) -> VerdictError:
    try:
        return error_of(msgspec.json.decode(response.content, type=Problem))
    except msgspec.DecodeError:
        kind = Unavailable if response.status_code in _PASSING else VerdictError
        return kind(f"{response.url.host} answered {response.status_code} {response.reason_phrase}")
