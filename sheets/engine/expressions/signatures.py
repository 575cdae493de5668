"""The functions of the language: what each takes and gives."""

from typing import NamedTuple

from sheets import limits

CONDITION, NUMBER, TEXT, DATE, LIST, OBJECT = "true or false", "a number", "text", "a date", "a list", "an object"
NUMBERS, ANY = "a list of numbers", "a value"


class Signature(NamedTuple):
    """`spare` is how many more of the last argument may follow or, below zero, how many may be left out."""

    takes: tuple[str, ...]
    gives: str
    spare: int = 0

    def allows(self, count: int) -> bool:
        """Whether a call may have this many arguments."""
        return min(0, self.spare) <= count - len(self.takes) <= max(0, self.spare)

    def kind_of(self, index: int) -> str:
        """What one argument must be."""
        return self.takes[min(index, len(self.takes) - 1)]


FIRST_FUNCTIONS = {
    **dict.fromkeys(("all", "any"), Signature((LIST,), CONDITION)),
    **dict.fromkeys(("has", "filled"), Signature((ANY,), CONDITION)),
    **dict.fromkeys(("min", "max"), Signature((ANY,), NUMBER, limits.EXPRESSION_CHARS)),
    **dict.fromkeys(("abs", "sqrt"), Signature((NUMBER,), NUMBER)),
    "round": Signature((NUMBER, NUMBER), NUMBER, -1),
    "sum": Signature((NUMBERS,), NUMBER),
    "len": Signature((ANY,), NUMBER),
    "lower": Signature((TEXT,), TEXT),
    "text": Signature((ANY,), TEXT),
    "calc": Signature((TEXT,), NUMBER),
}
"""Those that scoring version 1 has."""
FUNCTIONS = FIRST_FUNCTIONS | {
    **dict.fromkeys(("add_days", "add_months"), Signature((DATE, NUMBER), DATE)),
    **dict.fromkeys(("year", "month"), Signature((DATE,), NUMBER)),
    **dict.fromkeys(("mean", "median"), Signature((NUMBERS,), NUMBER)),
    "days": Signature((DATE, DATE), NUMBER),
    "today": Signature((), DATE),
    "number": Signature((ANY,), NUMBER),
    "count": Signature((LIST,), NUMBER),
    "unique": Signature((LIST,), CONDITION),
    "distinct": Signature((LIST,), LIST),
    "sum_by": Signature((LIST,), OBJECT),
    "values": Signature((OBJECT,), LIST),
    "log": Signature((NUMBER, NUMBER), NUMBER, -1),
    "exp": Signature((NUMBER,), NUMBER),
    "matches": Signature((TEXT, TEXT), CONDITION),
    "agrees": Signature((NUMBER, NUMBER), CONDITION),
    "has_section": Signature((ANY, TEXT), CONDITION),
    "lookup": Signature((TEXT, ANY), ANY, 9),
}
