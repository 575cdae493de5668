"""Authors: the people whose work a run judges, whoever sent it. They count as its submitters.

A request names one by id or by alias. An entry holds ids alone, since an alias is personal data: it is the content of
an `AliasesSet`, and goes when its principal is erased.
"""

from collections.abc import Iterable, Sequence
from unicodedata import normalize

from ledger.domain.events import RunSubmitted
from ledger.domain.registry import Registry
from ledger.errors import Conflict, NotFound
from sheets import limits
from sheets.errors import Invalid, quoted


def plain_alias(alias: str) -> str:
    """An alias as it is kept and compared. Of `Name <address>`, as git writes an author, it is the address."""
    alias = alias.strip()
    if alias.endswith(">") and "<" in alias:
        alias = alias[alias.rindex("<") + 1 : -1].strip()
    return normalize("NFC", alias.lower())


def checked_aliases(registry: Registry, principal_id: str | None, given: Sequence[str]) -> tuple[str, ...]:
    """Aliases that will each name this principal and no other. They are content, so only the writer can ask."""
    if len(given) > limits.ALIASES:
        raise Invalid(f"a principal may have {limits.ALIASES} aliases, no more", "aliases")
    aliases = tuple(dict.fromkeys(map(plain_alias, given)))
    for alias in aliases:
        if not 0 < len(alias) <= limits.ALIAS_CHARS:
            raise Invalid(f"each must have 1 to {limits.ALIAS_CHARS} characters", "aliases")
        limits.check_identifier(alias, "aliases")
        holder = alias if alias in registry.principals else registry.alias_holders.get(alias)
        if holder not in (None, principal_id):
            raise Conflict(f"{quoted(alias)} already names {holder}", "aliases")
    return aliases


def find_authors(registry: Registry, named: Sequence[str], inherited: Iterable[str] = ()) -> tuple[str, ...]:
    """The ids of those who are named, and of the owner of any that is a service."""
    _check_count(named)
    found = dict.fromkeys(inherited)
    for name in named:
        alias = plain_alias(name)
        author = registry.principals.get(alias) or registry.principals.get(registry.alias_holders.get(alias, ""))
        if author is None:
            cause = f"{quoted(name)} is neither a principal's id nor an alias; an admin can give it to a person"
            raise Invalid(f"{cause} with `verdict user set WHO --alias`", "authors")
        found |= dict.fromkeys(filter(None, (author.id, author.owner)))
    return tuple(found)


def inherited_authors(old: RunSubmitted, new: RunSubmitted) -> tuple[str, ...]:
    """A run that supersedes one of the same reference is the same work, so sending it again sheds no author."""
    return old.authors if old.reference == new.reference else ()


def check_authors(registry: Registry, event: RunSubmitted) -> None:
    """Raise unless the run's authors were principals, and it has some where its sheet insists."""
    if not event.authors and registry.sheet_of(event).sheet.approval.require_authors:
        cause = f"sheet {event.sheet} sets approval.require_authors: name who did the work, by id or alias (--author)"
        raise Invalid(cause, "authors")
    _check_count(event.authors)
    for author in event.authors:
        try:
            owner = registry.principal(author, event.position).owner
        except NotFound as error:
            raise Invalid(error.cause, "authors") from None
        if owner and owner not in event.authors:
            raise Invalid(f"must include {owner}, who owns the service {author}", "authors")


def _check_count(authors: Sequence[str]) -> None:
    if len(authors) > limits.AUTHORS:
        raise Invalid(f"a run may have {limits.AUTHORS:,} authors, no more", "authors")
