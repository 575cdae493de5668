"""OSCAL 1.1.2 assessment results.

A run is a result. Each applicable rule is a finding, and each flag or undecided pair an observation that its rule's
finding points to. What OSCAL has no field for is a property in our namespace.
"""

import re
from collections.abc import Iterable, Iterator, Mapping
from functools import lru_cache
from hashlib import sha1
from itertools import chain

import msgspec

from ledger.domain.content import Bodies
from ledger.domain.run import Run
from ledger.tlog.notes import to_base64
from projections.analysis.control_map import ControlMap, Controls
from projections.exports.extract import Extract, or_erased
from projections.exports.streaming import array_member, chunked, encode, opened
from projections.report import ERASED_TEXT, Finding, Report, Undecided, assessment_of
from projections.wording import DECIDED, DECISION_MEANINGS, figure, why
from sheets.model import Rule

NAMESPACE = "urn:verdict-ledger:oscal"

_Json = dict[str, object]
_STATUSES = {
    "satisfied": {"state": "satisfied", "reason": "pass"},
    "flagged": {"state": "not-satisfied", "reason": "fail"},
    "undecided": {"state": "not-satisfied", "reason": "other", "remarks": "Undecided: there is no direct answer yet."},
}
# The model demands a selection, so where no control is named the rules stand in for them.
_NO_CONTROLS = {"control-selections": [{"description": "The rules of the sheet.", "include-all": {}}]}
_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028\u2029\ufeff\ufffe\uffff]|^\s|\s\Z")
_MARKUP = re.compile(r"[\\`*\[\]<>&~^{}|]|(?<![^\W_])_|^[#+-]|(?<=\d)[.)](?= )")
_NOT_TOKEN = re.compile(r"^[^A-Za-z_]|[^A-Za-z0-9._-]|_(?=x[0-9A-F])")


def write_oscal(extract: Extract) -> Iterator[bytes]:
    """One JSON document."""
    return chunked(_document(extract))


def _document(extract: Extract) -> Iterator[bytes]:
    view, statement = extract.view, extract.statement()
    export = sha1(encode(statement), usedforsecurity=False).digest()[:16]
    time, plan = extract.time, _uuid(export, "plan")
    metadata = {
        "title": "Verdict Ledger assessment results",
        "last-modified": time,
        "version": str(view.position),
        "oscal-version": "1.1.2",
        "props": _props({name.replace("_", "-"): value for name, value in statement.items()}),
    }
    checkpoint = {"media-type": "text/plain", "value": extract.checkpoint.note.encode()}
    resources = [
        {"uuid": plan, "title": "Assessment plan", "description": "Each result's plan is the sheet that it names."},
        {"uuid": _uuid(export, "checkpoint"), "title": "Signed checkpoint", "base64": checkpoint},
    ]
    head = {"uuid": _uuid(export, ""), "metadata": metadata, "import-ap": {"href": f"#{plan}"}}
    yield b'{"assessment-results":%b,"results":[\n' % opened(head)
    if not extract.rows:
        # The model demands a result, so one says that there are none.
        nothing = {"title": "No runs", "description": "The filter chose no runs.", "start": time}
        yield encode({"uuid": _uuid(export, "nothing"), **nothing, "reviewed-controls": _NO_CONTROLS})
    mapping = ControlMap(view)
    for number, (run, bodies) in enumerate(extract.runs()):
        yield b",\n" if number else b""
        yield from _result(extract, run, mapping.of(run), bodies, export + run.id.encode())
    yield b'\n],"back-matter":%b}}\n' % encode({"resources": resources})


def _result(extract: Extract, run: Run, controls: Controls, bodies: Bodies, scope: bytes) -> Iterator[bytes]:
    pages = extract.pages(run, bodies)
    report = next(pages)
    yield opened(_about(run, report, scope) | {"reviewed-controls": _reviewed(report, controls)})
    related: dict[str, bytearray] = {}

    def observations() -> Iterator[_Json]:
        for number, item in enumerate(_not_passed(chain([report], pages))):
            uuid = _uuid(scope, f"observation {number}")
            related.setdefault(item.rule, bytearray()).extend(b',{"observation-uuid":"%b"}' % uuid.encode())
            yield {"uuid": uuid} | _observation(run, item)

    # OSCAL allows no empty array.
    if report.findings or report.undecided:
        yield from array_member("observations", observations())
    if report.rules.declared:
        yield from array_member("findings", _findings(run, controls, related, scope))
    yield b"}"


def _about(run: Run, report: Report, scope: bytes) -> _Json:
    facts = {
        "run": report.id,
        "sheet": f"{report.sheet.slug}@{report.sheet.version}",
        "sheet-digest": to_base64(report.sheet.digest),
        "target": report.target,
        "reference": report.reference,
        "verdict": report.verdict,
        "review": report.review,
        "score": None if report.score is None else figure(report.score),
        "readiness": report.readiness.text,
        "incomplete": report.incomplete,
        "superseded-by": report.superseded_by,
        "position": report.position,
    }
    idle = report.rules_not_applied()
    about: _Json = {
        "uuid": _uuid(scope, ""),
        "title": _prose(f"{report.sheet_name}: {report.target or report.id}"),
        "description": _prose(why(report)),
        "start": report.time,
        "end": run.last.time,
        "props": _props(facts)
        + [prop for rule in idle for prop in _props({"not-applicable": rule})]
        + [prop for name in _excusing(run) for prop in _props({"waiver": name})],
    }
    decisions = [
        {
            "uuid": _uuid(scope, f"decision {given.position}"),
            "title": _prose(f"{given.name or ERASED_TEXT} {DECIDED[given.decision]}"),
            "description": _prose(or_erased(given.reason, event, "reason") or DECISION_MEANINGS[given.decision]),
            "start": given.time,
            "props": _props(
                {"decision": given.decision, "person": given.person, "relayed-by": given.on_behalf_of and given.actor}
                | {"counts": str(given.counts).lower(), "self-approval": str(given.self_approval).lower()}
                | {"made-with": given.assurance.means, "key": given.assurance.key, "issuer": given.assurance.issuer}
                | {"assurance": given.assurance.describe()}
            ),
        }
        for event, given in zip(run.decisions, report.approvals, strict=True)
    ]
    return about | {"assessment-log": {"entries": decisions}} if decisions else about


def _excusing(run: Run) -> Iterable[str]:
    return dict.fromkeys(change.after.waiver.id for change in run.corrections if change.after.waiver)


def _reviewed(report: Report, controls: Controls) -> Mapping[str, object]:
    """One selection for each framework, since a control's id means something only in its own catalog."""
    frameworks: dict[str, dict[str, str]] = {}
    for name in (
        name for rule, names in controls.items() if report.results[rule] != "not_applicable" for name in names
    ):
        framework, _, control = name.partition(":") if ":" in name else ("", "", name)
        frameworks.setdefault(framework, {})[name] = _token(control.strip())
    selections = [
        {
            "description": _prose(f"Controls of {framework}." if framework else "Controls."),
            "props": _props({"framework": framework}) + _control_props(ids),
            "include-controls": [{"control-id": token} for token in dict.fromkeys(ids.values())],
        }
        for framework, ids in frameworks.items()
    ]
    return {"control-selections": selections} if selections else _NO_CONTROLS


def _not_passed(pages: Iterator[Report]) -> Iterator[Finding | Undecided]:
    for page in pages:
        yield from page.findings
        yield from page.undecided


def _observation(run: Run, item: Finding | Undecided) -> _Json:
    outcome = run.outcomes.get((item.rule, item.subject))
    status, evidence = (outcome.status, outcome.evidence) if outcome else ("not_evaluated", "direct")
    facts = {"rule": item.rule, "subject": item.subject, "status": status, "evidence": evidence, "tier": item.tier}
    facts |= {"occurrences": str(item.occurrences)} if type(item) is Finding else {}
    if isinstance(item, Finding) and item.waiver:
        facts |= {"waiver": item.waiver.id, "accepted": str(item.accepted).lower()}
    return {
        "description": _prose(or_erased(item.detail, outcome, "detail") or f"{item.label}: {status}"),
        "props": _props(facts),
        "methods": ["EXAMINE" if outcome is None or outcome.source == "approver" else "TEST"],
        "collected": (outcome or run.submitted).time,
    }


def _findings(run: Run, controls: Controls, related: dict[str, bytearray], scope: bytes) -> Iterator[_Json]:
    results = assessment_of(run).results
    for rule in run.sheet.rules:
        # A rule that waits only on live sub-checks is "clear" and yet undecided, so it takes its observations to tell.
        state = "flagged" if results[rule.id] == "problem" else "undecided" if rule.id in related else "satisfied"
        if results[rule.id] != "not_applicable":
            finding = {"uuid": _uuid(scope, f"rule {rule.id}"), **_finding(rule, controls.get(rule.id, ()), state)}
            if rule.id in related:
                finding["related-observations"] = msgspec.Raw(b"[" + related.pop(rule.id)[1:] + b"]")
            yield finding


@lru_cache(maxsize=1_024)
def _finding(rule: Rule, controls: tuple[str, ...], state: str) -> _Json:
    fields = {
        "title": _prose(rule.label),
        "description": _prose(rule.description or rule.label),
        "props": _props({"rule": rule.id, "tier": rule.tier}) + _control_props(controls),
        "target": {"type": "objective-id", "target-id": _token(rule.id), "status": _STATUSES[state]},
    }
    return {name: msgspec.Raw(encode(value)) for name, value in fields.items()}


def _token(name: str) -> str:
    return _NOT_TOKEN.sub(lambda found: f"_x{ord(found[0]):04X}_", name)


def _control_props(names: Iterable[str]) -> list[dict[str, str]]:
    return [prop for name in names for prop in _props({"control": name})]


def _props(values: Mapping[str, object]) -> list[dict[str, str]]:
    given = ((name, str(value)) for name, value in values.items() if value not in (None, ""))
    return [{"name": name, "ns": NAMESPACE, "value": _line(value)} for name, value in given]


def _line(text: str) -> str:
    """Text as OSCAL's strings must be: on one line, with no space at either end. Nothing is dropped for it."""
    if text.isprintable() and text == text.strip():
        return text
    return _CONTROL.sub(lambda found: f"\\u{ord(found[0]):04x}", text)


def _prose(text: str) -> str:
    """Titles and descriptions are read as Markdown, in which users' text must stay text."""
    return _MARKUP.sub(lambda found: f"\\{found[0]}", _line(text))


def _uuid(scope: bytes, name: str) -> str:
    """A version 5 UUID (RFC 9562), so that the same export has the same ones. `uuid.uuid5` takes thrice as long."""
    digits = sha1(scope + name.encode(), usedforsecurity=False).hexdigest()
    return (
        f"{digits[:8]}-{digits[8:12]}-5{digits[13:16]}-{'89ab'[int(digits[16], 16) & 3]}{digits[17:20]}-{digits[20:32]}"
    )
