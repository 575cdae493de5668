"""JUnit XML: a rule for each class, a subject for each test. The totals in the headers are never read."""

import re
from collections.abc import Iterator

from sheets.errors import Invalid
from sheets.readers.markup import Element, local_name, outline
from sheets.readers.records import Record, ToolReport

_SUITES = frozenset({"testsuites", "testsuite"})
# Surefire writes `flakyFailure` for a test that passed in the end, and `rerunFailure` for one that never did.
_FAILURES = frozenset({"failure", "error", "rerunFailure", "rerunError"})
_NAMES = _SUITES | _FAILURES | {"testcase", "skipped", "disabled"}
_FAILED = frozenset({"fail", "failed", "failure", "error", "errored", "broken", "crashed", "timeout", "timedout"})
_NOT_RUN = frozenset(
    {"skip", "skipped", "disabled", "notrun", "ignored", "pending", "suppressed", "todo", "undefined", "untested"}
    | {"aborted", "blocked", "canceled", "cancelled", "incomplete", "inconclusive", "interrupted"}
)
_UNNAMED = "(unnamed)"


def read(data: bytes) -> ToolReport:
    """The result of every test."""
    root = outline(data, lambda tag: name if (name := local_name(tag)) in _NAMES else None)
    if not any(child.name in _SUITES for child in root.children):
        raise Invalid("the XML holds no testsuite")
    return ToolReport(_records(root, _UNNAMED))


def _records(parent: Element, suite: str) -> Iterator[Record]:
    for child in parent.children:
        if child.name in _SUITES:
            yield from _records(child, child.get("name") or suite)
        elif child.name == "testcase":
            yield _record(child, suite)
            if child.children:
                yield from _records(child, suite)
        elif child.name in _FAILURES and parent.name in _SUITES:
            yield Record(suite, "(suite)", "fail", _message(child))


def _record(case: Element, suite: str) -> Record:
    rule, test = case.get("classname") or suite, case.get("name") or _UNNAMED
    if failures := [child for child in case.children if child.name in _FAILURES]:
        return Record(rule, test, "fail", _message(failures[0]))
    stated = {re.sub(r"[\s_-]", "", case.get(attribute).lower()) for attribute in ("status", "result")}
    if failed := stated & _FAILED:
        return Record(rule, test, "fail", min(failed))
    if skips := [child for child in case.children if child.name in _NOT_RUN]:
        return Record(rule, test, "not_evaluated", _message(skips[0]))
    if not_run := stated & _NOT_RUN:
        return Record(rule, test, "not_evaluated", min(not_run))
    return Record(rule, test, "pass")


def _message(element: Element) -> str:
    return element.get("message") or element.text.strip() or element.get("type") or element.name
