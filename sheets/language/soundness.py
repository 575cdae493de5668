"""Refusals that need the whole sheet: look-ups, patterns, and expressions at odds with the schemas."""

from collections.abc import Sequence

from sheets.decoding import decode_json
from sheets.engine.expressions.patterns import compile_pattern, count_states
from sheets.engine.schemas.structure import patterns_in
from sheets.errors import Invalid
from sheets.language.kinds import Kinds
from sheets.language.sections import located
from sheets.language.shapes import UNUSABLE
from sheets.language.tables import Tables
from sheets.model import Rule
from sheets.watching import charge

PATTERN_STATES = 200_000
_STATES_OF_ANY_PATTERN = 200


def check_sound(rules: Sequence[Rule], tables: Tables) -> None:
    """Refuse a sheet with a rule that can never work."""
    kinds, patterns, states = Kinds(rule for rule in rules if rule.names == "exact"), set[str](), 0
    for index, rule in enumerate(rules):
        calls = [node for tree in rule.trees for node in tree.walk() if node.op == "call"]
        own = {call.args[1].text for call in calls if call.text == "matches"}
        own |= patterns_in(decode_json(rule.schema.encode())) if rule.schema else set()
        with located(
            f"eval_spec.rules[{index}].{'expr' if rule.kind == 'expr' else rule.kind}".removesuffix(".reported")
        ):
            for call in calls:
                if call.text == "lookup":
                    tables.check(call)
            for fault in kinds.faults(rule) if rule.names == "exact" else ():
                raise Invalid(fault)
            for pattern in sorted(own - patterns):
                if (states := states + _STATES_OF_ANY_PATTERN + count_states(pattern)) > PATTERN_STATES:
                    raise Invalid(f"the sheet's patterns are past the limit of {PATTERN_STATES:,} states in all")
                charge(_STATES_OF_ANY_PATTERN)
                try:
                    compile_pattern(pattern)
                except Invalid as error:
                    raise Invalid(f"{UNUSABLE}: {error.cause}" if rule.schema else error.cause) from None
        patterns |= own
