"""A computation that is cut into slices, resumed or shared gives the rows of one that runs straight through."""

import time
from collections import Counter
from contextlib import suppress
from dataclasses import replace

import numpy as np
import pytest
import torch

import noisecert
from noisecert import slices
from noisecert.sampling import counting
from noisecert.sampling.counting import Count, Trial, count_failures
from noisecert.sampling.draws import Stream
from tests.support.known import linear
from tests.support.samplers import sampler_of

X = np.array([[0.0, 0.0, 0.0], [0.1, -0.2, 0.0], [-0.3, 0.1, 0.1]])
FEW = {"methods": "monte-carlo", "samples": 3000}
QUESTIONS = {
    "a rate": FEW | {"epsilon": [2.0, 3.0]},
    "a verdict": FEW | {"epsilon": 2.0, "q": [0.003, 0.3]},
    "a radius": FEW | {"q": 0.01, "noise": "gaussian"},
    "a breakdown": FEW | {"epsilon": 6.0, "breakdown": "features", "noise": {"scale": [1, 2, 3]}},
    "best": {"methods": "best", "q": 0.01, "samples": 3000},
    "a counterexample": {"methods": ["crown", "ibp"], "epsilon": 9.0, "property": {"kind": "top-k", "k": 1}},
    "a data set": {"scope": "dataset", "epsilon": [2.0, 3.0], "samples": 3000},
}


class StoppedError(Exception):
    pass


class Ledger:
    """Stops after every few results, and hands out the later of two slices first, as a second worker would."""

    def __init__(self):
        self.entries = {}
        self.added = Counter()

    def find(self, name):
        return self.entries.get(name)

    def add(self, name, entry):
        self.entries[name] = entry._replace(seconds=100)
        self.added[name] += 1
        if len(self.entries) % 23 == 1:
            raise StoppedError

    def claim(self, series, wanted, count):
        is_next_open = wanted + 1 < count and slices.slice_name(series, wanted + 1) not in self.entries
        return wanted + is_next_open

    def close(self, series):
        pass

    clock = staticmethod(time.perf_counter)


def answer(report):
    return [row.model_dump(exclude={"seconds"}) for row in report.results], report.overall


@pytest.mark.parametrize("name", QUESTIONS)
def test_slices_in_any_order_and_with_restarts_give_the_same_rows_and_are_computed_once(name, monkeypatch):
    model = linear(3)
    whole = noisecert.certify(model, X, device="cpu", **QUESTIONS[name])
    monkeypatch.setattr(slices, "length_for", lambda *_: 256)
    ledger, resumed = Ledger(), None
    while resumed is None:
        with suppress(StoppedError), slices.recorded_in(ledger):
            resumed = noisecert.certify(model, X, device="cpu", **QUESTIONS[name])
    assert answer(resumed) == answer(whole)
    assert set(ledger.added.values()) == {1}
    with slices.recorded_in(ledger):
        replayed = noisecert.certify(model, X, device="cpu", **QUESTIONS[name])
    assert (answer(replayed), set(ledger.added.values())) == (answer(whole), {1})
    assert all(row.seconds > 10 for row in replayed.results), "the time of stored work still counts"
    assert any(row.counterexample for row in replayed.results) == (name == "a counterexample")


def test_a_label_that_comes_twice_names_two_results():
    ledger = Ledger()
    ledger.entries = {"first": None, "second": None}
    for expected in ([1, 2], [3, 4]):
        with slices.recorded_in(ledger):
            assert [slices.once("same", lambda n=n: n, slices.as_stored) for n in expected] == [1, 2]


def test_samplers_that_cut_the_stream_differently_share_no_slices():
    """A runtime takes a number for each feature, where a card may take one for each neuron."""
    narrow, wide = (sampler_of(linear(1), [[0]]) for _ in range(2))
    images = wide.draw_map.images
    wide.draw_map = replace(wide.draw_map, width=2, images=lambda draws: images(draws[:, :1].contiguous()))
    ledger, stored = Ledger(), []
    ledger.entries = {"first": None, "second": None}
    for sampler in (narrow, narrow, wide):
        with torch.no_grad(), slices.recorded_in(ledger):
            count_failures(sampler, [Trial(0, 2.0, 400, 401)], Stream(0, 1), slice_length=100)
        stored.append(len(ledger.added))
    assert stored == [4, 4, 8]


def test_a_second_look_at_a_slice_never_undoes_its_failures(monkeypatch):
    """Another sampler may judge draws differently, so the look for the settling draw may find fewer failures."""
    sampler, trial = sampler_of(linear(1), [[0]]), Trial(0, 2.0, 1000, 40)
    continued = counting._continued

    def lucky(sampler, before, stream, draws):
        found = continued(sampler, before, stream, draws)
        return {
            each: Count(before[each].failures, draws.stop) if before[each].failures else found[each] for each in found
        }

    monkeypatch.setattr(counting, "_continued", lucky)
    with torch.no_grad():
        count = count_failures(sampler, [trial], Stream(0, 1), slice_length=100)[trial]
    assert (count.failures >= 40, count.samples) == (True, 200)
