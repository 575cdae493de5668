"""Servers and clusters that a test may kill."""

from contextlib import ExitStack

import pytest

from tests.faults.load import LONG
from tests.faults.outsiders import outsiders
from tests.postgres import Postgres, find_binaries
from tests.shared import require
from tests.site import MEMO_SHEET, Process


@pytest.fixture
def serve(request, tmp_path_factory):
    """Start `verdict serve`, with the memo sheet registered. Whatever still runs at the end is killed.

    In the long form of a test that is marked `watched`, the servers have a witness and send webhooks.
    """
    with ExitStack() as started:
        telling, receiver = [], None

        def start(folder, *flags, wait=True, **options):
            nonlocal telling, receiver
            if LONG and request.node.get_closest_marker("watched") and not telling:
                telling, receiver = started.enter_context(outsiders(folder, tmp_path_factory.mktemp("outsiders")))
            server = Process(folder, *flags, *telling, wait=False, **options)
            server.receiver = receiver
            started.callback(lambda: server.process.stdout.closed or server.kill())
            if wait:
                server.wait().admin.register(MEMO_SHEET)
            return server

        yield start


@pytest.fixture
def cluster():
    """A PostgreSQL server of this test's own."""
    require(find_binaries(), "PostgreSQL")
    with Postgres() as server:
        yield server
