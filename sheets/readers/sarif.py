"""SARIF 2.1.0: a rule for each rule id, a subject for each file. Section numbers are those of the OASIS standard."""

import re
from collections.abc import Iterator
from typing import Any, Literal

import msgspec

from sheets import limits
from sheets.decoding import decode_json
from sheets.errors import Invalid
from sheets.model import Tier
from sheets.outcomes import Status
from sheets.readers.paths import is_absolute, path_of
from sheets.readers.records import DETAIL_CHARS, Record, Scan, ToolReport, ToolRule, check_records, convert

_STATUSES: dict[str, Status] = {
    "fail": "fail",
    "pass": "pass",
    "notApplicable": "not_applicable",
    "informational": "not_applicable",
    "open": "not_evaluated",
    "review": "not_evaluated",
}
_TIERS: dict[str | None, Tier] = {"error": "high", "note": "low", "none": "low"}
_LEVELS = {"error": 3, "warning": 2, "note": 1}
_NO_RULE = "(no rule id)"
_BASE_DEPTH = 10


class _Object(msgspec.Struct, rename="camel", frozen=True, gc=False):
    """The properties that are read. Producers write null for an absent one, so most allow it."""


class _Message(_Object, frozen=True):
    text: str | None = None
    id: str | None = None
    arguments: list[Any] | None = None


class _Configuration(_Object, frozen=True):
    enabled: bool | None = None
    level: str | None = None


class _Descriptor(_Object, frozen=True):
    id: str = ""
    guid: str | None = None
    name: str | None = None
    short_description: _Message | None = None
    message_strings: dict[str, _Message] | None = None
    default_configuration: _Configuration | None = None


class _Component(_Object, frozen=True):
    name: str
    guid: str | None = None
    rules: list[_Descriptor] | None = None


class _Tool(_Object, frozen=True):
    driver: _Component
    extensions: list[_Component] | None = None


class _Reference(_Object, frozen=True):
    id: str | None = None
    index: int = -1
    guid: str | None = None
    tool_component: "_Reference | None" = None


class _ArtifactLocation(_Object, frozen=True):
    uri: str | None = None
    uri_base_id: str | None = None
    index: int = -1


class _Region(_Object, frozen=True):
    start_line: Any = None


class _PhysicalLocation(_Object, frozen=True):
    artifact_location: _ArtifactLocation | None = None
    region: _Region | None = None


class _Location(_Object, frozen=True):
    physical_location: _PhysicalLocation | None = None


class _Suppression(_Object, frozen=True):
    status: str | None = None


class _Result(_Object, frozen=True):
    rule_id: str | None = None
    rule_index: int | None = None
    rule: _Reference | None = None
    kind: Literal["fail", "pass", "notApplicable", "informational", "open", "review"] | None = None
    level: str | None = None
    message: _Message | None = None
    locations: list[_Location] | None = None
    suppressions: list[_Suppression] | None = None
    baseline_state: str | None = None


class _Notification(_Object, frozen=True):
    level: str | None = None


class _Override(_Object, frozen=True):
    descriptor: _Reference
    configuration: _Configuration


class _Invocation(_Object, frozen=True):
    execution_successful: bool | None = None
    tool_execution_notifications: list[_Notification] | None = None
    tool_configuration_notifications: list[_Notification] | None = None
    rule_configuration_overrides: list[_Override] | None = None


class _Artifact(_Object, frozen=True):
    location: _ArtifactLocation | None = None


class _Run(_Object, frozen=True):
    tool: _Tool
    results: list[_Result] | None = None
    invocations: list[_Invocation] | None = None
    artifacts: list[_Artifact] | None = None
    original_uri_base_ids: dict[str, _ArtifactLocation] | None = None
    external_property_file_references: dict[str, Any] | None = None


class _Size(_Object, frozen=True):
    results: list[Any] | None = None


class _Sizes(_Object, frozen=True):
    runs: list[_Size]


class _Log(_Object, frozen=True):
    version: str
    runs: list[_Run]


def read(data: bytes) -> ToolReport:
    """The results of every run in the log."""
    decoded = decode_json(data)
    check_records(sum(len(run.results or ()) for run in convert(decoded, _Sizes).runs))
    log = convert(decoded, _Log)
    del decoded
    if log.version != "2.1.0":
        raise Invalid("only SARIF 2.1.0 is read", "version")
    runs = [_RunReader(run, f"runs[{index}]") for index, run in enumerate(log.runs)]
    records = [record for run in runs for record in run.records()]
    return ToolReport(records, scans=tuple(run.scan() for run in runs))


class _RunReader:
    """One run, with the look-ups that its results refer to."""

    def __init__(self, run: _Run, field: str) -> None:
        if {"results", "invocations"} & (run.external_property_file_references or {}).keys():
            raise Invalid("part of the run is kept in other files", f"{field}.externalPropertyFileReferences")
        self._run, self._field = run, field
        components = [run.tool.driver, *(run.tool.extensions or ())]
        self._by_id = {rule.id: rule for component in components for rule in component.rules or () if rule.id}
        self._by_guid = {rule.guid: rule for rule in self._by_id.values() if rule.guid}
        self._components = {component.guid: component for component in components if component.guid}
        self._levels: dict[str, str | None] = {}
        self._paths: dict[_ArtifactLocation | None, str] = {}

    def records(self) -> Iterator[Record]:
        for index, result in enumerate(self._run.results or ()):
            # An absent result was in the baseline and is gone from this run (3.27.24).
            if result.baseline_state != "absent":
                yield self._record(result, f"{self._field}.results[{index}]")

    def scan(self) -> Scan:
        """What the run checked. Call it after `records`, whose levels it uses."""
        invocations = self._run.invocations or []
        disabled = {rule.id for rule in self._by_id.values() if _defaults(rule).enabled is False}
        for invocation in invocations:
            for override in invocation.rule_configuration_overrides or ():
                rule, _ = self._rule(override.descriptor, f"{self._field}.invocations")
                if override.configuration.enabled is False:
                    disabled.add(rule)
                elif override.configuration.enabled:
                    disabled.discard(rule)
        rules = {rule: self._describe(rule) for rule in self._by_id | self._levels}
        complete = self._run.results is not None and not any(map(_failed, invocations))
        return Scan(self._run.tool.driver.name, complete, rules, frozenset(disabled))

    def _describe(self, rule: str) -> ToolRule:
        descriptor = self._by_id.get(rule, _Descriptor())
        label = (descriptor.short_description or _Message()).text or descriptor.name or ""
        return ToolRule(label, _TIERS.get(self._levels.get(rule) or _defaults(descriptor).level, "mid"))

    def _record(self, result: _Result, field: str) -> Record:
        named = result.rule or _Reference()
        index = named.index if result.rule_index in (None, -1) else result.rule_index
        reference = _Reference(result.rule_id or named.id, index or 0, named.guid, named.tool_component)
        rule, descriptor = self._rule(reference, field)
        status = _STATUSES[result.kind or "fail"]
        worst = self._levels.setdefault(rule, None)
        if status == "fail" and _LEVELS.get(result.level or "", 0) > _LEVELS.get(worst or "", 0):
            self._levels[rule] = result.level
        places = [place for location in result.locations or () if (place := location.physical_location)]
        paths = [self._path(self._location(place.artifact_location)) for place in places] or [""]
        detail = _text(result.message or _Message(), descriptor)
        if places and places[0].region and places[0].region.start_line:
            detail = f"line {str(places[0].region.start_line).removesuffix('.0')}: {detail}"
        if any(suppression.status in (None, "accepted") for suppression in result.suppressions or ()):
            detail = f"(suppressed) {detail}"
        return Record(rule, paths[0], status, detail, also=tuple(paths[1:]))

    def _rule(self, reference: _Reference, field: str) -> tuple[str, _Descriptor | None]:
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

    def _rules_of(self, component: _Reference | None) -> list[_Descriptor]:
        tool = self._run.tool
        if component is None:
            return tool.driver.rules or []
        if component.index < 0:
            return self._components.get(component.guid or "", tool.driver).rules or []
        extensions = tool.extensions or []
        return extensions[component.index].rules or [] if component.index < len(extensions) else []

    def _location(self, location: _ArtifactLocation | None) -> _ArtifactLocation | None:
        if location is not None and location.uri is None and location.index >= 0:
            artifacts = self._run.artifacts or []
            if location.index >= len(artifacts):
                raise Invalid(f"has no entry {location.index}, which a result refers to", f"{self._field}.artifacts")
            return artifacts[location.index].location
        return location

    def _path(self, location: _ArtifactLocation | None) -> str:
        if location not in self._paths:
            self._paths[location] = self._under_bases(location)
        return self._paths[location]

    def _under_bases(self, location: _ArtifactLocation | None) -> str:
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


def _defaults(descriptor: _Descriptor) -> _Configuration:
    return descriptor.default_configuration or _Configuration()


def _failed(invocation: _Invocation) -> bool:
    """A notification of level error also means that the analysis was cut short (3.20.21, 3.20.22)."""
    notes = [*(invocation.tool_execution_notifications or ()), *(invocation.tool_configuration_notifications or ())]
    return invocation.execution_successful is False or any(note.level == "error" for note in notes)


def _text(message: _Message, descriptor: _Descriptor | None) -> str:
    templates = (descriptor and descriptor.message_strings) or {}
    text = (message.text or templates.get(message.id or "", message).text or "")[: DETAIL_CHARS + 1]
    if not message.arguments:
        return text
    values = {f"{{{index}}}": str(value)[:DETAIL_CHARS] for index, value in enumerate(message.arguments)}
    return re.sub(r"\{\d+\}", lambda found: values.get(found[0], found[0]), text)[: DETAIL_CHARS + 1]
