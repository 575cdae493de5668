"""Where one person stood on both sides of a run, a waiver or a change of rules, though policy saw two principals."""

from collections.abc import Container, Iterable, Iterator, Sequence
from typing import Literal, NamedTuple

from ledger.domain.change_policy import authors_of
from ledger.domain.events import OPERATOR, ApprovalRecorded, Event, SheetReviewed, WaiverDecided, person_behind
from ledger.domain.registration import SheetVersion
from ledger.domain.run import Run
from ledger.domain.waiver_policy import requesters
from ledger.view import View
from projections.assurance import lineage_of
from projections.credentials import Credential, grants_of
from projections.exports.extract import named
from projections.wording import DECIDED

Breach = Literal["submitter_issued_token", "author_issued_token", "approver_issued_token", "borrowed_token"]
Found = tuple[Breach, Event, str]
_DEEDS: dict[type[Event], str] = {WaiverDecided: "granted a waiver", SheetReviewed: "accepted new rules"}


class _Work(NamedTuple):
    """What is under review: who made it and in what part, and the commands that it came with."""

    breach: Breach
    name: str
    makers: dict[str, str]
    sendings: Sequence[Event]


def deed(act: Event) -> str:
    """What an approver did, in words."""
    return DECIDED[act.decision] if isinstance(act, ApprovalRecorded) else _DEEDS.get(type(act), "settled outcomes")


class Duties:
    """Traces the credentials behind submission on one side, and settlement and approval on the other."""

    def __init__(self, view: View) -> None:
        self._registry, self._position, self._time = view.registry, view.position, view.ledger.now()
        self._grants = grants_of(view.registry)

    def breaches(self, run: Run, grants: Iterable[WaiverDecided]) -> Iterator[Found]:
        """Each settlement, approval or grant of a waiver that the other side had a hand in, with what to say of it."""
        work = _Work(
            "submitter_issued_token", "a run", dict.fromkeys(filter(None, run.submitters), "submitter"), run.sendings
        )
        for act in _reviews(run):
            yield from self._of_act(act, work)
        for grant in grants:
            asked = self._registry.waivers[grant.id].requested
            askers = dict.fromkeys(filter(None, requesters(self._registry, asked)), "requester")
            makers = askers | dict.fromkeys(asked.submitters, "submitter") | work.makers
            yield from self._of_act(grant, _Work(work.breach, "a run or a request", makers, (*run.sendings, asked)))

    def of_acceptance(self, version: SheetVersion, act: SheetReviewed) -> Iterator[Found]:
        """The same, where the other side is whoever wrote a version."""
        authors = dict.fromkeys(authors_of(self._registry, version, act.position), "author")
        return self._of_act(act, _Work("author_issued_token", "a version", authors, [version.registered]))

    def granter_of_both(self, run: Run) -> str | None:
        """The nearest admin who granted a credential of each side."""
        if not (reviews := _reviews(run)):
            return None
        sending = {found.issuer for sent in run.sendings for found in self._grants.behind(sent)} - {OPERATOR}
        issuers = (found.issuer for act in reviews for found in self._grants.behind(self._vouching(act)))
        return next((issuer for issuer in issuers if issuer in sending), None)

    def _of_act(self, act: Event, work: _Work) -> Iterator[Found]:
        verb, used = deed(act), self._vouching(act)
        how = "with" if used is act else "with a key that was enrolled with"
        if path := self._path(used, work.makers.keys() - {used.actor}):
            yield work.breach, act, f"{verb} {how} {self._told(path, f'{work.makers[path[-1].issuer]} ')}"
        elif self._grants.was_on_loan(used, self._position, self._time):
            told = self._told([next(self._grants.behind(used))])
            yield "borrowed_token", act, f"{verb} {how} a further credential that has since ended: {told}"
        reviewers = {act.actor, person_behind(act)} - work.makers.keys()
        if path := next(filter(None, (self._path(sent, reviewers) for sent in work.sendings)), None):
            yield "approver_issued_token", act, f"{verb} on {work.name} that came with {self._told(path, 'approver ')}"

    def _vouching(self, act: Event) -> Event:
        """The event whose credential says who acted. For a signed act, whichever token carried it, the enrolment."""
        return next(iter(lineage_of(self._registry, act)), act)

    def _path(self, used: Event, people: Container[str]) -> list[Credential] | None:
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
