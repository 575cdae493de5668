"""When a flag of one run is the same finding as a flag of another.

A flag's entry has its rule, subject, tier and number of occurrences for good. The identity of each occurrence is a
digest of code, a message or a document's values, or the size of a miss. So it is content, and is erased with the rest.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from decimal import Decimal
from itertools import product, takewhile
from operator import le

import msgspec

from ledger.domain import content
from ledger.domain.content import Bodies
from ledger.domain.events import RuleOutcomeRecorded
from ledger.domain.run import Pair, Run
from ledger.domain.subjects import ABSOLUTE, split_subject
from sheets.model import Tier, gravest
from sheets.outcomes import OFF_BY, digest

Identities = tuple[str, ...] | None
"""One for each occurrence, sorted, or None once they are erased."""

_VOTERS = 20
_MISS = re.compile(rf"((?:[0-9a-f]{{32}} )?{OFF_BY})([0-9]+(?:\.[0-9]+)?(?:E[+-][0-9]{{1,5}})?)")


class RaisedFlag(msgspec.Struct, frozen=True):
    """A flag as one run has it, and whether it is a scanner's.

    The identity is empty where the rule and subject say it all, as for a test. That of a miss ends in its size.
    """

    tier: Tier
    identities: Identities
    scanned: bool = False

    def covers(self, later: "RaisedFlag") -> bool:
        """Whether a later flag brings nothing new: no other occurrence, no higher tier, and no larger miss."""
        return gravest(self.tier, later.tier) == self.tier and are_among(later.identities, self.identities)


def are_among(later: Identities, known: Identities) -> bool:
    """Whether each later occurrence is one that was known, and no larger a miss. Nothing is known of erased ones."""
    if later is None or known is None:
        return False
    if later == known:
        return True
    most = _sizes(known)
    return all(len(sizes) <= len(most[at]) and all(map(le, sizes, most[at])) for at, sizes in _sizes(later).items())


def _sizes(identities: Iterable[str]) -> defaultdict[str, list[Decimal]]:
    """The size of each occurrence, largest first, by what else is known of it. What is no miss has the size 0."""
    sizes = defaultdict[str, list[Decimal]](list)
    for identity in identities:
        miss = _MISS.fullmatch(identity)
        sizes[miss[1] if miss else identity].append(Decimal(miss[2] if miss else 0))
    for found in sizes.values():
        found.sort(reverse=True)
    return sizes


def identity_slots(run: Run, pairs: Iterable[Pair]) -> list[int]:
    """The content that `identities_of` reads for these flags."""
    events = (event for pair in pairs for event in run.raisings(pair))
    slots = (content.slot(event, "detail" if _is_stated(event) else "identities") for event in events)
    return list(filter(None, slots))


def raised_flag(run: Run, pair: Pair, bodies: Bodies) -> RaisedFlag:
    """One flag."""
    tier = run.outcomes[pair].tier or run.sheet.by_id[pair[0]].tier
    return RaisedFlag(tier, identities_of(run, pair, bodies), any(map(run.is_scanned, run.raisings(pair))))


def identities_of(run: Run, pair: Pair, bodies: Bodies) -> Identities:
    """Of a flag or a skip. What several reports have counts once, and a person may say again what a tool has."""
    if pair not in run.repeated:
        return _identities(run, run.outcomes[pair], bodies)
    events, found = run.repeated[pair], Counter[str]()
    for event in [event for event in events if event.source == "file"] or events:
        if (identities := _identities(run, event, bodies)) is None:
            return None
        found |= Counter(identities)
    return tuple(sorted(found.elements()))


def _identities(run: Run, event: RuleOutcomeRecorded, bodies: Bodies) -> Identities:
    is_stated = _is_stated(event) and run.sheet.scoring.tells_breaches
    if not (slot := content.slot(event, "detail" if is_stated else "identities")):
        return ("",) * event.occurrences
    if (body := bodies.get(slot)) is None:
        return None
    text = body[content.SALT_BYTES :].decode(errors="replace")
    return (digest(text),) if is_stated else tuple(text.split("\n"))


def _is_stated(event: RuleOutcomeRecorded) -> bool:
    """Whether it is known by its words, as a person's flag is, and the reason for a skip."""
    return event.source in ("submitter", "approver") or event.status != "fail"


def count_occurrences(run: Run, pair: Pair, bodies: Bodies) -> int:
    """How often a flag occurs. Only one that several commands raised, and a report among them, needs its content."""
    if pair not in run.repeated:
        return run.outcomes[pair].occurrences
    events = run.raisings(pair)
    identities = any(event.source == "file" for event in events) and identities_of(run, pair, bodies)
    return len(identities or ()) or max(event.occurrences for event in events)


def counterparts(earlier: Mapping[Pair, RaisedFlag], later: Mapping[Pair, RaisedFlag]) -> dict[Pair, Pair]:
    """For each later flag that has one, the earlier flag of the same rule and file, in whichever checkout folder."""
    same = {pair: pair for pair in later if pair in earlier}
    gone = {pair: found for pair, found in earlier.items() if pair not in same and found.scanned}
    come = {pair: found for pair, found in later.items() if pair not in same and found.scanned}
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
