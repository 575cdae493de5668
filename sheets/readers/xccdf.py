"""XCCDF 1.1 and 1.2 results, alone, inside their benchmark or inside an ARF: a subject for each host."""

from collections.abc import Iterator

from sheets.errors import Invalid, quoted
from sheets.model import Tier
from sheets.outcomes import BADNESS, Status
from sheets.readers.markup import Element, outline
from sheets.readers.records import SEVERITY_WORDS, Record, ToolReport, ToolRule
from sheets.scoring_versions import ScoringVersion

_READ = ("Rule", "title", "TestResult", "target", "target-address", "rule-result", "result", "message")
_OF_OVERRIDES = ("old-result", "new-result", "remark")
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


def read(data: bytes, scoring: ScoringVersion) -> ToolReport:
    """Every rule result of every `TestResult`."""
    wanted = _READ + _OF_OVERRIDES if scoring.doubts_tailoring else _READ
    names = {
        f"http://checklists.nist.gov/xccdf/{version} {name}": name for version in ("1.1", "1.2") for name in wanted
    }
    found = outline(data, names.get, scoring).children
    tests = [element for element in found if element.name == "TestResult"]
    if not tests:
        raise Invalid("the XML holds no XCCDF 1.1 or 1.2 TestResult; give the results of a scan, not its benchmark")
    definitions = {element.get("id"): element for element in found if element.name == "Rule"}
    rules = {}
    for test in tests:
        for result in _results(test):
            title = definitions.get(result.get("idref"), result).text_of("title")
            rules[result.get("idref")] = ToolRule(title)
    records = (record for test in tests for record in _records(test, definitions, scoring))
    return ToolReport(records, rules, tools=frozenset({"xccdf"}))


def _results(test: Element) -> list[Element]:
    return [child for child in test.children if child.name == "rule-result"]


def _tier(result: Element, definitions: dict[str, Element]) -> Tier | None:
    return SEVERITY_WORDS.get(result.get("severity") or definitions.get(result.get("idref"), result).get("severity"))


def _records(test: Element, definitions: dict[str, Element], scoring: ScoringVersion) -> Iterator[Record]:
    host = test.text_of("target") or test.text_of("target-address")
    for result in _results(test):
        stated = [child for child in result.children if child.name == "result"]
        if not result.get("idref") or len(stated) != 1:
            raise Invalid("a rule-result needs an idref and exactly one result", f"line {result.line}")
        # An override is somebody's word against the scanner's, so it can make a result worse and never better.
        overridden = [child for child in result.children if child.name in ("old-result", "new-result")]
        words = [_word(child, result) for child in stated + overridden]
        word = max(words, key=lambda word: BADNESS["not_evaluated" if word == "notselected" else _STATUSES[word]])
        status = _STATUSES[word]
        detail = result.text_of("message") or ("" if word == status else word)
        if word != words[0]:
            detail = f"(overridden) {detail or result.text_of('remark')}"
        unselected = word == "notselected" and scoring.doubts_tailoring
        yield Record(result.get("idref"), host, status, detail, tier=_tier(result, definitions), unselected=unselected)


def _word(element: Element, result: Element) -> str:
    word = element.text.strip()
    if word not in _STATUSES:
        raise Invalid(f"{quoted(word)} is not an XCCDF result", f"line {result.line}")
    return word
