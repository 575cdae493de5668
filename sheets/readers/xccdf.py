"""XCCDF 1.1 and 1.2 results, alone, inside their benchmark or inside an ARF: a subject for each host."""

from collections.abc import Iterator

from sheets.errors import Invalid, quoted
from sheets.model import Tier
from sheets.outcomes import Status
from sheets.readers.markup import Element, outline
from sheets.readers.records import Record, ToolReport, ToolRule

_NAMES = {
    f"http://checklists.nist.gov/xccdf/{version} {name}": name
    for version in ("1.1", "1.2")
    for name in ("Rule", "title", "TestResult", "target", "target-address", "rule-result", "result", "message")
}
_STATUSES: dict[str, Status] = {
    "pass": "pass",
    "fixed": "pass",
    "fail": "fail",
    "error": "error",
    "unknown": "not_evaluated",
    "notchecked": "not_evaluated",
    "notapplicable": "not_applicable",
    "notselected": "not_applicable",
    "informational": "not_applicable",
}
_TIERS: dict[str, Tier] = {"high": "high", "low": "low", "info": "low"}


def read(data: bytes) -> ToolReport:
    """Every rule result of every `TestResult`."""
    found = outline(data, _NAMES.get).children
    tests = [element for element in found if element.name == "TestResult"]
    if not tests:
        raise Invalid("the XML holds no XCCDF 1.1 or 1.2 TestResult; give the results of a scan, not its benchmark")
    definitions = {element.get("id"): element for element in found if element.name == "Rule"}
    rules = {}
    for test in tests:
        for result in _results(test):
            definition = definitions.get(result.get("idref"), result)
            severity = result.get("severity") or definition.get("severity")
            rules[result.get("idref")] = ToolRule(definition.text_of("title"), _TIERS.get(severity, "mid"))
    return ToolReport((record for test in tests for record in _records(test)), rules)


def _results(test: Element) -> list[Element]:
    return [child for child in test.children if child.name == "rule-result"]


def _records(test: Element) -> Iterator[Record]:
    host = test.text_of("target") or test.text_of("target-address")
    for result in _results(test):
        words = [child.text.strip() for child in result.children if child.name == "result"]
        if not result.get("idref") or len(words) != 1:
            raise Invalid("a rule-result needs an idref and exactly one result", f"line {result.line}")
        if words[0] not in _STATUSES:
            raise Invalid(f"{quoted(words[0])} is not an XCCDF result", f"line {result.line}")
        status = _STATUSES[words[0]]
        detail = result.text_of("message") or ("" if words[0] == status else words[0])
        yield Record(result.get("idref"), host, status, detail)
