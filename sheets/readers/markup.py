"""XML for the readers. It is streamed, and no DTD is read, so no entity is expanded and nothing is fetched."""

import re
from collections.abc import Callable
from xml.parsers import expat

import msgspec

from sheets import limits
from sheets.errors import Invalid, Unreadable
from sheets.readers.records import check_records
from sheets.scoring_versions import ScoringVersion

_TEXT_CHARS = 2 * limits.IDENTIFIER_CHARS
_REFERENCE = rb"&#(?:0*(?:[0-8]|1[124-9]|2[0-9]|3[01])|x0*(?:[0-8bcefBCEF]|1[0-9a-fA-F]));"
_COLOUR = re.compile(rb"(?:\x1b|&#0*27;|&#x0*1[bB];)\[[0-9;?]{0,40}[A-Za-z]")
_ENTITY = re.compile(rb"&(?!#|(?:amp|lt|gt|quot|apos);)[^\s;&<]{1,200};")
_CONTROL = re.compile(rb"[\x01-\x08\x0b\x0c\x0e-\x1f]|" + _REFERENCE)


class Element(msgspec.Struct, gc=False):
    """An element that a reader asked for, with the start of its text."""

    name: str
    attributes: dict[str, str]
    line: int
    children: list["Element"] = []
    text: str = ""

    def get(self, attribute: str) -> str:
        """An attribute without the space around it, or nothing."""
        return self.attributes.get(attribute, "").strip()

    def text_of(self, name: str) -> str:
        """The text of the first child of that name, or nothing."""
        return next((child.text.strip() for child in self.children if child.name == name), "")


def stream(
    data: bytes,
    start: Callable[[str, dict[str, str], int], None],
    end: Callable[[str], None],
    text: Callable[[str], None],
    *,
    names_a_dtd: bool = False,
) -> None:
    """Call back for each tag and run of text. A tag in a namespace is given as `NAMESPACE NAME`.

    With `names_a_dtd`, the file may point to a DTD, as long as it uses nothing from it.
    """
    parser = expat.ParserCreate(namespace_separator=" ")
    depth = 0

    def on_start(tag: str, attributes: dict[str, str]) -> None:
        nonlocal depth
        depth += 1
        if depth > limits.NESTING:
            cause = f"nesting is deeper than the limit of {limits.NESTING} levels"
            raise Invalid(cause, f"line {parser.CurrentLineNumber}")
        start(tag, attributes, parser.CurrentLineNumber)

    def on_end(tag: str) -> None:
        nonlocal depth
        depth -= 1
        end(tag)

    def on_doctype(_name: str, system: str | None, _public: str | None, has_subset: bool) -> None:
        # Where a DTD is named and not read, expat would leave out its entities in silence.
        if has_subset or (system and (not names_a_dtd or _ENTITY.search(data.replace(b"\0", b"")))):
            raise Unreadable("XML with a DTD or entities is not read", f"line {parser.CurrentLineNumber}")

    parser.buffer_text = True
    parser.StartElementHandler = on_start
    parser.EndElementHandler = on_end
    parser.CharacterDataHandler = text
    parser.StartDoctypeDeclHandler = on_doctype
    try:
        parser.Parse(data, True)
    except expat.ExpatError as error:
        raise Unreadable(f"not valid XML at line {error.lineno}: {expat.ErrorString(error.code)}") from None
    except (LookupError, ValueError):
        raise Unreadable("the XML declares an encoding that is not supported; save it as UTF-8", "line 1") from None
    finally:
        # The handlers name the parser. Left in that cycle, all that was read would wait for a rare full collection.
        parser.StartElementHandler = parser.StartDoctypeDeclHandler = None


def check_well_formed(data: bytes) -> None:
    """Raise unless the bytes are XML to their end. A DTD is allowed, since nothing is read from it."""
    try:
        expat.ParserCreate().Parse(data, True)
    except (expat.ExpatError, LookupError, ValueError) as error:
        raise Unreadable(f"not valid XML: {error}") from None


def without_controls(data: bytes) -> bytes:
    """XML forbids control characters, but test runners copy them from what a test printed, colour codes above all."""
    if b"\0" in data[:4]:  # In UTF-16 these bytes are halves of other characters.
        return data
    return _CONTROL.sub(b"?", _COLOUR.sub(b"", data))


def outline(data: bytes, name_of: Callable[[str], str | None], scoring: ScoringVersion) -> Element:
    """The elements that `name_of` names, each under its nearest named ancestor, below one nameless root."""
    root = Element("", {}, 1)
    named = [root]
    path: list[Element | None] = [None]
    count = 0

    def start(tag: str, attributes: dict[str, str], line: int) -> None:
        nonlocal count
        name = name_of(tag)
        if name is None:
            path.append(None)
            return
        count += 1
        check_records(count)
        element = Element(name, attributes, line)
        named[-1].children.append(element)
        named.append(element)
        path.append(element)

    def end(_tag: str) -> None:
        if path.pop() is not None:
            named.pop()

    def text(piece: str) -> None:
        element = path[-1]
        if element is not None and not element.children and len(element.text) < _TEXT_CHARS:
            # Where a piece ends is up to the parser's version.
            element.text += piece[: _TEXT_CHARS - len(element.text)] if scoring.mends_xml_text else piece

    stream(data, start, end, text)
    return root


def local_name(tag: str) -> str:
    """A tag without its namespace."""
    return tag.rpartition(" ")[2]
