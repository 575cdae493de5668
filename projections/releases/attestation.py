"""A cleared gate as an in-toto statement, whose predicate is a SLSA verification summary (v1)."""

import re
from hashlib import sha256
from urllib.parse import quote

import msgspec

from ledger.tlog.envelopes import Envelope, seal_statement
from ledger.view import View
from projections.releases.gate import Gate
from sheets.errors import Invalid

PREDICATE_TYPE = "https://slsa.dev/verification_summary/v1"
GATE = "urn:verdict-ledger:gate"
"""The start of a policy's URI, and the name of the predicate's extension field."""


def artifact_digest(reference: str) -> str:
    """The digest that a reference names."""
    if not re.fullmatch("sha256:[0-9a-f]{64}", reference):
        raise Invalid("an attestation is about a digest: write sha256: and 64 lower-case hex digits", "reference")
    return reference.removeprefix("sha256:")


def attest(view: View, gate: Gate) -> Envelope:
    """Sign the answer of a gate that was cleared in this view."""
    assert gate.cleared
    runs = sorted(gate.runs, key=lambda run: run.sheet)
    versions = dict.fromkeys((run.sheet, run.version) for run in runs)
    sheets = b"".join(view.registry.sheets[slug][version].registered.digest for slug, version in versions)
    signer = view.signer
    predicate = {
        "verifier": {"id": f"urn:verdict-ledger:log:{quote(signer.verifier.name)}"},
        "timeVerified": gate.time,
        "resourceUri": gate.reference,
        "policy": {
            "uri": f"{GATE}:{','.join(dict.fromkeys(run.sheet for run in runs))}",
            "digest": {"sha256": sha256(sheets).hexdigest()},
        },
        "verificationResult": "PASSED",
        "verifiedLevels": ["SLSA_BUILD_LEVEL_UNEVALUATED"],
        GATE: {"runs": msgspec.to_builtins(runs), "checkpoint": view.head.checkpoint},
    }
    statement: dict[str, object] = {
        "_type": "https://in-toto.io/Statement/v1",
        "subject": [{"name": gate.reference, "digest": {"sha256": artifact_digest(gate.reference)}}],
        "predicateType": PREDICATE_TYPE,
        "predicate": predicate,
    }
    return seal_statement(signer, statement)
