"""Certificates on tiny random networks, where bounds are nearly tight, against the truth and a float64 recheck."""

from dataclasses import dataclass
from functools import partial

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import noisecert
from noisecert.bounds.reach import DeviceReach
from tests.support import graphs, reference, truth

BOUNDING = ["ibp", "crown", "proven", "i-proven"]
SEEDS = st.integers(0, 2**32)


@dataclass
class Case:
    layers: list
    x: np.ndarray
    scale: np.ndarray
    options: dict

    @classmethod
    def random(cls, seed, widest=3, deepest=2):
        rng = np.random.default_rng(seed)
        sizes = [*rng.integers(1, widest + 1, rng.integers(1, deepest + 2)), rng.integers(2, 4)]
        scale = rng.choice([0, 0.25, 1, 3], sizes[0]) if rng.random() < 0.5 else np.ones(sizes[0])
        options = {
            "noise": {"distribution": rng.choice(["uniform", "gaussian"]), "scale": scale},
            "target": rng.choice(["any", "runner-up"]),
            "norm": rng.choice(["inf", "2"]),
            "lower_slope": rng.choice(["adaptive", "zero"]),
        }
        return cls(graphs.random_layers(rng, sizes), rng.standard_normal(sizes[0]), scale, options)

    def certified(self, methods, qs):
        """The certified rows of all three questions."""
        ask = partial(
            noisecert.certify, noisecert.load(graphs.dense(self.layers)), [self.x], methods=methods, **self.options
        )
        rows = ask(q=qs).results
        sizes = [row.epsilon * factor for row in rows[-1:] if row.epsilon for factor in (0.7, 1.1)] or [0.1]
        rows += ask(epsilon=sizes).results + ask(epsilon=sizes, q=qs[-2:]).results
        return [row for row in rows if row.status == "certified"]

    def is_false(self, row):
        return truth.is_contradicted(partial(reference.scores, self.layers), self.x, row, self.scale)

    def recheck(self, row):
        return reference.worst_margin(self.layers, self.x, self.scale, row, self.options["lower_slope"])


@given(SEEDS)
@settings(max_examples=60)
def test_sampling_contradicts_no_bound(seed):
    case = Case.random(seed)
    assert [row for row in case.certified(BOUNDING, [0.9, 0.2, 1e-3]) if case.is_false(row)] == []


@given(SEEDS)
@settings(max_examples=30)
def test_sampling_contradicts_no_sampled_certificate(seed):
    case = Case.random(seed)
    assert [row for row in case.certified(["monte-carlo"], [0.7, 0.1, 0.01]) if case.is_false(row)] == []


@given(SEEDS)
@settings(max_examples=60)
def test_every_certificate_holds_in_float64(seed):
    case = Case.random(seed, widest=40, deepest=3)
    assert [row for row in case.certified(BOUNDING, [1e-9, 0.6, 1e-2]) if not case.recheck(row) < 0] == []


@pytest.mark.parametrize("method", BOUNDING)
def test_radii_are_as_large_as_the_definitions_allow(method):
    is_tight = []
    for case in map(partial(Case.random, widest=40, deepest=3), range(30)):
        rows = noisecert.certify(
            graphs.dense(case.layers), [case.x], methods=method, q=[1e-5, 0.01], **case.options
        ).results
        larger = [
            row.model_copy(update={"epsilon": 1.01 * row.epsilon}) for row in rows if row.epsilon and not row.at_ceiling
        ]
        is_tight += [case.recheck(row) > 0 for row in larger]
    assert len(is_tight) >= 10
    assert np.mean(is_tight) > 0.95  # a bound may hold again past a crossing


@pytest.mark.parametrize("method", BOUNDING)
def test_both_checks_catch_a_reach_that_is_15_percent_short(method, monkeypatch):
    honest = DeviceReach.of
    monkeypatch.setattr(DeviceReach, "of", lambda *args: (0.85 * honest(*args)[0], honest(*args)[1]))
    claims = [(case, row) for case in map(Case.random, range(12)) for row in case.certified([method], [1e-3])]
    assert any(case.is_false(row) for case, row in claims)
    assert any(case.recheck(row) > 0 for case, row in claims)


@given(SEEDS)
@settings(max_examples=20)
def test_a_bound_holds_below_its_radius(seed):
    case = Case.random(seed)
    rows = [row for row in case.certified(BOUNDING, [0.3, 0.01]) if row.holds_below]
    assert not any(case.is_false(row.model_copy(update={"epsilon": row.epsilon / 3})) for row in rows)
