"""The labels of a page's fields, so that a refusal names a field as its reader sees it."""

import re

from api.web.visit import Visit


class Labels:
    """Filled while a page's content is drawn, and asked afterwards."""

    def __init__(self, visit: Visit) -> None:
        self._visit = visit
        self._texts: dict[str, str] = {}

    def note(self, name: str, text: str, values: object = None) -> str:
        """Note a label, and give it back. Where several forms have the field, the one that was sent counts."""
        if name not in self._texts or values is self._visit.form:
            self._texts[name] = text
        return text

    def refusal(self) -> str:
        """The visit's problem as a sentence."""
        problem = self._visit.problem
        assert problem
        field = problem.field or ""
        if label := self._texts.get(re.sub(r"\[[0-9]+\]$", "", field)):
            cause = problem.detail.removeprefix(field)
            return label + re.sub(r"`(\w+)`", lambda found: self._texts.get(found[1], found[0]), cause)
        if field == "seen":
            return f"Nothing was recorded{problem.detail.removeprefix(field)}."
        is_path = field and not field.isalpha()
        return problem.detail if is_path else problem.detail[:1].upper() + problem.detail[1:]
