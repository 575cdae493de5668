"""Reading one object of a sheet, so that each refusal names its path and the near match."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager
from decimal import Decimal
from difflib import get_close_matches
from typing import Any, TypeVar

from sheets import limits
from sheets.engine.expressions.values import KINDS, clip
from sheets.errors import Invalid, did_you_mean, quoted
from sheets.text import lower, strip

Choice = TypeVar("Choice", bound=str)


@contextmanager
def located(path: str) -> Iterator[None]:
    """Give a path to the refusals that have none."""
    try:
        yield
    except Invalid as error:
        raise Invalid(error.cause, error.field or path) from None


def child_path(path: str, key: str) -> str:
    """The path of a key, safe to show on one line."""
    return f"{path}.{clip(key, 80) if key.isprintable() and key else quoted(key)}".removeprefix(".")


def near_miss(key: str, known: Collection[str]) -> str | None:
    """The known key that an unknown one is probably a slip for."""
    plain = {name.lower(): name for name in known}
    near = get_close_matches(lower(strip(key[:80])), plain, n=1, cutoff=0.8)
    return plain[near[0]] if near else None


def as_text(value: Any, path: str) -> str:
    """Text that is not blank."""
    if type(value) is not str:
        hint = "; put it in quotes" if type(value) in (int, Decimal, bool) else ""
        raise Invalid(f"must be text, not {KINDS[type(value)]}{hint}", path)
    if not strip(value):
        raise Invalid("must not be blank", path)
    return value


def as_identifier(value: Any, path: str, longest: int = limits.IDENTIFIER_CHARS) -> str:
    """Text that can stand in an entry for good."""
    if len(as_text(value, path)) > longest:
        raise Invalid(f"is {len(value):,} characters long; the limit is {longest:,}", path)
    limits.check_identifier(value, path)
    return str(value)


class Section:
    """An object with a closed set of keys."""

    def __init__(self, value: Any, path: str, keys: Collection[str] | None) -> None:
        if type(value) is not dict:
            raise Invalid(f"must be an object, not {KINDS[type(value)]}", path)
        self.fields: dict[str, Any] = value
        self.path = path
        for key in value:
            if keys is not None and key not in keys:
                hint = did_you_mean(key.lower(), keys) or f"; the keys here are {', '.join(keys)}"
                raise Invalid(f"unknown key {quoted(key)}{hint}", self.at(key))

    def __contains__(self, key: str) -> bool:
        return key in self.fields

    def at(self, key: str) -> str:
        """The path of a key."""
        return child_path(self.path, key)

    def required(self, key: str) -> Any:
        """The value of a key that must be there."""
        if key not in self.fields:
            raise Invalid("is required", self.at(key))
        return self.fields[key]

    def one_of(self, keys: Collection[str]) -> str:
        """The only one of these keys that is there."""
        found = [key for key in keys if key in self.fields]
        if len(found) != 1:
            raise Invalid(f"needs exactly one of {', '.join(keys)}; it has {' and '.join(found) or 'none'}", self.path)
        return found[0]

    def section(self, key: str, keys: Collection[str]) -> "Section":
        """A nested object; an empty one if the key is absent."""
        return Section(self.fields.get(key, {}), self.at(key), keys)

    def items(self, key: str) -> list[tuple[Any, str]]:
        """The items of a list with their paths; none if the key is absent."""
        value, path = self.fields.get(key, []), self.at(key)
        if type(value) is not list:
            raise Invalid(f"must be a list, not {KINDS[type(value)]}", path)
        return [(item, f"{path}[{index}]") for index, item in enumerate(value)]

    def text(self, key: str) -> str:
        """Required text."""
        return as_text(self.required(key), self.at(key))

    def prose(self, key: str) -> str | None:
        """Optional text, where null and blank mean none."""
        value = self.fields.get(key)
        return None if value is None or (type(value) is str and not strip(value)) else self.text(key)

    def flag(self, key: str) -> bool:
        """True or false; false if the key is absent."""
        value = self.fields.get(key, False)
        if type(value) is not bool:
            raise Invalid(f"must be true or false, not {KINDS[type(value)]}", self.at(key))
        return value

    def number(self, key: str) -> Decimal:
        """A required number that is not negative."""
        value = self.required(key)
        if type(value) not in (int, Decimal):
            raise Invalid(f"must be a number, not {KINDS[type(value)]}", self.at(key))
        if value < 0:
            raise Invalid("must not be negative", self.at(key))
        return Decimal(value)

    def whole(self, key: str, default: int, most: int, least: int = 1) -> int:
        """A whole number within bounds."""
        value = self.fields.get(key, default)
        if type(value) not in (int, Decimal) or not least <= value <= most or value != int(value):
            raise Invalid(f"must be a whole number from {least} to {most:,}", self.at(key))
        return int(value)

    def choice(self, key: str, choices: Collection[Choice], default: Choice | None = None) -> Choice:
        """One of a few words, in any case. It is required unless there is a default."""
        if default is not None and key not in self.fields:
            return default
        word = lower(strip(self.text(key)))
        for choice in choices:
            if choice == word:
                return choice
        raise Invalid(f"{quoted(word)} is not one of {', '.join(choices)}{did_you_mean(word, choices)}", self.at(key))
