"""A witness (C2SP tlog-witness): it cosigns a log's checkpoint only if that extends the last one that it cosigned.

Its folder holds `witness.key`, which is private, `witness.pub`, and for each log a folder with:

checkpoint      the last checkpoint that it cosigned, with the cosignature
rotations.json  the key rotations that it has followed
evidence/       each offer that contradicted a cosigned checkpoint, after that checkpoint
"""

import logging
import os
from collections.abc import Mapping
from functools import partial
from hashlib import sha256
from pathlib import Path

import msgspec

from api.witnessing.memory import Memory
from ledger.domain.times import Clock, system_clock
from ledger.errors import Conflict, Forbidden, NotFound, Unproven
from ledger.storage.files import sync, write_private
from ledger.storage.locks import locked
from ledger.tlog.checkpoints import Checkpoint, follow_rotations, parse_checkpoint
from ledger.tlog.cosignatures import Cosigner
from ledger.tlog.merkle import root_of
from ledger.tlog.notes import Signer, Verifier, split_note
from ledger.tlog.offers import parse_offer
from sheets.errors import Invalid, Unreadable, quoted

_MOST_EVIDENCE = 10
"""Of one kind against one checkpoint. A forked log offers again every few seconds, and must not fill the disk."""


class OtherSize(Conflict):
    """An offer starts from another size than the one last cosigned."""

    def __init__(self, size: int) -> None:
        super().__init__(f"the last size cosigned is {size}")
        self.size = size


class Witness:
    """A witness of the logs whose pinned keys are given by origin. Threads and processes may share its folder."""

    def __init__(
        self, folder: Path, logs: Mapping[str, Verifier], name: str | None = None, clock: Clock = system_clock
    ) -> None:
        self._folder, self._logs, self._clock = folder, logs, clock
        folder.mkdir(0o700, parents=True, exist_ok=True)
        for origin in logs:
            self.folder_of(origin).mkdir(exist_ok=True)
            self.folder_of(origin).joinpath("evidence").mkdir(exist_ok=True)
        with locked(folder):
            if not (path := folder / "witness.key").exists():
                signer = Signer(name or f"witness-{os.urandom(4).hex()}", os.urandom(32))
                write_private(path, signer.private_text() + "\n")
            self._cosigner = Cosigner(Signer.parse(path.read_text("utf-8").strip()))
            self.key = self._cosigner.key
            if name not in (None, self.key.name):
                raise Invalid(f"this witness is called {self.key.name}, which is part of its key", "--name")
            write_private(folder / "witness.pub", f"{self.key}\n")

    def folder_of(self, origin: str) -> Path:
        """Where a log's checkpoint and evidence are."""
        if origin not in self._logs:
            raise NotFound(f"this witness does not know the log {quoted(origin)}")
        return self._folder / sha256(origin.encode()).hexdigest()[:16]

    def add_checkpoint(self, body: str) -> str:
        """The cosignature for an offer. The checkpoint is on disk before it is returned."""
        offer = parse_offer(body)
        origin = offer.note.partition("\n")[0]
        folder = self.folder_of(origin)
        memory = Memory(folder / "checkpoint", partial(_save_evidence, folder / "evidence", body))
        with locked(folder):
            try:
                text = follow_rotations(self._logs[origin], _rotations(folder))[-1].open(offer.note)
                now = parse_checkpoint(offer.note)
            except Unproven as error:
                raise Forbidden(error.cause, "checkpoint") from None
            if offer.old_size > now.size:
                raise Unreadable("the old size is above the checkpoint's")
            kept = memory.kept()
            kept_size = kept.size if kept else 0
            if kept and now.size == kept_size and now.root != kept.root:
                memory.save_conflict(kept, now)
                raise OtherSize(kept_size)
            if offer.old_size != kept_size:
                raise OtherSize(kept_size)
            if offer.proof and kept_size in (0, now.size):
                raise Unproven("the proof must be empty")
            if not now.size and now.root != root_of([]):
                raise Unproven("this is not the root of an empty tree")
            if kept and kept_size:
                memory.check(kept, now, lambda *_: offer.proof)
            line = self._cosigner.cosign(text, int(self._clock().timestamp()))
            if kept is None or now.size > kept_size:
                memory.keep(now.note + line)
        return line

    def add_rotation(self, statement: str) -> None:
        """Follow a log to its next key, if its present key signed the statement. The old key then counts no more."""
        try:
            origin = split_note(statement)[1][0][0]
        except Unproven as error:
            raise Unreadable(error.cause) from None
        with locked(folder := self.folder_of(origin)):
            known = _rotations(folder)
            before, after = (follow_rotations(self._logs[origin], found) for found in (known, [*known, statement]))
            if len(after) == len(before):
                raise Forbidden("it is not a rotation that the log's present key signed")
            write_private(folder / "rotations.json", msgspec.json.encode([*known, statement]).decode())

    def accept_restore(self, origin: str) -> Path | None:
        """Give up a log's history and rotations, so that its next offer is taken as a first. Says where they went."""
        with locked(folder := self.folder_of(origin)):
            if not (folder / "checkpoint").exists():
                return None
            kept = folder / "evidence" / f"given-up-{self._clock():%Y%m%dT%H%M%S.%fZ}"
            kept.mkdir()
            for name in ("rotations.json", "checkpoint"):
                if (folder / name).exists():
                    (folder / name).rename(kept / name)
            for changed in (kept, kept.parent, folder):
                sync(changed)
        return kept


def _rotations(folder: Path) -> list[str]:
    path = folder / "rotations.json"
    return msgspec.json.decode(path.read_bytes(), type=list[str]) if path.exists() else []


def _save_evidence(folder: Path, offer: str, kept: Checkpoint, now: Checkpoint) -> None:
    """Two roots for one size prove a fork. A failed proof only suggests one: anybody can send a wrong proof."""
    kind = f"{'fork' if now.size == kept.size else 'unproven'}-{kept.size}"
    path = folder / f"{kind}-{now.root.hex()[:16]}.txt"
    if not path.exists() and len(list(folder.glob(f"{kind}-*"))) < _MOST_EVIDENCE:
        write_private(path, f"{kept.note}\n{offer}")
        logging.getLogger("verdict").warning("%s does not extend what was cosigned; see %s", now.origin, path)
