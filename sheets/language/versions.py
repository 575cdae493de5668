"""What changed between two versions of a sheet, and which bump that needs."""

from collections.abc import Iterator
from typing import Any, Literal, NamedTuple, get_args

import msgspec

from sheets.decoding import encode_json
from sheets.engine.expressions.printing import render
from sheets.engine.expressions.syntax import calc_key
from sheets.engine.expressions.values import clip
from sheets.errors import Invalid
from sheets.language.dependencies import calcs_in, meaning, sheet_formulas, tables_in
from sheets.language.parsing import read_fields
from sheets.language.shapes import without_prose
from sheets.language.wording import describe
from sheets.model import Node, Rule, Sheet

Bump = Literal["none", "patch", "minor", "major"]

_SHEET_BUMPS: dict[str, Bump] = {
    "slug": "major",
    "name": "patch",
    "headline": "minor",
    "tool": "minor",
    "approval": "minor",
}
_COMPILED = {*_SHEET_BUMPS, "version", "eval_spec", "audit_checks"}
_PROSE = ("label", "description", "controls", "blocker.reason")


class Change(msgspec.Struct, frozen=True):
    """One difference. `before` or `after` is None where that side has nothing."""

    path: str
    before: str | None
    after: str | None
    bump: Bump


class SheetDiff(msgspec.Struct, frozen=True):
    """Every difference between two sheets but the version, and the largest bump that one needs."""

    changes: list[Change]
    bump: Bump


class _Difference(NamedTuple):
    key: str
    before: Any
    after: Any


def diff(old: Sheet, new: Sheet, sources: tuple[bytes, bytes] | None = None) -> SheetDiff:
    """Compare two sheets. Their own prose and examples are not compiled, so only their `sources` show those."""
    changes = [
        _change("", found, bump)
        for key, bump in _SHEET_BUMPS.items()
        for found in _differences(key, getattr(old, key), getattr(new, key))
    ]
    if sources:
        changes += _prose_changes(*(read_fields(source, bounded=False) for source in sources))
    for name in sorted(_moved_tables(old, new)):
        sides = ((sheet.tables or {}).get(name) for sheet in (old, new))
        changes.append(_change("", _Difference(f"tables[{name}]", *sides), "minor"))
    for rule_id in old.by_id | new.by_id:
        before, after = old.by_id.get(rule_id), new.by_id.get(rule_id)
        if before and after:
            changes += _rule_changes(before, after)
        else:
            sides = (describe(rule) if rule else None for rule in (before, after))
            changes.append(_change("", _Difference(f"rules[{rule_id}]", *sides), "minor"))
    kept = [[name for name in one.by_id if name in other.by_id] for one, other in ((old, new), (new, old))]
    if kept[0] != kept[1]:
        changes.append(_change("", _Difference("rule order", *map(tuple, kept)), "minor"))
    bumps: list[Bump] = ["none", *(change.bump for change in changes)]
    return SheetDiff(changes, max(bumps, key=get_args(Bump).index))


def check_compatible(existing: Sheet, new: Sheet) -> None:
    """Refuse a sheet that shares a major.minor with an existing one and differs from it in more than prose."""
    if existing.ruleset != new.ruleset:
        return
    found = diff(existing, new)
    if found.bump in ("none", "patch"):
        return
    first, *others = (change for change in found.changes if change.bump != "patch")
    before, after = (clip(" ".join((text or "nothing").split()), 120) for text in (first.before, first.after))
    major, minor = new.version_key[:2]
    needed = f"{major}.{minor + 1}.0" if found.bump == "minor" else f"{major + 1}.0.0"
    raise Invalid(
        f"{new.version} must decide and score as {existing.version} does, but {clip(first.path, 120)} changes from "
        f"{before} to {after}{f' (and {len(others):,} more)' if others else ''}; "
        f"that needs a {found.bump} bump, such as {needed}",
        "version",
    )


def unchanged_rules(old: Sheet, new: Sheet) -> set[str]:
    """The ids of the rules that differ in prose at most, and so does everything that they depend on."""
    if old is new:
        return set(new.by_id)
    if old.scoring_version != new.scoring_version:
        return set()
    tables = _moved_tables(old, new)
    moved = _moved_calculations(old, new, tables)
    same_claims = _claims(old) == _claims(new)
    return {
        rule.id
        for rule in new.rules
        if (before := old.by_id.get(rule.id))
        and all(change.bump == "patch" for change in _rule_changes(before, rule))
        and moved.isdisjoint(calcs_in(*rule.trees))
        and tables.isdisjoint(tables_in(*rule.trees))
        and (rule.kind != "reported" or old.tool == new.tool)
        and (not rule.match or same_claims)
    }


def _prose_changes(old: dict[str, Any], new: dict[str, Any]) -> Iterator[Change]:
    for key in old | new:
        sides = old.get(key), new.get(key)
        if key not in _COMPILED and sides[0] != sides[1]:
            texts = (side if side is None or type(side) is str else encode_json(side).decode() for side in sides)
            yield _change("", _Difference(key, *texts), "patch")


def _moved_tables(old: Sheet, new: Sheet) -> set[str]:
    return {name for name, _ in (old.tables or {}).items() ^ (new.tables or {}).items()}


def _moved_calculations(old: Sheet, new: Sheet, tables: set[str]) -> set[str]:
    before, after = sheet_formulas(old.rules), sheet_formulas(new.rules)
    moved = before.keys() ^ after.keys()
    for key, formula in after.items():
        rests_on_a_change = calcs_in(formula) & moved or tables_in(formula) & tables
        if key in before and (meaning(before[key]) != meaning(formula) or rests_on_a_change):
            moved.add(key)
    return moved


def _claims(sheet: Sheet) -> list[tuple[str, tuple[str, ...], str | None]]:
    """What settles which of a tool's records a `match` rule receives."""
    return [(rule.id, rule.match, rule.tool) for rule in sheet.rules if rule.kind == "reported"]


def _rule_changes(old: Rule, new: Rule) -> list[Change]:
    if old == new:
        return []
    changes = []
    for found in _differences("", old, new):
        key, before, after = found
        if key in _PROSE:
            alike = key != "label" or new.kind != "checklist"
        elif before is None or after is None:
            alike = False
        elif isinstance(before, Node):
            alike = meaning(before) == meaning(after)
        else:
            spelling = {"schema": without_prose, "math.calc": calc_key}.get(key)
            alike = spelling is not None and spelling(before) == spelling(after)
        changes.append(_change(f"rules[{new.id}].", found, "patch" if alike else "minor"))
    return changes


def _differences(key: str, before: Any, after: Any) -> Iterator[_Difference]:
    """Walking the fields means that one added to the model counts as a change until it is listed as prose."""
    if isinstance(before, msgspec.Struct) and type(before) is type(after) and not isinstance(before, Node):
        for name in before.__struct_fields__:
            yield from _differences(f"{key}.{name}".lstrip("."), getattr(before, name), getattr(after, name))
    elif before != after:
        yield _Difference(key, before, after)


def _change(prefix: str, found: _Difference, bump: Bump) -> Change:
    before, after = (None if side is None else _text(side) for side in found[1:])
    return Change(prefix + found.key, before, after, bump)


def _text(value: Any) -> str:
    if isinstance(value, Node):
        return render(value)
    if isinstance(value, msgspec.Struct):
        fields = msgspec.structs.asdict(value).items()
        return "{" + ", ".join(f"{name}: {_text(part)}" for name, part in fields if part is not None) + "}"
    if isinstance(value, tuple):
        return f"[{', '.join(map(_text, value))}]"
    return str(value).lower() if isinstance(value, bool) else str(value)
