"""A sheet's source, in JSON or YAML, to a compiled sheet."""

import re
from hashlib import sha256
from typing import Any, Literal

import msgspec

from sheets import limits
from sheets.decoding import decode_json
from sheets.documents import looks_like_json, read_yaml
from sheets.engine.calculations import size
from sheets.engine.canonical import canonical_json
from sheets.engine.expressions.values import KINDS, show
from sheets.engine.misses import DEFAULT_BANDS
from sheets.errors import Invalid, TooLarge, quoted
from sheets.language import schema
from sheets.language.dependencies import sheet_formulas
from sheets.language.flight import FLIGHT_KEYS, translate
from sheets.language.rules import read_bands, read_rule
from sheets.language.sections import Section, as_identifier, near_miss
from sheets.language.soundness import check_sound
from sheets.language.tables import Tables
from sheets.model import Approval, Rule, Sheet
from sheets.scoring_versions import NEWEST, ScoringVersion, scoring_version
from sheets.text import strip
from sheets.watching import charge

SOURCE_BYTES = 8 * 1024 * 1024
SOURCE_NODES = 500_000
"""Of all a sheet's expressions. Compiled, each takes about a kilobyte."""

_HEADLINES: tuple[Literal["score", "readiness"], ...] = ("score", "readiness")
_PROSE_DESPITE_LOOKS = frozenset({"deadline", "tools", "tables"})
_PLACES_OF_CHECKS = {key: f"eval_spec.{key}" for key in FLIGHT_KEYS} | {
    "checks": "eval_spec.rules",
    "audit_checks": "audit_checks",
}
_SLIPPERY = [key for key in schema.SHEET_KEYS if key != "examples"]
_MISPLACED = dict.fromkeys(schema.SPEC_KEYS, "eval_spec") | dict.fromkeys(schema.APPROVAL_KEYS, "approval")


class ParsedSheet(msgspec.Struct, frozen=True):
    """A compiled sheet with its source. Two digests are equal exactly when the sources are equal once parsed."""

    sheet: Sheet
    source: bytes
    digest: bytes
    fields: dict[str, Any]


def parse_sheet(data: bytes, under: int = NEWEST) -> ParsedSheet:
    """Compile a sheet under a scoring version, or refuse it with the path of the fault."""
    scoring = scoring_version(under)
    fields = read_fields(data, bounded=scoring.whole_budget)
    _refuse_slips(Section(fields, "", None), scoring)
    sheet = _compile(Section(translate(fields, scoring).fields, "", None), scoring)
    # As numbers, versions 1.1 and 1.10 would be equal.
    digest = sha256(canonical_json(fields | {"version": sheet.version})).digest()
    return ParsedSheet(sheet, data, digest, fields)


def read_fields(data: bytes, *, bounded: bool = True) -> dict[str, Any]:
    """Decode a sheet's source."""
    if bounded and len(data) > SOURCE_BYTES:
        raise TooLarge(f"the sheet is past the limit of {SOURCE_BYTES >> 20} MB")
    fields = decode_json(data, bounded=bounded) if looks_like_json(data) else read_yaml(data, bounded=bounded)
    if type(fields) is not dict:
        found = "empty" if fields is None else KINDS[type(fields)]
        raise Invalid(f"a sheet is an object with slug, version and eval_spec; this is {found}")
    return fields


def normalise_version(text: str) -> str:
    """A version as major.minor.patch."""
    found = re.fullmatch(schema.VERSION, strip(text))
    if not found:
        raise Invalid(f"{quoted(text)} is not a version such as 1.0.0", "version")
    return ".".join(str(int(part or 0)) for part in found.groups())


def _refuse_slips(top: Section, scoring: ScoringVersion) -> None:
    """Other top-level keys are prose, so one that was meant to have an effect would silently have none."""
    for key in top.fields:
        charge(500)
        if key in schema.SHEET_KEYS or key in _PROSE_DESPITE_LOOKS:
            continue
        if key == "changes" and type(top.fields[key]) in (str, list):
            continue  # The sheet's own changelog.
        if key in _MISPLACED and (scoring.full_language or key not in ("require_authors", "changes")):
            raise Invalid(f"belongs under {_MISPLACED[key]}", key)
        if near := near_miss(key, _SLIPPERY):
            raise Invalid(f"unknown key {quoted(key)}; did you mean {quoted(near)}?", top.at(key))
        holds_checks = type(top.fields[key]) in (list, dict) and top.fields[key] and key != "audit_checks"
        near = near_miss(key, _PLACES_OF_CHECKS) if holds_checks and scoring.strict_schemas else None
        # A sheet may well describe its output in prose, under a name such as `expected_output_schema`.
        if near and (near != "required_output_schema" or key == near):
            raise Invalid(f"would check nothing here; it belongs under {_PLACES_OF_CHECKS[near]}", top.at(key))


def _compile(top: Section, scoring: ScoringVersion) -> Sheet:
    slug = top.text("slug")
    if not re.fullmatch(schema.SLUG, slug):
        raise Invalid("must be up to 100 letters, digits, '_', '-' and '.', starting with a letter or digit", "slug")
    least = top.fields.get("scoring_version", 1)
    if least is True or least not in range(1, scoring.number + 1):
        raise Invalid(f"{show(least)} is unknown; this release has up to {scoring.number}", "scoring_version")
    approval = top.section("approval", schema.APPROVAL_KEYS)
    spec = top.section("eval_spec", schema.SPEC_KEYS)
    tables = Tables(Section(spec.fields.get("tables", {}), spec.at("tables"), None))
    sheet = Sheet(
        slug=slug,
        name=top.prose("name") or slug,
        version=normalise_version(str(top.required("version"))),
        scoring_version=scoring.number,
        headline=top.choice("headline", _HEADLINES, "score"),
        approval=Approval(
            approval.whole("quorum", 1, schema.QUORUM),
            approval.flag("allow_self"),
            approval.flag("allow_relay"),
            approval.flag("require_authors"),
            approval.flag("require_signature"),
            approval.whole("changes", 0, schema.QUORUM, least=0),
        ),
        tool=as_identifier(top.fields["tool"], "tool") if "tool" in top else None,
        rules=_compile_rules(spec, scoring),
        tables=tables.stored or None,
    )
    if scoring.full_language:
        check_sound(sheet.rules, tables)
    elif "tables" in spec or any(map(_needs_full_language, sheet.rules)):
        raise Invalid(f"scoring version {scoring.number} has no `each`, `tables`, `tol_abs` or `max_abs`", "eval_spec")
    return sheet


def _needs_full_language(rule: Rule) -> bool:
    return bool(rule.each or (rule.math and (rule.math.bands.tol_abs, rule.math.bands.max_abs) != (None, None)))


def _compile_rules(spec: Section, scoring: ScoringVersion) -> tuple[Rule, ...]:
    bands = read_bands(spec.section("penalty", schema.BAND_KEYS), DEFAULT_BANDS)
    items = spec.items("rules")
    if not items:
        raise Invalid("the sheet has no rules; it needs at least one", spec.at("rules"))
    if len(items) > limits.RULES:
        raise Invalid(f"has {len(items):,} rules; the limit is {limits.RULES:,}", spec.at("rules"))
    rules: dict[str, Rule] = {}
    nodes = 0
    for item, path in items:
        rule = read_rule(item, path, bands, scoring)
        own = sum(map(size, rule.trees)) + 5 * (rule.schema or "").count("{")
        charge(300 + 50 * own)
        if (nodes := nodes + own) > SOURCE_NODES and scoring.whole_budget:
            raise TooLarge(f"the sheet's expressions and schemas are past the limit of {SOURCE_NODES:,} parts", path)
        if rules.setdefault(rule.id, rule) is not rule:
            raise Invalid(f"the id {quoted(rule.id)} is used by two rules", f"{path}.id")
    sheet_formulas(rules.values())
    return tuple(rules.values())
