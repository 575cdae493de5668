"""The notes that people gave with their answers. A note is about all the answers that came with it."""

import msgspec

from ledger.domain import content
from ledger.domain.content import Bodies
from ledger.domain.registry import Registry
from ledger.domain.run import Run
from sheets.outcomes import Status

_NAMED_ANSWERS = 20


class Answer(msgspec.Struct, frozen=True):
    """An outcome that a note covers."""

    rule: str
    label: str
    subject: str
    status: Status


class Note(msgspec.Struct, frozen=True):
    """A note on `answer_count` answers, of which the first few are listed. An erased `text` is null."""

    position: int
    time: str
    actor: str
    name: str | None
    text: str | None
    answers: list[Answer]
    answer_count: int


def note_slots(run: Run) -> list[int]:
    """The content that `notes_of` shows."""
    return content.slots_of([command[0] for command in run.noted], "reason")


def notes_of(run: Run, registry: Registry, bodies: Bodies) -> list[Note]:
    """A run's notes, oldest first. One on corrections alone stands with them instead."""
    return [
        Note(
            position=(first := command[0]).end,
            time=first.time,
            actor=first.actor,
            name=registry.name(first.actor),
            text=content.text(bodies, first, "reason"),
            answers=[
                Answer(event.rule, run.sheet.by_id[event.rule].label, event.subject, event.status)
                for event in command[:_NAMED_ANSWERS]
            ],
            answer_count=len(command),
        )
        for command in run.noted
    ]
