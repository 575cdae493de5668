"""What the API answers with, where no projection already has the shape. The client reads the same structs."""

import msgspec

from ledger.commands.requests import Grant, RunRequest
from ledger.domain import content
from ledger.domain.events import PrincipalKind
from ledger.domain.registration import SheetStanding, SheetVersion
from ledger.domain.registry import Hold, Principal, Token
from ledger.errors import Conflict, Forbidden, NotFound, Unauthenticated, Unavailable, Unproven
from projections.report import Receipt
from projections.scoring import Verdict
from projections.wording import moment, plural
from sheets.errors import Invalid, TooLarge, Unreadable, Unsupported, VerdictError
from sheets.model import Kind, Tier

STATUSES: dict[type[VerdictError], int] = {
    Unreadable: 400,
    Unauthenticated: 401,
    Forbidden: 403,
    NotFound: 404,
    Conflict: 409,
    TooLarge: 413,
    Invalid: 422,
    Unproven: 500,
    Unsupported: 501,
    Unavailable: 503,
}


class Problem(msgspec.Struct, frozen=True):
    """A problem document (RFC 9457). `field` names the part of the request that is at fault."""

    type: str
    title: str
    status: int
    detail: str
    field: str | None = None


class PrincipalView(msgspec.Struct, kw_only=True, omit_defaults=True):
    """A person or a service. `token` is there once, in the answer that creates it; a retry does not repeat it."""

    id: str
    name: str | None
    kind: PrincipalKind
    roles: list[Grant]
    owner: str | None
    disabled: bool
    has_account: bool
    aliases: list[str] = []
    token: str | None = None
    token_id: str | None = None
    receipt: Receipt | None = None

    @classmethod
    def of(cls, principal: Principal) -> "PrincipalView":
        """The view of a principal."""
        return cls(
            id=principal.id,
            name=principal.name,
            kind=principal.kind,
            roles=principal.grants,
            owner=principal.owner,
            disabled=principal.disabled,
            has_account=principal.identity is not None,
            aliases=list(principal.aliases),
        )


class TokenView(msgspec.Struct, kw_only=True, omit_defaults=True):
    """A token, a sign-in link or an invitation. The secret, `token`, is there only in the answer that issues it."""

    id: str
    principal: str
    link: bool
    invitation: bool = False
    issued: str
    issued_by: str
    expires: str | None
    revoked: bool
    used: bool = False
    """Whether a link or an invitation has had its one use."""
    token: str | None = None
    receipt: Receipt | None = None

    @classmethod
    def of(cls, token: Token, *, used: bool = False) -> "TokenView":
        """The view of a token."""
        event = token.issued
        return cls(
            id=event.id,
            principal=event.principal,
            link=event.link,
            invitation=event.invitation,
            issued=event.time,
            issued_by=event.actor,
            expires=event.expires,
            revoked=token.revoked is not None,
            used=used,
        )


class SheetView(msgspec.Struct, kw_only=True, omit_defaults=True):
    """A registered version of a sheet. It takes runs once `accepted` approvers are as many as it `needs`."""

    slug: str
    version: str
    digest: bytes
    name: str
    scoring_version: int
    rule_count: int
    time: str
    position: int
    retired: bool
    standing: SheetStanding
    needs: int
    accepted: int
    refusal: str | None = None
    """What to mend, if the version takes no new runs because its rules cannot be decided rightly."""
    receipt: Receipt | None = None

    @classmethod
    def of(cls, version: SheetVersion) -> "SheetView":
        """The view of a version."""
        sheet, event = version.current, version.registered
        return cls(
            slug=sheet.slug,
            version=sheet.version,
            digest=event.digest,
            name=sheet.name,
            scoring_version=sheet.scoring_version,
            rule_count=len(sheet.rules),
            refusal=version.refusal,
            time=event.time,
            position=event.position,
            retired=version.retired is not None,
            standing=version.standing,
            needs=version.needs,
            accepted=sum(review.decision == "accept" for review in version.decisions()),
        )


class RuleView(msgspec.Struct, frozen=True):
    """A rule in plain words."""

    id: str
    label: str
    tier: Tier
    kind: Kind
    description: str


class SheetDetail(msgspec.Struct, frozen=True):
    """A version with its rules, its source as it was sent, and the compiled form that decides new runs."""

    sheet: SheetView
    rules: list[RuleView]
    source: str
    compiled: msgspec.Raw


class HoldView(msgspec.Struct, kw_only=True, omit_defaults=True):
    """A legal hold."""

    id: str
    run: str | None
    principal: str | None
    time: str
    actor: str
    reason: str | None
    released: str | None
    released_by: str | None = None
    release_reason: str | None = None
    receipt: Receipt | None = None

    @classmethod
    def of(cls, hold: Hold, bodies: content.Bodies) -> "HoldView":
        """The view of a hold. `bodies` holds the content of its events."""
        placed, released = hold.placed, hold.released
        return cls(
            id=placed.id,
            run=placed.run,
            principal=placed.principal,
            time=placed.time,
            actor=placed.actor,
            reason=content.text(bodies, placed, "reason"),
            released=released.time if released else None,
            released_by=released.actor if released else None,
            release_reason=content.text(bodies, released, "reason") if released else None,
        )


class Principals(msgspec.Struct, frozen=True):
    """All principals, oldest first."""

    items: list[PrincipalView]
    position: int = 0
    """Where the log stood. A change may name it as `seen`."""


class Tokens(msgspec.Struct, frozen=True):
    """All tokens, oldest first."""

    items: list[TokenView]


class Sheets(msgspec.Struct, frozen=True):
    """All versions of all sheets, by slug and then highest first."""

    items: list[SheetView]


class Holds(msgspec.Struct, frozen=True):
    """All holds, oldest first."""

    items: list[HoldView]


class DestinationView(msgspec.Struct, frozen=True, kw_only=True):
    """A destination of notices, which has had all of its own up to `position`."""

    name: str
    sheets: list[str]
    events: list[str]
    position: int
    behind: int
    """How many events follow that position."""
    waiting_since: str | None
    """The time of the first of them."""
    fault: str | None
    """Why the last attempt failed, until one succeeds."""

    @property
    def status(self) -> str:
        """How it stands, in words."""
        if self.waiting_since is None:
            return "up to date"
        waiting = f"{plural(self.behind, 'event')} behind, since {moment(self.waiting_since)}"
        return f"failing: {self.fault}; {waiting}" if self.fault else waiting


class Destinations(msgspec.Struct, frozen=True):
    """The destinations, in the order of the operator's file."""

    items: list[DestinationView]


class Erased(msgspec.Struct, frozen=True):
    """The run or principal whose content is gone."""

    id: str
    receipt: Receipt | None


class Hashes(msgspec.Struct, frozen=True):
    """A consistency proof (RFC 6962)."""

    hashes: list[bytes]


class Keys(msgspec.Struct, frozen=True):
    """Every key that has signed, oldest first, and each one's signed statement naming the next."""

    keys: list[str]
    rotations: list[str]


class BatchLine(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """One run of a batch, with an idempotency key of its own."""

    run: RunRequest
    key: str | None = None


class BatchItem(msgspec.Struct, frozen=True, omit_defaults=True, gc=False):
    """What became of one line: a run that is new, or `repeated` from an earlier request, or a problem."""

    id: str | None = None
    verdict: Verdict | None = None
    repeated: bool = False
    problem: Problem | None = None


class Batch(msgspec.Struct, frozen=True):
    """One item for each line, in order, and the receipt of the last new run."""

    items: list[BatchItem]
    receipt: Receipt | None


class Health(msgspec.Struct, frozen=True):
    """A probe's answer."""

    status: str
