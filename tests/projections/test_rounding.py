import json

import pytest

from projections.scoring import assess
from projections.wording import figure
from sheets.language.parsing import parse_sheet
from sheets.outcomes import Outcome
from tests.site import sheet_of

SHEET = parse_sheet(json.dumps(sheet_of({"id": "r", "reported": True})).encode()).sheet


def readiness(**counts):
    statuses = [status.rstrip("_") for status, count in counts.items() for _ in range(count)]
    return assess(SHEET, [Outcome("r", str(number), status) for number, status in enumerate(statuses)]).readiness


@pytest.mark.parametrize(
    ("counts", "text"),
    [
        ({"pass_": 1_999, "error": 501}, "100 (provisional)"),
        ({"pass_": 4, "error": 1}, "100"),
        ({"pass_": 1, "error": 1}, "100 (provisional)"),
        ({"pass_": 999, "error": 1_000}, "insufficient evidence"),
        ({"pass_": 5, "fail": 3}, "63"),
    ],
)
def test_thresholds_apply_before_rounding_and_a_half_rounds_up(counts, text):
    assert readiness(**counts).text == text


@pytest.mark.parametrize(
    ("value", "text"), [(100.0, "100"), (99.99, "99.9"), (0.01, "0.1"), (0.0, "0"), (6.25, "6.3"), (None, "none")]
)
def test_a_figure_is_never_shown_as_perfect_unless_it_is(value, text):
    assert figure(value) == text
