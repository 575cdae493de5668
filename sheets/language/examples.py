"""A sheet's own tests: documents, each with the verdict or the flags that it must get."""

from collections.abc import Iterable
from typing import Any

import msgspec

from sheets.decoding import encode_json
from sheets.engine.expressions.budget import RUN_STEPS
from sheets.engine.expressions.dates import as_date_value
from sheets.engine.program import decide
from sheets.errors import Invalid, quoted
from sheets.language import schema
from sheets.language.parsing import ParsedSheet
from sheets.language.sections import Section, as_text, located
from sheets.model import Sheet
from sheets.outcomes import Outcome, declared_rule, is_flag
from sheets.submission import resolve
from sheets.tally import tally_of


class Example(msgspec.Struct, frozen=True):
    """What became of an example: the rules that flagged it, and how that is not what it expects."""

    field: str
    name: str
    flags: list[str]
    miss: str | None


def run_examples(parsed: ParsedSheet) -> list[Example]:
    """Decide each example. Together they have the steps of one run."""
    if not parsed.sheet.scoring.full_language or _is_prose(parsed.fields.get("examples")):
        return []
    items = Section(parsed.fields, "", None).items("examples")
    if len(items) > schema.EXAMPLES:
        raise Invalid(f"has {len(items):,} examples; the limit is {schema.EXAMPLES}", "examples")
    return [_run(parsed.sheet, Section(*item, schema.EXAMPLE_KEYS), RUN_STEPS // len(items)) for item in items]


def check_examples(parsed: ParsedSheet) -> None:
    """Refuse a sheet that one of its own examples contradicts."""
    for example in run_examples(parsed):
        if example.miss:
            raise Invalid(example.miss, example.field)


def _is_prose(examples: Any) -> bool:
    """Sheets from elsewhere use the word for samples that expect nothing."""
    entries = examples if type(examples) is list else [examples]
    return not any(
        type(entry) is dict and entry.keys() & {"document", "reports", "verdict", "flags"} for entry in entries
    )


def _run(sheet: Sheet, example: Section, steps: int) -> Example:
    if "verdict" not in example and "flags" not in example:
        raise Invalid("needs the `verdict` or the `flags` that it expects", example.path)
    expected = {declared_rule(sheet, as_text(rule, path), path).id for rule, path in example.items("flags")}
    today = example.text("today") if sheet.reads_today or "today" in example else None
    if today is not None and not (len(today) == 10 and as_date_value(today)):
        raise Invalid("must be a date such as 2026-03-31", example.at("today"))
    with located(example.path):
        document = example.fields.get("document") if "reports" in example else example.required("document")
        outcomes, incomplete = decide(sheet, document, today, steps), False
        if "reports" in example:
            outcomes, incomplete = _with_reports(sheet, outcomes, example)
    flagged = {outcome.rule: outcome for outcome in reversed(outcomes) if is_flag(outcome)}
    flags, verdict = [rule for rule in sheet.by_id if rule in flagged], tally_of(sheet, outcomes).verdict()
    verdict = "pending" if incomplete and verdict != "propolis" else verdict

    misses = []
    if example.choice("verdict", schema.VERDICTS, verdict) != verdict:
        misses.append(f"expects {example.choice('verdict', schema.VERDICTS)}, and gets {verdict}")
    if "flags" in example and expected != flagged.keys():
        misses.append(f"expects {_named(sorted(expected))}, and gets {_named(flags)}")
    causes = [f" ({rule}: {flagged[rule].detail})" for rule in flags if rule not in expected]
    name = example.prose("name")
    miss = f"{quoted(name) if name else 'the example'} {'; it '.join(misses)}{''.join(causes[:1])}" if misses else None
    return Example(example.path, name or example.path, flags, miss)


def _with_reports(sheet: Sheet, decided: list[Outcome], example: Section) -> tuple[list[Outcome], bool]:
    """All outcomes, and whether a report is incomplete."""
    from sheets.readers.reports import Upload, read_reports

    reports = [item.encode() if type(item) is str else encode_json(item) for item, _ in example.items("reports")]
    if not reports:
        return decided, False
    reading = read_reports(list(map(Upload, reports)), sheet)
    outcomes = resolve(sheet, None, decided=decided, reading=reading, blocked=reading.blocked is not None)
    return outcomes, any(file.gap for file in reading.files)


def _named(rules: Iterable[str]) -> str:
    names = ", ".join(map(quoted, list(rules)[:10]))
    return f"flags on {names}" if names else "no flag"
