import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from noisecert.search import Axis, CurvedSearch, Search

AXIS = Axis(floor=-20, ceiling=3, tolerance=1e-3, slopes=(0.5, 60), longest_step=3)


@given(st.floats(-15, 2), st.floats(1, 8), st.floats(0, 0.5))
def test_only_a_level_that_was_seen_to_hold_is_returned(root, slope, ripple):
    held = []

    def excess(_, level):
        value = slope * (level - root) + ripple * np.sign(np.sin(40 * level))
        held.extend(level[value < 0])
        return value

    (found,) = Search(AXIS, np.zeros(1), 2).run(excess)
    assert found in held
    assert found > root - ripple / slope - 0.05


def test_a_bound_of_the_usual_curve_takes_three_evaluations():
    levels = []

    def excess(_, level):
        levels.append(level)
        return level + np.log1p(40 * np.exp(2.7 * level))

    found = CurvedSearch(AXIS, np.array([-2.0]), np.zeros(1), power=2).run(excess)
    assert len(levels) == 3
    assert excess(0, found) < 0 < excess(0, found + 1e-3)


def test_nan_never_holds_and_the_ceiling_stops_the_search():
    excess = np.array([np.nan, -1])
    assert Search(AXIS, np.zeros(2), 1).run(lambda problems, _: excess[problems]).tolist() == [-np.inf, 3]
