from math import nan as NAN

import pytest

from potato_engine.answers.classes import Classes
from potato_engine.guarantee.votes import decide


@pytest.mark.parametrize(
    ("votes", "wanted", "label", "another"),
    [
        ([0, 0, 1], 3, 0, False),
        ([0, 0], 3, 0, False),
        ([0, 1], 3, NAN, True),
        ([0, 1], 2, NAN, True),
        ([0, 1, 1], 2, 1, False),
        ([0, 1, NAN], 3, NAN, False),
        ([0, 0, 1, 1, 1], 3, 0, False),
    ],
)
def test_the_truth_rule_reads_only_the_votes_that_it_planned(votes, wanted, label, another):
    found = decide(votes, wanted, Classes("").settle)
    assert found == (pytest.approx(label, nan_ok=True), another)
