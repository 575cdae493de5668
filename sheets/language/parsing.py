"""A sheet's source, in JSON or YAML, to a compiled sheet."""

import re
from hashlib import sha256
from typing import Any, Literal

import msgspec

from sheets import limits
from sheets.decoding import decode_json
from sheets.documents import looks_like_json, read_yaml
from sheets.engine.canonical import canonical_json
from sheets.engine.expressions.values import KINDS, show
from sheets.engine.misses import DEFAULT_BANDS
from sheets.errors import Invalid, quoted
from sheets.language import schema
from sheets.language.dependencies import sheet_formulas
from sheets.language.flight import translate
from sheets.language.rules import read_bands, read_rule
from sheets.language.sections import Section, as_identifier, near_miss
from sheets.model import Approval, Rule, Sheet
from sheets.scoring_versions import NEWEST, ScoringVersion, scoring_version

_HEADLINES: tuple[Literal["score", "readiness"], ...] = ("score", "readiness")
_PROSE_DESPITE_LOOKS = frozenset({"deadline", "tools"})
_MISPLACED = dict.fromkeys(schema.SPEC_KEYS, "eval_spec") | dict.fromkeys(schema.APPROVAL_KEYS, "approval")


class ParsedSheet(msgspec.Struct, frozen=True):
    """A compiled sheet with its source. Two digests are equal exactly when the sources are equal once parsed."""

    sheet: Sheet
    source: bytes
    digest: bytes
    fields: dict[str, Any]


def parse_sheet(data: bytes, under: int = NEWEST) -> ParsedSheet:
    """Compile a sheet under a scoring version, or refuse it with the path of the fault."""
    fields = decode_json(data) if looks_like_json(data) else read_yaml(data)
    if type(fields) is not dict:
        found = "empty" if fields is None else KINDS[type(fields)]
        raise Invalid(f"a sheet is an object with slug, version and eval_spec; this is {found}")
    _refuse_slips(Section(fields, "", None))
    sheet = _compile(Section(translate(fields).fields, "", None), scoring_version(under))
    # As numbers, versions 1.1 and 1.10 would be equal.
    digest = sha256(canonical_json(fields | {"version": sheet.version})).digest()
    return ParsedSheet(sheet, data, digest, fields)


def normalise_version(text: str) -> str:
    """A version as major.minor.patch."""
    found = re.fullmatch(schema.VERSION, text.strip())
    if not found:
        raise Invalid(f"{quoted(text)} is not a version such as 1.0.0", "version")
    return ".".join(str(int(part or 0)) for part in found.groups())


def _refuse_slips(top: Section) -> None:
    """Other top-level keys are prose, so one that was meant to have an effect would silently have none."""
    for key in top.fields:
        if key in _MISPLACED:
            raise Invalid(f"belongs under {_MISPLACED[key]}", key)
        if key not in schema.SHEET_KEYS and key not in _PROSE_DESPITE_LOOKS:
            near = near_miss(key, schema.SHEET_KEYS)
            if near:
                raise Invalid(f"unknown key {quoted(key)}; did you mean {quoted(near)}?", top.at(key))


def _compile(top: Section, scoring: ScoringVersion) -> Sheet:
    slug = top.text("slug")
    if not re.fullmatch(schema.SLUG, slug):
        raise Invalid("must be up to 100 letters, digits, '_', '-' and '.', starting with a letter or digit", "slug")
    least = top.fields.get("scoring_version", 1)
    if least is True or least not in range(1, scoring.number + 1):
        raise Invalid(f"{show(least)} is unknown; this release has up to {scoring.number}", "scoring_version")
    approval = top.section("approval", schema.APPROVAL_KEYS)
    return Sheet(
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
        ),
        tool=as_identifier(top.fields["tool"], "tool") if "tool" in top else None,
        rules=_compile_rules(top.section("eval_spec", schema.SPEC_KEYS), scoring),
    )


def _compile_rules(spec: Section, scoring: ScoringVersion) -> tuple[Rule, ...]:
    bands = read_bands(spec.section("penalty", schema.BAND_KEYS), DEFAULT_BANDS)
    items = spec.items("rules")
    if not items:
        raise Invalid("the sheet has no rules; it needs at least one", spec.at("rules"))
    if len(items) > limits.RULES:
        raise Invalid(f"has {len(items):,} rules; the limit is {limits.RULES:,}", spec.at("rules"))
    rules: dict[str, Rule] = {}
    for item, path in items:
        rule = read_rule(item, path, bands, scoring)
        if rules.setdefault(rule.id, rule) is not rule:
            raise Invalid(f"the id {quoted(rule.id)} is used by two rules", f"{path}.id")
    sheet_formulas(rules.values())
    return tuple(rules.values())
