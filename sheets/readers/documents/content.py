"""What a reader makes of a document."""

from typing import Any, NamedTuple

from sheets.errors import VerdictError
from sheets.readers.documents.uses import Place


class Content(NamedTuple):
    """`faults` are the parts that could not be read, and are left out. A file is refused if a rule would read one."""

    value: Any
    faults: dict[Place, VerdictError]
