"""A person's keys, and signing with them.

Each statement is written here from what the caller asked for, so a server cannot have a key sign anything else.
"""

import os
from collections.abc import Callable, Sequence
from typing import TypeVar, cast

from api.calls.connection import Connection, path
from ledger.commands.checks import optional_reason
from ledger.commands.drafts import draft, draft_outcome
from ledger.commands.requests import (
    DecisionRequest,
    KeyRemoval,
    KeyRequest,
    OutcomesRequest,
    ReasonRequest,
    SheetDecisionRequest,
    Signing,
    WaiverDecisionRequest,
)
from ledger.commands.signing import salts_of
from ledger.domain import statements
from ledger.domain.content import SALT_BYTES
from ledger.domain.events import (
    ApprovalRecorded,
    Caution,
    Event,
    PersonalKeyAdded,
    PersonalKeyRemoved,
    RuleOutcomeRecorded,
    SheetReviewed,
    WaiverDecided,
)
from ledger.domain.statements import Signatory
from ledger.errors import Unproven
from ledger.ssh.keys import load_key
from ledger.tlog.checkpoints import follow_rotations
from ledger.tlog.notes import Verifier
from projections.people.personal_keys import PersonalKeys
from projections.releases.waivers import WaiverView
from projections.report import OpenCaution, Report
from sheets.language.parsing import normalise_version
from sheets.outcomes import Outcome

E = TypeVar("E", bound=Event)
Sign = Callable[[str], str]
"""Gives the SSH signature of a statement, as `SshSigner` does."""


class SigningCalls(Connection):
    """The calls about personal keys, and the signatures that other calls carry."""

    def my_keys(self) -> PersonalKeys:
        """Your keys."""
        return self.transport.get(PersonalKeys, "/v1/me/keys")

    def personal_keys(self, principal_id: str) -> PersonalKeys:
        """Someone's keys, for an admin or an auditor."""
        return self.transport.get(PersonalKeys, path("principals", principal_id, "keys"))

    def add_key(self, key: str, prove: Sign, sign: Sign | None = None) -> PersonalKeys:
        """Enrol a public key. `prove` signs with it, and `sign` with a key that you already have, if you have any."""
        mine, key = self._mine(), str(load_key(key))
        added = PersonalKeyAdded(principal=mine.person, change=mine.next_change, key=key)
        statement = statements.of_key_change(mine.ledger, added)
        request = KeyRequest(key, prove(statement), sign(statement) if sign else None)
        return self._write(PersonalKeys, "POST", "/v1/me/keys", request)

    def remove_key(self, key: str, sign: Sign) -> PersonalKeys:
        """Take away one of your keys, signing with any of them. The last one stays."""
        mine, key = self._mine(), str(load_key(key))
        removed = PersonalKeyRemoved(principal=mine.person, change=mine.next_change, key=key)
        request = KeyRemoval(key, sign(statements.of_key_change(mine.ledger, removed)))
        return self._write(PersonalKeys, "POST", "/v1/me/keys/removal", request)

    def reset_keys(self, principal_id: str, reason: str) -> PersonalKeys:
        """Take away all of a person's keys, as an admin."""
        route = path("principals", principal_id, "keys", "reset")
        return self._write(PersonalKeys, "POST", route, ReasonRequest(reason))

    def _sign_decision(
        self, sign: Sign, run_id: str, report: Report, request: DecisionRequest, cautions: Sequence[OpenCaution]
    ) -> Signing:
        despite = tuple(Caution(caution.kind, caution.run) for caution in cautions if request.decision == "approve")
        event = ApprovalRecorded(decision=request.decision, basis=request.basis, despite=despite)
        by, salted = self._on_run(report, request.on_behalf_of), _new_salt()
        return Signing(salted.salt, sign(statements.of_decision(by, run_id, _reasoned(event, salted, request.reason))))

    def _sign_settlement(self, sign: Sign, run_id: str, report: Report, request: OutcomesRequest) -> Signing:
        salted, events = _new_salt(), list[RuleOutcomeRecorded]()
        for place, one in enumerate(request.outcomes):
            stated = Outcome(
                one.rule,
                one.subject,
                one.status or "not_evaluated",
                evidence=one.evidence,
                blocker=one.blocker,
                subchecks=one.subchecks,
                detail=one.detail,
            )
            reason = None if place else optional_reason(request.reason)
            events.append(cast("RuleOutcomeRecorded", draft_outcome(stated, reason, salts_of(salted, place))[0]))
        statement = statements.of_settlement(self._on_run(report), run_id, request.basis or b"", events)
        return Signing(salted.salt, sign(statement))

    def _sign_sheet_review(self, sign: Sign, reference: str, request: SheetDecisionRequest) -> Signing:
        slug, _, version = reference.partition("@")
        version = normalise_version(version)
        event = SheetReviewed(sheet=slug, sheet_version=version, decision=request.decision, basis=request.basis)
        salted = _new_salt()
        statement = statements.of_sheet_review(self._outside_runs(), _reasoned(event, salted, request.reason))
        return Signing(salted.salt, sign(statement))

    def _sign_waiver(self, sign: Sign, waiver_id: str, waiver: WaiverView, request: WaiverDecisionRequest) -> Signing:
        salted = _new_salt()
        event = _reasoned(
            WaiverDecided(id=waiver_id, sheet=waiver.sheet, decision=request.decision), salted, request.reason
        )
        return Signing(salted.salt, sign(statements.of_waiver(self._outside_runs(), event, waiver, waiver.basis)))

    def _on_run(self, report: Report, person: str | None = None) -> Signatory:
        mine = self._mine()
        own = [approval.position for approval in report.approvals if approval.person == (person or mine.person)]
        return Signatory(mine.ledger, person or mine.person, max(own, default=0))

    def _outside_runs(self) -> Signatory:
        mine = self._mine()
        return Signatory(mine.ledger, mine.person, mine.previous)

    def _mine(self) -> PersonalKeys:
        """With a pinned key, a server cannot pass for another ledger to get a signature that holds there."""
        mine = self.my_keys()
        if self._keys:
            led_to = follow_rotations(Verifier.parse(mine.ledger), self.keys().rotations)
            if str(self._keys[0]) not in map(str, led_to):
                raise Unproven("the ledger's first key does not lead to the pinned one", "key")
        return mine


def _new_salt() -> Signing:
    return Signing(os.urandom(SALT_BYTES))


def _reasoned(event: E, salted: Signing, reason: str | None) -> E:
    return cast("E", draft(event, salts_of(salted), reason=optional_reason(reason))[0])
