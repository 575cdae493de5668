import pytest

from tests.releasing import Team


@pytest.fixture
def team(lite):
    return Team(lite)
