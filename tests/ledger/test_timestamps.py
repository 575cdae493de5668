import time
from itertools import permutations

import pytest

from ledger.errors import Unproven
from ledger.tlog.timestamps import TimestampRequest, TimestampRoots
from sheets.errors import Invalid
from tests.witnessing import OpenSSLAuthority

TEXT = "example.com/ledger\n5\nQrtXrQZCCvpIgsSmOsah7HdICzMLLyDfxToMql9WTjY=\n"


@pytest.fixture
def authority(tmp_path):
    return OpenSSLAuthority(tmp_path / "authority")


def roots_of(authority):
    return TimestampRoots(authority.roots.read_bytes(), "roots")


def test_openssl_answers_our_request_and_both_verify_the_reply(authority):
    request = TimestampRequest(TEXT)
    reply = authority.reply(request.body)
    assert abs(request.answered(reply) - time.time()) < 60
    assert roots_of(authority).stamped(reply, TEXT) == request.answered(reply)
    (authority.folder / "reply.tsr").write_bytes(reply)
    verified = authority.openssl("ts", "-verify", "-queryfile", "query.tsq", "-in", "reply.tsr", "-CAfile", "root.pem")
    assert b"Verification: OK" in verified


@pytest.mark.parametrize("chain", list(permutations(["middle", "root"])))
def test_a_timestamp_made_by_openssl_alone_verifies_in_any_order_of_certificates(authority, chain):
    authority.chain(*chain)
    (authority.folder / "text").write_text(TEXT)
    reply = authority.reply(authority.openssl("ts", "-query", "-data", "text", "-sha256", "-cert"))
    assert abs(roots_of(authority).stamped(reply, TEXT) - time.time()) < 60


def test_a_timestamp_from_another_authority_counts_for_nothing(authority, tmp_path):
    reply = OpenSSLAuthority(tmp_path / "other").reply(TimestampRequest(TEXT).body)
    assert roots_of(authority).stamped(reply, TEXT) is None


def test_a_reply_to_another_request_or_of_another_text_is_refused(authority):
    reply = authority.reply(TimestampRequest(TEXT).body)
    with pytest.raises(Unproven, match="another request"):
        TimestampRequest(TEXT).answered(reply)
    with pytest.raises(Unproven, match="not of this history"):
        roots_of(authority).stamped(reply, TEXT.replace("\n5\n", "\n6\n"))


def test_a_refusal_is_named(authority):
    (authority.folder / "text").write_text(TEXT)
    refusal = authority.reply(authority.openssl("ts", "-query", "-data", "text", "-sha512"))
    with pytest.raises(Unproven, match="not granted: rejection"):
        TimestampRequest(TEXT).answered(refusal)


def test_no_changed_byte_gives_another_time(authority):
    reply, roots = authority.reply(TimestampRequest(TEXT).body), roots_of(authority)
    true = roots.stamped(reply, TEXT)
    for index in range(len(reply)):
        try:
            found = roots.stamped(reply[:index] + bytes([reply[index] ^ 1]) + reply[index + 1 :], TEXT)
        except Unproven:
            continue
        assert found in (None, true)


def test_roots_must_be_certificates():
    with pytest.raises(Invalid, match="PEM"):
        TimestampRoots(b"hello", "roots.pem")
