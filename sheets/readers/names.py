"""The names of readers, such as `sarif/2`: a format, and a version that the run's scoring version fixes."""

from sheets.errors import Invalid, Unsupported, quoted
from sheets.scoring_versions import NEWEST, ScoringVersion, scoring_version

MODULES = {"sarif": "sarif", "junit": "junit", "xccdf": "xccdf", "table": "table", "geo-report": "geo"}
UNNAMED = "(unnamed)"
UNLISTED = "(tests that are not listed)"
"""With `UNNAMED`, the subjects that stand for no test in particular."""


def reader_name(form: str, scoring: ScoringVersion) -> str:
    """The reader of a format under a scoring version."""
    return f"{form}/{scoring.reader_version}"


def format_of(reader: str) -> str:
    """The format that a reader reads."""
    form = reader.partition("/")[0]
    if form not in MODULES or all(reader != reader_name(form, scoring_version(n + 1)) for n in range(NEWEST)):
        raise Unsupported(f"the reader {quoted(reader)} needs a newer release")
    return form


def check_reader(reader: str, scoring: ScoringVersion) -> None:
    """Raise unless this reader goes with this scoring version."""
    if reader != reader_name(format_of(reader), scoring):
        raise Invalid(f"{reader} does not read for scoring version {scoring.number}", "reader")
