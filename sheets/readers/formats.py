"""Telling a tool's report from an ordinary document by its bytes."""

import re
from codecs import BOM_UTF8

import msgspec

from sheets.readers import table

_HEAD_BYTES = 65_536
_ROOT = re.compile(r"(?:\s|<\?.*?\?>|<!--.*?-->|<!DOCTYPE[^[>]*(?:\[.*?\]\s*)?>)*+<(?:[\w.-]+:)?([\w.-]+)", re.DOTALL)
_SCAP = re.compile(r"checklists\.nist\.gov/xccdf|scap\.nist\.gov/schema/asset-reporting-format")
_SCAP_ROOTS = ("TestResult", "Benchmark", "asset-report-collection")
_PREAMBLE = re.compile(r"(?:(?://|#|```)[^\n]*\n\s*){1,2}(?=\{)")
_GEO = re.compile(r'"schemaVersion"\s*:\s*"geo-report/')
_SARIF = re.compile(r'"\$schema"\s*:\s*"[^"]{0,300}sarif|"runs"\s*:\s*\[\s*\{|"version"\s*:\s*"2\.1\.0"', re.IGNORECASE)
_members = msgspec.json.Decoder(dict[str, msgspec.Raw]).decode


def recognise(data: bytes) -> str | None:
    """The name of the report's format, or None for any other file.

    A damaged report is still given its format, so that its reader refuses it and nothing takes it for a document.
    """
    if data.startswith(table.ZIP_SIGNATURE):
        return "table"
    # Every signature is ASCII, which also shows through in an encoding that the reader will go on to refuse.
    head = data[:_HEAD_BYTES].decode("ascii", "ignore").replace("\0", "").lstrip()
    if head.startswith("<"):
        return _xml_format(head, data)
    if head.startswith("{"):
        return _json_format(head, data.removeprefix(BOM_UTF8))
    if preamble := _PREAMBLE.match(head):
        return _unparsed_format(head[preamble.end() :])
    return "table" if table.separator(head) and not _is_json(data) else None


def _xml_format(head: str, data: bytes) -> str | None:
    root = found[1] if (found := _ROOT.match(head)) else ""
    if root in ("testsuites", "testsuite"):
        return "junit"
    if root == "html":
        return None
    if _SCAP.search(head) or root in _SCAP_ROOTS or b"checklists.nist.gov/xccdf" in data:
        return "xccdf"
    return "junit" if "<testsuite" in head else None


def _json_format(head: str, data: bytes) -> str | None:
    try:
        members = _members(data)
    except (ValueError, RecursionError):
        return _unparsed_format(head)
    if bytes(members.get("schemaVersion", b"")).startswith((b'"geo-report/', b'"geo-report\\/')):
        return "geo-report"
    if b"sarif" in bytes(members.get("$schema", b"")).lower() or _has_sarif_runs(members):
        return "sarif"
    # One line of JSON Lines is also a JSON document, so it has to look the part.
    keys = set(map(str.lower, members))
    is_row = table.is_header(keys) and ("subject" in keys or keys <= {"rule", "status", "evidence", "detail"})
    return "table" if is_row and "\n" not in head.rstrip() else None


def _has_sarif_runs(members: dict[str, msgspec.Raw]) -> bool:
    runs = bytes(members.get("runs", b""))
    if bytes(members.get("version", b"")) == b'"2.1.0"' and re.fullmatch(rb"null|\[\s*\]", runs):
        return True
    return bool(re.search(rb'"tool"\s*:\s*\{', runs)) and b'"driver"' in runs


def _unparsed_format(head: str) -> str | None:
    if _GEO.search(head):
        return "geo-report"
    keys = re.findall(r'"([^"]{1,20})"\s*:', head.partition("\n")[0])
    if table.is_header(keys) and "runs" not in keys:
        return "table"
    return "sarif" if _SARIF.search(head) else None


def _is_json(data: bytes) -> bool:
    try:
        msgspec.json.decode(data.removeprefix(BOM_UTF8), type=msgspec.Raw)
    except (ValueError, RecursionError):
        return False
    return True
