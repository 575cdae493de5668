"""Showing a long list a page at a time."""

from collections.abc import Sequence
from typing import TypeVar

from api.web.visit import Visit

T = TypeVar("T")

PAGE_SIZE = 50


class Pager:
    """The page of `total` things that the query parameter `name` asks for. Past the end, it is the last."""

    def __init__(self, visit: Visit, total: int, name: str = "page", size: int = PAGE_SIZE) -> None:
        self.name, self.total = name, total
        self.last = max(1, -(-total // size))
        self.number = min(max(visit.number(name, 1), 1), self.last)
        self.window = slice((self.number - 1) * size, min(self.number * size, total))


def paged(visit: Visit, items: Sequence[T], name: str = "page") -> tuple[Sequence[T], Pager]:
    """One page of a list, and its pager."""
    pager = Pager(visit, len(items), name)
    return items[pager.window], pager
