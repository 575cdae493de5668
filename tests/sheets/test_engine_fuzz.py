import random
from contextlib import suppress
from decimal import Decimal
from pathlib import Path

from sheets.decoding import decode_json, encode_json
from sheets.engine.expressions.printing import render
from sheets.engine.expressions.syntax import parse_expression
from sheets.engine.program import decide, explain
from sheets.engine.rule_tests import DETAIL_CHARS
from sheets.errors import Invalid, VerdictError
from sheets.language.parsing import parse_sheet
from sheets.language.wording import describe
from sheets.limits import check_identifier
from sheets.model import dump_sheet, load_sheet
from sheets.outcomes import facts
from tests.sheets.making import sheet

CASES = Path(__file__).parents[1] / "cases"
SCALARS = [None, True, False, 0, 1, -3, 10**399, "", "a", "NaN", "2026-01-01", "\0", "a + b", "approx"]
SCALARS += [Decimal(text) for text in ("0.5", "-0.0", "1e400", "-1e-400")]
LEAVES = ["a", "b", "a.b", "x", "x.a", "doc", "0", "2", "0.5", "1e400", "'a'", "null", "true", "calc('a')"]
FORMS = [f"(# {sign} #)" for sign in ("+", "-", "*", "/", "%", "^", "<", ">=", "==", "!=", "in", "not in", "and", "or")]
FORMS += [f"{name}(#)" for name in ("all", "any", "sum", "min", "len", "abs", "sqrt", "filled", "lower", "round")]
FORMS += [f"{name}(#)" for name in ("count", "unique", "distinct", "mean", "median", "number", "log", "exp", "text")]
FORMS += ["days(#, #)", "add_days(#, #)", "add_months(#, #)", "year(#)", "values(#)", "sum_by([#, #] for x in #)"]
FORMS += ["matches(#, '^a\\d')", "log(#, #)"]
FORMS += ["-#", "(not #)", "(# if # else #)", "[#, #]", "a[#]", "(#).a", "round(#, #)", "max(#, #)", "(# < # < #)"]
FORMS += ["has(a[#])", "all(# for x in #)", "[# for x in # if #]", "sum(# for x in # for b in #)"]


def expression(rng, depth=3):
    if not depth or rng.random() < 0.25:
        return rng.choice(LEAVES)
    first, *rest = rng.choice(FORMS).split("#")
    return first + "".join(expression(rng, depth - 1) + part for part in rest)


def value(rng, depth=2):
    roll = rng.random() if depth else 1
    if roll < 0.25:
        return [value(rng, depth - 1) for _ in range(rng.randrange(3))]
    return {key: value(rng, depth - 1) for key in "ab"} if roll < 0.4 else rng.choice(SCALARS)


def mutated(rng, tree):
    if not tree or type(tree) not in (dict, list) or rng.random() < 0.1:
        return value(rng)
    copy = tree.copy()
    key = rng.choice(list(copy) if type(copy) is dict else range(len(copy)))
    if rng.random() < 0.1:
        del copy[key]
    else:
        copy[key] = mutated(rng, copy[key])
    return copy


def check(compiled, document):
    outcomes = decide(compiled, document)
    assert list(map(facts, decide(compiled, document, terse=True))) == list(map(facts, outcomes))
    whole = {(rule.id, "") for rule in compiled.rules if rule.each}
    assert explain(compiled, document).keys() - whole == {(found.rule, found.subject) for found in outcomes} - whole
    assert len({(found.rule, found.subject) for found in outcomes}) == len(outcomes)
    for found in outcomes:
        check_identifier(found.subject, "subject")
        assert (found.tier is not None) == (found.status == "fail")
        assert found.status == "not_applicable" or bool(found.detail) == (found.status != "pass")
        assert len(found.detail or "") <= DETAIL_CHARS


def test_any_expression_is_refused_or_prints_back_to_its_tree(seed=1):
    rng, parsed = random.Random(seed), 0
    for _ in range(4000):
        text = expression(rng)
        cut = rng.randrange(len(text) * 2)
        try:
            tree = parse_expression(text[:cut] + rng.choice(["", "", *"()[],.'\\é٣ _e"]) + text[cut + 1 :])
        except Invalid:
            continue
        parsed += 1
        assert parse_expression(render(tree)) == tree, text
    assert parsed > 500


def test_deciding_never_raises(seed=2):
    rng, decided = random.Random(seed), 0
    for _ in range(4500):
        text = expression(rng)
        rule = rng.choice([{"expr": text}, {"expr": f"{text} > 1"}, {"math": {"claim": "b", "formula": text}}])
        rule = rng.choice([rule, rule, {"each": "a", "subject": expression(rng, 1), "expr": f"item != {text}"}])
        try:
            compiled = sheet(rule, {"math": {"each": "calculations"}})
        except Invalid:
            continue
        decided += 1
        for _ in range(3):
            inputs = {key: value(rng) for key in "abx"}
            entry = {"name": "a", "result": rng.choice(SCALARS), "formula": expression(rng, 2), "inputs": inputs}
            check(compiled, inputs | {"calculations": [entry]})
    assert decided > 1000


def test_a_damaged_sheet_is_refused_or_works_on_a_damaged_document(seed=3):
    rng, accepted = random.Random(seed), 0
    sources = [decode_json(path.read_bytes()) for path in sorted(CASES.glob("*/*sheet.json"))]
    memo = decode_json((CASES / "dscr/runs.json").read_bytes())[0]["document"]
    for _ in range(1500):
        fields = rng.choice(sources)
        try:
            compiled = parse_sheet(
                encode_json(mutated(rng, mutated(rng, fields) if rng.random() < 0.2 else fields))
            ).sheet
        except VerdictError:
            continue
        accepted += 1
        assert load_sheet(dump_sheet(compiled)).rules == compiled.rules
        assert all(map(describe, compiled.rules))
        check(compiled, mutated(rng, memo))
    assert accepted > 50


def test_damaged_yaml_is_refused_or_read(seed=4):
    rng, read = random.Random(seed), 0
    text = 'slug: s\nversion: 1\nnote: &n "a"\neval_spec:\n  rules:\n  - {id: *n, expr: a > 1}\n'
    pieces = [*"[]{}:,-?&*!|>'\"%#\t\n\\\0", "\\U99999999", "%YAML 1.9\n---\n", "<<: ", "\n---\n", "!!", "1e999"]
    for _ in range(600):
        at = rng.randrange(len(text))
        with suppress(VerdictError):
            read += len(parse_sheet((text[:at] + rng.choice(pieces) + text[at:]).encode()).sheet.rules)
    assert 0 < read < 600
