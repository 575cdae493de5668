"""The cautions that stand beside a run, for whoever reviews it."""

from ledger.domain import content
from ledger.domain.cautions import caution_text, cautions_of
from ledger.domain.events import Caution
from ledger.domain.run import Run
from ledger.storage.log import read_head
from ledger.view import View
from projections.index.precedents import IndexedPrecedents
from projections.report import ERASED_TEXT, OpenCaution
from projections.wording import moment


def open_cautions(view: View, run: Run, *, to_sign: bool) -> list[OpenCaution]:
    """What an approval would now be given despite. The run is as it stands at the head.

    Once it is approved they matter only to those who may have `to_sign` them in a further approval.
    """
    if run.superseded_by or (run.review == "approved" and not to_sign):
        return []
    with view.ledger.database.session("snapshot") as session:
        found = cautions_of(run, IndexedPrecedents(session, read_head(session).index_generation, run).find)
    return [OpenCaution(caution.kind, caution.run, _message(view, run, caution)) for caution in found]


def _message(view: View, run: Run, caution: Caution) -> str:
    text = caution_text(caution)
    if caution.run is None:
        return f"{text} ({run.submitted.newer_version})" if caution.kind == "older_version" else text
    earlier = view.run(caution.run)
    if caution.kind == "fewer_assessed":
        return f"{text}: {run.tally.assessed:,} against {earlier.tally.assessed:,}"
    rejections = [decision for decision in earlier.standing() if decision.decision == "reject"]
    bodies = view.bodies(content.slots_of(rejections, "reason"))
    return text + "".join(
        f"; {view.registry.name(rejection.person) or rejection.person} on {moment(rejection.time)}: "
        f"“{content.text(bodies, rejection, 'reason') or ERASED_TEXT}”"
        for rejection in rejections
    )
