"""Labels as columns of a table."""

import msgspec

from ledger.domain.labels import Labels, labels_of

MOST_COLUMNS = 100


class LabelColumns:
    """A column `label:NAME` for each name, in order of appearance. Any past the most share one, as JSON."""

    def __init__(self) -> None:
        self._names: dict[str, None] = {}

    def note(self, labels: Labels) -> None:
        """Make room for a run's labels."""
        for name in labels_of(labels) if labels else ():
            if len(self._names) <= MOST_COLUMNS:
                self._names[name] = None

    def titles(self) -> list[str]:
        """The header."""
        titles = [f"label:{name}" for name in self._names]
        return titles[:MOST_COLUMNS] + ["other_labels"] * (len(titles) > MOST_COLUMNS)

    def cells(self, labels: Labels) -> list[str | None]:
        """A run's cells. A label that has no value shows its name, since an empty cell means that there is none."""
        if not labels:
            return [None] * len(self._names)
        left = {name: value or name for name, value in labels_of(labels).items()}
        cells = [left.pop(name, None) for name in list(self._names)[:MOST_COLUMNS]]
        return cells + [msgspec.json.encode(left).decode() if left else None] * (len(self._names) > MOST_COLUMNS)
