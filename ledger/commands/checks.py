"""What several commands ask of their input."""

import os

from sheets import limits
from sheets.errors import Invalid


def optional_reason(reason: str | None, field: str = "reason") -> str | None:
    """A reason exactly as it was given. A blank one is none."""
    if reason is not None and len(reason) > limits.REASON_CHARS:
        raise Invalid(f"is {len(reason):,} characters long; the limit is {limits.REASON_CHARS:,}", field)
    return reason if reason and not reason.isspace() else None


def required_reason(reason: str | None, field: str = "reason") -> str:
    """A reason that is not blank."""
    if given := optional_reason(reason, field):
        return given
    raise Invalid("must say why", field)


def new_id(prefix: str) -> str:
    """An id for a principal, token or hold."""
    return f"{prefix}_{os.urandom(8).hex()}"
