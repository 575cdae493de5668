"""Who must sign, and which key may. These checks come last, so that nobody is asked to sign what would be refused."""

from collections.abc import Callable, Collection, Iterable, Sequence
from typing import cast

from ledger.domain import statements
from ledger.domain.access import require_on
from ledger.domain.events import (
    OPERATOR,
    ApprovalRecorded,
    Event,
    PersonalKeyAdded,
    PersonalKeyRemoved,
    PersonalKeysReset,
    RuleOutcomeRecorded,
    Signed,
    person_behind,
    signature_of,
)
from ledger.domain.personal_keys import KeyChange, KeySet
from ledger.domain.registration import SheetVersion
from ledger.domain.registry import Principal, Registry
from ledger.domain.run import Run
from ledger.domain.statements import Signatory
from ledger.errors import Conflict, Forbidden, NotFound, Unsigned
from ledger.ssh.keys import fingerprint, load_key
from ledger.ssh.signatures import Signature
from sheets.errors import Invalid

MOST_KEYS = 20
PASSKEY_ID_BYTES = 1_023
_LINES_SHOWN = 12


def is_review(command: Sequence[Event]) -> bool:
    """Whether a command on a run is an approver's act: a decision, or outcomes that it takes an approver to record."""
    if type(command[0]) is not RuleOutcomeRecorded:
        return type(command[0]) is ApprovalRecorded
    return any(type(event) is RuleOutcomeRecorded and event.source == "approver" for event in command)


def previous_decision(run: Run, person: str) -> int:
    """The position of a person's last decision on a run, or 0."""
    return next((decision.position for decision in reversed(run.decisions) if decision.person == person), 0)


def run_statement(registry: Registry, run: Run, command: Sequence[Event]) -> str:
    """What the person behind a decision or some outcomes signs, given the run as it stood before them."""
    person = person_behind(first := command[0])
    by = Signatory(registry.keys[0], person, previous_decision(run, person))
    if type(first) is ApprovalRecorded:
        return statements.of_decision(by, run.id, first)
    return statements.of_settlement(by, run.id, run.basis, cast("Sequence[RuleOutcomeRecorded]", command))


def check_run_signature(registry: Registry, run: Run | None, command: Sequence[Event]) -> None:
    """Raise unless a command on a run is signed as it must be."""
    first = command[0]
    if run is None or not isinstance(first, ApprovalRecorded | RuleOutcomeRecorded):
        return
    if any(map(signature_of, command[1:])):
        raise Invalid("is only for a command's first event", "signed")
    held, insists = registry.keys_of(person_behind(first), first.position), run.sheet.approval.require_signature
    if first.signed or ((held.must_sign or insists) and is_review(command)):
        if first.signed and first.signed.previous != previous_decision(run, person_behind(first)):
            raise _out_of_turn()
        _check_act(held, first.signed, run_statement(registry, run, command))


def check_registry_signature(
    registry: Registry, event: Event, sheets: Iterable[SheetVersion | None], write: Callable[[Signatory], str]
) -> None:
    """The same for an approver's act outside a run, which any of these versions may insist on."""
    held, signed = registry.keys_of(event.actor), signature_of(event)
    if signed or held.must_sign or any(version and version.sheet.approval.require_signature for version in sheets):
        known = registry.last_signed.get(event.actor, 0)
        previous = signed.previous if signed else known
        # Evidence of some sheets lacks the acts on others, but has the one that a replay would repeat.
        if not (previous == known if registry.is_whole else known <= previous < event.position):
            raise _out_of_turn()
        _check_act(held, signed, write(Signatory(registry.keys[0], event.actor, previous)))


def check_key_change(registry: Registry, actor: Principal, event: KeyChange) -> None:
    """Raise unless this change may follow the person's last."""
    person, held = registry.principal(event.principal), registry.keys_of(event.principal)
    if event.change != held.changes + 1:
        raise Conflict(f"this is change {event.change} to the person's keys, and does not follow {held.changes}")
    if isinstance(event, PersonalKeysReset):
        require_on(actor, None, "admin")
        if not held.keys:
            raise Conflict("this person has no key to reset")
        if "reason" not in (event.content or ()):
            raise Invalid("is required to reset a person's keys", "reason")
        return
    _check_own(registry, actor, person, event)
    statement = statements.of_key_change(registry.keys[0], event)
    if isinstance(event, PersonalKeyAdded):
        _check_new(registry, held, event)
        if not event.proof:
            raise Unsigned("is required: the new key's signature, which shows that you hold it", "proof", statement)
        _check_signature([event.key], event.proof, statement, "proof")
    elif event.key not in held.keys:
        raise NotFound("this person has no such key")
    elif len(held.keys) == 1:
        raise Conflict("this is the only key; add another first, or ask an admin for a reset")
    if event.signature:
        _check_signature(held.keys, event.signature, statement)
    elif held.keys:
        raise Unsigned("is required: a change to your keys takes one that you already have", "signature", statement)


def _check_act(held: KeySet, signed: Signed | None, statement: str) -> None:
    if not held.keys:
        why = "this person's keys were reset" if held.must_sign else "this person has no key"
        cause = why if signed or held.must_sign else f"this sheet sets approval.require_signature, and {why}"
        raise Forbidden(f"{cause}; enrol one with `verdict user key add`, or on the console's page of keys")
    if signed is None:
        cause = "is required: this person has enrolled a key, so their decisions count only when signed (--sign)"
        raise Unsigned(cause, "signature", statement)
    _check_signature(held.keys, signed.signature, statement)


def _check_signature(keys: Collection[str], blob: bytes, statement: str, field: str = "signature") -> None:
    signature = Signature(blob)
    if signature.key not in keys:
        whose = "the new key" if field == "proof" else "one of this person's keys"
        raise Forbidden(f"is by {fingerprint(signature.key)}, which is not {whose}", field)
    if not signature.is_of(statement.encode()):
        shown = "; ".join(statement.split("\n")[:-1][:_LINES_SHOWN])
        raise Conflict(f"was made for something else, or before something changed; it must be of: {shown}", field)


def _out_of_turn() -> Conflict:
    return Conflict("does not follow this person's previous decision, so it was played again or held back", "signature")


def _check_own(
    registry: Registry, actor: Principal, person: Principal, event: PersonalKeyAdded | PersonalKeyRemoved
) -> None:
    """Besides the person, only the service by which the operator repeats things after a restore."""
    issued = token.issued if (token := registry.tokens.get(event.token or "")) else None
    repeats = issued and issued.actor == OPERATOR and actor.kind == "service" and "admin" in actor.roles
    if person.kind != "human":
        raise Forbidden("only a person has keys to sign with")
    if (actor.id != person.id and not repeats) or (issued and issued.invitation):
        raise Forbidden("only a person changes their own keys; an admin can reset them")


def _check_new(registry: Registry, held: KeySet, event: PersonalKeyAdded) -> None:
    key = load_key(event.key)
    if str(key) != event.key:
        raise Invalid("must be a type and a key, with no comment", "key")
    if event.passkey is not None and (key.application is None or not 0 < len(event.passkey) <= PASSKEY_ID_BYTES):
        raise Invalid(f"is the id of a passkey's credential, of up to {PASSKEY_ID_BYTES:,} bytes", "passkey")
    if event.key in held.keys:
        raise Conflict("this key is already enrolled", "key")
    if registry.key_holders.get(event.key, event.principal) != event.principal:
        raise Conflict("is, or was, another person's, and one key cannot stand for two", "key")
    if len(held.keys) >= MOST_KEYS:
        raise Conflict(f"a person may have {MOST_KEYS} keys, no more; remove one first")
