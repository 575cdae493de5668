import json
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest

from api.witnessing.witness import OtherSize, Witness
from ledger.errors import Forbidden, Unproven
from ledger.tlog.checkpoints import follow_rotations, parse_checkpoint, sign_checkpoint, sign_statement
from ledger.tlog.merkle import Frontier, frontier_in, leaf_hash, prove_consistency, tree_root
from ledger.tlog.notes import Signer
from ledger.tlog.offers import format_offer
from tests.shared import public_file
from tests.witnessing import RunningWitness

ORIGIN = "example.com/ledger"
KEY, NEXT, THIEF = (Signer(ORIGIN, bytes([seed]) * 32) for seed in range(3))


def reader(history):
    def subtree(level, index):
        frontier = Frontier()
        frontier.extend([leaf_hash(bytes([entry])) for entry in history[index << level : index + 1 << level]])
        return frontier.root()

    return lambda nodes: [subtree(*node) for node in nodes]


def offer(old, history, key=KEY):
    """An offer of the log whose entries are these bytes."""
    size, read = len(history), reader(history)
    proof = prove_consistency(old, size, read) if 0 < old < size else []
    return format_offer(old, proof, sign_checkpoint(key, size, tree_root(size, read)))


def witness_in(folder):
    return Witness(folder, {ORIGIN: KEY.verifier})


def evidence(witness):
    return sorted((witness.folder_of(ORIGIN) / "evidence").iterdir())


def test_it_gives_another_implementations_answers(tmp_path):
    for number, log in enumerate(json.loads(public_file("log/witness.json").read_text())):
        with RunningWitness(tmp_path / str(number), log["key"], origin=log["origin"]) as running:
            for exchange in log["exchanges"]:
                answer = httpx.post(f"{running.url}/add-checkpoint", content=exchange["body"], verify=False)
                assert answer.status_code == exchange["status"], answer.text
                if answer.status_code == 409:
                    assert (answer.text, answer.headers["content-type"]) == (exchange["answer"], "text/x.tlog.size")
                if answer.status_code == 200:
                    assert running.key.cosigned(exchange["body"].partition("\n\n")[2] + answer.text)


def test_malformed_requests_are_refused(tmp_path):
    good = offer(0, b"abc")
    bodies = {
        b"": 400,
        b"\xff": 400,
        good.replace("old 0", "old 00"): 400,
        good.replace("old 0", "old 4"): 400,
        good[:-1]: 403,
        good.replace("old 0\n", "old 0\n" + "A" * 43 + "=\n"): 422,
        good.replace("old 0\n", "old 0\n" + ("A" * 43 + "=\n") * 64): 400,
        good * 1_000: 413,
    }
    with RunningWitness(tmp_path, str(KEY.verifier)) as running, httpx.Client(verify=False) as http:
        assert {body: http.post(f"{running.url}/add-checkpoint", content=body).status_code for body in bodies} == bodies
        assert not (running.log / "checkpoint").exists()


def test_it_keeps_its_key_and_its_memory_across_restarts(tmp_path):
    first = witness_in(tmp_path)
    first.add_checkpoint(offer(0, b"abc"))
    again = witness_in(tmp_path)
    assert str(again.key) == str(first.key) == (tmp_path / "witness.pub").read_text().strip()
    with pytest.raises(OtherSize, match="is 3"):
        again.add_checkpoint(offer(0, b"xyzw"))


def test_of_two_histories_offered_at_once_it_cosigns_one(tmp_path):
    witness_in(tmp_path).add_checkpoint(offer(0, b"ab"))
    with ThreadPoolExecutor(8) as pool:
        tries = [pool.submit(witness_in(tmp_path).add_checkpoint, offer(2, b"ab%d" % n)) for n in range(8)]
    assert [each.exception() for each in tries].count(None) == 1


def test_it_keeps_the_evidence_of_a_fork_and_only_so_much(tmp_path):
    witness = witness_in(tmp_path)
    witness.add_checkpoint(honest := offer(0, b"abc"))
    with pytest.raises(OtherSize):
        witness.add_checkpoint(forged := offer(3, b"abX"))
    for more in range(1, 30):
        with pytest.raises(Unproven, match="forked"):
            witness.add_checkpoint(offer(3, b"abX" + b"d" * more))
    fork, *unproven = evidence(witness)
    assert fork.name.startswith("fork-3-") and len(unproven) == 10
    assert honest.partition("\n\n")[2] in fork.read_text() and forged in fork.read_text()
    assert witness.add_checkpoint(offer(3, b"abcd"))


def test_it_follows_a_rotation_and_then_refuses_the_old_key(tmp_path):
    witness = witness_in(tmp_path)
    witness.add_checkpoint(offer(0, b"ab"))
    with pytest.raises(Forbidden):
        witness.add_rotation(sign_statement(THIEF, "next-key", str(THIEF.verifier)))
    witness.add_rotation(sign_statement(KEY, "next-key", str(NEXT.verifier)))
    with pytest.raises(Forbidden):
        witness.add_rotation(sign_statement(KEY, "next-key", str(THIEF.verifier)))
    with pytest.raises(Forbidden):
        witness.add_checkpoint(offer(2, b"abc"))
    with pytest.raises(Unproven, match="forked"):
        witness.add_checkpoint(offer(2, b"aXc", NEXT))
    assert witness_in(tmp_path).add_checkpoint(offer(2, b"abc", NEXT))


def test_a_rotation_cannot_give_the_log_another_name():
    renaming = sign_statement(KEY, "next-key", str(Signer("example.com/second", bytes(32)).verifier))
    assert follow_rotations(KEY.verifier, [renaming]) == [KEY.verifier]


def test_only_its_own_keeper_can_make_it_give_up_a_history(tmp_path):
    witness = witness_in(tmp_path)
    witness.add_checkpoint(offer(0, b"abc"))
    with pytest.raises(OtherSize):
        witness.add_checkpoint(offer(0, b"aX"))
    kept = witness.accept_restore(ORIGIN)
    assert parse_checkpoint((kept / "checkpoint").read_text()).size == 3
    assert witness.add_checkpoint(offer(0, b"aX"))


def test_a_consistency_proof_spells_out_the_old_frontier():
    history = bytes(range(40))
    read = reader(history)
    for size in range(2, 41):
        for old in range(1, size):
            frontier = frontier_in(old, tree_root(old, read), size, prove_consistency(old, size, read))
            frontier.extend([leaf_hash(bytes([entry])) for entry in history[old:size]])
            assert frontier.root() == tree_root(size, read)
