import pytest

from sheets.errors import Invalid, Unreadable, VerdictError
from tests.sheets.readers.helpers import drafted, outcomes, sheet_of, statuses

XCCDF = "http://checklists.nist.gov/xccdf/1.2"


def suite(body):
    return f'<testsuite name="s" tests="0" failures="0">{body}</testsuite>'.encode()


def scan(word, host="web", rule="r", more=""):
    found = f'<x:rule-result idref="{rule}" {more}><x:result>{word}</x:result></x:rule-result>'
    return f'<x:TestResult xmlns:x="{XCCDF}"><x:target>{host}</x:target>{found}</x:TestResult>'


@pytest.mark.parametrize(
    ("rest", "status"),
    [
        (">", "pass"),
        ("><failure/>", "fail"),
        ("><error/>", "fail"),
        ("><skipped/><error/>", "fail"),
        ("><rerunFailure/>", "fail"),
        (' status="FAILED">', "fail"),
        ("><flakyFailure/>", "pass"),
        ("><system-out>failure</system-out>", "pass"),
        ("><skipped/>", "not_evaluated"),
        (' status="disabled">', "not_evaluated"),
        (' status="notrun">', "not_evaluated"),
        (' status="run" result="skipped">', "not_evaluated"),
    ],
)
def test_a_test_case_decides_its_own_status(rest, status):
    assert statuses(suite(f'<testcase name="t"{rest}</testcase>')) == {("s", "t"): status}


def test_the_rule_is_the_class_or_else_the_nearest_suite():
    body = (
        '<testsuite name="inner"><testcase name="a"/><testcase name="b" classname="C"/></testsuite><testcase name="c"/>'
    )
    assert set(statuses(suite(body))) == {("inner", "a"), ("C", "b"), ("s", "c")}


def test_a_repeated_name_fails_if_any_of_its_runs_did():
    failed = '<testcase name="t"><failure message="{}"/></testcase>'
    found = outcomes(suite(failed.format("one") + '<testcase name="t"/>' + failed.format("two")))["s", "t"]
    assert (found.status, found.detail) == ("fail", "one; two")


def test_a_suite_that_crashed_outside_its_tests_fails():
    assert statuses(suite('<testcase name="t"/><error message="boom"/>'))["s", "(suite)"] == "fail"


def test_awkward_test_names_are_escaped_and_kept_apart():
    long = "x" * 3000
    found = statuses(suite(f'<testcase name="a&#10;b"/><testcase name="{long}1"/><testcase name="{long}2"/>'))
    assert len(found) == 3
    assert ("s", "a\\u000ab") in found


@pytest.mark.parametrize("encoding", ["utf-16", "iso-8859-1"])
def test_xml_is_read_in_the_encoding_that_it_declares(encoding):
    text = f'<?xml version="1.0" encoding="{encoding}"?><testsuite name="s"><testcase name="é"/></testsuite>'
    assert statuses(text.encode(encoding)) == {("s", "é"): "pass"}


@pytest.mark.parametrize(
    "doctype", ['[<!ENTITY a "aaaa"><!ENTITY b "&a;&a;">]', '[<!ENTITY b SYSTEM "b.txt">]', 'SYSTEM "b.dtd"']
)
def test_entities_are_refused(doctype):
    with pytest.raises(Unreadable, match="DTD"):
        statuses(f"<!DOCTYPE testsuite {doctype}>".encode() + suite('<testcase name="&b;"/>'), sheet_of("s"))


def test_deep_nesting_is_refused():
    with pytest.raises(Invalid, match="nesting"):
        statuses(b"<testsuite>" * 20_000, sheet_of("s"))


def test_truncated_xml_is_refused_with_its_line():
    with pytest.raises(Unreadable, match="line 3"):
        statuses(b'<testsuite name="s">\n<testcase name="a"/>\n<testcase na', sheet_of("s"))


@pytest.mark.parametrize(
    ("words", "status"),
    [
        ("pass fixed", "pass"),
        ("fail", "fail"),
        ("error", "error"),
        ("unknown notchecked", "not_evaluated"),
        ("notapplicable informational", "not_applicable"),
    ],
)
def test_xccdf_results_map_to_statuses(words, status):
    assert {statuses(scan(word).encode())["r", "web"] for word in words.split()} == {status}


def test_every_test_result_in_an_arf_is_read():
    reports = scan("pass") + scan("fail", "db")
    arf = f'<a:asset-report-collection xmlns:a="urn:a"><a:report>{reports}</a:report></a:asset-report-collection>'
    assert statuses(arf.encode()) == {("r", "web"): "pass", ("r", "db"): "fail"}


def test_a_result_element_from_another_namespace_is_not_the_result():
    data = scan("fail").replace("<x:result>", '<result xmlns="urn:other">pass</result><x:result>')
    assert statuses(data.encode()) == {("r", "web"): "fail"}


def test_the_draft_takes_tiers_from_severity():
    rule = '<Group><title>Group</title><Rule id="r" severity="high"><title>No telnet</title></Rule></Group>'
    low = scan("pass", rule="q", more='severity="low"')
    rules = drafted(f'<Benchmark xmlns="{XCCDF}">{rule}{scan("pass")}{low}</Benchmark>'.encode()).rules
    assert [(rule.label, rule.tier) for rule in rules[:2]] == [("No telnet", "high"), ("q", "low")]


@pytest.mark.parametrize(
    ("text", "cause"), [(scan("passed"), "line 1: 'passed'"), (f'<Benchmark xmlns="{XCCDF}"/>', "no XCCDF")]
)
def test_xccdf_without_a_known_result_is_refused(text, cause):
    with pytest.raises(VerdictError, match=cause):
        statuses(text.encode(), sheet_of("r"))
