"""Certificates on tiny random networks, where bounds are nearly tight, against the truth and a float64 recheck."""

from collections import Counter
from dataclasses import dataclass
from functools import cache, partial

import numpy as np
import pytest

import noisecert
from noisecert.bounds.reach import DeviceReach
from tests.support import graphs, reference, truth
from tests.support.sweeps import sweep

BOUNDING = ["ibp", "crown", "proven", "i-proven"]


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


def claims_of(count, methods, qs, **sizes):
    cases = [Case.random(seed, **sizes) for seed in range(count)]
    return [(case, row) for case in cases for row in case.certified(methods, qs)]


@cache
def bounded_claims():
    return claims_of(sweep(quick=24, full=60), BOUNDING, [0.9, 0.2, 1e-3])


def fewest(claims, methods):
    """How many claims the method with the fewest has. A check of no claim would pass."""
    counts = Counter(row.method for _, row in claims)
    return min(counts[method] for method in methods)


def test_sampling_contradicts_no_bound():
    claims = bounded_claims()
    assert fewest(claims, BOUNDING) >= 50
    assert [row for case, row in claims if case.is_false(row)] == []


def test_sampling_contradicts_no_sampled_certificate():
    claims = claims_of(30, ["monte-carlo"], [0.7, 0.1, 0.01])
    assert fewest(claims, ["monte-carlo"]) >= 200
    assert [row for case, row in claims if case.is_false(row)] == []


def test_every_certificate_holds_in_float64():
    claims = claims_of(sweep(quick=24, full=60), BOUNDING, [1e-9, 0.6, 1e-2], widest=40, deepest=3)
    assert fewest(claims, BOUNDING) >= 20
    assert [row for case, row in claims if not case.recheck(row) < 0] == []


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
    claims = claims_of(12, [method], [1e-3])
    assert any(case.is_false(row) for case, row in claims)
    assert any(case.recheck(row) > 0 for case, row in claims)


def test_a_bound_holds_below_its_radius():
    claims = [(case, row) for case, row in bounded_claims() if row.holds_below]
    assert fewest(claims, BOUNDING) >= 50
    assert not any(case.is_false(row.model_copy(update={"epsilon": row.epsilon / 3})) for case, row in claims)
