import math

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from potato_engine.guarantee.ladder import Look, check, crossing_probability
from potato_engine.stats.ladder.boundary import Guard, Spending, fixed_boundary, sequential_boundary

ALPHA = 0.6 / math.pi**2


@pytest.mark.parametrize(("target", "labels", "errors"), [(0.1, 100, 5), (0.05, 100, 1), (0.05, 200, 4)])
def test_the_fixed_test_allows_the_reference_number_of_errors(target, labels, errors):
    assert fixed_boundary(labels, target, ALPHA, None) == (Look(labels, errors),)
    assert fixed_boundary(labels, target, ALPHA, Guard(10_000, 0.608)) == (Look(labels, errors),)


@pytest.mark.parametrize(("labels", "power"), [(100, 0.29), (300, 0.56)])
def test_the_fixed_test_has_the_reference_power_at_7_percent(labels, power):
    assert round(crossing_probability(fixed_boundary(labels, 0.1, ALPHA, None), 0.07), 2) == power


@settings(max_examples=60, deadline=None, derandomize=True, suppress_health_check=[HealthCheck.too_slow])
@given(st.integers(5, 600), st.floats(0.05, 1), st.floats(0.01, 0.9), st.floats(0.001, 0.3), st.floats(1.2, 50))
def test_every_boundary_that_is_shaped_passes_the_kernel(horizon, start, target, alpha, ratio):
    items = int(horizon * ratio)
    if boundary := sequential_boundary(Spending(horizon, math.ceil(start * horizon)), target, alpha, Guard(items, 1)):
        check(boundary, target, items, alpha)
        assert boundary[-1].labels <= horizon


def test_a_boundary_uses_nearly_all_of_its_level():
    boundary = sequential_boundary(Spending(400, 200), 0.1, ALPHA, None)
    assert 0.97 * ALPHA < crossing_probability(boundary, 0.1) <= ALPHA
