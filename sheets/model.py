"""A compiled sheet. It is stored at registration and is the authority from then on, so its form is permanent."""

from collections.abc import Iterator
from decimal import Decimal
from functools import cached_property
from typing import Literal

import msgspec

from sheets.scoring_versions import ScoringVersion, scoring_version

Tier = Literal["high", "mid", "low"]
Category = Literal["structure", "schema", "math", "evidence", "policy", "stack"]
Kind = Literal["schema", "expr", "math", "checklist", "reported"]


def gravest(tier: Tier, *others: Tier | None) -> Tier:
    """The highest of some tiers."""
    return "high" if tier == "high" or "high" in others else "mid" if tier == "mid" or "mid" in others else "low"


class Node(msgspec.Struct, frozen=True, array_like=True, cache_hash=True):
    """One node of an expression. `sheets.engine.expressions` lists the operations."""

    op: str
    text: str = ""
    args: tuple["Node", ...] = ()

    def walk(self) -> Iterator["Node"]:
        """This node and all below it, parents first."""
        waiting = [self]
        while waiting:
            node = waiting.pop()
            yield node
            waiting.extend(reversed(node.args))


class Bands(msgspec.Struct, frozen=True, omit_defaults=True):
    """The thresholds that turn the size of a miss into a tier. All are stored, so no default can move them."""

    tol_rel: Decimal
    low_rel: Decimal
    critical_rel: Decimal
    critical_abs: Decimal
    abs_floor_rel: Decimal
    tol_abs: Decimal | None = None
    max_abs: Decimal | None = None


class Math(msgspec.Struct, frozen=True, omit_defaults=True):
    """A math test: `formula` against a `calc` entry or a `claim`, or with no formula each entry against its own."""

    bands: Bands
    formula: Node | None = None
    calc: str | None = None
    claim: Node | None = None
    empty: Literal["fail", "not_applicable"] = "fail"
    monetary: bool | None = None
    currency: str | None = None


class Subcheck(msgspec.Struct, frozen=True, omit_defaults=True):
    """One part of a reported rule. A live one can only be run against a running target."""

    id: str
    live: bool = False


class Blocker(msgspec.Struct, frozen=True, omit_defaults=True):
    """When failures of a rule cap readiness."""

    when: Literal["any", "all", "marked"]
    subchecks: tuple[str, ...] = ()
    reason: str | None = None


class Rule(msgspec.Struct, frozen=True, kw_only=True, omit_defaults=True):
    """One declared rule. Its `schema` is canonical JSON text, which keeps every digit."""

    id: str
    label: str
    tier: Tier
    weight: int
    category: Category
    kind: Kind
    scope: Literal["subject", "run"] = "subject"
    subchecks: tuple[Subcheck, ...] = ()
    blocker: Blocker | None = None
    match: tuple[str, ...] = ()
    optional: bool = False
    tool: str | None = None
    description: str | None = None
    controls: tuple[str, ...] = ()
    when: Node | None = None
    expr: Node | None = None
    schema: str | None = None
    math: Math | None = None
    each: Node | None = None
    subject: Node | None = None
    empty: Literal["fail", "not_applicable"] = "fail"
    names: Literal["exact", "search"] = "exact"

    @property
    def trees(self) -> list[Node]:
        """All its expressions."""
        compared = (self.math.claim, self.math.formula) if self.math else ()
        return [tree for tree in (self.when, self.each, self.subject, self.expr, *compared) if tree]


class Approval(msgspec.Struct, frozen=True, omit_defaults=True):
    """Who has to agree before a run is honey."""

    quorum: int = 1
    allow_self: bool = False
    allow_relay: bool = False
    require_authors: bool = False
    require_signature: bool = False
    changes: int = 0
    """How many approvers must accept the next change of rules."""


class Sheet(msgspec.Struct, frozen=True, kw_only=True, omit_defaults=True, dict=True, eq=False, weakref=True):
    """One version of a rulebook. Sheets compare by identity, so that they are cheap keys for caches."""

    slug: str
    name: str
    version: str
    scoring_version: int
    """The version that compiled these rules, and that decides them."""
    headline: Literal["score", "readiness"]
    approval: Approval
    tool: str | None
    rules: tuple[Rule, ...]
    tables: dict[str, str] | None = None
    """By name, as canonical JSON text."""

    @cached_property
    def scoring(self) -> ScoringVersion:
        """How that version behaves."""
        return scoring_version(self.scoring_version)

    @cached_property
    def name_bytes(self) -> dict[str, int]:
        """How long each rule's id and label are together."""
        return {rule.id: len(rule.id.encode()) + len(rule.label.encode()) for rule in self.rules}

    @cached_property
    def most_name_bytes(self) -> int:
        """The longest of those."""
        return max(self.name_bytes.values(), default=0)

    @cached_property
    def by_id(self) -> dict[str, Rule]:
        """The rules by id, in sheet order."""
        return {rule.id: rule for rule in self.rules}

    @cached_property
    def checklist(self) -> list[Rule]:
        """The rules that a person settles."""
        return [rule for rule in self.rules if rule.kind == "checklist"]

    @cached_property
    def reads_today(self) -> bool:
        """Whether an outcome can depend on the date of submission."""
        nodes = (node for rule in self.rules for tree in rule.trees for node in tree.walk())
        return any((node.op, node.text) == ("call", "today") for node in nodes)

    @cached_property
    def version_key(self) -> tuple[int, ...]:
        """The version as (major, minor, patch)."""
        return tuple(map(int, self.version.split(".")))

    @property
    def ruleset(self) -> tuple[str, tuple[int, ...]]:
        """Slug and major.minor: versions that share it decide and score alike."""
        return self.slug, self.version_key[:2]


def dump_sheet(sheet: Sheet) -> bytes:
    """The stored form of a compiled sheet."""
    return msgspec.json.encode(sheet)


def load_sheet(data: bytes) -> Sheet:
    """Read what `dump_sheet` wrote."""
    return msgspec.json.decode(data, type=Sheet)
