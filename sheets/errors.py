"""Refusals of bad input. Anything else that is raised is a bug."""

from collections.abc import Iterable
from difflib import get_close_matches


class VerdictError(Exception):
    """The root of every error that is shown to a user: a cause, and the field that it is about."""

    def __init__(self, cause: str, field: str | None = None) -> None:
        super().__init__(cause, field)
        self.cause = cause
        self.field = field

    def __str__(self) -> str:
        return f"{self.field}: {self.cause}" if self.field else self.cause


class Unreadable(VerdictError):
    """The bytes are not in the format that they should be in."""


class Invalid(VerdictError):
    """The input was read, and what it says is not allowed."""


class TooLarge(VerdictError):
    """The input is past a size limit."""


class Unsupported(VerdictError):
    """This release, or this machine, cannot do what a record asks. That says nothing against the record."""


def quoted(text: str) -> str:
    """A user's text, short and inert enough to stand in a one-line message."""
    return repr(text if len(text) <= 80 else text[:79] + "…")


def did_you_mean(word: str, known: Iterable[str]) -> str:
    """The tail of a message that names the near match, or nothing."""
    near = get_close_matches(word[:80], [name for name in known if len(name) <= 80], n=1)
    return f"; did you mean {quoted(near[0])}?" if near else ""
