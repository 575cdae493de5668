import unicodedata

import pytest

from sheets import text

UNICODE_14 = unicodedata.unidata_version == "14.0.0"
EVERY_CHARACTER = list(map(chr, range(0x20000)))


@pytest.mark.parametrize(("fixed", "own"), [(text.lower, str.lower), (text.fold, str.casefold)])
def test_case_is_that_of_unicode_14(fixed, own):
    changed = [character for character in EVERY_CHARACTER if fixed(character) != character]
    assert len(changed) == (1433 if own is str.lower else 1530)
    assert not UNICODE_14 or changed == [character for character in EVERY_CHARACTER if own(character) != character]
    assert fixed("ÜBERFÄLLIG 🩷 \U00010d50") == "überfällig 🩷 \U00010d50"


def test_white_space_is_what_python_has_always_taken_for_it():
    assert set(text.SPACES) == set(filter(str.isspace, EVERY_CHARACTER))
    assert text.words(" a\u00a0b\n") == ["a", "b"]


@pytest.mark.parametrize(
    ("given", "visible"), [("🩷", True), (" .", True), ("\u200b\n\ufeff", False), ("\u3164\u2800", False), ("", False)]
)
def test_only_a_mark_is_visible(given, visible):
    assert text.is_visible(given) is visible
