"""YAML documents, which have another parser than sheets do."""

import random
from contextlib import suppress
from pathlib import Path

import pytest

from sheets import library
from sheets.documents import read_yaml
from sheets.errors import VerdictError
from sheets.readers.documents import yaml

FILES = [*Path(library.__file__).parent.rglob("*.yaml"), *(Path(__file__).parents[4] / "deploy").rglob("*.y*ml")]
TEXT = 'name: &n "é 🩷"\nitems:\n  - {id: *n, at: 12:30, on: 010, sum: 1.10}\n  - |\n    two\n    lines\nnone:\n'


def test_both_parsers_read_the_projects_own_files_alike():
    texts = [TEXT.encode(), *(data for path in FILES if b"\n---\n" not in (data := path.read_bytes()))]
    assert len(texts) > 5
    assert repr(list(map(yaml.read, texts))) == repr(list(map(read_yaml, texts)))


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_from_windows_reads_the_same(encoding):
    assert yaml.read(TEXT.replace("\n", "\r\n").encode(encoding)) == yaml.read(TEXT.encode())


def test_an_anchor_that_parsers_read_in_two_ways_is_refused():
    with pytest.raises(VerdictError, match="the anchor at line 2 names nothing"):
        yaml.read(b"items:\n- &first:\n  id: 1\n")


def test_a_damaged_file_is_refused_or_read():
    chance, read = random.Random(4), []
    pieces = [*"[]{}:,-?&*!|>'\"%#\t\n\\\0", "\\U99999999", "%YAML 1.9\n---\n", "<<: ", "\n---\n", "!%ff ", "1e999"]
    for _ in range(2_000):
        at = chance.randrange(len(TEXT))
        with suppress(VerdictError):
            read.append(yaml.read((TEXT[:at] + chance.choice(pieces) + TEXT[at:]).encode()))
    assert 0 < len(read) < 2_000
