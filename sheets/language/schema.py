"""The keys of a sheet. The parser takes its key lists from here, and editors take the JSON Schema."""

from copy import deepcopy
from typing import Any, get_args

from sheets import limits
from sheets.language.objects import OPERANDS, OPERATIONS
from sheets.model import Category, Kind, Tier
from sheets.scoring_versions import NEWEST
from sheets.tally import Verdict

Keys = dict[str, dict[str, Any]]

SLUG = r"[A-Za-z0-9][A-Za-z0-9_.-]{0,99}"
VERSION = r"[vV]?([0-9]{1,9})(?:\.([0-9]{1,9}))?(?:\.([0-9]{1,9}))?"
SUBCHECK_CHARS = 200
QUORUM = 1_000
EXAMPLES = 200
VERDICTS: tuple[Verdict, ...] = get_args(Verdict)
TESTS: tuple[Kind, ...] = get_args(Kind)
CATEGORIES: tuple[Category, ...] = get_args(Category)
TIER_WORDS: dict[str, Tier] = {
    **dict.fromkeys(("high", "critical", "propolis"), "high"),
    **dict.fromkeys(("mid", "medium", "noncritical", "jelly"), "mid"),
    **dict.fromkeys(("low", "minor", "honey"), "low"),
}


def _key(kind: str | list[str], description: str, **more: Any) -> dict[str, Any]:
    return {"type": kind, "description": description, **more}


def _closed(keys: Keys, description: str, *required: str, **more: Any) -> dict[str, Any]:
    return _key("object", description, properties=keys, required=list(required), additionalProperties=False, **more)


def _one_of(*keys: str) -> list[dict[str, Any]]:
    return [{"required": [key]} for key in keys]


def _expression(description: str) -> dict[str, Any]:
    operators = {"op": {"enum": [*OPERATIONS, "approx"]}}
    shape = {"properties": operators, "anyOf": _one_of("op", *OPERANDS), "maxLength": limits.EXPRESSION_CHARS}
    return _key(["string", "object", "number", "boolean"], description, **shape)


_ANY_CASE = "|".join("".join(f"[{letter}{letter.upper()}]" for letter in word) for word in TIER_WORDS)
_TIER = _key("string", "How grave a failure is.", pattern=f"^({_ANY_CASE})$", examples=list(get_args(Tier)))
_SUBCHECK_ID = _key("string", "A sub-check's id.", minLength=1, maxLength=SUBCHECK_CHARS)

BAND_KEYS: Keys = {
    "tol_rel": _key("number", "A relative miss up to this passes.", minimum=0, default=0.01),
    "low_rel": _key("number", "A relative miss from this is mid.", minimum=0, default=0.05),
    "critical_rel": _key("number", "A relative miss from this is high.", minimum=0, default=0.1),
    "critical_abs": _key("number", "A miss of this much money is high.", minimum=0, default=1000),
    "abs_floor_rel": _key("number", "critical_abs applies from this relative miss.", minimum=0, default=0.02),
    "tol_abs": _key("number", "A miss up to this amount passes.", minimum=0),
    "max_abs": _key("number", "A miss from this amount never passes.", exclusiveMinimum=0),
}
MISS_KEYS: Keys = {
    "monetary": _key(["boolean", "string"], "Whether the value is money, or its currency."),
    **BAND_KEYS,
}
MATH_KEYS: Keys = {
    "calc": _key("string", "The entry of `calculations` whose result is checked."),
    "claim": _expression("The stated value that is checked."),
    "each": {"const": "calculations", "description": "Check every entry against its own formula."},
    "formula": _expression("The true value."),
    "empty": _key("string", "What an empty list gives, with `each`.", enum=["fail", "not_applicable"]),
    **MISS_KEYS,
}
SUBCHECK_KEYS: Keys = {"id": _SUBCHECK_ID, "live": _key("boolean", "It needs a running target.")}
BLOCKER_KEYS: Keys = {
    "when": _key("string", "Which failures fire the blocker.", enum=["any", "all", "marked"]),
    "subchecks": _key("array", "Only failures of these count.", items=_SUBCHECK_ID),
    "reason": _key("string", "Shown beside the capped figure."),
}
REPORTED_KEYS: Keys = {
    "scope": _key("string", "One outcome for each subject, or one for the run.", enum=["subject", "run"]),
    "subchecks": _key(
        "array",
        "The parts of the rule.",
        maxItems=limits.SUBCHECKS,
        items={"anyOf": [_SUBCHECK_ID, _closed(SUBCHECK_KEYS, "A sub-check.", "id")]},
    ),
    "blocker": _closed(BLOCKER_KEYS, "When failures cap readiness.", "when"),
    "match": _key(["array", "string"], "Glob patterns over a tool's rule ids.", items={"type": "string"}),
    "optional": _key("boolean", "A `match` that claims nothing is not applicable."),
    "tool": _key("string", "The one tool whose reports decide this rule."),
}
RULE_KEYS: Keys = {
    "id": _key("string", "Unique in the sheet.", minLength=1, maxLength=limits.IDENTIFIER_CHARS),
    "label": _key("string", "The rule's name for people."),
    "description": _key("string", "Prose."),
    "controls": _key(
        "array", "The controls that the rule is evidence for, such as SOC2:CC8.1.", items={"type": "string"}
    ),
    "tier": _TIER,
    "risk": _TIER,
    "severity": _TIER,
    "weight": _key("integer", "The rule's weight in readiness.", minimum=1, maximum=3),
    "category": _key("string", "What kind of fault a failure is.", enum=list(CATEGORIES)),
    "when": _expression("The rule applies only where this is true."),
    "each": _key("string", "A list. The test is made for each of its items, which it calls `item`."),
    "subject": _key("string", "With `each`: what names an item, such as item.number."),
    "empty": MATH_KEYS["empty"],
    "names": _key(
        "string",
        "With search, names are looked for throughout the document, and a person decides if one is not found.",
        enum=["exact", "search"],
    ),
    "schema": _key("object", "A JSON Schema that the document must match.", minProperties=1),
    "expr": _expression("Must be true."),
    "math": _closed(MATH_KEYS, "Recompute a stated value.", oneOf=_one_of("calc", "claim", "each")),
    "checklist": {"const": True, "description": "A person decides."},
    "reported": {"const": True, "description": "An outside tool decides."},
    **REPORTED_KEYS,
}
SPEC_KEYS: Keys = {
    "penalty": _closed(BAND_KEYS, "The size-of-miss bands of every math test."),
    "tables": _key(
        "object",
        "For lookup(), by name: an object of exact keys, or a list of bands.",
        additionalProperties={"type": ["object", "array"]},
    ),
    "rules": _key(
        "array",
        "The rules, in the order of the report.",
        minItems=1,
        maxItems=limits.RULES,
        items=_closed(RULE_KEYS, "A rule.", "id", oneOf=_one_of(*TESTS)),
    ),
}
APPROVAL_KEYS: Keys = {
    "quorum": _key("integer", "How many people must approve.", minimum=1, maximum=QUORUM),
    "allow_self": _key("boolean", "The submitter may approve."),
    "allow_relay": _key("boolean", "A service may relay an approver's decision."),
    "require_authors": _key("boolean", "A run must name its authors, who count as its submitters."),
    "require_signature": _key("boolean", "Approvers must sign what they do with keys of their own."),
    "changes": _key(
        "integer", "How many approvers must accept the next minor or major version.", minimum=0, maximum=QUORUM
    ),
}
EXAMPLE_KEYS: Keys = {
    "name": _key("string", "For people."),
    "document": {"description": "The document that is decided."},
    "reports": _key("array", "Tools' reports, each as its text or its JSON.", items={"type": ["string", "object"]}),
    "today": _key("string", "What today() gives.", format="date"),
    "verdict": _key("string", "The verdict that it gets, once approved.", enum=list(VERDICTS)),
    "flags": _key("array", "The ids of all the rules that flag it.", items={"type": "string"}),
}
SHEET_KEYS: Keys = {
    "slug": _key("string", "The sheet's permanent name.", pattern=f"^{SLUG}$"),
    "name": _key("string", "The sheet's name for people."),
    "version": _key(["string", "number"], "major.minor.patch", pattern=f"^{VERSION}$"),
    "scoring_version": {
        "type": "integer",
        "minimum": 1,
        "maximum": NEWEST,
        "description": "The least that the sheet needs.",
    },
    "headline": _key("string", "The figure that lists lead with.", enum=["score", "readiness"]),
    "tool": _key("string", "The tool whose silence counts as a pass."),
    "approval": _closed(APPROVAL_KEYS, "Who has to agree."),
    "eval_spec": _closed(SPEC_KEYS, "The rules.", "rules"),
    "examples": _key(
        "array",
        "The sheet's tests.",
        maxItems=EXAMPLES,
        items=_closed(EXAMPLE_KEYS, "An example.", anyOf=_one_of("document", "reports")),
    ),
}


def sheet_schema() -> dict[str, Any]:
    """A JSON Schema for writing sheets in an editor. Registration checks more than it can."""
    return {
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "title": "Verdict Ledger sheet",
        "type": "object",
        "required": ["slug", "version", "eval_spec"],
        "properties": deepcopy(SHEET_KEYS),
    }
