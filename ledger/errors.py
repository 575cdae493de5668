"""Refusals that depend on who is asking or on what the ledger holds."""

from collections.abc import Iterable

from sheets.errors import VerdictError, did_you_mean, quoted


class Unauthenticated(VerdictError):
    """The caller has no working credential."""


class Forbidden(VerdictError):
    """The caller lacks a role, or separation of duties stands in the way."""


class Unsigned(Forbidden):
    """All that is lacking is the person's signature of this statement."""

    def __init__(self, cause: str, field: str | None = None, statement: str = "") -> None:
        super().__init__(cause, field)
        self.statement = statement


class NotFound(VerdictError):
    """There is no such thing, or none that the caller may see."""


class Conflict(VerdictError):
    """The request is sound, but not against what the ledger now holds."""


class Outdated(Exception):
    """A command was prepared against a registry that has changed since. Prepare it again."""


class Unread(Outdated):
    """A command's run is too long to fold under the write lock. Read it with `Ledger.read_ahead`, and try again."""

    def __init__(self, run_id: str) -> None:
        self.run_id = run_id


class Unavailable(VerdictError):
    """The ledger cannot answer now. A write may or may not have committed; its idempotency key settles that."""


class Unproven(VerdictError):
    """A signature, proof, digest or recomputation does not hold."""


def no_such_run(run_id: str) -> NotFound:
    """The one answer for a run that is absent or hidden."""
    return NotFound(f"there is no run {quoted(run_id)}")


def no_such_sheet(slug: str, known: Iterable[str] = ()) -> NotFound:
    """The same for a sheet, with a near match among those that the caller may know of."""
    return NotFound(f"there is no sheet {quoted(slug)}{did_you_mean(slug, known)}", "sheet")


def no_such_waiver(waiver_id: str) -> NotFound:
    """The same for a waiver."""
    return NotFound(f"there is no waiver {quoted(waiver_id)}")
