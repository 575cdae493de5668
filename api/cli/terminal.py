"""Writing to a terminal. Users' text goes through `inert`, so that it cannot move the cursor or reorder a line."""

import re
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager

import click

_ACTIVE = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")
_COLOURS = {
    **dict.fromkeys(("honey", "pass", "approved"), "green"),
    **dict.fromkeys(("jelly", "mid", "low", "escalated"), "yellow"),
    **dict.fromkeys(("propolis", "high", "fail", "rejected"), "red"),
    "pending": "cyan",
}
_WIDEST_PADDING = 48


def inert(text: object) -> str:
    """Text with its control characters spelled out, as JSON would spell them."""
    return _ACTIVE.sub(lambda found: f"\\u{ord(found[0]):04x}", str(text))


def say(text: str = "", *, indent: int = 0, colour: str | None = None, bold: bool = False, dim: bool = False) -> None:
    """Print one line."""
    click.secho(" " * indent + inert(text), fg=colour, bold=bold or None, dim=dim or None)


def heading(text: str) -> None:
    """Start a section."""
    say()
    say(text, bold=True)


def colour_of(word: str) -> str | None:
    """The colour of a verdict, review, tier or status."""
    return _COLOURS.get(word)


def table(header: Sequence[str], rows: Iterable[Sequence[object]], *, indent: int = 0) -> None:
    """Print rows in columns. Nothing is cut: a very long cell pushes the rest of its own row along."""
    cells = [["" if cell is None else inert(cell) for cell in row] for row in rows]
    widths = [
        min(max(map(len, column)), _WIDEST_PADDING) for column in zip(*filter(None, [header, *cells]), strict=True)
    ]

    def line(row: Sequence[str]) -> str:
        padded = (
            click.style(cell, _COLOURS[cell]) + " " * (width - len(cell)) if cell in _COLOURS else cell.ljust(width)
            for cell, width in zip(row, widths, strict=True)
        )
        return (" " * indent + "  ".join(padded)).rstrip()

    if header:
        click.secho(line([title.upper() for title in header]), dim=True)
    if cells:
        click.echo("\n".join(map(line, cells)))


def print_json(value: object) -> None:
    """Print a struct as HTTP would return it."""
    import msgspec

    click.echo(inert(msgspec.json.encode(value).decode()))


@contextmanager
def progress(label: str) -> Iterator[Callable[[int, int], None]]:
    """A bar on standard error, if that is a terminal. Tell it how much is done, and of how much."""
    with click.progressbar(length=1_000, label=label, file=sys.stderr, hidden=not sys.stderr.isatty()) as bar:
        yield lambda done, total: bar.update(1_000 * done // max(total, 1) - bar.pos)
