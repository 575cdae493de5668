"""What a bundle says of each run, in `reports.jsonl`: one frozen type for each bundle format.

A record takes its values from the report by name, so a report may gain fields while old bundles stay the same.
Once a format is released, neither its fields nor their order may change.
"""

from msgspec import Struct


class _Sheet(Struct):
    slug: str
    version: str
    digest: bytes


class _Person(Struct):
    id: str
    name: str | None


class _RuleCounts(Struct):
    declared: int
    satisfied: int
    undecided: int
    not_applicable: int


class _Finding(Struct, gc=False):
    rule: str
    subject: str
    label: str
    tier: str
    weight: int
    severity: str
    bucket: str
    detail: str | None


class _Undecided(Struct, gc=False):
    rule: str
    subject: str
    label: str
    tier: str
    kind: str
    status: str
    evidence: str
    detail: str | None


class _Range(Struct):
    low: float
    high: float


class _Readiness(Struct):
    value: float | None
    uncapped: float | None
    cap_reasons: list[str]
    coverage: float
    confidence: float | None
    display: str
    text: str
    range: _Range | None


class _Approval(Struct):
    position: int
    time: str
    decision: str
    person: str
    name: str | None
    actor: str
    on_behalf_of: str | None
    basis: bytes
    reason: str | None
    counts: bool
    self_approval: bool


class _Correction(Struct):
    position: int
    time: str
    actor: str
    name: str | None
    rule: str
    subject: str
    before: str
    after: str
    reason: str | None


class _File(Struct):
    part: str
    name: str | None


class Record1(Struct):
    """A run in bundle format 1."""

    id: str
    sheet: _Sheet
    sheet_name: str
    newer_version: str | None
    scoring_version: int
    position: int
    basis: bytes
    time: str
    submitter: _Person
    target: str | None
    reference: str | None
    labels: dict[str, str] | list[str] | None
    verdict: str
    review: str
    quorum: int
    self_approved: bool
    blocked: str | None
    headline: str
    score: float | None
    rules: _RuleCounts
    counts: dict[str, int]
    risk_breakdown: dict[str, list[str]]
    findings: list[_Finding]
    undecided: list[_Undecided]
    results: dict[str, str]
    readiness: _Readiness
    approvals: list[_Approval]
    corrections: list[_Correction]
    supersedes: str | None
    superseded_by: str | None
    files: list[_File]
    erased: bool


class _Acceptance(Struct):
    id: str
    expires: str
    revoked: bool


class _File2(_File, omit_defaults=True):
    document: str | None = None
    reader: str | None = None


class _Correction2(_Correction):
    label: str
    waiver: str | None


class _Finding2(_Finding, gc=False):
    occurrences: int
    waiver: _Acceptance | None
    kind: str


class _Caution(Struct, omit_defaults=True):
    kind: str
    run: str | None = None


class _KeyReset(Struct):
    position: int
    time: str
    admin: str
    admin_name: str | None


class _Assurance(Struct):
    means: str
    key: str | None
    issuer: str
    issuer_name: str | None
    resets: list[_KeyReset]


class _Approval2(_Approval):
    despite: list[_Caution]
    assurance: _Assurance


class Record2(Record1):
    """A run in bundle format 2."""

    approvals: list[_Approval2]  # type: ignore[assignment]
    findings: list[_Finding2]  # type: ignore[assignment]
    corrections: list[_Correction2]  # type: ignore[assignment]
    files: list[_File2]  # type: ignore[assignment]
    incomplete: str | None
    authors: list[_Person]


RECORDS: dict[int, type[Record1]] = {1: Record1, 2: Record2}
"""By bundle format."""
