"""The keys that a person signs with, folded from the changes to them."""

import msgspec

from ledger.domain.events import PersonalKeyAdded, PersonalKeyRemoved, PersonalKeysReset
from ledger.ssh.signatures import Signature

KeyChange = PersonalKeyAdded | PersonalKeyRemoved | PersonalKeysReset
Lineage = tuple[PersonalKeyAdded, ...]
"""A key that rests on a token or an account alone, then each that the one before signed for, up to the key in hand."""


class KeySet(msgspec.Struct, frozen=True):
    """A person's keys after `changes` changes, the last of them at position `since`."""

    changes: int = 0
    since: int = 0
    keys: dict[str, Lineage] = {}
    resets: tuple[PersonalKeysReset, ...] = ()

    @property
    def must_sign(self) -> bool:
        """Whether the person ever enrolled a key. A reset does not go back to tokens."""
        return self.changes > 0

    def after(self, change: KeyChange) -> "KeySet":
        """The keys after one more change."""
        keys, resets = self.keys, self.resets
        if type(change) is PersonalKeyAdded:
            before = keys.get(Signature(change.signature).key, ()) if change.signature else ()
            keys = keys | {change.key: (*before, change)}
        elif type(change) is PersonalKeyRemoved:
            keys = {key: lineage for key, lineage in keys.items() if key != change.key}
        elif type(change) is PersonalKeysReset:
            keys, resets = {}, (*resets, change)
        return KeySet(change.change, change.position, keys, resets)


NO_KEYS = KeySet()
