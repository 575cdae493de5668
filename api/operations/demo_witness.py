"""The demo's witness. It lives beside the ledger, so it shows how witnessing works and proves nothing."""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime, timedelta

from api.witnessing.observers import Observer, RemoteWitness
from api.witnessing.witness import Witness
from api.witnessing.witness_app import in_thread
from ledger.application import Ledger
from ledger.domain.times import Clock, system_clock
from ledger.storage import sightings
from ledger.storage.folder import Folder
from ledger.storage.sightings import Sighting
from ledger.tlog.offers import format_offer
from projections.evidence.dates import read_dates

POLICY = "witnesses.policy"
_NAME = "demo-witness"


def witness_the_past(ledger: Ledger, folder: Folder) -> None:
    """Have the made-up months cosigned, each command a moment after its made-up date."""
    view, now = ledger.view(), system_clock()
    witness, old, found = _witness(folder, lambda: now), 0, []
    last_at = {entry.time: entry.end for page in view.pages() for entry in read_dates(page)}
    for time, size in last_at.items():
        now = datetime.fromisoformat(time) + timedelta(seconds=2)
        proof = view.consistency(old, size) if old else []
        line, old = witness.add_checkpoint(format_offer(old, proof, view.checkpoint_at(size))), size
        found.append(Sighting(witness.key.label, size, int(now.timestamp()), "cosignature", line.encode()))
    with ledger.database.session("write") as session:
        for sighting in found:
            sightings.add_sighting(session, sighting)


@contextmanager
def running_witness(folder: Folder) -> Iterator[Observer]:
    """Serve the witness on loopback for as long as the block lasts."""
    witness = _witness(folder)
    with in_thread(witness) as url:
        yield RemoteWitness(_NAME, witness.key, url)


def _witness(folder: Folder, clock: Clock = system_clock) -> Witness:
    key = folder.keyring().first.verifier
    witness = Witness(folder.path / "witness", {key.name: key}, _NAME, clock)
    (folder.path / POLICY).write_text(f"witness {_NAME} {witness.key}\nquorum {_NAME}\n", "utf-8")
    return witness
