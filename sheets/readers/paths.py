"""Paths of scanned files, which tools and people spell in many ways."""

import posixpath
import re
from collections.abc import Iterator, Sequence
from urllib.parse import unquote

from sheets.text import is_recent

_PLAIN = re.compile(r"[\w-][\w.-]*(?:/[\w-][\w.-]*){0,40}", re.ASCII)
"""Most paths: relative, with nothing to unquote or to normalise."""
_URL = re.compile(r"(?!file:)[a-z][a-z0-9+.-]+://", re.IGNORECASE)
_FILE_SCHEME = re.compile(r"^file:(//localhost(?=/)|//(?=/|[a-z]:))?", re.IGNORECASE)
_LINE_FRAGMENT = re.compile(r"#L\d+(-L?\d+)?$")
_DRIVE = re.compile(r"/?([A-Za-z]):(?=/)")


def path_of(uri: str) -> str:
    """The plain path that a URI reference names. A web address stays as it is."""
    if _PLAIN.fullmatch(uri) or _URL.match(uri):
        return uri
    return _normal(unquote(_LINE_FRAGMENT.sub(_unless_recent, _FILE_SCHEME.sub("", uri)), errors="backslashreplace"))


def is_absolute(path: str) -> bool:
    """Whether a path from `path_of` starts at a root."""
    return path.startswith("/") or bool(_DRIVE.match(path) or _URL.match(path))


class ScannedFiles:
    """The files that a user lists as scanned, looked up by the path that a tool gives."""

    def __init__(self, subjects: Sequence[str]) -> None:
        self._by_path: dict[str, set[str]] = {}
        self._by_tail: dict[str, set[str]] = {}
        for subject in subjects:
            for path in {_normal(subject), path_of(subject)}:
                self._by_path.setdefault(path, set()).add(subject)
                for tail in _tails(path):
                    self._by_tail.setdefault(tail, set()).add(subject)

    def meant_by(self, path: str) -> set[str]:
        """The listed subjects that may be this file: the same path, or the same below another root."""
        if path in self._by_path:
            return self._by_path[path]
        if is_absolute(path):
            return next((self._by_path[tail] for tail in _tails(path) if tail in self._by_path), set())
        return self._by_tail.get(path, set())


def _unless_recent(fragment: re.Match[str]) -> str:
    """Pythons disagree on which of the newer characters are digits."""
    return fragment[0] if any(map(is_recent, fragment[0])) else ""


def _normal(path: str) -> str:
    if not path or _URL.match(path):
        return path
    path = path.replace("\\", "/")
    if drive := _DRIVE.match(path):
        path = f"{drive[1].upper()}:{path[drive.end() :]}"
    # Before Python 3.11.5, a NUL ended the path here.
    return posixpath.normpath(path.replace("\0", "\\u0000"))


def _tails(path: str) -> Iterator[str]:
    """The path without its first folder, then without two, and so on. The depth is bounded to keep this linear."""
    parts = path.rsplit("/", 32)
    return ("/".join(parts[start:]) for start in range(1, len(parts)))
