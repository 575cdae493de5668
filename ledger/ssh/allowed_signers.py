"""OpenSSH's allowed-signers file (ssh-keygen(1), ALLOWED SIGNERS), which says who holds which key.

    <patterns for names> [<options>] <key type> <key> [<comment>]

A line for a certificate authority, or for other namespaces, vouches for no key here and is passed over.
"""

import re
from collections.abc import Iterable
from datetime import UTC, datetime
from fnmatch import fnmatchcase

import msgspec

from ledger.ssh.keys import load_key
from ledger.ssh.signatures import NAMESPACE
from sheets.errors import Invalid, quoted

_LINE = re.compile(r'("[^"]+"|[^\s"]+)\s+(?:((?:[^\s"]|"[^"]*")+)\s+)??((?:ssh|ecdsa|sk)-\S+\s.*)')
_OPTION = re.compile(r'([a-z-]+)(?:="([^"]*)")?(?:,|\Z)', re.IGNORECASE)
_TIME = re.compile(r"([0-9]{8}|[0-9]{12}|[0-9]{14})(Z|UTC)?", re.IGNORECASE)


class AllowedSigner(msgspec.Struct, frozen=True):
    """One line."""

    patterns: str
    key: str
    valid_after: datetime | None = None
    valid_before: datetime | None = None

    def names(self, names: Iterable[str]) -> bool:
        """Whether the line is about someone who has these names."""
        return _matches(self.patterns, list(names))

    def is_valid(self, moment: datetime) -> bool:
        """Whether the key was theirs to use then. Both bounds are inclusive, to the second."""
        moment = moment.replace(microsecond=0)
        return (self.valid_after or moment) <= moment <= (self.valid_before or moment)


def read_allowed_signers(text: str, source: str) -> list[AllowedSigner]:
    """The lines that pin a key. A line that cannot be read is refused, never skipped."""
    signers = []
    for number, line in enumerate(map(str.strip, text.split("\n")), 1):
        try:
            if line and not line.startswith("#") and (signer := _read_line(line)):
                signers.append(signer)
        except Invalid as error:
            raise Invalid(error.cause, f"{source}, line {number}") from None
    if not signers:
        raise Invalid(f"it pins no key for the namespace {NAMESPACE}", source)
    return signers


def _read_line(line: str) -> AllowedSigner | None:
    if not (found := _LINE.fullmatch(line)):
        raise Invalid("this is not an id or a name, then any options, then a key; put a name with a space in quotes")
    options = _read_options(found[2] or "")
    if "cert-authority" in options or not _matches(options.get("namespaces", "*"), [NAMESPACE]):
        return None
    after, before = (_read_time(options[name]) if name in options else None for name in ("valid-after", "valid-before"))
    return AllowedSigner(found[1].strip('"'), str(load_key(found[3])), after, before)


def _read_options(text: str) -> dict[str, str]:
    options: dict[str, str] = {}
    while text:
        found = _OPTION.match(text)
        name = found[1].lower() if found else ""
        known = ("cert-authority",) if found and found[2] is None else ("namespaces", "valid-after", "valid-before")
        if not found or name not in known or name in options:
            raise Invalid(f"{quoted(text)} is not an option; put a name with a space, or an option's value, in quotes")
        options[name], text = found[2], text[found.end() :]
    return options


def _read_time(text: str) -> datetime:
    """Without Z it is in this machine's time zone, as it is for OpenSSH."""
    found = _TIME.fullmatch(text)
    try:
        moment = datetime.fromisoformat(f"{found[1][:8]}T{found[1][8:].ljust(6, '0')}" if found else "")
        return moment.replace(tzinfo=UTC) if found and found[2] else moment.astimezone(UTC)
    except (ValueError, OverflowError, OSError):
        raise Invalid(f"{quoted(text)} is not a time like 20260131Z or 202601311200Z") from None


def _matches(patterns: str, names: list[str]) -> bool:
    """A list of patterns with `*` and `?`, in which a match for one that starts with `!` overrules the rest."""
    matched = [
        pattern
        for pattern in patterns.split(",")
        if any(fnmatchcase(name, pattern.removeprefix("!").replace("[", "[[]")) for name in names)
    ]
    return bool(matched) and not any(pattern.startswith("!") for pattern in matched)
