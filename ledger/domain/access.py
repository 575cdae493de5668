"""Who is calling, and what they may read."""

from hashlib import sha256

import msgspec
from msgspec.structs import replace

from ledger.domain.events import NOW, OPERATOR, Role
from ledger.domain.narrowing import narrowed
from ledger.domain.registration import SheetVersion
from ledger.domain.registry import Principal, Registry
from ledger.domain.run import Run
from ledger.domain.waiver import Waiver
from ledger.errors import Forbidden, Unauthenticated, no_such_run, no_such_waiver

SHEET_READERS: tuple[Role, ...] = ("author", "submitter", "approver", "auditor")
RUN_READERS: tuple[Role, ...] = ("submitter", "approver", "auditor")
REVIEWERS: tuple[Role, ...] = ("approver", "auditor")
"""They read every run in their scope."""
REPORT_READERS: tuple[Role, ...] = (*RUN_READERS, "relay")
GATE_ASKERS: tuple[Role, ...] = ("gate", *RUN_READERS)
PEOPLE_READERS: tuple[Role, ...] = ("admin", "auditor")


class Caller(msgspec.Struct, frozen=True, gc=False):
    """An authenticated principal, and the id of the token it came with. One who signed in by OpenID has none."""

    id: str
    token: str | None = None


THE_OPERATOR = Caller(OPERATOR)


def token_digest(secret: str) -> bytes:
    """What the ledger keeps of a token."""
    return sha256(secret.encode(errors="replace")).digest()


def identity_digest(registry: Registry, issuer: str, subject: str) -> bytes:
    """What the ledger keeps of an OpenID account."""
    return sha256(msgspec.json.encode([registry.keys[0], issuer, subject])).digest()


def authenticate(registry: Registry, secret: str, now: str, *, link: bool = False, invitation: bool = False) -> Caller:
    """The caller whose token, sign-in link or invitation this is."""
    token = registry.tokens.get(registry.token_ids.get(token_digest(secret), ""))
    if token is None or (token.issued.link, token.issued.invitation) != (link, invitation):
        raise Unauthenticated("the token is not known")
    if link and (token.issued.expires or "") <= now:
        raise Unauthenticated("the link has expired")
    caller = Caller(token.issued.principal, token.issued.id)
    check_credential(registry, caller, now)
    return caller


def check_credential(registry: Registry, caller: Caller, time: str, at: int = NOW) -> Principal:
    """Raise unless the caller's credential worked at that time and position. A link's expiry bounds only its use.

    An invitation carries none of its principal's roles.
    """
    token = None
    if caller.token is not None:
        token = registry.tokens.get(caller.token)
        if token is None or token.issued.principal != caller.id or token.issued.position >= at:
            raise Unauthenticated("the token is not known")
        if token.revoked is not None and token.revoked < at:
            raise Unauthenticated("the token was revoked")
        if token.issued.expires and token.issued.expires <= time and not token.issued.link:
            raise Unauthenticated("the token has expired")
    principal = registry.principal(caller.id, at)
    if principal.disabled:
        raise Unauthenticated("this principal is disabled")
    if caller.token is None and principal.identity is None:
        raise Unauthenticated("there is no credential: no token is named, and no sign-in account is linked")
    return replace(principal, roles=(), scoped={}) if token and token.issued.invitation else principal


def check_invitation(registry: Registry, invited: Caller, time: str, at: int = NOW) -> None:
    """Raise unless the caller's token can still link an account. It lapses when any account is linked."""
    principal = check_credential(registry, invited, time, at)
    token = registry.tokens.get(invited.token or "")
    if token is None or not token.issued.invitation:
        raise Unauthenticated("only an invitation links an account")
    if (token.issued.expires or "") <= time:
        raise Unauthenticated("the link has expired")
    if was_linked_since(principal, token.issued.position):
        raise Unauthenticated("this invitation was already used; ask an admin for another")


def was_linked_since(principal: Principal, position: int) -> bool:
    """Whether a principal has had an account after a position, which uses up an invitation from there."""
    return any(state.identity for state in principal.states() if state.since > position)


def require(principal: Principal, *roles: Role) -> None:
    """Raise unless the principal has one of these roles, for any sheet. To ask of one, pass `principal.on(slug)`."""
    if not principal.scope(*roles):
        raise Forbidden(f"this needs the role {' or '.join(roles)}")


def require_on(principal: Principal, slug: str | None, *roles: Role) -> None:
    """Raise unless the principal has one of these roles for a sheet, or with None for every sheet."""
    if not principal.on(slug).scope(*roles):
        require(principal, *roles)
        where = f"sheet {slug}" if slug else "every sheet"
        raise Forbidden(f"this needs the role {' or '.join(roles)} for {where}, not only for {principal.scope(*roles)}")


def find_sheet(registry: Registry, principal: Principal, reference: str) -> SheetVersion:
    """The version that a command names. A sheet for which the principal has no role is neither found nor suggested."""
    slug = reference.partition("@")[0]
    if slug not in registry.sheets or not principal.on(slug).roles:
        registry = narrowed(registry, principal.scope(*SHEET_READERS))
    return registry.sheet(reference)


def is_visible(principal: Principal, run: Run) -> bool:
    """Whether the principal reads all runs of this one's sheet, or submits to that sheet and submitted this one."""
    roles = principal.on(run.submitted.sheet).roles
    return "approver" in roles or "auditor" in roles or ("submitter" in roles and principal.id in run.senders)


def check_visible(principal: Principal, run: Run) -> None:
    """Any other run is answered as if it did not exist."""
    if not is_visible(principal, run):
        raise no_such_run(run.id)


def sees_waiver(principal: Principal, waiver: Waiver) -> bool:
    """Whether the principal reads all runs of a waiver's sheet, or submits to it and had a hand in the waiver's run."""
    asked = waiver.requested
    roles, own = principal.on(asked.sheet).roles, principal.id in (asked.actor, *asked.submitters)
    return "approver" in roles or "auditor" in roles or ("submitter" in roles and own)


def find_waiver(registry: Registry, principal: Principal, waiver_id: str) -> Waiver:
    """Any other waiver is answered as if it did not exist."""
    waiver = registry.waivers.get(waiver_id)
    if waiver is None or not sees_waiver(principal, waiver):
        raise no_such_waiver(waiver_id)
    return waiver


def reads_every_run(principal: Principal) -> bool:
    """Whether the principal reads others' runs, of any sheet, and not only its own."""
    return bool(principal.scope(*REVIEWERS))
