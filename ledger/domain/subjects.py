"""The path in a finding's subject."""

import re

ABSOLUTE = re.compile(r"(?:[A-Z]:)?/")


def split_subject(subject: str) -> tuple[str, str]:
    """What stands before the path, which under a `match` rule is the tool's id, and the path."""
    tool_id, colon, path = subject.partition(": ")
    return (tool_id + colon, path) if colon else ("", subject)


def portable(subject: str) -> str:
    """What is left of a subject in any checkout folder: of an absolute path, only the file's name."""
    if subject[:1] != "/" and ":/" not in subject and ": /" not in subject:
        return subject
    head, path = split_subject(subject)
    return f"{head}/{path.rpartition('/')[2]}" if ABSOLUTE.match(path) else subject
