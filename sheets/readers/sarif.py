"""SARIF 2.1.0: a rule for each rule id, a subject for each file. Section numbers are those of the OASIS standard."""

import re
from collections.abc import Iterator
from decimal import Decimal
from typing import Any

from sheets import limits
from sheets.decoding import decode_json
from sheets.errors import Invalid
from sheets.model import Tier, gravest
from sheets.outcomes import Status, digest
from sheets.readers.identity import bandit_statement, by_content
from sheets.readers.paths import is_absolute, path_of
from sheets.readers.records import (
    DETAIL_CHARS,
    SEVERITY_WORDS,
    Record,
    Scan,
    ToolReport,
    ToolRule,
    check_records,
    convert,
)
from sheets.readers.sarif_gaps import blind_spots, first_gap, states_failure
from sheets.readers.sarif_objects import (
    ArtifactLocation,
    Configuration,
    Descriptor,
    Log,
    Message,
    PhysicalLocation,
    Reference,
    Result,
    Run,
    Sizes,
    member,
    words,
)
from sheets.scoring_versions import ScoringVersion

_STATUSES: dict[str, Status] = {
    "fail": "fail",
    "pass": "pass",
    "notApplicable": "not_applicable",
    "informational": "not_applicable",
    "open": "not_evaluated",
    "review": "not_evaluated",
}
_TIERS: dict[str | None, Tier] = {"error": "high", "warning": "mid", "note": "low", "none": "low"}
_NO_RULE = "(no rule id)"
_BASE_DEPTH = 10
_TWO_IS_AN_ERROR = frozenset({"Bandit", "ruff", "ESLint", "Semgrep OSS", "Semgrep PRO"})
"""Tools that exit 1 for findings, and with any higher code for a fault of their own."""


def read(data: bytes, scoring: ScoringVersion) -> ToolReport:
    """The results of every run in the log."""
    decoded = decode_json(data)
    check_records(sum(len(run.results or ()) for run in convert(decoded, Sizes).runs))
    log = convert(decoded, Log)
    del decoded
    if log.version != "2.1.0":
        raise Invalid("only SARIF 2.1.0 is read", "version")
    runs = [_RunReader(run, f"runs[{index}]", scoring) for index, run in enumerate(log.runs)]
    records = [record for run in runs for record in run.records()]
    scans = tuple(run.scan() for run in runs)
    gap = next((run.gap for run in runs if run.gap), None)
    tools = frozenset(scan.tool for scan in scans)
    exits = (0, 1) if tools and tools <= _TWO_IS_AN_ERROR else None
    return ToolReport(records, scans=scans, tools=tools, gap=gap, finished_exits=exits)


class _RunReader:
    """One run, with the look-ups that its results refer to."""

    def __init__(self, run: Run, field: str, scoring: ScoringVersion) -> None:
        if {"results", "invocations"} & (run.external_property_file_references or {}).keys():
            raise Invalid("part of the run is kept in other files", f"{field}.externalPropertyFileReferences")
        self.gap = first_gap(run) if scoring.finds_gaps else None
        self._blind_spots = tuple(blind_spots(run)) if scoring.finds_gaps else ()
        self._run, self._field = run, field
        components = [run.tool.driver, *(run.tool.extensions or ())]
        self._by_id = {rule.id: rule for component in components for rule in component.rules or () if rule.id}
        self._by_guid = {rule.guid: rule for rule in self._by_id.values() if rule.guid}
        self._components = {component.guid: component for component in components if component.guid}
        self._tiers: dict[str, Tier | None] = {}
        """For each rule that has results, the gravest of its failures."""
        self._overrides = [
            (self._rule(override.descriptor, f"{field}.invocations")[0], override.configuration)
            for invocation in run.invocations or ()
            for override in invocation.rule_configuration_overrides or ()
        ]
        self._levels = {rule: configuration.level for rule, configuration in self._overrides if configuration.level}
        self._paths: dict[ArtifactLocation | None, str] = {}

    def records(self) -> Iterator[Record]:
        for index, result in enumerate(self._run.results or ()):
            # An absent result was in the baseline and is gone from this run (3.27.24).
            if result.baseline_state != "absent":
                yield self._record(result, f"{self._field}.results[{index}]")

    def scan(self) -> Scan:
        """What the run checked. Call it after `records`, whose tiers it uses."""
        disabled = {rule.id for rule in self._by_id.values() if _defaults(rule).enabled is False}
        for rule, configuration in self._overrides:
            if configuration.enabled is False:
                disabled.add(rule)
            elif configuration.enabled:
                disabled.discard(rule)
        rules = {rule: self._describe(rule) for rule in self._by_id | self._tiers}
        complete = not self.gap and not states_failure(self._run)
        return Scan(self._run.tool.driver.name, complete, rules, frozenset(disabled), self._blind_spots)

    def _describe(self, rule: str) -> ToolRule:
        descriptor = self._by_id.get(rule, Descriptor())
        label = (descriptor.short_description or Message()).text or descriptor.name or ""
        return ToolRule(label, self._tiers.get(rule) or self._tier(rule, descriptor, Result()))

    def _tier(self, rule: str, descriptor: Descriptor, result: Result) -> Tier:
        """The graver of the level and the security severity. With neither, a result is a warning (3.27.10)."""
        level = _TIERS.get(result.level or self._levels.get(rule) or _defaults(descriptor).level)
        if not (result.properties or descriptor.properties):
            return level or "mid"
        stated = [tier for tier in (level, _severity(result.properties), _severity(descriptor.properties)) if tier]
        return gravest(*stated) if stated else "mid"

    def _record(self, result: Result, field: str) -> Record:
        named = result.rule or Reference()
        index = named.index if result.rule_index in (None, -1) else result.rule_index
        reference = Reference(result.rule_id or named.id, index or 0, named.guid, named.tool_component)
        rule, descriptor = self._rule(reference, field)
        status = _STATUSES[result.kind or "fail"]
        self._tiers.setdefault(rule, None)
        places = [place for location in result.locations or () if (place := location.physical_location)]
        paths = [self._path(self._location(place.artifact_location)) for place in places] or [""]
        detail = _text(result.message or Message(), descriptor)
        if places and places[0].region and places[0].region.start_line:
            detail = f"line {str(places[0].region.start_line).removesuffix('.0')}: {detail}"
        if result.suppressions and any(one.status in (None, "accepted") for one in result.suppressions):
            detail = f"(suppressed) {detail}"
        record = Record(rule, paths[0], status, detail, also=tuple(paths[1:]), tool=self._run.tool.driver.name)
        if status == "fail":
            record.tier = self._tier(rule, descriptor or Descriptor(), result)
            self._tiers[rule] = gravest(record.tier, self._tiers[rule])
            record.identity = _identity(result, paths[0], _code(places[0], record.tool) if places else "")
        return record

    def _rule(self, reference: Reference, field: str) -> tuple[str, Descriptor | None]:
        rules = self._rules_of(reference.tool_component)
        descriptor = rules[reference.index] if 0 <= reference.index < len(rules) else None
        descriptor = descriptor or self._by_guid.get(reference.guid or "")
        # A result may add one component to its rule's id, as in CA5350/md5 (3.27.5).
        if descriptor and descriptor.id and (not reference.id or reference.id.rpartition("/")[0] == descriptor.id):
            return descriptor.id, descriptor
        if reference.id:
            return reference.id, self._by_id.get(reference.id)
        if reference.index >= 0 or reference.guid:
            raise Invalid("refers to a rule that the tool does not list", field)
        return _NO_RULE, None

    def _rules_of(self, component: Reference | None) -> list[Descriptor]:
        tool = self._run.tool
        if component is None:
            return tool.driver.rules or []
        if component.index < 0:
            return self._components.get(component.guid or "", tool.driver).rules or []
        extensions = tool.extensions or []
        return extensions[component.index].rules or [] if component.index < len(extensions) else []

    def _location(self, location: ArtifactLocation | None) -> ArtifactLocation | None:
        if location is not None and location.uri is None and location.index >= 0:
            artifacts = self._run.artifacts or []
            if location.index >= len(artifacts):
                raise Invalid(f"has no entry {location.index}, which a result refers to", f"{self._field}.artifacts")
            return artifacts[location.index].location
        return location

    def _path(self, location: ArtifactLocation | None) -> str:
        if (path := self._paths.get(location)) is None:
            path = self._paths[location] = self._under_bases(location)
        return path

    def _under_bases(self, location: ArtifactLocation | None) -> str:
        if location is None or not location.uri:
            return ""
        uri, base_id = location.uri, location.uri_base_id
        # An absolute base is left off, so that a file keeps its subject from one checkout to the next.
        for _ in range(_BASE_DEPTH):
            base = (self._run.original_uri_base_ids or {}).get(base_id or "")
            if base is None or not base.uri or len(base.uri) + len(uri) > limits.IDENTIFIER_CHARS:
                break
            if is_absolute(path_of(base.uri)) or is_absolute(path_of(uri)):
                break
            uri, base_id = f"{base.uri.rstrip('/')}/{uri}", base.uri_base_id
        return path_of(uri)


def _defaults(descriptor: Descriptor) -> Configuration:
    return descriptor.default_configuration or Configuration()


def _severity(properties: Any) -> Tier | None:
    """A `security-severity`, which is a CVSS score or, from some tools, the name of its band."""
    if (stated := member(properties, "security-severity")) is None:
        return None
    text = str(stated).strip(" ") if type(stated) in (str, int, Decimal) else ""
    if re.fullmatch(r"[0-9]{1,3}(\.[0-9]{1,20})?", text):
        return "high" if Decimal(text) >= 7 else "mid" if Decimal(text) >= 4 else "low"
    return SEVERITY_WORDS.get(text.lower()) if text.isascii() else None


def _code(place: PhysicalLocation, tool: str | None) -> str:
    """The code that a result flags."""
    if place.region is None:
        return ""
    flagged, around = words(member(place.region.snippet, "text")), place.context_region
    line, first = place.region.start_line, member(around, "startLine")
    if tool == "Bandit" and type(line) is int and type(first) is int and line >= first:
        return bandit_statement(words(member(around, "snippet", "text")), line - first) or flagged
    return flagged


def _identity(result: Result, path: str, snippet: str) -> str:
    for given in (result.fingerprints, result.partial_fingerprints):
        # Semgrep writes "requires login" for every fingerprint, unless its user has an account.
        prints = (
            {name: text for name in given if (text := words(given[name])) not in ("", "requires login")}
            if type(given) is dict
            else {}
        )
        if prints:
            return digest(sorted(prints.items()))
    message = result.message or Message()
    said = [message.text or message.id or "", *map(words, message.arguments or ())]
    return by_content(path, "\n".join(said), snippet)


def _text(message: Message, descriptor: Descriptor | None) -> str:
    templates = (descriptor and descriptor.message_strings) or {}
    text = (message.text or templates.get(message.id or "", message).text or "")[: DETAIL_CHARS + 1]
    if not message.arguments:
        return text
    values = {f"{{{index}}}": str(value)[:DETAIL_CHARS] for index, value in enumerate(message.arguments)}
    return re.sub(r"\{[0-9]+\}", lambda found: values.get(found[0], found[0]), text)[: DETAIL_CHARS + 1]
