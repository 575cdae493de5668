import json

import pytest

from ledger.errors import Unproven
from ledger.tlog import checkpoints, merkle
from ledger.tlog.notes import Signer, Verifier, split_note, to_base64
from sheets.errors import Invalid
from tests.shared import public_file

SIGNER, OTHER, THIRD = (Signer("example.com/log", bytes([seed]) * 32) for seed in range(3))
NOTE = checkpoints.sign_checkpoint(SIGNER, 7, bytes(32))


def test_the_public_signed_notes():
    vectors = json.loads(public_file("log/signed-note.json").read_text())
    for case in vectors["verifiable"]:
        assert Verifier.parse(case["vkey"]).open(case["note"]) == "This is an example message.\n"
    poem, checkpoint = (case["note"] for case in vectors["parseOnly"])
    assert split_note(poem)[0].endswith("\n\ned è subito sera.\n")
    assert checkpoints.parse_checkpoint(checkpoint).size == 20_852_163


def test_the_public_tiled_log_has_the_roots_that_its_entries_give():
    vectors = json.loads(public_file("log/tiled-log.json").read_text())
    bundle, frontier = bytes.fromhex(vectors["filesHex"]["tile/entries/000.p/15"]), merkle.Frontier()
    for size, note in enumerate(vectors["checkpointsBySize"]):
        checkpoint = checkpoints.open_checkpoint(note, Verifier.parse(vectors["vkey"]))
        assert (checkpoint.size, checkpoint.root) == (size, frontier.root())
        length = int.from_bytes(bundle[:2])
        frontier.extend([merkle.leaf_hash(bundle[2 : 2 + length])])
        bundle = bundle[2 + length :]


def test_changing_any_character_of_a_checkpoint_is_caught():
    assert checkpoints.open_checkpoint(NOTE, SIGNER.verifier).size == 7
    for place, character in enumerate(NOTE):
        with pytest.raises(Unproven):
            checkpoints.open_checkpoint(NOTE[:place] + chr(ord(character) + 1) + NOTE[place + 1 :], SIGNER.verifier)


def test_another_key_of_the_same_name_is_refused_and_a_cosignature_is_ignored():
    with pytest.raises(Unproven, match="not signed by"):
        checkpoints.open_checkpoint(NOTE, OTHER.verifier)
    cosigned = NOTE + checkpoints.sign_checkpoint(OTHER, 7, bytes(32)).rpartition("\n\n")[2]
    assert checkpoints.open_checkpoint(cosigned, SIGNER.verifier).size == 7


def test_a_signature_cannot_carry_the_start_of_the_text_that_it_signed():
    [(name, signature)] = split_note(SIGNER.sign("not true\n"))[1]
    with pytest.raises(Unproven, match="does not match"):
        SIGNER.verifier.open(f"true\n\n— {name} {to_base64(signature + b'not ')}\n")


def test_a_statement_and_a_checkpoint_cannot_stand_in_for_each_other():
    with pytest.raises(Unproven, match="not a checkpoint"):
        checkpoints.open_checkpoint(checkpoints.sign_statement(SIGNER, "manifest", "7"), SIGNER.verifier)
    with pytest.raises(Unproven, match="not a manifest"):
        checkpoints.open_statement(NOTE, "manifest", SIGNER.verifier)


def test_a_pinned_key_leads_only_where_each_key_signed_for_the_next():
    def handover(old, new):
        return checkpoints.sign_statement(old, "next-key", str(new.verifier))

    def reached(pinned, *rotations):
        return str(checkpoints.follow_rotations(pinned.verifier, rotations)[-1])

    assert reached(SIGNER, handover(SIGNER, OTHER), handover(OTHER, THIRD)) == str(THIRD.verifier)
    assert reached(OTHER, handover(SIGNER, OTHER), handover(OTHER, THIRD)) == str(THIRD.verifier)
    assert reached(SIGNER, handover(OTHER, THIRD), "nonsense") == str(SIGNER.verifier)


@pytest.mark.parametrize("text", ["", "a+b+c", str(SIGNER.verifier).replace("example", "other"), SIGNER.private_text()])
def test_what_is_not_a_verifier_key_is_refused(text):
    with pytest.raises(Invalid, match="not a verifier key"):
        Verifier.parse(text)
