"""What an erasure takes. The writer overwrites just this, and the verifier wants just this gone."""

from collections.abc import Iterable, Sequence

from ledger.domain.events import Event, PrincipalErased, RunErased
from ledger.domain.registry import Registry


def taken(registry: Registry, position: int, about: Iterable[Event]) -> list[Event]:
    """Of the events about a run or a principal, those that lose their content to an erasure at a position."""
    spared = (RunErased, PrincipalErased) if registry.format_at(position).keeps_erasure_reasons else ()
    return [event for event in about if event.position < position and not isinstance(event, spared)]


def erased_in(registry: Registry, run: Sequence[Event]) -> set[int]:
    """The positions of a run's events whose content is rightly gone."""
    erasures = [event.position for event in run if type(event) is RunErased]
    return {event.position for erasure in erasures for event in taken(registry, erasure, run)}
