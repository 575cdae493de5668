"""Where one person stood on both sides of a run, though policy saw two principals."""

from collections.abc import Iterable, Iterator
from typing import Literal

from ledger.domain.events import OPERATOR, ApprovalRecorded, Event, WaiverDecided
from ledger.domain.run import Run
from ledger.view import View
from projections.assurance import lineage_of
from projections.credentials import Credential, grants_of
from projections.exports.extract import named

Breach = Literal["submitter_issued_token", "approver_issued_token", "borrowed_token"]
_VERBS: dict[type[Event], str] = {ApprovalRecorded: "approved", WaiverDecided: "granted a waiver"}


class Duties:
    """Traces the credentials behind submission on one side, and settlement and approval on the other."""

    def __init__(self, view: View) -> None:
        self._registry, self._position, self._time = view.registry, view.position, view.ledger.now()
        self._grants = grants_of(view.registry)

    def breaches(self, run: Run, grants: Iterable[Event]) -> Iterator[tuple[Breach, Event, str]]:
        """Each settlement, approval or grant of a waiver that the other side had a hand in, with what to say of it."""
        for act in (*_reviews(run), *grants):
            verb = _VERBS.get(type(act), "settled outcomes")
            used = self._vouching(act)
            how = "with" if used is act else "with a key that was enrolled with"
            if path := self._path(used, set(run.submitters) - {used.actor}):
                yield "submitter_issued_token", act, f"{verb} {how} {self._told(path, 'submitter ')}"
            elif self._grants.was_on_loan(used, self._position, self._time):
                told = self._told([next(self._grants.behind(used))])
                yield "borrowed_token", act, f"{verb} {how} a further credential that has since ended: {told}"
            reviewers = {act.actor, act.person if isinstance(act, ApprovalRecorded) else None} - set(run.submitters)
            if path := next(filter(None, (self._path(sent, reviewers) for sent in run.sendings)), None):
                yield "approver_issued_token", act, f"{verb} on a run that came with {self._told(path, 'approver ')}"

    def granter_of_both(self, run: Run) -> str | None:
        """The nearest admin who granted a credential of each side."""
        if not (reviews := _reviews(run)):
            return None
        sending = {found.issuer for sent in run.sendings for found in self._grants.behind(sent)} - {OPERATOR}
        issuers = (found.issuer for act in reviews for found in self._grants.behind(self._vouching(act)))
        return next((issuer for issuer in issuers if issuer in sending), None)

    def _vouching(self, act: Event) -> Event:
        """The event whose credential says who acted. For a signed act, whichever token carried it, the enrolment."""
        return next(iter(lineage_of(self._registry, act)), act)

    def _path(self, used: Event, people: set[str | None]) -> list[Credential] | None:
        """The credentials from an event back to the first that one of these people granted."""
        path = []
        for credential in self._grants.behind(used):
            path.append(credential)
            if credential.issuer in people:
                return path
        return None

    def _told(self, path: list[Credential], role: str = "") -> str:
        chain = ", granted with ".join(credential.describe() for credential in path)
        return f"{chain}, granted by {role}{named(self._registry, path[-1].issuer)}"


def _reviews(run: Run) -> list[Event]:
    return [*run.settlements, *(decision for decision in run.decisions if decision.decision == "approve")]
