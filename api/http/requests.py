"""Reading requests: the body within its limit, query parameters strictly, and multipart forms."""

import asyncio
import re
from io import BytesIO
from typing import Any, TypeVar
from urllib.parse import parse_qsl

import msgspec
from multipart import MultipartError, MultipartSegment, PushMultipartParser, parse_options_header

from ledger.commands.drafts import File
from ledger.errors import Unauthenticated, Unavailable
from sheets import limits
from sheets.decoding import as_invalid
from sheets.errors import Invalid, TooLarge, Unreadable

T = TypeVar("T")

Headers = dict[bytes, bytes]

_BODY_LIMIT = f"the request body is over the limit of {limits.BODY_BYTES // 2**20} MB"
_SMALL_BYTES = 2**20
_LARGE_BYTES = 4 * 2**20
_KEY = re.compile(rb"[\x20-\x7e]{1,255}")


class BodyBudget:
    """Bounds the bytes of request bodies that one process holds at once. Small bodies are always let in.

    Large ones also take turns once they are read, since decoded JSON can be 35 times the size of its text.
    """

    def __init__(self, most: int = 3 * limits.BODY_BYTES) -> None:
        self._left = most
        self._turn = asyncio.Lock()

    async def read(self, headers: Headers, receive: Any) -> bytes:
        """Read a whole body, to be given back with `release`. One over the limit is refused before it is read."""
        if int(headers.get(b"content-length", 0)) > limits.BODY_BYTES:
            raise TooLarge(_BODY_LIMIT)
        body = BytesIO()
        try:
            while True:
                message = await receive()
                if message["type"] != "http.request":
                    raise Unreadable("the request was cut short")
                self._left -= len(message["body"])
                if not message.get("more_body") and not body.tell() and len(message["body"]) <= _SMALL_BYTES:
                    return bytes(message["body"])
                body.write(message["body"])
                if body.tell() > limits.BODY_BYTES:
                    raise TooLarge(_BODY_LIMIT)
                if self._left < 0 and body.tell() > _SMALL_BYTES:
                    raise Unavailable("too many large requests are being handled")
                if not message.get("more_body"):
                    if body.tell() > _LARGE_BYTES:
                        await self._turn.acquire()
                    return body.getvalue()
        except BaseException:
            self._left += body.tell()
            raise

    def release(self, body: bytes) -> None:
        """Give back what a body took."""
        self._left += len(body)
        if len(body) > _LARGE_BYTES:
            self._turn.release()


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
    """Query parameters as a struct. An unknown or repeated one is refused: a filter must not be dropped silently."""
    values: dict[str, str] = {}
    try:
        pairs = parse_qsl(query.decode(), keep_blank_values=True, errors="strict", max_num_fields=100)
    except ValueError:
        raise Unreadable("the query is not UTF-8, or has too many parameters") from None
    for name, value in pairs:
        if name in values:
            raise Invalid("is given twice", name[:80])
        values[name] = value
    return convert(values, shape)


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
        with PushMultipartParser(boundary, len(body), max_segment_count=2 * limits.ATTACHMENTS) as parser:
            for piece in parser.parse(body):
                if isinstance(piece, MultipartSegment):
                    parts.append((piece, bytearray()))
                elif piece:
                    parts[-1][1].extend(piece)
    except MultipartError as error:
        raise Unreadable(f"the multipart body cannot be read: {error}") from None
    return [(part.name or "", File(part.filename or "", bytes(data))) for part, data in parts]


class Intake:
    """What one request has taken of the budget, until it is answered."""

    def __init__(self, budget: BodyBudget) -> None:
        self._budget, self._body = budget, b""

    async def read(self, headers: Headers, receive: Any) -> bytes:
        """Read the whole body."""
        self._body = await self._budget.read(headers, receive)
        return self._body

    def close(self) -> None:
        """Give everything back."""
        self._budget.release(self._body)
