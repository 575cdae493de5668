"""What the readers make of tools' reports. It stands apart from them, since most runs never load a reader."""

import msgspec

from sheets.outcomes import Gap, Reported


class FileReading(msgspec.Struct, frozen=True):
    """How one file was read: by which reader, why it is not whole, and which tools' scans in it ran to their end."""

    reader: str
    gap: Gap | None
    scanners: tuple[str, ...]


class Reading(msgspec.Struct, frozen=True):
    """What the reports that were sent together come to: an outcome for each pair, and why the run was blocked."""

    files: list[FileReading]
    outcomes: list[Reported]
    blocked: str | None = None
    elsewhere: frozenset[str] = frozenset()
    """The rules of other tools, which the list of scanned subjects says nothing about."""


NO_REPORTS = Reading([], [])
