"""Verifying a saved inclusion proof (C2SP tlog-proof) with the entry that it is for."""

from collections.abc import Sequence

from ledger.domain.events import REGISTRY_STREAM
from ledger.errors import Unproven
from ledger.tlog.checkpoints import Checkpoint, check_proof, open_checkpoint
from ledger.tlog.growth import forked
from ledger.tlog.merkle import leaf_hash
from ledger.tlog.notes import Verifier, split_note
from projections.evidence.dates import read_dates
from projections.evidence.delays import check_dates
from projections.evidence.outcome import CLOCK, Verification
from projections.evidence.outsiders import Outsiders, Timeline
from projections.evidence.sighted import Sighted
from projections.wording import moment


def verify_proof(
    proof: str, entry: bytes, keys: Sequence[Verifier], kept: str | None = None, outsiders: Outsiders | None = None
) -> Verification:
    """Check that the entry is in a log that one of the keys signed. Nothing is decided again."""
    [dated], note = read_dates([entry]), proof.partition("\n\n")[2]
    signatures = split_note(note)[1]
    if not (key := next((key for key in keys if key.own(signatures)), None)):
        cause = f"it is not signed by the key {keys[-1].label}; if the key was rotated since, add --rotations"
        raise Unproven(cause, "checkpoint")
    checkpoint = check_proof(proof, leaf_hash(entry), dated.position, key)
    run = "" if dated.stream == REGISTRY_STREAM else f" in run {dated.stream}"
    result = Verification(
        subject=f"the entry at position {dated.position:,}: {dated.type}{run}, dated {moment(dated.time)}",
        proved=[f"the entry is in the log of size {checkpoint.size:,} signed by {key.label}"],
        unchecked=[],
        on_trust=["that the entry was allowed, is right, and was not undone later: a bundle shows those", CLOCK],
    )
    if kept is not None:
        compare_kept(result, open_checkpoint(kept, *keys), checkpoint)
    if outsiders:
        outsiders.check_listed([str(key) for key in keys])
        sighted = Sighted(checkpoint.size, checkpoint.root, [], cosignature=note.rpartition("\n\n")[2])
        is_cosigned = len(signatures) > len(key.own(signatures))
        check_dates(result, Timeline(outsiders, checkpoint, [sighted] if is_cosigned else []), [[entry]])
    return result


def compare_kept(result: Verification, kept: Checkpoint, checkpoint: Checkpoint) -> None:
    """Evidence that holds no consistency proof can be held only against a checkpoint of its own size."""
    if kept.size != checkpoint.size:
        result.unchecked.append(f"growth from the kept checkpoint: that takes a bundle with since={kept.size}")
    elif kept.root != checkpoint.root:
        raise forked(kept)
    else:
        result.proved.append("history was not rewritten since the kept checkpoint")
