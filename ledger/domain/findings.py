"""When a flag of one run is the same finding as a flag of another.

A flag's entry has its rule, subject, tier and number of occurrences for good. The identity of each occurrence is a
digest of code or of a message, or the size of a miss, so it is content, and is erased with the details.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from decimal import Decimal
from itertools import product, takewhile

import msgspec

from ledger.domain import content
from ledger.domain.content import Bodies
from ledger.domain.run import Pair, Run
from ledger.domain.subjects import ABSOLUTE, split_subject
from sheets.model import Tier, gravest
from sheets.outcomes import OFF_BY

_VOTERS = 20
_MISS = re.compile(rf"{OFF_BY}([0-9]+(?:\.[0-9]+)?(?:E[+-][0-9]{{1,5}})?)")


class RaisedFlag(msgspec.Struct, frozen=True):
    """A flag as one run has it. `identities` has one for each occurrence, sorted, or is None once they are erased.

    The identity is empty where the rule and subject say it all, as for a test. That of a miss is its size.
    """

    tier: Tier
    identities: tuple[str, ...] | None

    def covers(self, later: "RaisedFlag") -> bool:
        """Whether a later flag brings nothing new: no other occurrence, no higher tier, and no larger miss."""
        if self.identities is None or later.identities is None or gravest(self.tier, later.tier) != self.tier:
            return False
        if (known := self._miss()) is not None and (now := later._miss()) is not None:
            return now <= known
        return Counter(later.identities) <= Counter(self.identities)

    def _miss(self) -> Decimal | None:
        found = self.identities and len(self.identities) == 1 and _MISS.fullmatch(self.identities[0])
        return Decimal(found[1]) if found else None


def identity_slots(run: Run, pairs: Iterable[Pair]) -> list[int]:
    """The content that `raised_flag` reads for these flags."""
    return content.slots_of((event for pair in pairs for event in run.raisings(pair)), "identities")


def raised_flag(run: Run, pair: Pair, bodies: Bodies) -> RaisedFlag:
    """One flag. An occurrence that several reports have counts once."""
    tier, events = run.outcomes[pair].tier or run.sheet.by_id[pair[0]].tier, run.raisings(pair)
    found: Counter[str] = Counter()
    for event in [event for event in events if event.source == "file"] or events:
        if "identities" not in (event.content or ()):
            found |= Counter({"": event.occurrences})
        elif (text := content.text(bodies, event, "identities")) is None:
            return RaisedFlag(tier, None)
        else:
            found |= Counter(text.split("\n"))
    return RaisedFlag(tier, tuple(sorted(found.elements())))


def count_occurrences(run: Run, pair: Pair, bodies: Bodies) -> int:
    """How often a flag occurs. Only one that several commands raised needs its content."""
    if pair not in run.repeated:
        return run.outcomes[pair].occurrences
    return len(raised_flag(run, pair, bodies).identities or ()) or max(
        event.occurrences for event in run.raisings(pair)
    )


def counterparts(earlier: Mapping[Pair, RaisedFlag], later: Mapping[Pair, RaisedFlag]) -> dict[Pair, Pair]:
    """For each later flag that has one, the earlier flag of the same rule and file, in whichever checkout folder."""
    same = {pair: pair for pair in later if pair in earlier}
    gone = {pair: found for pair, found in earlier.items() if pair not in same and any(found.identities or ())}
    come = {pair: found for pair, found in later.items() if pair not in same and any(found.identities or ())}
    move = _likeliest_move(gone, come)
    if move is None:
        return same
    old_root, new_root = move
    # A file that kept its absolute path shows that the checkout is where it was.
    steps = zip(old_root.split("/")[:-1], new_root.split("/")[:-1], strict=False)
    above = "".join(f"{old}/" for old, _ in takewhile(lambda step: step[0] == step[1], steps))
    if any(
        ABSOLUTE.match(path) and path.startswith(above) for _, path in (split_subject(subject) for _, subject in same)
    ):
        return same
    for pair in come:
        head, path = split_subject(pair[1])
        before = pair[0], head + old_root + path.removeprefix(new_root)
        if path.startswith(new_root) and before in gone:
            same[pair] = before
    return same


def _likeliest_move(gone: Mapping[Pair, RaisedFlag], come: Mapping[Pair, RaisedFlag]) -> tuple[str, str] | None:
    """The one change of folder that carries most flags over. A tool that writes relative paths shows none."""
    namesakes: defaultdict[tuple[str, ...], tuple[list[str], list[str]]] = defaultdict(lambda: ([], []))
    for side, flags in enumerate((gone, come)):
        for pair, found in sorted(flags.items()):
            head, path = split_subject(pair[1])
            for identity in set(found.identities or ()):
                namesakes[pair[0], head, path.rpartition("/")[2], identity][side].append(path)
    votes = Counter(
        _roots(old, new)
        for olds, news in namesakes.values()
        for old, new in product(olds[:_VOTERS], news[:_VOTERS])
        if ABSOLUTE.match(old) or ABSOLUTE.match(new)
    )
    moves = [move for move in votes if all(not root or ABSOLUTE.match(root) for root in move)]
    return min(moves, key=lambda move: (-votes[move], len("".join(move)), move), default=None)


def _roots(old: str, new: str) -> tuple[str, str]:
    """What is left of two paths without the folders and the name that they end in alike."""
    olds, news = old.split("/"), new.split("/")
    while olds and news and olds[-1] == news[-1]:
        del olds[-1], news[-1]
    return "".join(f"{part}/" for part in olds), "".join(f"{part}/" for part in news)
