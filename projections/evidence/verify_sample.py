"""Verifying the folder that `verdict sample` wrote.

1. The record lists as many runs as it should, in the order of their draws, and the folder has a bundle for each.
2. Each bundle verifies, and its log extends the sample's checkpoint.
3. At the sample's position, the filter chose each run, and the run was as the record says.
4. Given a bundle of the whole population, drawing again gives the same runs.
"""

from collections.abc import Callable
from contextlib import AbstractContextManager, ExitStack
from heapq import nsmallest
from pathlib import Path

from ledger.errors import Unproven
from ledger.storage.streams import is_run_id
from ledger.tlog.checkpoints import open_checkpoint, parse_checkpoint
from projections.evidence.outcome import AuditCounts, Verification
from projections.evidence.reading import BundleRuns
from projections.evidence.sequence import blame
from projections.evidence.verify_bundle import ProvenBundle
from projections.evidence.verify_proof import compare_kept
from projections.exports.sampling import CHECKPOINT, METHOD, RECORD, Drawn, Sample, as_drawn, bundle_name, draw_of
from projections.pages import Progress
from projections.summary import summarise
from projections.wording import plural
from sheets.decoding import decode_as
from sheets.errors import Invalid

Opener = Callable[[Path, str], AbstractContextManager[ProvenBundle]]
"""Verifies a bundle against a checkpoint, with whatever else the auditor has pinned."""


def verify_sample(
    folder: Path,
    open_bundle: Opener,
    kept: str | None,
    population: Path | None,
    progress: Progress,
    visit: Callable[[ProvenBundle], None],
) -> Verification:
    """Check a sample. `visit` is given each drawn run's bundle, once that has verified."""
    sample = _read_record(folder)  # Step 1
    checkpoint, counts, keys = parse_checkpoint(sample.checkpoint), AuditCounts(), []
    result = Verification(
        subject=f"a sample of {len(sample.runs):,} from {plural(sample.population, 'run')} "
        f"({sample.filter.describe()}) with the seed {sample.seed!r}, as of position {sample.position:,}",
        proved=[],
        unchecked=[],
        on_trust=[],
    )
    for done, drawn in enumerate(sample.runs, 1):
        name = bundle_name(drawn.id)
        with ExitStack() as opened:
            with blame(name):
                proven = opened.enter_context(open_bundle(folder / name, sample.checkpoint))  # Step 2
                _check_drawn(sample, drawn, proven)  # Step 3
            _take_in(result, proven.result)
            counts.add(proven.counts)
            keys = proven.archive.keys
            visit(proven)
        progress(done, len(sample.runs))
    if sample.runs:
        result.proved += [f"each drawn run's bundle is in the log signed by {keys[-1].label}", *counts.proved()]
        if not counts.unfolded:
            result.proved.append("the filter chooses each drawn run, and each was as the sample's record says")
    if population:  # Step 4
        with blame(population.name), open_bundle(population, sample.checkpoint) as proven:
            _check_population(result, sample, proven)
            keys = proven.archive.keys
    elif sample.runs:
        result.on_trust.append("the size of the population, and that no run in it had a smaller draw: see --population")
    else:
        result.unchecked.append("that there was nothing to draw: an empty sample takes --population")
    if kept is not None and keys:
        compare_kept(result, open_checkpoint(kept, *keys), checkpoint)
    result.unchecked, result.on_trust = list(dict.fromkeys(result.unchecked)), list(dict.fromkeys(result.on_trust))
    result.seen = sorted(set(result.seen), key=lambda one: one.position)
    if result.seen and all(one.seen and not one.late for one in result.seen):
        result.proved.append("outsiders saw each command of these runs in time")
    return result


def _read_record(folder: Path) -> Sample:
    if not (folder / RECORD).is_file():
        raise Invalid(
            f"has no {RECORD}, so it is not a finished sample; for a ledger's folder, use --data", str(folder)
        )
    with blame(RECORD):
        sample = decode_as((folder / RECORD).read_bytes(), Sample)
        draws = [draw_of(sample.seed, drawn.id) for drawn in sample.runs]
        if sample.method != METHOD or draws != sorted(set(draws)) or not all(is_run_id(run.id) for run in sample.runs):
            raise Unproven("its runs are not in the order of their draws")
        if len(draws) != min(sample.size, sample.population):
            raise Unproven(f"it lists {plural(len(draws), 'run')}, and not as many as it says were drawn")
        if parse_checkpoint(sample.checkpoint).size != max(sample.position, 1):
            raise Unproven("its checkpoint is not that of its position")
    expected = {CHECKPOINT, *(bundle_name(drawn.id) for drawn in sample.runs)}
    found = {path.name for pattern in (CHECKPOINT, bundle_name("*")) for path in folder.glob(pattern)}
    for name in sorted(expected ^ found):
        raise Unproven("the file is missing" if name in expected else "the record does not list this run", name)
    if (folder / CHECKPOINT).read_text("utf-8", errors="replace") != sample.checkpoint:
        raise Unproven("it is not the checkpoint in the record", CHECKPOINT)
    return sample


def _check_drawn(sample: Sample, drawn: Drawn, proven: ProvenBundle) -> None:
    if proven.archive.manifest.run != drawn.id:
        raise Unproven("it is not the bundle of the run that was drawn")
    if proven.counts.unfolded:
        return
    row = summarise(BundleRuns(proven).state(drawn.id, str(sample.position)))
    if not sample.filter.matches(row, proven.registry.corrections):
        raise Unproven("the sample's filter does not choose this run")
    if as_drawn(sample.seed, row) != drawn:
        raise Unproven(f"the run was not as {RECORD} says")


def _check_population(result: Verification, sample: Sample, proven: ProvenBundle) -> None:
    manifest = proven.archive.manifest
    if (manifest.filter, manifest.at) != (sample.filter, sample.position):
        result.unchecked.append(f"the draw: export the population with the sample's filter and --at {sample.position}")
        return
    smallest = nsmallest(sample.size, BundleRuns(proven).ids(), key=lambda run_id: draw_of(sample.seed, run_id))
    if manifest.runs != sample.population or smallest != [drawn.id for drawn in sample.runs]:
        raise Unproven(f"drawing again from its {plural(manifest.runs, 'run')} gives another sample")
    _take_in(result, proven.result)
    result.proved.append(f"drawing again from the population's {plural(manifest.runs, 'run')} gives the same sample")


def _take_in(result: Verification, part: Verification) -> None:
    result.unchecked += part.unchecked
    result.on_trust += part.on_trust
    result.seen += part.seen
