"""A YAML document, through libyaml.

It is over ten times as fast as the parser of sheets, which stays because a registered source must always read the same.
"""

from collections.abc import Iterator
from typing import Any

from sheets.documents import build_yaml, not_yaml
from sheets.errors import TooLarge, Unreadable, Unsupported

_STEPS_OF_A_VALUE = 50
_MOST_TAG_DIRECTIVES = 1_000
"""libyaml compares each with all before it, in one call that nothing can stop."""


def read(data: bytes) -> Any:
    """The document's value."""
    import yaml

    if not yaml.__with_libyaml__:
        raise Unsupported("this PyYAML was built without libyaml, which reads YAML documents; install its wheel")
    try:
        return build_yaml(data, _events, _STEPS_OF_A_VALUE)
    except (yaml.YAMLError, UnicodeDecodeError) as error:
        raise not_yaml(error, data) from None


def _events(data: bytes) -> Iterator[Any]:
    from yaml import CBaseLoader

    if data.replace(b"\0", b"").count(b"%TAG") > _MOST_TAG_DIRECTIVES:  # Without the zeros, UTF-16 is counted too.
        raise TooLarge(f"the YAML has more than the limit of {_MOST_TAG_DIRECTIVES:,} %TAG directives")
    for event in iter(CBaseLoader(data).get_event, None):
        # To some parsers `&name:` is an anchor with a colon in its name, and to libyaml an empty key with an anchor.
        if getattr(event, "anchor", None) and getattr(event, "value", None) == "" and not event.style:
            line = event.start_mark.line + 1
            raise Unreadable(f"the anchor at line {line} names nothing; write null after it, or remove its colon")
        yield event
