"""The operator's file of destinations. It holds secrets, so no message about it repeats a URL or a secret."""

from base64 import b64decode
from collections import Counter
from typing import Annotated, get_args

import msgspec

from ledger.domain.scopes import EVERY_SHEET, Scope, check_pattern
from projections.notices import NoticeType
from sheets.decoding import as_invalid
from sheets.documents import read_yaml
from sheets.errors import Invalid, quoted
from sheets.limits import check_identifier

_LEAST_SECRET_BYTES = 24
_NOT_EMPTY = msgspec.Meta(min_length=1)


class Destination(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """Where some sheets' notices go: a `webhook` with its `secret`, or an Apprise URL to `notify`."""

    name: Annotated[str, msgspec.Meta(min_length=1, max_length=100)]
    sheets: str | Annotated[tuple[str, ...], _NOT_EMPTY] = EVERY_SHEET
    events: NoticeType | Annotated[tuple[NoticeType, ...], _NOT_EMPTY] = get_args(NoticeType)
    webhook: str | None = None
    secret: str | tuple[str, ...] = ()
    notify: str | None = None

    def __repr__(self) -> str:
        return f"Destination({self.name!r})"

    @property
    def scope(self) -> Scope:
        """The sheets that it is told of."""
        return ",".join(_each(self.sheets))

    @property
    def types(self) -> tuple[str, ...]:
        """The types of notice that it takes."""
        return _each(self.events)

    def signing_keys(self) -> list[bytes]:
        """The keys that sign a webhook. There are two while a receiver moves from one to the other."""
        try:
            keys = [b64decode(secret.removeprefix("whsec_"), validate=True) for secret in _each(self.secret)]
        except ValueError:
            keys = []
        if not keys or min(map(len, keys)) < _LEAST_SECRET_BYTES:
            cause = f"a webhook needs a secret: whsec_ and then {_LEAST_SECRET_BYTES} or more random bytes in base64"
            raise Invalid(cause, self.name)
        return keys


class _File(msgspec.Struct, forbid_unknown_fields=True):
    destinations: tuple[Destination, ...]


def read_destinations(data: bytes) -> tuple[Destination, ...]:
    """Read the file, which is YAML or JSON."""
    try:
        destinations = msgspec.convert(read_yaml(data), _File).destinations
    except msgspec.ValidationError as error:
        raise as_invalid(error) from None
    for name, count in Counter(destination.name for destination in destinations).items():
        if count > 1:
            raise Invalid(f"two destinations are named {quoted(name)}, and each needs a position of its own")
    for destination in destinations:
        check_identifier(destination.name, "name")
        if (destination.webhook is None) == (destination.notify is None):
            raise Invalid("give either webhook or notify", destination.name)
        if destination.notify and destination.secret:
            raise Invalid("only a webhook takes a secret", destination.name)
        for pattern in _each(destination.sheets):
            check_pattern(pattern, destination.name)
    return destinations


def _each(given: str | tuple[str, ...]) -> tuple[str, ...]:
    return (given,) if isinstance(given, str) else given
