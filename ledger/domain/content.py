"""Content: the text and files of an event, stored apart so that they can be erased.

A part is stored as a *body*, 32 random bytes followed by the content, and its entry holds the SHA-256 of the body.
Erasing overwrites the body with zeros. A body is found by its *slot*: the entry's position times 256, plus the
part's place among the entry's digests.
"""

import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from hashlib import sha256
from operator import indexOf

from ledger.domain.events import Event, RunErased

SALT_BYTES = 32
SLOTS_PER_ENTRY = 256
ERASED = bytes(SALT_BYTES)

Bodies = Mapping[int, bytes]
"""Bodies by slot. An erased one is absent."""
BodyReader = Callable[[list[int]], Bodies]
Salts = Mapping[str, bytes] | None
"""By part, the salts that a signer chose."""
Draft = tuple[Event, Sequence[bytes]]
"""An event that has no place in the log yet, with the bodies of its content."""


def seal(parts: Mapping[str, bytes | str | None], salts: Salts = None) -> tuple[dict[str, bytes] | None, list[bytes]]:
    """Salt the parts that are given: their digests for the entry, and their bodies in the same order."""
    digests, bodies = {}, []
    for name, part in parts.items():
        if part is not None:
            salt = (salts and salts.get(name)) or os.urandom(SALT_BYTES)
            body = salt + (part.encode() if isinstance(part, str) else part)
            digests[name] = sha256(body).digest()
            bodies.append(body)
    return digests or None, bodies


def slots(event: Event) -> dict[str, int]:
    """The slot of each part of an event."""
    first = event.position * SLOTS_PER_ENTRY
    return {name: first + place for place, name in enumerate(event.content or ())}


def slot(event: Event, name: str) -> int:
    """The slot of one part, or 0 if the event has no such part."""
    parts = event.content
    return event.position * SLOTS_PER_ENTRY + indexOf(parts, name) if parts and name in parts else 0


def slots_of(events: Iterable[Event], *names: str) -> list[int]:
    """The slots of these events' parts: those named, or else all."""
    return [
        found
        for event in events
        if event.content
        for found, name in enumerate(event.content, event.position * SLOTS_PER_ENTRY)
        if not names or name in names
    ]


def part(bodies: Bodies, event: Event, name: str) -> bytes | None:
    """The content of one part, unless there is none or it was erased."""
    body = bodies.get(slot(event, name))
    return None if body is None else body[SALT_BYTES:]


def text(bodies: Bodies, event: Event, name: str) -> str | None:
    """The same, as text."""
    content = part(bodies, event, name)
    return None if content is None else content.decode(errors="replace")


def erased_before(run: Iterable[Event]) -> int:
    """The position of a run's latest erasure, or 0. The content of its earlier events may be gone."""
    return max((event.position for event in run if type(event) is RunErased), default=0)
