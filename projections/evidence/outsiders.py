"""When the outsiders whom an auditor believes had seen each entry.

Every tree that counts is tied to the evidence's tree, so whoever saw one of size n saw the evidence's first n entries.
A sighting can only make a time earlier, or turn "never" into a time. So leaving one out never helps.
"""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import timedelta
from typing import TYPE_CHECKING

from ledger.errors import Unproven
from ledger.storage.sightings import as_time
from ledger.tlog.checkpoints import Checkpoint, checkpoint_text
from ledger.tlog.merkle import check_consistency
from ledger.tlog.witness_policy import WitnessPolicy
from projections.evidence.sequence import blame
from projections.evidence.sighted import Sighted

if TYPE_CHECKING:
    from ledger.tlog.timestamps import TimestampRoots

_AUTHORITY = ""
"""Stands for every timestamp authority. No witness has this name."""


@dataclass(frozen=True)
class Outsiders:
    """Whom an auditor believes about time. At least one of `policy` and `roots` is given."""

    policy: WitnessPolicy | None
    roots: "TimestampRoots | None"
    max_delay: timedelta
    since: str = ""
    """When witnessing began. An earlier entry's delay counts from then."""

    @property
    def who(self) -> str:
        """Who must have seen an entry, in words."""
        return "a quorum of witnesses" if self.policy else "a timestamp authority"

    def check_listed(self, keys: Sequence[str]) -> None:
        """A policy that lists logs accepts no other."""
        if self.policy and self.policy.logs and not {*map(str, self.policy.logs)} & {*keys}:
            raise Unproven("none of this ledger's keys is on a `log` line of the policy", "--witnesses")


class Timeline:
    """The checked sightings of one tree."""

    def __init__(self, outsiders: Outsiders, checkpoint: Checkpoint, sighted: Iterable[Sighted]) -> None:
        self.outsiders = outsiders
        self.strangers = 0
        """How many sightings were by nobody whom the auditor named."""
        by_size: dict[int, list[tuple[str, int]]] = defaultdict(list)
        for one in sighted:
            with blame(f"the checkpoint of size {one.size}"):
                _check_tied(one, checkpoint)
                found = self._saw(one, checkpoint_text(checkpoint.origin, one.size, one.root))
            by_size[one.size] += found
            self.strangers += not found

        self._sizes = sorted(by_size)
        self._times: list[str | None] = [None]
        first: dict[str, int] = {}
        last: dict[str, int] = {}
        for size in reversed(self._sizes):
            for name, time in by_size[size]:
                first[name] = min(time, first.get(name, time))
                if size <= checkpoint.size:
                    last[name] = max(time, last.get(name, time))
            self._times.append(self._earliest(first))
        self._times.reverse()
        # A cosignature also says that the witness had seen no longer log. Counting backwards gives a quorum's latest.
        ago = outsiders.policy.reached({name: -time for name, time in last.items()}) if outsiders.policy else None
        self.whole_until = None if ago is None else as_time(-ago)
        """The last time at which a quorum had seen nothing beyond this tree."""

    def seen(self, position: int) -> str | None:
        """The earliest time by which an entry is shown to have existed, or None if too few outsiders saw it."""
        return self._times[bisect_left(self._sizes, position)]

    def _saw(self, one: Sighted, text: str) -> list[tuple[str, int]]:
        policy, roots, found = self.outsiders.policy, self.outsiders.roots, []
        for name, witness in policy.witnesses.items() if policy and one.cosignature else ():
            if cosigned := witness.key.cosigned(f"{text}\n{one.cosignature}"):
                found.append((name, cosigned[0]))
        if roots and one.timestamp and (time := roots.stamped(one.timestamp, text)) is not None:
            found.append((_AUTHORITY, time))
        return found

    def _earliest(self, first: dict[str, int]) -> str | None:
        """A timestamp may give an earlier time. It cannot stand in for a quorum: it rules out no second history."""
        time = first.get(_AUTHORITY)
        if policy := self.outsiders.policy:
            quorum = policy.reached(first)
            time = quorum if quorum is None or time is None else min(quorum, time)
        return None if time is None else as_time(time)


def _check_tied(one: Sighted, checkpoint: Checkpoint) -> None:
    older, newer = sorted([(one.size, one.root), (checkpoint.size, checkpoint.root)])
    try:
        check_consistency(*older, *newer, one.hashes)
    except Unproven:
        raise Unproven("forked: what outsiders saw is not this history") from None
