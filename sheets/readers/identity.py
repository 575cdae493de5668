"""What tells one result from another in the same file, and stays the same from one build to the next."""

import posixpath
import re
from collections import Counter
from collections.abc import Sequence

from sheets.outcomes import digest
from sheets.readers.paths import is_absolute
from sheets.readers.records import Record

_PLACE = re.compile(r"\b(?:lines?|columns?|col|row) \d+(?:-\d+)?", re.ASCII | re.IGNORECASE)
_AFTER_FILE = re.compile(r"\A(?::[0-9]+){1,2}")
_SPACE = re.compile(r"\s+", re.ASCII)


def by_content(path: str, message: str, snippet: str) -> str:
    """For a result with no fingerprint: the flagged code and the message, less line numbers and the file's folder."""
    if (name := path.rpartition("/")[2]) and name in message:
        start, *rest = message.replace(path, name).split(name)
        message = name.join([start, *(_AFTER_FILE.sub("", piece) for piece in rest)])
    return digest(_PLACE.sub("", message), snippet and _SPACE.sub("", snippet))


def bandit_statement(context: str, start: int) -> str:
    """The whole of a statement, of which Bandit's own snippet has only the line at `start` in the context.

    The context is two lines longer than the statement, unless the file ends first. A line that is indented further may
    therefore still belong to it.
    """
    lines = context.removesuffix("\n").split("\n")
    end = start + max(1, len(lines) - 2)
    if end < len(lines) and lines[end].strip(" \t\r") and _indent(lines[end]) > _indent(lines[start]):
        end += 1
    return "\n".join(lines[start:end])


def _indent(line: str) -> int:
    return len(line) - len(line.lstrip(" \t"))


def within_run(tool_id: str, subject: str, record: Record) -> str:
    """For a rule whose one outcome takes every subject, so that only the identity can say where a result was."""
    movable = record.identity and is_absolute(subject)
    return digest(tool_id, posixpath.basename(subject) if movable else subject, record.identity)


def occurrences(records: Sequence[Record]) -> list[str]:
    """The identity of each failure, sorted. What two reports both say is one occurrence."""
    failures = [record for record in records if record.status == "fail"]
    if len(failures) == 1:
        return [failures[0].identity]
    most: dict[str, int] = {}
    for (identity, _), count in Counter((r.identity, r.report) for r in failures).items():
        most[identity] = max(most.get(identity, 0), count)
    return sorted(Counter(most).elements())
