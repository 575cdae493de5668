import json
from hashlib import sha256

import pytest

from ledger.errors import Unproven
from ledger.tlog import merkle
from tests.shared import public_file

LEAVES = merkle.leaf_hashes(b"entry %d" % number for number in range(1_100))


def defined_root(leaves):
    """The recursive definition in RFC 6962, which shares no code with the product."""
    if len(leaves) == 1:
        return leaves[0]
    split = 1
    while split * 2 < len(leaves):
        split *= 2
    return sha256(b"\x01" + defined_root(leaves[:split]) + defined_root(leaves[split:])).digest()


def reader(leaves):
    return lambda nodes: [defined_root(leaves[index << level : index + 1 << level]) for level, index in nodes]


def holds(check, *arguments):
    try:
        check(*arguments)
    except Unproven:
        return False
    return True


def corruptions(proof):
    yield [*proof, bytes(32)]
    for place, node in enumerate(proof):
        yield proof[:place] + proof[place + 1 :]
        yield [*proof[:place], bytes([node[0] ^ 1]) + node[1:], *proof[place + 1 :]]


@pytest.mark.parametrize("step", [1, 3, 9, 255, 256, 700])
def test_a_tree_has_the_same_root_and_stored_nodes_however_it_grew(step):
    frontier, stored = merkle.Frontier(), []
    for start in range(0, len(LEAVES), step):
        frontier = merkle.Frontier(frontier.size, frontier.packed())
        stored += frontier.extend(LEAVES[start : start + step])
    assert frontier.root() == defined_root(LEAVES)
    nodes = [(level, index) for level in (8, 9, 10) for index in range(len(LEAVES) >> level)]
    assert sorted(stored) == [(*node, found) for node, found in zip(nodes, reader(LEAVES)(nodes), strict=True)]


def test_every_leaf_of_every_small_tree_is_proven_and_no_corrupt_proof_passes():
    for size in range(1, 41):
        root = defined_root(LEAVES[:size])
        for index in range(size):
            proof = merkle.prove_inclusion(index, size, reader(LEAVES))
            assert holds(merkle.check_inclusion, LEAVES[index], index, size, proof, root)
            assert not any(
                holds(merkle.check_inclusion, LEAVES[index], index, size, bad, root) for bad in corruptions(proof)
            )


def test_every_small_tree_is_proven_to_extend_each_before_it_and_no_corrupt_proof_passes():
    roots = [None] + [defined_root(LEAVES[:size]) for size in range(1, 41)]
    for size in range(1, 41):
        for old in range(1, size + 1):
            proof, trees = merkle.prove_consistency(old, size, reader(LEAVES)), (old, roots[old], size, roots[size])
            assert holds(merkle.check_consistency, *trees, proof)
            assert not any(holds(merkle.check_consistency, *trees, bad) for bad in corruptions(proof))


def test_the_public_vectors_of_rfc_6962():
    vectors = json.loads(public_file("log/rfc6962.json").read_text())
    leaves = merkle.leaf_hashes(map(bytes.fromhex, vectors["leaves"]))
    assert [leaf.hex() for leaf in leaves] == vectors["leafHashes"]
    assert [merkle.tree_root(size, reader(leaves)).hex() for size in range(9)] == vectors["rootsBySize"]
    for case in vectors["inclusion"]:
        leaf, root, *proof = map(bytes.fromhex, [case["leafHash"], case["root"], *case["proof"]])
        assert holds(merkle.check_inclusion, leaf, case["leafIdx"], case["treeSize"], proof, root) == case["valid"], (
            case["name"]
        )
    for case in vectors["consistency"]:
        old, new, *proof = map(bytes.fromhex, [case["root1"], case["root2"], *case["proof"]])
        assert holds(merkle.check_consistency, case["size1"], old, case["size2"], new, proof) == case["valid"], case[
            "name"
        ]
