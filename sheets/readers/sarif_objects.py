"""The properties of SARIF 2.1.0 that are read.

A property that the first reader passed over has the type `Any`, so that a log which it took is never refused now.
"""

from typing import Any, Literal

import msgspec


class _Object(msgspec.Struct, rename="camel", frozen=True, gc=False):
    """The properties that are read. Producers write null for an absent one, so most allow it."""


class Message(_Object, frozen=True):
    """Section 3.11."""

    text: str | None = None
    id: str | None = None
    arguments: list[Any] | None = None


class Configuration(_Object, frozen=True):
    """Section 3.50."""

    enabled: bool | None = None
    level: str | None = None


class Descriptor(_Object, frozen=True):
    """A rule (3.49)."""

    id: str = ""
    guid: str | None = None
    name: str | None = None
    short_description: Message | None = None
    message_strings: dict[str, Message] | None = None
    default_configuration: Configuration | None = None
    properties: Any = None


class _Component(_Object, frozen=True):
    name: str
    guid: str | None = None
    rules: list[Descriptor] | None = None
    notifications: Any = None


class _Tool(_Object, frozen=True):
    driver: _Component
    extensions: list[_Component] | None = None


class Reference(_Object, frozen=True):
    """To a rule or a component (3.52, 3.54)."""

    id: str | None = None
    index: int = -1
    guid: str | None = None
    tool_component: "Reference | None" = None


class ArtifactLocation(_Object, frozen=True):
    """Section 3.4."""

    uri: str | None = None
    uri_base_id: str | None = None
    index: int = -1


class _Region(_Object, frozen=True):
    start_line: Any = None
    snippet: Any = None


class PhysicalLocation(_Object, frozen=True):
    """Section 3.29."""

    artifact_location: ArtifactLocation | None = None
    region: _Region | None = None
    context_region: Any = None


class _Location(_Object, frozen=True):
    physical_location: PhysicalLocation | None = None


class _Suppression(_Object, frozen=True):
    status: str | None = None


class Result(_Object, frozen=True):
    """Section 3.27."""

    rule_id: str | None = None
    rule_index: int | None = None
    rule: Reference | None = None
    kind: Literal["fail", "pass", "notApplicable", "informational", "open", "review"] | None = None
    level: str | None = None
    message: Message | None = None
    locations: list[_Location] | None = None
    suppressions: list[_Suppression] | None = None
    baseline_state: str | None = None
    fingerprints: Any = None
    partial_fingerprints: Any = None
    properties: Any = None


class Notification(_Object, frozen=True):
    """Section 3.58."""

    level: str | None = None
    descriptor: Any = None
    message: Any = None
    exception: Any = None


class _Override(_Object, frozen=True):
    descriptor: Reference
    configuration: Configuration


class Invocation(_Object, frozen=True):
    """Section 3.20."""

    execution_successful: bool | None = None
    tool_execution_notifications: list[Notification] | None = None
    tool_configuration_notifications: list[Notification] | None = None
    rule_configuration_overrides: list[_Override] | None = None
    notification_configuration_overrides: Any = None
    exit_code: Any = None
    exit_code_description: Any = None
    exit_signal_name: Any = None
    exit_signal_number: Any = None
    process_start_failure_message: Any = None


class _Artifact(_Object, frozen=True):
    location: ArtifactLocation | None = None


class Run(_Object, frozen=True):
    """Section 3.14."""

    tool: _Tool
    results: list[Result] | None = None
    invocations: list[Invocation] | None = None
    artifacts: list[_Artifact] | None = None
    original_uri_base_ids: dict[str, ArtifactLocation] | None = None
    external_property_file_references: dict[str, Any] | None = None
    properties: Any = None


class _Size(_Object, frozen=True):
    results: list[Any] | None = None


class Sizes(_Object, frozen=True):
    """A log, only as far as it takes to count its results."""

    runs: list[_Size]


class Log(_Object, frozen=True):
    """Section 3.13."""

    version: str
    runs: list[Run]


def member(value: Any, *path: str) -> Any:
    """What stands at a path in a property of type `Any`, or None."""
    for name in path:
        value = value.get(name) if type(value) is dict else None
    return value


def items(value: Any) -> list[Any]:
    """A property of type `Any` that should be a list."""
    return value if type(value) is list else []


def words(value: Any) -> str:
    """A property of type `Any` that should be text."""
    return value if type(value) is str else ""
