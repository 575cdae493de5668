"""`verify --report`: one page for the audit file, which needs no other file and runs no script."""

from collections.abc import Callable, Iterator
from hashlib import file_digest
from importlib.metadata import version
from pathlib import Path
from tempfile import TemporaryFile

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from api.cli.saving import whole_file
from api.cli.terminal import inert
from ledger.domain.times import format_time, system_clock
from ledger.errors import Unproven
from ledger.ssh.keys import fingerprint
from ledger.tlog.notes import Verifier
from projections import wording
from projections.evidence.outcome import Verification
from projections.evidence.outsiders import Outsiders
from projections.evidence.reading import BundleRuns
from projections.evidence.signers import Signers
from projections.evidence.verify_bundle import ProvenBundle
from sheets.errors import Unsupported


def _visible(value: object) -> object:
    if isinstance(value, str) and not isinstance(value, Markup):
        return "\n".join(map(inert, value.split("\n")))
    return value


_TEMPLATES = Environment(
    loader=PackageLoader("api.cli"),
    autoescape=True,
    undefined=StrictUndefined,
    finalize=_visible,
    trim_blocks=True,
    lstrip_blocks=True,
)
_TEMPLATES.filters |= {"moment": wording.moment, "figure": wording.figure}
_TEMPLATES.globals["standing"] = wording.standing


def write_page(
    path: Path,
    verify: Callable[[Callable[[ProvenBundle], None]], Verification | Unproven],
    evidence: Path | None,
    pinned: Verifier | None,
    outsiders: Outsiders | None,
    signers: Signers,
) -> Verification | Unproven:
    """Verify, and write the page of what came of it. A failure is written too, so that no older page outlives it."""
    # Replays wait in a scratch file, since the result that heads them is known last.
    with whole_file(path) as file, TemporaryFile("w+", encoding="utf-8") as replays:
        outcome = verify(lambda proven: replays.writelines(_replays(proven)))
        any_replay = replays.tell() > 0
        replays.seek(0)
        parts = _TEMPLATES.get_template("audit_page.html").generate(
            failure=str(outcome) if isinstance(outcome, Unproven) else None,
            result=None if isinstance(outcome, Unproven) else outcome,
            facts=dict(_facts(evidence, pinned, outsiders, signers)),
            replays=map(Markup, replays) if any_replay else None,
        )
        file.writelines(part.encode() for part in parts)
    return outcome


def _replays(proven: ProvenBundle) -> Iterator[str]:
    runs, template = BundleRuns(proven), _TEMPLATES.get_template("audit_run.html")
    seen = {(one.run, one.position): one for one in proven.result.seen}
    for run_id in runs.ids():
        try:
            report, replay = runs.run(run_id), runs.replay(run_id)
        except Unsupported:
            continue  # The result names it among what was not checked.
        yield from template.generate(report=report, replay=replay, seen=seen)


def _facts(
    evidence: Path | None, pinned: Verifier | None, outsiders: Outsiders | None, signers: Signers
) -> Iterator[tuple[str, str]]:
    if evidence:
        yield "Evidence", evidence.resolve().name
    if evidence and evidence.is_file():
        with evidence.open("rb") as file:
            yield "Its SHA-256", file_digest(file, "sha256").hexdigest()
    yield "Pinned key", str(pinned or "None was given")
    if outsiders and outsiders.policy:
        yield "Witnesses", "\n".join(str(witness.key) for witness in outsiders.policy.witnesses.values())
    if outsiders:
        yield "Longest delay allowed", str(outsiders.max_delay)
    if signers:
        yield "Pinned signers", "\n".join(f"{one.patterns} {fingerprint(one.key)}" for one in signers)
    yield "Checked", wording.moment(format_time(system_clock()))
    yield "Verifier", f"Verdict Ledger {version('verdict-ledger')}"
