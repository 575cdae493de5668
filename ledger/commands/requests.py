"""What callers ask of the ledger. An unknown field in any of these is refused."""

from typing import Annotated, Literal

import msgspec

from ledger.domain.events import Decision, PrincipalKind, SheetDecision, WaiverKind
from sheets.outcomes import Reported

INVITATION_DAYS = 3
"""How long the command line and the console make an invitation last."""
Grant = Annotated[str, msgspec.Meta(description="ROLE, or ROLE:PATTERN for some sheets", examples=["auditor:credit-*"])]


ExitCode = Annotated[int, msgspec.Meta(ge=-(2**31), lt=2**32)]


class RunRequest(msgspec.Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    """Work to be judged under a sheet, which is named as `slug` or `slug@1.0.0`."""

    sheet: str
    document: msgspec.Raw = msgspec.field(default_factory=msgspec.Raw)
    outcomes: list[Reported] = []
    subjects: list[str] | None = None
    blocked: str | None = None
    target: str | None = None
    reference: str | None = None
    labels: dict[str, str] | list[str] | None = None
    supersedes: str | None = None
    tool_exit: ExitCode | None = None
    """How the tool that wrote the reports exited."""
    authors: list[Annotated[str, msgspec.Meta(description="A principal's id, or an alias")]] = []


class ReportsRequest(msgspec.Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    """About reports that are added to a run: what was scanned, and how their tool exited."""

    reference: str | None = None
    """With this, the path names a sheet, and the reports go to its newest run of that reference."""
    subjects: list[str] | None = None
    tool_exit: ExitCode | None = None
    target: str | None = None
    """Whose run is meant, where the reference has runs of several targets. An empty one means none."""


class Signing(msgspec.Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    """A person's SSH signature of the request's statement, and the 32 random bytes that salt the digests in it."""

    salt: bytes
    signature: str | None = None


class KeyRequest(msgspec.Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    """An OpenSSH public key. `proof` is its signature of the statement, and `signature` that of a key already held."""

    key: str
    proof: str | None = None
    signature: str | None = None
    passkey: bytes | None = None
    """The id of its WebAuthn credential, if it is a passkey."""


class KeyRemoval(msgspec.Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    """A key to take away, with the signature of any of the person's keys."""

    key: str
    signature: str | None = None


class OutcomesRequest(msgspec.Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    """Outcomes to add, settle or correct. Changing a pass, fail or not_applicable needs a reason."""

    outcomes: list[Reported]
    reason: str | None = None
    basis: bytes | None = None
    """If given, the outcomes are refused when the run has changed since this basis was read."""
    signing: Signing | None = None


class DecisionRequest(msgspec.Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    """A decision on the run as it stood at `basis`, which comes from its report."""

    decision: Decision
    basis: bytes
    reason: str | None = None
    on_behalf_of: str | None = None
    signing: Signing | None = None
    seen: int | None = None
    """The report's `position`. With it, a later decision refuses this one, unless it is another person's approval."""


class SheetDecisionRequest(msgspec.Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    """A decision on a version that awaits review. `basis` comes from its review, with the diff and the backtest."""

    decision: SheetDecision
    basis: bytes
    reason: str | None = None
    signing: Signing | None = None
    seen: int | None = None
    """The backtest's `position`. With it, a later decision refuses this one, unless it is another's acceptance."""


class WaiverRequest(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True, omit_defaults=True):
    """A waiver of a run's finding. `expires` is a last day, a time, or days from now (`90d`), within a year."""

    run: str
    rule: str
    subject: str = ""
    kind: WaiverKind
    expires: str
    reason: str


class WaiverDecisionRequest(msgspec.Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    """`approve` grants a waiver. To reject the request takes a reason."""

    decision: Literal["approve", "reject"]
    reason: str | None = None
    signing: Signing | None = None


class Account(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """An account at an OpenID provider."""

    issuer: str
    subject: str


class PrincipalRequest(msgspec.Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    """A new person or service. `owner` is the id of the person who counts as the submitter of a service's runs."""

    name: str
    kind: PrincipalKind = "human"
    roles: list[Grant] = []
    owner: str | None = None
    account: Account | None = None
    expires: str | None = None
    """When the first token stops working."""
    aliases: list[str] = []
    """Other names by which a run may give it as an author, such as a commit e-mail address."""


class PrincipalChange(msgspec.Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    """What changes about a principal. What is left out stays."""

    roles: list[Grant] | None = None
    disabled: bool | None = None
    account: Account | None = None
    unlink: bool = False
    """Stop its OpenID account from signing in."""
    aliases: list[str] | None = None
    seen: int | None = None
    """The `position` at which the principal was read. With it, any later change to them refuses this one."""


class TokenRequest(msgspec.Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    """A token for a principal, a link that signs a person in once, or an invitation that links their OpenID account."""

    principal: str
    expires: str | None = None
    link: bool = False
    invitation: bool = False


class ReasonRequest(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """Why this is done. Keep out of it whatever is being erased."""

    reason: str


class HoldRequest(msgspec.Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    """A legal hold on a run or on a principal."""

    reason: str
    run: str | None = None
    principal: str | None = None
