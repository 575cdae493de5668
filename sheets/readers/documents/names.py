"""The names of a run's documents, of their readers such as `xlsx/2`, and of the parts that store them."""

import re
from collections.abc import Collection

from sheets import limits
from sheets.engine.expressions.syntax import CONSTANTS, KEYWORDS
from sheets.errors import Invalid, Unsupported, quoted
from sheets.scoring_versions import NEWEST, scoring_version

FORMATS = ("json", "yaml", "text", "xml", "csv", "xlsx")
NAME = re.compile("[A-Za-z_][A-Za-z0-9_]{0,63}")
UNNAMED = ""
"""The name of the one document that rules read without a prefix."""


def format_of(reader: str) -> str:
    """The format that a reader of documents reads."""
    form, _, version = reader.partition("/")
    known = (scoring for scoring in map(scoring_version, range(1, NEWEST + 1)) if scoring.reads_documents)
    if form not in FORMATS or all(version != str(scoring.reader_version) for scoring in known):
        raise Unsupported(f"the reader {quoted(reader)} needs a newer release")
    return form


def check_names(names: Collection[str]) -> None:
    """Refuse a name that no rule could write."""
    if len(names) > limits.DOCUMENTS:
        raise Invalid(f"a run may have {limits.DOCUMENTS} documents, no more", "document")
    for name in names:
        if name != UNNAMED and (not NAME.fullmatch(name) or name in KEYWORDS or name in CONSTANTS):
            cause = "a name is up to 64 letters, digits and _, starts with a letter, and is no word of the language"
            raise Invalid(f"{quoted(name)} cannot name a document: {cause}", "document")


def parts_of(names: Collection[str]) -> dict[str, str]:
    """The part that stores each document: `document` for the unnamed one, then `document.1` and so on."""
    named = (name for name in names if name != UNNAMED)
    first = {UNNAMED: "document"} if UNNAMED in names else {}
    return first | {name: f"document.{number}" for number, name in enumerate(named, 1)}
