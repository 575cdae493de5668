import json

import pytest

from sheets import library
from sheets.language.mistakes import find_mistakes
from tests.site import sheet_of, verdict

SLIPS = b"""\
slug: two words
version: 1.0.0
approval:
  quorum: 0
eval_spec:
  rules:
    - id: a
      tier: hihg
      expr: amount <
    - id: b
      exrp: amount < 3
    - id: sound
      expr: amount < 3
    - label: No id
      checklist: true
    - id: sound
      checklist: true
"""
NO_SHEETS = [b" ", b"[1]", b"a: [", b"slug: s\nversion: 1", b"slug: s\nversion: 1\neval_spec: 3"]


def test_every_mistake_is_named_once_with_its_line():
    assert [(found.line, found.refusal.field) for found in find_mistakes(SLIPS)] == [
        (1, "slug"),
        (4, "approval.quorum"),
        (8, "eval_spec.rules[0].tier"),
        (9, "eval_spec.rules[0].expr"),
        (11, "eval_spec.rules[1].exrp"),
        (14, "eval_spec.rules[3].id"),
        (16, "eval_spec.rules[4].id"),
    ]


def test_lint_names_them_too(tmp_path):
    (path := tmp_path / "sheet.yaml").write_bytes(SLIPS)
    result = verdict("sheet", "lint", path)
    assert result.exit_code == 2 and "line 11: eval_spec.rules[1].exrp" in result.output
    assert "these 7 mistakes" in result.output


@pytest.mark.parametrize("name", library.names())
def test_a_sound_sheet_has_none(name):
    assert find_mistakes(library.files(name)["sheet.yaml"]) == []


@pytest.mark.parametrize("source", [*NO_SHEETS, b'{"slug":"s","version":"1",\t"eval_spec":{"rules":[3]}}'])
def test_a_source_that_is_no_sheet_has_one(source):
    assert len(find_mistakes(source)) == 1


def test_examples_are_held_only_against_the_sheet_as_it_was_written():
    examples = [{"document": {"amount": amount}, "flags": ["a"]} for amount in (1, 2, 30)]
    for test, fields in (("amount < 3", ["examples[0]", "examples[1]"]), ("amount <", ["eval_spec.rules[0].expr"])):
        source = json.dumps(sheet_of({"id": "a", "expr": test}, examples=examples)).encode()
        assert [found.refusal.field for found in find_mistakes(source)] == fields


def test_a_changed_description_is_a_patch(tmp_path):
    for name in ("old", "new"):
        (tmp_path / f"{name}.json").write_text(json.dumps(sheet_of({"id": "a", "checklist": True}, description=name)))
    shown = verdict("sheet", "diff", tmp_path / "old.json", tmp_path / "new.json").output
    assert "description" in shown and "This needs a patch bump." in shown
