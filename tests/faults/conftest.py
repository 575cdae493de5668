"""Servers and clusters that a test may kill."""

from contextlib import ExitStack

import pytest

from tests.postgres import Postgres, find_binaries
from tests.shared import require
from tests.site import MEMO_SHEET, Process


@pytest.fixture
def serve():
    """Start `verdict serve`, with the memo sheet registered. Whatever still runs at the end is killed."""
    with ExitStack() as started:

        def start(folder, *flags, wait=True, **options):
            server = Process(folder, *flags, wait=False, **options)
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
