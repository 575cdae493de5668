"""Flight Sheets written for other engines. Each of their checks becomes an ordinary rule, and none is skipped."""

from collections import Counter
from collections.abc import Iterator
from typing import Any

import msgspec

from sheets.decoding import encode_json
from sheets.errors import Invalid, did_you_mean, quoted
from sheets.language.flight_expressions import SEARCH, condition_test, math_tests, sections_test
from sheets.language.flight_schemas import TESTS, OutputSchema, field_schema, is_names, sections_schema
from sheets.language.schema import CATEGORIES, TIER_WORDS
from sheets.language.shapes import read_schema
from sheets.readers.records import identifier
from sheets.scoring_versions import CURRENT, ScoringVersion
from sheets.text import lower, strip, words

Entry = dict[str, Any]

FLIGHT_KEYS = ("required_output_schema", "deterministic_checks", "evidence_checks", "math_checks", "flag_rules")
_ID_KEYS = ("id", "check_id", "formula_id", "flag_id", "key", "name")
_PROSE_KEYS = ("check", "label", "description", "message")
# These add nothing to what a person is asked, and neither do the implied ones while they are true.
_SILENT_KEYS = frozenset({*_ID_KEYS, "severity", "category", "kind", "variables"})
_IMPLIED = ("required", "pass_on_true")
_SUBSTANTIVE_CHARS = 200

_IN_PROSE = "the check is written for a reader, not as a test that the engine can run"
_UNREADABLE_TEST = "its match_field or one of its tests is not in a form that the engine can run"
_NEEDS_SOURCES = "evidence has to be compared with its sources, which the engine does not have"
_UNTIED_FORMULA = "it has no formula, result and tolerance that the engine can read"
_FLAG_IN_PROSE = "the condition for raising the flag is written for a reader"
_NO_TEST = "the check has a name but no test"


class Translation(msgspec.Struct, frozen=True):
    """A sheet with only ordinary rules. `notes` says, by rule id, why a check waits for a person.

    `answer_keys` holds the `math_checks` entries that state a result, by their path in the source.
    """

    fields: dict[str, Any]
    notes: dict[str, str] = {}
    answer_keys: dict[str, Entry] = {}


def translate(fields: dict[str, Any], scoring: ScoringVersion = CURRENT) -> Translation:
    """Turn the older lists into rules, after the sheet's own so that those keep their paths."""
    spec = fields.get("eval_spec")
    spec = {} if spec is None else spec
    if not isinstance(spec, dict) or ("audit_checks" not in fields and spec.keys().isdisjoint(FLIGHT_KEYS)):
        return Translation(fields)
    rules = _Rules(_listed(spec, "rules", "eval_spec.rules"), scoring)
    math_checks = dict(_entries(spec, "math_checks"))
    nullable = _add_output_schema(rules, spec.get("required_output_schema"), has_math=bool(math_checks))
    for field, entry in _entries(spec, "deterministic_checks"):
        _add_deterministic(rules, field, entry, nullable)
    for field, entry in _entries(spec, "evidence_checks"):
        rules.ask(_id(entry, field), _wording(entry, field), "mid", "evidence", _NEEDS_SOURCES)
    for field, entry in math_checks.items():
        _add_math(rules, field, entry)
    _add_flags_and_audits(rules, fields, spec, nullable)
    kept = {key: value for key, value in spec.items() if key not in FLIGHT_KEYS}
    return Translation(
        {key: value for key, value in fields.items() if key != "audit_checks"}
        | {"eval_spec": kept | {"rules": rules.entries}},
        rules.notes,
        {field: entry for field, entry in math_checks.items() if "expected_result" in entry},
    )


class _Rules:
    """The growing list of rules. An id that is taken gets a number, since the older lists may repeat one."""

    def __init__(self, own: list[Any], scoring: ScoringVersion) -> None:
        self.scoring = scoring
        self.entries = list(own)
        self.notes: dict[str, str] = {}
        self._ids = {str(rule.get("id")) for rule in own if isinstance(rule, dict)}
        self._repeats: Counter[str] = Counter()

    def add(self, wanted: str, label: str, tier: str, category: str, **test: Any) -> str:
        rule_id = identifier(wanted)
        while rule_id in self._ids:
            self._repeats[wanted] += 1
            rule_id = identifier(f"{wanted}_{self._repeats[wanted] + 1}")
        self._ids.add(rule_id)
        label = identifier(" ".join(words(label)))
        self.entries.append({"id": rule_id, "label": label, "tier": tier, "category": category, **test})
        return rule_id

    def condition(self, entry: Entry, *, flag: bool = False) -> Entry | None:
        if not self.scoring.finds_names:
            return None
        return condition_test(_terms(entry), _prose(entry), self.scoring, flag=flag)

    def ask(self, wanted: str, label: str, tier: str, category: str, why: str, **more: str) -> None:
        self.notes[self.add(wanted, label, tier, category, checklist=True, **more)] = why


def _add_output_schema(rules: _Rules, schema: Any, *, has_math: bool) -> set[str]:
    """Returns the keys that the schema allows to be null."""
    if schema is None or schema == {}:
        return set()
    # Checked as written, so that a fault is refused under the path that it has in the source.
    read_schema(schema, "eval_spec.required_output_schema", rules.scoring)
    output = OutputSchema(schema)
    rules.add("required_output_schema", "Output matches the required schema", "high", "schema", schema=output.schema)
    if is_names(schema.get("required")) and "calculations" in schema["required"]:
        math = {"each": "calculations", "empty": "fail" if has_math else "not_applicable"}
        test = {"math": math} | (SEARCH if rules.scoring.finds_names else {})
        rules.add("calculations", "Calculations follow from their own formulas", "high", "math", **test)
    return output.nullable


def _add_deterministic(rules: _Rules, field: str, entry: Entry, nullable: set[str]) -> None:
    schema = field_schema(entry, nullable, rules.scoring)
    if schema is None and (test := rules.condition(entry)):
        tier = TIER_WORDS.get(lower(strip(str(entry.get("severity")))), "high")
        rules.add(_id(entry, field), _prose(entry) or _wording(entry, field), tier, "structure", **test)
        return
    if schema is None:
        why = _UNREADABLE_TEST if TESTS & entry.keys() else _IN_PROSE
        rules.ask(_id(entry, field), _wording(entry, field), "mid", "structure", why)
        return
    rules.add(_id(entry, field), _prose(entry) or _wording(entry, field), "high", "structure", schema=schema)
    if _terms(entry).keys() - TESTS - {"match_field"}:
        rules.ask(_id(entry, field), _wording(entry, field), "mid", "structure", _IN_PROSE)


def _add_math(rules: _Rules, field: str, entry: Entry) -> None:
    tests = math_tests(_terms(entry), _name(entry), rules.scoring) if rules.scoring.finds_names else []
    if not tests and (test := rules.condition(entry)):
        tests = [test]
    for test in tests:
        rules.add(_id(entry, field), _wording(entry, field), "high", "math", **test)
    if not tests:
        rules.ask(_id(entry, field), _wording(entry, field), "high", "math", _UNTIED_FORMULA)


def _add_flags_and_audits(rules: _Rules, fields: dict[str, Any], spec: dict[str, Any], nullable: set[str]) -> None:
    audits = dict(_entries(fields, "audit_checks", within=""))
    by_key = {_id(entry, field): field for field, entry in audits.items()}
    for field, flag in _entries(spec, "flag_rules"):
        twin = by_key.get(_id(flag, field), "")
        audit = audits.pop(twin, {})
        tier = _tier(flag, field) if "severity" in flag else _tier(audit, twin)
        label = f"This did not happen: {_wording(flag, field)}"
        rule = (_id(flag, field), label, tier, _category(audit or flag))
        if test := rules.condition(flag, flag=True):
            rules.add(*rule, **test)
        else:
            rules.ask(*rule, _FLAG_IN_PROSE)
    sections = fields["expected_outputs"] if is_names(fields.get("expected_outputs")) else []
    for field, audit in audits.items():
        key = _id(audit, field)
        rule = (key, _wording(audit, field), _tier(audit, field), _category(audit))
        if key == "sections_present" and sections:
            if not rules.scoring.finds_names:
                rules.add(*rule, schema=sections_schema(sections, nullable, rules.scoring))
            elif test := sections_test(sections, nullable, rules.scoring):
                rules.add(*rule, **test)
            else:
                rules.ask(*rule, "the sheet lists too many expected_outputs for one rule")
        elif key == "output_nonempty":
            rules.add(*rule, expr=f"len(text(doc)) >= {_SUBSTANTIVE_CHARS}")
        else:
            rules.ask(*rule, "the sheet lists no expected_outputs" if key == "sections_present" else _NO_TEST)


def _listed(holder: dict[str, Any], key: str, field: str) -> list[Any]:
    entries = holder.get(key)
    if entries is not None and not isinstance(entries, list):
        raise Invalid("must be a list", field)
    return entries or []


def _entries(holder: dict[str, Any], key: str, within: str = "eval_spec.") -> Iterator[tuple[str, Entry]]:
    for index, entry in enumerate(_listed(holder, key, within + key)):
        field = f"{within}{key}[{index}]"
        if not isinstance(entry, dict | str):
            raise Invalid("must be an object or a sentence", field)
        yield field, {"description": entry} if isinstance(entry, str) else entry


def _name(entry: Entry) -> str:
    keys = (*_ID_KEYS, "evidence_field")
    return next((text for key in keys if isinstance(entry.get(key), str) and (text := strip(entry[key]))), "")


def _id(entry: Entry, field: str) -> str:
    """The entry's own name, or its list and place: `evidence_checks_1` is the first of that list."""
    key, _, index = field.removeprefix("eval_spec.").removesuffix("]").partition("[")
    return _name(entry) or f"{key}_{int(index) + 1}"


def _prose(entry: Entry) -> str:
    return "; ".join(dict.fromkeys(strip(_shown(entry[key])) for key in _PROSE_KEYS if entry.get(key)))


def _terms(entry: Entry) -> Entry:
    return {
        key: value
        for key, value in entry.items()
        if key not in _SILENT_KEYS and key not in _PROSE_KEYS and not (key in _IMPLIED and value is True)
    }


def _wording(entry: Entry, field: str) -> str:
    """All that the entry asks for. A checklist's label is its rule, so no part may be left to the prose."""
    prose, terms = _prose(entry), _terms(entry)
    if not prose and terms.keys() == {"condition"}:
        return _shown(terms["condition"])
    lead = prose or _name(entry)
    details = "; ".join(f"{key.replace('_', ' ')}: {_shown(value)}" for key, value in terms.items())
    if not lead and not details:
        raise Invalid("says nothing to check", field)
    return f"{lead} ({details})" if lead and details else lead or details


def _shown(value: Any) -> str:
    return value if isinstance(value, str) else msgspec.json.format(encode_json(value), indent=0).decode()


def _tier(entry: Entry, field: str) -> str:
    severity = lower(strip(str(entry.get("severity") or "mid")))
    if severity not in TIER_WORDS:
        raise Invalid(f"{quoted(severity)} is not a severity{did_you_mean(severity, TIER_WORDS)}", f"{field}.severity")
    return TIER_WORDS[severity]


def _category(entry: Entry) -> str:
    category = lower(str(entry.get("category")))
    return category if category in CATEGORIES else "policy"
