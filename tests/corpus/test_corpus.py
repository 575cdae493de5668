import pytest

from tests.corpus.checks import CHECKS


@pytest.mark.parametrize("check", CHECKS)
def test_the_corpus_shows_that(check):
    check()
