"""Setting text as PDF/A, with no character lost.

PDF/A forbids the box that stands for a missing glyph, so Typst refuses the document rather than draw one. That refusal
is the guarantee. Whatever it refuses is printed as a code point, and so is whatever would be invisible.
"""

import re
import unicodedata
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from datetime import datetime
from functools import cache
from pathlib import Path
from typing import Any

import msgspec
import typst

_PROBE = b"#set document(date: datetime(year: 2000, month: 1, day: 1))\n#sys.inputs.data"
_MOST_PROBES = 600
_UNUSUAL = re.compile(r"[^\n -~]")
_INVISIBLE = {"Cc", "Cf", "Co", "Cs", "Zl", "Zp"}
# Persian, the scripts of India and emoji are spelled with these.
_JOINERS = {"\u200c", "\u200d"}


def typeset(template: Path, data: dict[str, Any], time: str) -> bytes:
    """Compile a template, which reads `data` as JSON. `data.spelled` tells it whether any code point is printed."""
    source, moment = template.read_bytes(), datetime.fromisoformat(time)
    used = set(_UNUSUAL.findall("".join(_texts(data))))
    spelled = {character for character in used - _JOINERS if unicodedata.category(character) in _INVISIBLE}

    def compiled(spelled: set[str]) -> bytes:
        table = {ord(character): f"[U+{ord(character):04X}]" for character in spelled}
        shown = _mapped(data, lambda text: text.translate(table)) | {"spelled": bool(spelled)}
        return _compile(source, msgspec.json.encode(shown).decode(), moment)

    spelled |= _unprintable(sorted(used - spelled), moment)
    # A letter and a mark may each be in some font, and in none together.
    marks = {character for character in used if character in _JOINERS or unicodedata.category(character)[0] == "M"}
    for attempt in (spelled, spelled | marks):
        with suppress(typst.TypstError):
            return compiled(attempt)
    return compiled(used)


def _unprintable(characters: list[str], moment: datetime) -> set[str]:
    """The characters that no font has, found by halving. Those still in doubt when the probes run out count too."""
    doubted, missing = deque([characters] if characters else []), set()
    for _ in range(_MOST_PROBES):
        if not doubted:
            break
        group = doubted.popleft()
        try:
            _compile(_PROBE, "\n".join(group), moment)
        except typst.TypstError:
            if len(group) == 1:
                missing.update(group)
            else:
                doubted += group[: len(group) // 2], group[len(group) // 2 :]
    return missing.union(*doubted)


def _compile(source: bytes, data: str, moment: datetime) -> bytes:
    compiler = typst.Compiler(source, font_paths=_fonts(), sys_inputs={"data": data})
    pdf = compiler.compile(format="pdf", pdf_standards="a-2b", timestamp=int(moment.timestamp()))
    assert isinstance(pdf, bytes)
    return pdf


@cache
def _fonts() -> typst.Fonts:
    return typst.Fonts()


def _texts(data: object) -> list[str]:
    found: list[str] = []
    _mapped(data, found.append)
    return found


def _mapped(value: Any, change: Callable[[str], object]) -> Any:
    if isinstance(value, dict):
        return {name: _mapped(item, change) for name, item in value.items()}
    if isinstance(value, list | tuple):
        return [_mapped(item, change) for item in value]
    return change(value.replace("\r\n", "\n")) if isinstance(value, str) else value
