"""Projections that follow the log, and the wake-up that they share."""

import asyncio
from contextlib import closing
from threading import Event

import pytest
from eventsourcing.persistence import IntegrityError, Tracking
from eventsourcing.projection import Projection

from api.service.wiring import open_ledger
from ledger.following import Follower
from ledger.storage.tracking import Progress
from ledger.storage.watch import Watch
from tests.faults.load import until
from tests.site import CLEAN, MEMO


def follower(ledger, handle, name="test", **options):
    class Calling(Projection):
        def process_event(self, block, tracking):
            handle(block.events)
            self.view.insert_tracking(tracking)

    running = Follower(ledger, name, Calling, **options)
    running.start()
    return running


def test_two_nodes_and_a_restart_see_each_event_once_and_in_order(site):
    seen = []
    with closing(open_ledger(site.folder)) as other:
        for _ in "first start", "restart":
            followers = [follower(ledger, seen.extend) for ledger in (site.ledger, other)]
            for _ in range(3):
                site.admin.submit(MEMO, CLEAN)
            until(lambda: len(seen) >= site.size())
            for running in followers:
                running.stop()
            site.admin.submit(MEMO, CLEAN)
    assert [event.position for event in seen] == list(range(1, followers[0].progress.position + 1))


def test_an_event_that_fails_is_tried_again_and_holds_up_no_other_follower(lite):
    mended, seen, others = Event(), [], []

    def fail(events):
        if not mended.is_set():
            raise ConnectionError("the receiver is down")
        seen.extend(events)

    stuck, free = follower(lite.ledger, fail), follower(lite.ledger, others.extend, "free")
    until(lambda: stuck.fault and len(others) == lite.size())
    assert stuck.progress.position == 0
    mended.set()
    until(lambda: seen == others and not stuck.fault)
    stuck.stop(), free.stop()


def test_a_silent_holder_loses_its_turn_and_can_record_nothing_more(site):
    dead, seen = Progress(site.ledger.database, "test"), []
    assert dead.take(dead.turn())
    heir = follower(site.ledger, seen.extend, turn_seconds=0.3)
    until(lambda: len(seen) == site.size())
    heir.stop()
    with pytest.raises(IntegrityError):
        dead.insert_tracking(Tracking("Ledger", 10**6))


def test_any_number_of_waiters_share_one_look_at_the_database():
    looks = []
    watch = Watch(lambda: looks.append(None) or (5 if len(looks) < 3 else 6))

    async def wait():
        await asyncio.gather(*(watch.beyond(5, 60) for _ in range(200)))

    asyncio.run(wait())
    assert len(looks) == 3
