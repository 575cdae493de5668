"""Scopes: the sheets that a role reaches. A user writes a role as `ROLE`, for every sheet, or as `ROLE:PATTERN`."""

import re
from collections.abc import Iterable, Mapping
from fnmatch import fnmatchcase
from functools import lru_cache
from typing import get_args

from ledger.domain.events import Role
from sheets.errors import Invalid, did_you_mean, quoted

Scope = str
"""Patterns over slugs, joined by commas. In a pattern `*` stands for any characters and `?` for one."""
EVERY_SHEET: Scope = "*"
MOST_PATTERNS = 100

Roles = tuple[Role, ...]
ROLES: Roles = get_args(Role)
_PATTERN = re.compile(r"[A-Za-z0-9_.*?-]{1,100}")


@lru_cache(16_384)
def covers(scope: Scope, slug: str) -> bool:
    """Whether a sheet is in a scope. Letter case counts, as it does in slugs."""
    return any(fnmatchcase(slug, pattern) for pattern in scope.split(","))


def check_pattern(pattern: str, field: str) -> None:
    """Raise unless this could match slugs."""
    if not _PATTERN.fullmatch(pattern):
        cause = "is not a pattern: write up to 100 letters, digits, '_', '-' and '.', with '*' or '?' as wildcards"
        raise Invalid(f"{quoted(pattern)} {cause}", field)


def check_scoped(pattern: str, roles: Roles) -> None:
    """Raise unless these roles can be held over a pattern."""
    check_pattern(pattern, "roles")
    if "admin" in roles:
        raise Invalid("admin takes no pattern: an admin grants roles, and so could grant itself any sheet", "roles")


def read_grants(grants: Iterable[str]) -> tuple[Roles, dict[str, Roles]]:
    """From roles as a user writes them, those for every sheet, and the others by pattern."""
    found: dict[str, dict[Role, None]] = {}
    for grant in grants:
        role, colon, pattern = grant.partition(":")
        if role not in ROLES:
            hint = did_you_mean(role.lower(), ROLES) or f"; they are {', '.join(ROLES)}"
            raise Invalid(f"there is no role {quoted(role)}{hint}", "roles")
        if colon:
            check_scoped(pattern, (role,))
        found.setdefault(pattern if pattern.strip("*") else EVERY_SHEET, {})[role] = None
    plain = tuple(found.pop(EVERY_SHEET, ()))
    if len(found) > MOST_PATTERNS:
        raise Invalid(f"a principal may have {MOST_PATTERNS} patterns, no more", "roles")
    return plain, {pattern: tuple(roles) for pattern, roles in found.items()}


def write_grants(plain: Roles, scoped: Mapping[str, Roles]) -> list[str]:
    """The roles as a user writes them."""
    return [*plain, *(f"{role}:{pattern}" for pattern, roles in scoped.items() for role in roles)]
