"""OpenSSH's formats, held against `ssh-keygen`."""

from datetime import UTC, datetime
from itertools import count

import pytest

from ledger.ssh.allowed_signers import read_allowed_signers
from ledger.ssh.keys import fingerprint, load_key
from ledger.ssh.signatures import NAMESPACE, Signature, armour, unarmour
from sheets.errors import Invalid
from tests.signing import Key, Passkey, key_file, keygen, openssh_accepts

KEY = Key().line


def holds(blob, message=b"text"):
    try:
        return Signature(blob).is_of(message)
    except Invalid:
        return False


@pytest.mark.parametrize("kind", ["ed25519", "ecdsa -b 256", "ecdsa -b 521", "rsa -b 2048"])
@pytest.mark.parametrize("digest", ["sha256", "sha512"])
def test_what_openssh_signs_holds_and_no_damaged_copy_does(tmp_path, kind, digest):
    key = key_file(tmp_path, "id", *kind.split())
    made = keygen("-Y", "sign", "-n", NAMESPACE, "-O", f"hashalg={digest}", "-f", key, input=b"text").stdout.decode()
    blob, line = unarmour(made), str(load_key(key.with_suffix(".pub").read_text()))
    assert holds(blob) and not holds(blob, b"other") and armour(blob) == made
    assert unarmour(made.replace("\n", "\r\n")) == blob
    assert Signature(blob).key == line and fingerprint(line).encode() in keygen("-l", "-f", key).stdout
    for place in range(0, len(blob), 3):
        assert not holds(blob[:place]) and not holds(blob[:place] + bytes([blob[place] ^ 1]) + blob[place + 1 :])
    assert not holds(blob + b"\0")


def test_a_signature_for_another_purpose_is_refused(tmp_path):
    made = keygen("-Y", "sign", "-n", "git", "-f", key_file(tmp_path), input=b"text").stdout.decode()
    with pytest.raises(Invalid, match="namespace"):
        Signature(unarmour(made))


def test_security_keys_and_passkeys_hold_for_openssh_as_for_us(tmp_path):
    for key in (Key("ssh:"), Passkey(), Passkey(flags=0x85, extensions=b"\xa0")):
        blob = unarmour(key("text"))
        assert holds(blob) and not holds(blob, b"other")
        assert openssh_accepts(tmp_path, "text", armour(blob), key.line)


@pytest.mark.parametrize(
    "fault",
    [
        {"origin": "https://evil.ledger.example"},
        {"flags": 0x01},
        {"flags": 0x04},
        {"flags": 0x85},
        {"kind": "webauthn.create"},
    ],
)
def test_a_passkey_must_sign_for_its_own_site_and_verify_its_holder(fault):
    assert not holds(unarmour(Passkey(**fault)("text")))


def test_a_passkey_cannot_sign_as_a_bare_security_key():
    assert not holds(unarmour(Key("ledger.example")("text")))


@pytest.mark.parametrize(("kind", "saying"), [("rsa -b 1024", "2,048 to 8,192 bits"), ("certificate", "is not taken")])
def test_weak_keys_and_certificates_are_refused(tmp_path, kind, saying):
    key = key_file(tmp_path, "id", *kind.replace("certificate", "ed25519").split())
    keygen("-s", key, "-I", "who", f"{key}.pub", check=True)
    with pytest.raises(Invalid, match=saying):
        load_key((tmp_path / ("id-cert.pub" if kind == "certificate" else "id.pub")).read_text())


@pytest.mark.parametrize(
    ("start", "allowed"),
    [
        ("ann", True),
        ("Ann", False),
        ("bob,a?n\t", True),
        ("*,!ann", False),
        ("[a]nn", False),
        ('"ann b,ann"', True),
        ('ann NameSpaces="git,verdict-*"', True),
        ('ann namespaces="git"', False),
        ("ann cert-authority", False),
        ('ann valid-after="20200101",valid-before="209901011200Z"', True),
        ('ann valid-before="20200101000000Z"', False),
        ('ann valid-after="20990101Z"', False),
    ],
)
def test_allowed_signers_are_read_as_openssh_reads_them(tmp_path, start, allowed):
    key = Key()
    text = f"# A comment\n\nother {KEY}\n  {start} {key.line} ssh-ed25519 in a comment\n"
    (tmp_path / "allowed").write_text(text)
    (tmp_path / "sig").write_text(key("text"))
    files = ["-f", tmp_path / "allowed", "-s", tmp_path / "sig"]
    assert (keygen("-Y", "verify", "-I", "ann", "-n", NAMESPACE, *files, input=b"text").returncode == 0) == allowed
    pins = [pin for pin in read_allowed_signers(text, "file") if pin.names(["ann"]) and pin.is_valid(datetime.now(UTC))]
    assert [pin.key for pin in pins] == [key.line] * allowed


@pytest.mark.parametrize(
    ("line", "saying"),
    [
        (KEY, "line 1: this is not an id or a name"),
        (f"Ann Ames {KEY}", "put a name with a space"),
        (f"ann no-touch-required {KEY}", "is not an option"),
        (f'ann valid-after="2026-01-01" {KEY}', "is not a time"),
        (f"ann {KEY[:-8]}", "cut short"),
        ("# Nobody yet", "pins no key"),
    ],
    ids=count(),
)
def test_a_line_that_cannot_be_read_is_refused(line, saying):
    with pytest.raises(Invalid, match=saying):
        read_allowed_signers(line, "file")
