"""Which witnesses count, and how many of them (C2SP tlog-policy).

log <verifier key> [<url>]
witness <name> <verifier key> [<url>]
group <name> all|any|<k> <name>...
quorum <name>|none
"""

import re
from collections.abc import Mapping
from dataclasses import dataclass

from ledger.tlog.cosignatures import WitnessKey
from ledger.tlog.notes import Verifier
from sheets.errors import Invalid, did_you_mean, quoted

_NONE = "none"
_FORMS = "log KEY [URL], witness NAME KEY [URL], group NAME all|any|COUNT NAME…, or quorum NAME"


@dataclass(frozen=True)
class PolicyWitness:
    """One witness. Only the ledger's server needs its address."""

    key: WitnessKey
    url: str | None


class WitnessPolicy:
    """A policy file, read."""

    def __init__(self, text: str, source: str) -> None:
        self.logs: list[Verifier] = []
        self.witnesses: dict[str, PolicyWitness] = {}
        self._groups: dict[str, tuple[int, list[str]]] = {}
        self._members: set[str] = set()
        self._quorum = ""
        for number, line in enumerate(text.split("\n"), 1):
            try:
                self._read(line)
            except Invalid as error:
                cause = f"the key {error.cause}" if error.field else error.cause
                raise Invalid(cause, f"{source}, line {number}") from None
        if not self._quorum:
            raise Invalid("needs a line `quorum NAME`, which names the witness or group that must cosign", source)

    @property
    def demands_any(self) -> bool:
        """Whether the quorum takes any cosignature at all."""
        return self._quorum != _NONE

    def reached(self, moments: Mapping[str, int]) -> int | None:
        """The moment by which a quorum had acted, given when each witness did, by name. None if no quorum did."""
        known = dict(moments)
        for name, (needed, members) in self._groups.items():
            acted = sorted(known[member] for member in members if member in known)
            if len(acted) >= needed:
                known[name] = acted[needed - 1]
        return known.get(self._quorum)

    def _read(self, line: str) -> None:
        if re.search(r"[\x00-\x08\x0a-\x1f\x7f]", line):
            raise Invalid("has a control character")
        match re.findall(r"[^ \t]+", line):
            case []:
                pass
            case [first, *_] if first.startswith("#"):
                pass
            case ["log", text, *url] if len(url) < 2:
                log = Verifier.parse(text)
                if any(log.public_key == other.public_key for other in self.logs):
                    raise Invalid("this log's key is listed already")
                self.logs.append(log)
            case ["witness", name, text, *url] if len(url) < 2:
                key = WitnessKey.parse(text)
                if any(key.public_key == other.key.public_key for other in self.witnesses.values()):
                    raise Invalid("this witness's key is listed already, and may count only once")
                self.witnesses[self._new(name)] = PolicyWitness(key, url[0] if url else None)
            case ["group", name, count, *members] if members:
                counts = {"any": 1, "all": len(members)} | {str(k): k for k in range(1, len(members) + 1)}
                if count not in counts:
                    raise Invalid(f"the group's count must be all, any, or a number from 1 to {len(members)}")
                for member in members:
                    if self._known(member) in self._members:
                        raise Invalid(f"{quoted(member)} is in a group already, and may count only once")
                    self._members.add(member)
                self._groups[self._new(name)] = counts[count], members
            case ["quorum", name]:
                if self._quorum:
                    raise Invalid("there may be only one quorum line")
                self._quorum = name if name == _NONE else self._known(name)
            case _:
                raise Invalid(f"must be {_FORMS}")

    def _new(self, name: str) -> str:
        if name == _NONE or name in self.witnesses or name in self._groups:
            raise Invalid(f"the name {quoted(name)} is taken")
        return name

    def _known(self, name: str) -> str:
        if name not in self.witnesses and name not in self._groups:
            near = did_you_mean(name, [*self.witnesses, *self._groups])
            raise Invalid(f"no earlier line defines a witness or group {quoted(name)}{near}")
        return name
