"""Reading requests: the body within its limit, query parameters strictly, and multipart forms."""

import asyncio
import re
import time
from functools import cache
from io import BytesIO
from typing import Any, TypeVar, cast
from urllib.parse import parse_qsl

import msgspec
from litestar.exceptions import HTTPException
from msgspec.inspect import ListType, type_info
from multipart import MultipartError, MultipartSegment, PushMultipartParser, parse_options_header

from api.http.connections import LOOK_SECONDS, Connection
from api.service.capacity import SMALL_BYTES, Share
from ledger.commands.drafts import File
from ledger.errors import Unauthenticated
from sheets import limits
from sheets.decoding import as_invalid
from sheets.errors import Invalid, TooLarge, Unreadable

T = TypeVar("T")

Headers = dict[bytes, bytes]

_BODY_LIMIT = f"the request body is over the limit of {limits.BODY_BYTES // 2**20} MB"
_STRETCH_BYTES = 64 * 1024
_KEY = re.compile(rb"[\x20-\x7e]{1,255}")


async def read_body(headers: Headers, receive: Any, share: Share, connection: Connection) -> bytes:
    """Read a whole body within the node's room for bodies. One over the limit is refused before it is read."""
    if int(headers.get(b"content-length", 0)) > limits.BODY_BYTES:
        raise TooLarge(_BODY_LIMIT)
    body, held, pace = BytesIO(), 0, _Pace(share, connection)
    while True:
        message = await pace.next(receive)
        if message["type"] != "http.request":
            raise Unreadable("the request was cut short")
        if b"content-length" not in headers:
            connection.expect(2 * len(message["body"]))  # Chunks come with their framing.
        body.write(message["body"])
        if body.tell() > limits.BODY_BYTES:
            raise TooLarge(_BODY_LIMIT)
        if body.tell() > SMALL_BYTES:
            await share.hold_body(body.tell() - held)
            held = body.tell()
        if not message.get("more_body"):
            return body.getvalue()


class _Pace:
    """Counts the seconds that a client takes over each stretch of a body, so that a trickle is a stall too."""

    def __init__(self, share: Share, connection: Connection) -> None:
        self._patience, self._connection = share.capacity.patience, connection
        self._task = cast("asyncio.Task[Any]", asyncio.current_task())
        self._seconds, self._bytes, self._counted = 0.0, 0, 0.0
        self._stalled = False

    async def next(self, receive: Any) -> Any:
        self._counted = time.monotonic()
        self._connection.check_body(self._check)
        try:
            message = await receive()
        except asyncio.CancelledError:
            if not self._stalled or self._task.uncancel():
                raise
            cause = f"the request body stalled: less than {_STRETCH_BYTES // 1024} KB came in {self._patience():.0f} s"
            raise HTTPException(cause, status_code=408, headers={"connection": "close"}) from None
        finally:
            self._connection.check_body(None)
        self._count()
        self._bytes += len(message.get("body", b""))
        if self._bytes >= _STRETCH_BYTES:
            self._seconds, self._bytes = 0.0, 0
        return message

    def _check(self) -> None:
        self._count()
        if self._seconds >= self._patience():
            self._stalled = True
            self._task.cancel()

    def _count(self) -> None:
        """A longer gap than between two looks was the server's, and is not held against the client."""
        before, self._counted = self._counted, time.monotonic()
        self._seconds += min(self._counted - before, LOOK_SECONDS)


def bearer_token(headers: Headers) -> str:
    """The secret in `Authorization: Bearer`."""
    scheme, _, secret = headers.get(b"authorization", b"").partition(b" ")
    if scheme.lower() != b"bearer":
        raise Unauthenticated("send a token as `Authorization: Bearer TOKEN`")
    return secret.strip().decode("latin-1")


def idempotency_key(headers: Headers) -> str | None:
    """The request's `Idempotency-Key`, if it has one."""
    key = headers.get(b"idempotency-key")
    if key is not None and not _KEY.fullmatch(key):
        raise Invalid("must be 1 to 255 printable ASCII characters", "Idempotency-Key")
    return None if key is None else key.decode()


def parse_query(query: bytes, shape: type[T]) -> T:
    """Query parameters as a struct. Only a list's may repeat, and none be unknown: no filter is dropped silently."""
    values: dict[str, Any] = {}
    try:
        pairs = parse_qsl(query.decode(), keep_blank_values=True, errors="strict", max_num_fields=100)
    except ValueError:
        raise Unreadable("the query is not UTF-8, or has too many parameters") from None
    for name, value in pairs:
        if name in _lists(shape):  # type: ignore[arg-type]
            values.setdefault(name, []).append(value)
        elif name in values:
            raise Invalid("is given twice", name[:80])
        else:
            values[name] = value
    return convert(values, shape)


@cache
def _lists(shape: type) -> set[str]:
    fields = getattr(type_info(shape), "fields", ())
    return {field.encode_name for field in fields if isinstance(getattr(field.type, "type", field.type), ListType)}


def convert(values: object, shape: type[T]) -> T:
    """A query or a form's fields as a struct."""
    try:
        return msgspec.convert(values, shape, strict=False)
    except msgspec.ValidationError as error:
        raise as_invalid(error) from None


def whole_number(text: str, field: str) -> int:
    """A number that a user gave."""
    if not re.fullmatch("[0-9]{1,15}", text):
        raise Invalid("must be a whole number", field)
    return int(text)


def parse_form(headers: Headers, body: bytes) -> list[tuple[str, File]] | None:
    """The parts of a multipart body with their names, or None for any other body."""
    content_type = headers.get(b"content-type", b"")
    if content_type[:10].lower() != b"multipart/":
        return None
    boundary = parse_options_header(content_type.decode("latin-1"))[1].get("boundary", "")
    parts: list[tuple[MultipartSegment, bytearray]] = []
    try:
        with PushMultipartParser(
            boundary, len(body), max_segment_count=limits.REPORTS + 2 * limits.ATTACHMENTS
        ) as parser:
            for piece in parser.parse(body):
                if isinstance(piece, MultipartSegment):
                    parts.append((piece, bytearray()))
                elif piece:
                    parts[-1][1].extend(piece)
    except MultipartError as error:
        raise Unreadable(f"the multipart body cannot be read: {error}") from None
    return [(part.name or "", File(part.filename or "", bytes(data))) for part, data in parts]


def parts_by_name(form: list[tuple[str, File]], *names: str) -> dict[str, list[File]]:
    """The parts of each name. Any other part is refused."""
    parts: dict[str, list[File]] = {name: [] for name in names}
    for name, file in form:
        if name not in parts:
            raise Invalid(f"is not a known part; they are {', '.join(names[:-1])} and {names[-1]}", name[:80])
        parts[name].append(file)
    return parts
