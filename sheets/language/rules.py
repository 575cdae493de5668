"""One entry of `eval_spec.rules` to a compiled rule."""

from typing import Any, Literal

import msgspec

from sheets import limits
from sheets.engine.expressions.signatures import CONDITION, NUMBER
from sheets.engine.expressions.syntax import calc_key
from sheets.engine.misses import currency_sign
from sheets.errors import Invalid, did_you_mean, quoted
from sheets.language import schema
from sheets.language.dependencies import calcs_in
from sheets.language.each import read_each
from sheets.language.kinds import gives
from sheets.language.objects import read_expression, read_operand
from sheets.language.sections import Section, as_identifier
from sheets.language.shapes import read_schema
from sheets.model import Bands, Blocker, Category, Kind, Math, Node, Rule, Subcheck, Tier
from sheets.scoring_versions import ScoringVersion
from sheets.text import strip

_WEIGHTS: dict[Tier, int] = {"low": 1, "mid": 2, "high": 3}
_CATEGORIES: dict[Kind, Category] = {"schema": "schema", "math": "math"}
_EMPTY: tuple[Literal["fail", "not_applicable"], ...] = ("fail", "not_applicable")
_NAMES: tuple[Literal["exact", "search"], ...] = ("exact", "search")
_FIRES: tuple[Literal["any", "all", "marked"], ...] = ("any", "all", "marked")


def read_rule(value: Any, path: str, bands: Bands, scoring: ScoringVersion) -> Rule:
    """Compile a rule. `bands` are the sheet's, which a math test may override."""
    section = Section(value, path, schema.RULE_KEYS)
    rule_id = as_identifier(section.required("id"), section.at("id"))
    kind, test = _read_test(section, bands, scoring)
    tier, weight = _read_gravity(section, "high" if kind == "math" else "mid")
    if kind == "reported":
        test = _read_reported(section)
    elif stray := next((key for key in schema.REPORTED_KEYS if key in section), None):
        raise Invalid("belongs only on a rule with `reported: true`", section.at(stray))
    if "names" in section and not (scoring.finds_names and kind in ("expr", "math")):
        raise Invalid("goes only with `expr` or `math`", section.at("names"))
    category = scoring.reported_category if kind == "reported" else _CATEGORIES.get(kind, "policy")
    rule = Rule(
        id=rule_id,
        label=section.prose("label") or rule_id,
        tier=tier,
        weight=weight,
        category=section.choice("category", schema.CATEGORIES, category),
        kind=kind,
        description=section.prose("description"),
        controls=_read_controls(section),
        when=_expression(section, "when", CONDITION, scoring) if "when" in section else None,
        names=section.choice("names", _NAMES, "exact"),
        **test,
    )
    if rule.names == "search" and (calcs_in(*rule.trees) or (rule.math and rule.math.calc)):
        raise Invalid("does not go with `calc`; a search finds a calculation's result by its name", section.at("names"))
    return read_each(section, rule, scoring)


def read_bands(section: Section, inherited: Bands) -> Bands:
    """The inherited bands with this section's overrides."""
    bands = msgspec.structs.replace(
        inherited, **{key: section.number(key) for key in schema.BAND_KEYS if key in section}
    )
    pairs = [("tol_rel", "low_rel"), ("low_rel", "critical_rel")]
    if "abs_floor_rel" in section:
        pairs.append(("abs_floor_rel", "critical_rel"))
    for lower, upper in pairs:
        if getattr(bands, lower) > getattr(bands, upper):
            cause = f"{lower} ({getattr(bands, lower)}) is above {upper} ({getattr(bands, upper)})"
            raise Invalid(f"the bands are out of order: {cause}", section.at(lower if lower in section else upper))
    if bands.tol_rel >= bands.critical_rel > 0:
        raise Invalid("the bands are out of order: tol_rel must be below critical_rel", section.at("tol_rel"))
    if bands.max_abs is not None and bands.max_abs <= (bands.tol_abs or 0):
        raise Invalid("the bands are out of order: max_abs must be above tol_abs, and above 0", section.at("max_abs"))
    return bands


def _read_test(section: Section, bands: Bands, scoring: ScoringVersion) -> tuple[Kind, dict[str, Any]]:
    key = section.one_of(schema.TESTS)
    value, path = section.required(key), section.at(key)
    if key == "schema":
        return "schema", {"schema": read_schema(value, path, scoring)}
    if key == "math":
        return "math", {"math": _read_math(Section(value, path, schema.MATH_KEYS), bands, scoring)}
    if key == "expr" and type(value) is dict and value.get("op") == "approx":
        approx = Section(value, path, ("op", "left", "right", *schema.MISS_KEYS))
        claim, formula = (
            _yielding(read_operand(approx.required(side), approx.at(side), scoring), NUMBER, approx.at(side))
            for side in ("left", "right")
        )
        return "math", {"math": _math(approx, bands, scoring, claim=claim, formula=formula)}
    if key == "expr":
        return "expr", {"expr": _expression(section, key, CONDITION, scoring)}
    if value is not True:
        raise Invalid("must be true; to drop the rule, remove it", path)
    return "checklist" if key == "checklist" else "reported", {}


def _read_controls(section: Section) -> tuple[str, ...]:
    controls = []
    for item, path in section.items("controls"):
        controls.append(strip(as_identifier(item, path)))
        if not all(map(strip, item.split(":", 1))):
            raise Invalid("must name a control, such as SOC2:CC8.1", path)
    return tuple(dict.fromkeys(controls))


def _read_gravity(section: Section, default: Tier) -> tuple[Tier, int]:
    key = next((key for key in ("tier", "risk", "severity") if key in section), None)
    tier = schema.TIER_WORDS[section.choice(key, schema.TIER_WORDS)] if key else None
    weight = section.whole("weight", _WEIGHTS[tier or default], 3)
    return tier or list(_WEIGHTS)[weight - 1], weight


def _expression(section: Section, key: str, wanted: str, scoring: ScoringVersion) -> Node:
    return _yielding(read_expression(section.required(key), section.at(key), scoring), wanted, section.at(key))


def _yielding(tree: Node, wanted: str, path: str) -> Node:
    """Refuse what would fail on every document: a number where a condition belongs, or the reverse."""
    for node in tree.walk():
        if node.op in ("and", "or", "not", "if"):
            for term in node.args[:1] if node.op == "if" else node.args:
                _check_result(term, CONDITION, "a condition in it", path)
    _check_result(tree, wanted, "the expression", path)
    return tree


def _check_result(node: Node, wanted: str, what: str, path: str) -> None:
    result = gives(node) or wanted
    if result != wanted:
        raise Invalid(f"{what} gives {result}, and must give {wanted}", path)


def _read_math(section: Section, bands: Bands, scoring: ScoringVersion) -> Math:
    form = section.one_of(("calc", "claim", "each"))
    stray = "formula" if form == "each" else "empty"
    if stray in section:
        raise Invalid(f"does not go with `{form}`", section.at(stray))
    if form == "each":
        section.choice("each", ("calculations",))
        return _math(section, bands, scoring, empty=section.choice("empty", _EMPTY, "fail"))
    formula = _expression(section, "formula", NUMBER, scoring)
    if form == "claim":
        return _math(section, bands, scoring, claim=_expression(section, "claim", NUMBER, scoring), formula=formula)
    name = as_identifier(section.required("calc"), section.at("calc"))
    if not calc_key(name):
        raise Invalid("needs the name of a calculation", section.at("calc"))
    return _math(section, bands, scoring, calc=name, formula=formula)


def _math(section: Section, bands: Bands, scoring: ScoringVersion, **test: Any) -> Math:
    if test.get("claim") is not None and test["claim"] == test["formula"]:
        raise Invalid("compares a value with itself, so it would pass any document", section.path)
    if type(section.fields.get("monetary")) is str:
        currency = currency_sign(section.text("monetary"), scoring)
        if not currency:
            raise Invalid("must be true, false or a currency such as EUR", section.at("monetary"))
        test |= {"monetary": True, "currency": currency}
    elif "monetary" in section:
        test["monetary"] = section.flag("monetary")
    return Math(read_bands(section, bands), **test)


def _read_reported(section: Section) -> dict[str, Any]:
    subchecks = _read_subchecks(section)
    one_pattern = type(section.fields.get("match")) is str
    patterns = [(section.text("match"), section.at("match"))] if one_pattern else section.items("match")
    if section.flag("optional") and not patterns:
        raise Invalid("goes only with `match`", section.at("optional"))
    blocker = section.section("blocker", schema.BLOCKER_KEYS)
    return {
        "scope": section.choice("scope", ("subject", "run"), "subject"),
        "subchecks": tuple(subchecks.values()),
        "blocker": _read_blocker(blocker, subchecks) if "blocker" in section else None,
        "match": tuple(as_identifier(pattern, path) for pattern, path in patterns),
        "optional": section.flag("optional"),
        "tool": as_identifier(section.fields["tool"], section.at("tool")) if "tool" in section else None,
    }


def _read_subchecks(section: Section) -> dict[str, Subcheck]:
    items, subchecks = section.items("subchecks"), {}
    if len(items) > limits.SUBCHECKS:
        raise Invalid(f"has {len(items):,} sub-checks; the limit is {limits.SUBCHECKS}", section.at("subchecks"))
    for item, path in items:
        entry = Section(item if type(item) is dict else {"id": item}, path, schema.SUBCHECK_KEYS)
        name = as_identifier(entry.required("id"), path, schema.SUBCHECK_CHARS)
        if name in subchecks:
            raise Invalid(f"the sub-check {quoted(name)} is declared twice", path)
        subchecks[name] = Subcheck(name, entry.flag("live"))
    return subchecks


def _read_blocker(section: Section, declared: dict[str, Subcheck]) -> Blocker:
    names = []
    for item, path in section.items("subchecks"):
        names.append(as_identifier(item, path))
        if item not in declared:
            raise Invalid(f"the rule has no sub-check {quoted(item)}{did_you_mean(item, declared)}", path)
    return Blocker(section.choice("when", _FIRES), tuple(names), section.prose("reason"))
