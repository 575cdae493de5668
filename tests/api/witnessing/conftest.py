from datetime import timedelta

import pytest

from tests.witnessing import RunningWitness, offer_now, policy_of


class Watched:
    """A ledger with two witnesses, both needed. The test says when they are offered the head."""

    def __init__(self, site, witnesses, policy):
        self.site, self.witnesses, self.policy = site, witnesses, policy
        self.submitter, self.approver = site.user("submitter"), site.user("approver")
        policy.write_text(policy_of(*witnesses))

    def offer(self):
        return offer_now(self.site.ledger, *self.witnesses)

    def let_pass(self, *, ledger=True, **span):
        """Move the true time on, and unless told otherwise the ledger's clock with it."""
        for witness in self.witnesses:
            witness.shift += timedelta(**span)
        self.site.shift += timedelta(**span) if ledger else timedelta()

    def verify(self, bundle, *arguments):
        return bundle.verify(self.site, "--witnesses", self.policy, *arguments)


def watch(site, tmp_path):
    with (
        RunningWitness(tmp_path / "a", site.key(), "a.example") as first,
        RunningWitness(tmp_path / "b", site.key(), "b.example") as second,
    ):
        yield Watched(site, [first, second], tmp_path / "policy")


@pytest.fixture
def watched(lite, tmp_path):
    yield from watch(lite, tmp_path)


@pytest.fixture
def stored(site, tmp_path):
    yield from watch(site, tmp_path)
