"""JUnit XML: a rule for each class, a subject for each test. A total is read only to see what the cases leave out."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cache

from sheets.errors import Invalid
from sheets.outcomes import Gap
from sheets.readers.markup import Element, local_name, outline, without_controls
from sheets.readers.names import UNLISTED, UNNAMED
from sheets.readers.records import Record, ToolReport
from sheets.scoring_versions import ScoringVersion
from sheets.text import SPACES, lower

_SUITES = frozenset({"testsuites", "testsuite"})
# Surefire writes `flakyFailure` for a test that passed in the end, and `rerunFailure` for one that never did.
_FLAKES = frozenset({"flakyFailure", "flakyError"})
_RERUNS = frozenset({"rerunFailure", "rerunError"})
_FAILURES = _RERUNS | {"failure", "error"}
_NAMES = _SUITES | _FAILURES | {"testcase", "skipped", "disabled"}
_FAILED = frozenset({"fail", "failed", "failure", "error", "errored", "broken", "crashed", "timeout", "timedout"})
_CUT_SHORT = frozenset({"incomplete", "interrupted"})
_NOT_RUN = frozenset(
    {"skip", "skipped", "disabled", "notrun", "ignored", "pending", "suppressed", "todo", "undefined", "untested"}
    | {"aborted", "blocked", "canceled", "cancelled", "inconclusive", *_CUT_SHORT}
)
_RAN = frozenset(
    {"", "0", "run", "ran", "ok", "pass", "passed", "success", "successful", "succeeded", "completed", "done"}
    | {"executed", "finished", "fixed", "flaky", "true"}
)
_MARKS = {lower(name): name for name in _FAILURES | _FLAKES | _NOT_RUN} | {"fail": "failure", "failed": "failure"}
# What pytest says of a module that it could not import, of its own crash, and of a parallel worker's.
_BROKE_OFF = re.compile(r"collection failure|internal error|.{0,40}worker '[^']{1,40}' crashed while running")


def read(data: bytes, scoring: ScoringVersion) -> ToolReport:
    """The result of every test."""
    data = without_controls(data) if scoring.mends_xml_text else data
    root = outline(data, cache(_name_of) if scoring.finds_gaps else _name_of_first_release, scoring)
    suites = _inner_suites(root)
    if not suites:
        raise Invalid("the XML holds no testsuite")
    reader = _Reader(scoring.finds_gaps)
    reader.suite(root, UNNAMED, by_pytest=False)
    tools = {"junit", *map(_tool, suites), *(_tool(inner) for suite in suites for inner in _inner_suites(suite)[:1])}
    # Any other code of pytest's says that the session did not run its course.
    exits = (0, 1) if "pytest" in tools else None
    # Other runners write a file for each class, and some of those are empty. One of pytest's is a whole session.
    idle = Gap("stopped", "pytest ran no tests") if exits and scoring.finds_gaps and not reader.records else None
    return ToolReport(reader.records, tools=frozenset(tools), gap=reader.gap or idle, finished_exits=exits)


def _name_of(tag: str) -> str | None:
    """A mark on a case counts in any letter case, since a case with none has passed."""
    return _name_of_first_release(tag) or _MARKS.get(lower(local_name(tag)))


def _name_of_first_release(tag: str) -> str | None:
    return name if (name := local_name(tag)) in _NAMES else None


@dataclass
class _Count:
    """Tests, and how many of them failed and were skipped."""

    tests: int = 0
    failures: int = 0
    skips: int = 0

    def add(self, other: "_Count") -> None:
        self.tests += other.tests
        self.failures += other.failures
        self.skips += other.skips


@dataclass
class _Tally:
    """What a suite lists, and what it or the suites in it count beyond that."""

    listed: _Count = field(default_factory=_Count)
    unlisted: _Count = field(default_factory=_Count)
    spare: int = 0
    """Entries that are no test case, and that some tools count as tests: reruns, and failures of a suite."""


class _Reader:
    """Collects the records of a file, and the first sign that they are not all."""

    def __init__(self, finds_gaps: bool) -> None:
        self.records: list[Record] = []
        self.gap: Gap | None = None
        self._finds_gaps = finds_gaps

    def suite(self, element: Element, name: str, *, by_pytest: bool) -> _Tally:
        """Read a suite, or the root around the outermost one."""
        tally = _Tally()
        by_pytest = by_pytest or _tool(element) == "pytest"
        self._children(element, name, tally, by_pytest)
        if not self._finds_gaps:
            return tally
        listed, unlisted = tally.listed, tally.unlisted
        if by_pytest:  # It counts each subtest, and lists only the test around them.
            listed.tests = max(listed.tests, _total(element, "tests"))
        skips = max(_total(element, "skipped", "skips", "skip"), _total(element, "disabled", "ignored"))
        unlisted.tests = max(unlisted.tests, _total(element, "tests") - listed.tests - tally.spare)
        unlisted.failures = max(unlisted.failures, _failures(element) - listed.failures)
        unlisted.skips = max(unlisted.skips, skips - listed.skips)
        # Only the outermost suite is judged, since its total of skips may account for an inner suite's tests.
        if not element.name:
            self._judge(unlisted, [record.rule for record in self.records] or list(_innermost(element, name)))
        return tally

    def _children(self, parent: Element, suite: str, tally: _Tally, by_pytest: bool) -> None:
        for child in parent.children:
            if child.name in _SUITES:
                inner = self.suite(child, child.get("name") or suite, by_pytest=by_pytest)
                tally.listed.add(inner.listed)
                tally.unlisted.add(inner.unlisted)
                tally.spare += inner.spare
            elif child.name == "testcase":
                self._case(child, suite, tally)
                self._children(child, suite, tally, by_pytest)
            elif child.name in _FAILURES and parent.name in _SUITES:
                self.records.append(Record(suite, "(suite)", "fail", _message(child)))
                tally.listed.failures += 1
                tally.spare += 1
                if child.name == "error":
                    self._note(Gap("stopped", f"{suite}: {_message(child)}"))
            elif child.name in _NOT_RUN and parent.name in _SUITES:
                tally.unlisted.skips += 1

    def _case(self, case: Element, suite: str, tally: _Tally) -> None:
        record = _record(case, suite)
        self.records.append(record)
        if not self._finds_gaps:
            return
        marks, stated = [child.name for child in case.children], _stated(case)
        if not case.get("name"):
            self._note(Gap("stopped", "a test case has no name, as when a test is interrupted"))
            if record.status == "pass":
                record.status, record.detail = "not_evaluated", "the test did not finish"
                if not case.get("classname") and self.records[1:]:
                    record.rule = self.records[-2].rule
        elif stated & _CUT_SHORT or ("error" in marks and _BROKE_OFF.match(record.detail)):
            self._note(Gap("stopped", f"{record.subject}: {record.detail}"))
        elif record.status == "pass" and _failures(case):
            record.status, record.detail = "fail", "the case counts a failure"
        elif record.status == "pass" and (flagged := [word for word in case.attributes if _is_set(case, word)]):
            record.status, record.detail = "not_evaluated", flagged[0]
        elif record.status == "pass" and (unknown := stated - _RAN):
            record.status, record.detail = "not_evaluated", f"the status {min(unknown)} is not known to be a pass"
        failures = sum(mark in _FAILURES or mark in _FLAKES for mark in marks)
        skips = sum(mark in _NOT_RUN for mark in marks)
        tally.listed.add(_Count(1, failures or record.status == "fail", skips or record.status == "not_evaluated"))
        tally.spare += sum(mark in _RERUNS or mark in _FLAKES for mark in marks)

    def _judge(self, unlisted: _Count, rules: list[str]) -> None:
        """What is not listed may belong to any class of the file, so none of them is satisfied."""
        if unlisted.failures:
            detail = f"failures or errors that are counted and not listed: {unlisted.failures}"
            self._note(Gap("unlisted", detail))
        elif unlisted.tests > unlisted.skips:
            detail = f"tests that are counted and not listed: {unlisted.tests - unlisted.skips}"
            self._note(Gap("unlisted", detail))
        elif unlisted.skips:
            detail = f"skips that are counted and not listed: {unlisted.skips}"
        else:
            return
        self.records += [Record(rule, UNLISTED, "not_evaluated", detail) for rule in dict.fromkeys(rules)]

    def _note(self, gap: Gap) -> None:
        if self._finds_gaps:
            self.gap = self.gap or gap


def _record(case: Element, suite: str) -> Record:
    rule, test = case.get("classname") or suite, case.get("name") or UNNAMED
    if failures := [child for child in case.children if child.name in _FAILURES]:
        return Record(rule, test, "fail", _message(failures[0]))
    stated = _stated(case)
    if failed := stated & _FAILED:
        return Record(rule, test, "fail", min(failed))
    if skips := [child for child in case.children if child.name in _NOT_RUN]:
        return Record(rule, test, "not_evaluated", _message(skips[0]))
    if not_run := stated & _NOT_RUN:
        return Record(rule, test, "not_evaluated", min(not_run))
    return Record(rule, test, "pass")


def _stated(case: Element) -> set[str]:
    return {re.sub(f"[{SPACES}_-]", "", lower(word)) for name in ("status", "result") if (word := case.get(name))}


def _is_set(case: Element, attribute: str) -> bool:
    """Whether this is an attribute such as `ignored="true"`."""
    return attribute in _NOT_RUN and lower(case.get(attribute)) in ("true", "1")


def _failures(element: Element) -> int:
    return max(_total(element, "failures", "errors"), _total(element, "failed"))


def _total(suite: Element, *names: str) -> int:
    return sum(int(text) for name in names if re.fullmatch("[0-9]{1,15}", text := suite.get(name)))


def _inner_suites(suite: Element) -> list[Element]:
    return [child for child in suite.children if child.name in _SUITES]


def _innermost(parent: Element, name: str) -> Iterator[str]:
    suites = _inner_suites(parent)
    if not suites:
        yield name
    for suite in suites:
        yield from _innermost(suite, suite.get("name") or name)


def _tool(suite: Element) -> str:
    """Several runners name the outermost suite after themselves, as in `pytest tests`."""
    return suite.get("name").removesuffix(" tests")


def _message(element: Element) -> str:
    return element.get("message") or element.text.strip() or element.get("type") or element.name
