"""Which acts were signed, and by keys that the auditor has pinned. The audit has checked each signature already.

The log says whose a key is, and that is the operator's word. An allowed-signers file is the auditor's.
"""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime

import msgspec

from ledger.domain.events import Event, commands_of, person_behind
from ledger.domain.registry import Registry
from ledger.domain.signature_policy import is_review
from ledger.errors import Unproven
from ledger.ssh.allowed_signers import AllowedSigner
from ledger.ssh.keys import fingerprint
from projections.assurance import lineage_of
from projections.wording import moment, plural

Signers = Sequence[AllowedSigner] | None
_MOST_NAMED = 5


class Acts(msgspec.Struct):
    """Approvers' acts, counted. `doubts` has, by cause, the first few positions of those that no pin vouches for."""

    signed: int = 0
    unsigned: int = 0
    pinned: int = 0
    doubted: Counter[str] = msgspec.field(default_factory=Counter)
    doubts: dict[str, list[int]] = {}

    def add(self, other: "Acts") -> None:
        """Take in the acts of one more page."""
        self.signed += other.signed
        self.unsigned += other.unsigned
        self.pinned += other.pinned
        self.doubted += other.doubted
        for cause, positions in other.doubts.items():
            self.doubts[cause] = (self.doubts.get(cause, []) + positions)[:_MOST_NAMED]

    def note(self, registry: Registry, acts: Iterable[Event], signers: Signers) -> None:
        """Count some commands' first events. Raises at one that is signed against a pin."""
        for act in acts:
            keys = [added.key for added in lineage_of(registry, act)]
            self.signed += bool(keys)
            self.unsigned += not keys
            if signers and (doubt := _doubt(registry, act, keys, signers)):
                self.add(Acts(doubted=Counter([doubt]), doubts={doubt: [act.position]}))
            elif signers:
                self.pinned += 1

    def proved(self) -> list[str]:
        """What the signatures show."""
        pinned = f", {self.pinned:,} by a key that you pinned" if self.pinned else ""
        acts = plural(self.signed, "act of an approver carries", "acts of approvers carry")
        return [f"{acts} a signature that holds for just that act{pinned}"] if self.signed else []

    def unchecked(self) -> Iterator[str]:
        """The acts that the pinned keys do not vouch for."""
        for cause, count in self.doubted.items():
            positions = ", ".join(f"{position}" for position in self.doubts[cause]) + ", …" * (count > _MOST_NAMED)
            yield f"who made {plural(count, 'act')} in the name of {cause}: position {positions}"

    def on_trust(self, registry: Registry) -> Iterator[str]:
        """What is left of who approves."""
        if self.unsigned:
            yield "that unsigned acts are those of the approvers whom they name: an admin can issue a token for anyone"
        if self.signed > self.pinned:
            yield "that each key which signed is the person's own: --signers pins who holds which"
        if self.signed + self.unsigned > self.pinned and not registry.is_whole:
            yield "that no later change to an approver's keys is left out, such as an enrolment or a reset"


def reviews_in(run: Sequence[Event]) -> list[Event]:
    """The first event of each command that is an approver's act."""
    return [command[0] for command in commands_of(run) if is_review(command)]


def acts_in(registered: Iterable[Event]) -> Iterator[Event]:
    """The registry events that are an approver's act."""
    return (event for event in registered if "signed" in event.__struct_fields__)


def _doubt(registry: Registry, act: Event, keys: list[str], signers: Sequence[AllowedSigner]) -> str | None:
    """`keys` ends with the one that signed. An unsigned act may be honest and older than the key, so it only doubts."""
    person = person_behind(act)
    name = registry.name(person)
    who = f"{name} ({person})" if name else person
    pins = [signer for signer in signers if signer.names(filter(None, (person, name)))]
    if not pins:
        return f"{who}, whom --signers does not name"
    if not keys:
        return f"{who}, whose key you pinned, with no signature"
    if any(pin.key == keys[-1] and pin.is_valid(datetime.fromisoformat(act.time)) for pin in pins):
        return None
    pinned, key = {pin.key for pin in pins}, fingerprint(keys[-1])
    if keys[-1] not in pinned and pinned.intersection(keys):
        return f"{who}, with the key {key}, which a pinned key signed for but which is not pinned itself"
    when = f" on {moment(act.time)}" if keys[-1] in pinned else ""
    raise Unproven(f"it is signed by {key}, which --signers does not give to {who}{when}", f"position {act.position}")
