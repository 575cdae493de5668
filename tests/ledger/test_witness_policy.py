from base64 import b64decode
from hashlib import sha256

import pytest
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PublicKey

from ledger.errors import Unproven
from ledger.tlog.cosignatures import Cosigner, WitnessKey
from ledger.tlog.notes import Signer, Verifier
from ledger.tlog.witness_policy import WitnessPolicy
from sheets.errors import Invalid

TEXT = "example.com/ledger\n5\nQrtXrQZCCvpIgsSmOsah7HdICzMLLyDfxToMql9WTjY=\n"
LOG = Signer("example.com/ledger", bytes(32))
A, B, C, D = (Cosigner(Signer(name, name.encode() * 32)) for name in "abcd")
A_RENAMED = Cosigner(Signer("other", b"a" * 32))


def test_a_cosignature_is_laid_out_as_the_specification_says():
    name, key_id, encoded = str(A.key).split("+", 2)
    key, line = b64decode(encoded), A.cosign(TEXT, 1_679_315_147)
    signature = b64decode(line.split()[2])
    assert key[0] == 4 and line.startswith("— a ") and len(signature) == 76
    assert signature[:4] == bytes.fromhex(key_id) == sha256(name.encode() + b"\n" + key).digest()[:4]
    assert int.from_bytes(signature[4:12], "big") == 1_679_315_147
    Ed25519PublicKey.from_public_bytes(key[1:]).verify(
        signature[12:], f"cosignature/v1\ntime 1679315147\n{TEXT}".encode()
    )


def test_a_cosignature_counts_only_for_its_key_its_text_and_a_real_time():
    line = A.cosign(TEXT, 100)
    assert A.key.cosigned(LOG.sign(TEXT) + B.cosign(TEXT, 5) + line) == (100, line)
    assert B.key.cosigned(LOG.sign(TEXT) + line) is None
    assert A.key.cosigned(LOG.sign(TEXT) + A.cosign(TEXT, 0) + A.cosign(TEXT, 2**63)) is None
    with pytest.raises(Unproven, match="not of this history"):
        A.key.cosigned(LOG.sign(TEXT.replace("\n5\n", "\n6\n")) + line)


def test_a_log_key_and_a_witness_key_are_never_taken_for_each_other():
    for kind, other in ((Verifier, A.key), (WitnessKey, LOG.verifier)):
        with pytest.raises(Invalid):
            kind.parse(str(other))


NESTED = f"""
  # Two of one firm's three, and the regulator.
log {LOG.verifier} https://example.com/ledger
witness a {A.key} https://a.example
witness\tb   {B.key}
witness c {C.key}
witness d {D.key}
group firm 2 a b c
group both all firm d
quorum both"""


@pytest.mark.parametrize(
    ("moments", "reached"),
    [
        ({"a": 1, "b": 7, "c": 3, "d": 2}, 3),
        ({"a": 1, "b": 7, "d": 2}, 7),
        ({"a": 1, "c": 3, "d": 9}, 9),
        ({"a": 1, "d": 2}, None),
        ({"a": 1, "b": 2, "c": 3}, None),
    ],
)
def test_a_quorum_is_reached_when_its_last_needed_member_acts(moments, reached):
    assert WitnessPolicy(NESTED, "policy").reached(moments) == reached


@pytest.mark.parametrize(
    ("lines", "saying"),
    [
        ("", "needs a line `quorum NAME`"),
        ("quorum a\nquorum a", "line 3: there may be only one"),
        ("quorum nobody", "no earlier line defines"),
        (f"witness b {A_RENAMED.key}", "listed already"),
        (f"witness a {B.key}", "is taken"),
        (f"witness none {B.key}", "is taken"),
        (f"witness b {LOG.verifier}", "not a witness's verifier key"),
        (f"log {LOG.verifier}\nlog {LOG.verifier}", "listed already"),
        ("group g 2 a a", "may count only once"),
        ("group g any a\ngroup h any a", "may count only once"),
        ("group g 0 a", "from 1 to 1"),
        ("group g 2 a", "from 1 to 1"),
        ("group g any none", "no earlier line defines"),
        ("group g any g", "no earlier line defines"),
        ("group g all", "must be log KEY"),
        ("quorum a # a remark", "must be log KEY"),
        ("quorum a\x0b", "control character"),
    ],
)
def test_a_faulty_policy_is_refused_with_its_cause(lines, saying):
    with pytest.raises(Invalid, match=saying):
        WitnessPolicy(f"witness a {A.key}\n{lines}\n", "policy")
