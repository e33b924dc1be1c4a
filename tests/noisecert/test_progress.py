import threading
import traceback

import numpy as np
import pytest
import torch

import noisecert
from tests.support import graphs
from tests.support.known import linear, threads

LONG = [
    {"methods": "monte-carlo", "q": 1e-4},
    {"methods": "monte-carlo", "epsilon": 0.3, "samples": 200_000},
    {"methods": "rare-event", "q": 1e-9, "samples": 150_000},
    {"methods": ["i-proven", "rare-event"], "epsilon": 0.15, "samples": 150_000},
]


@pytest.mark.parametrize("options", LONG)
def test_one_input_reports_many_steps_up_to_1(options):
    fractions, counts = [], []
    callbacks = {"fraction_done": fractions.append, "progress": lambda *count: counts.append(count)}
    noisecert.certify(linear(4), np.zeros((1, 4)), noise="gaussian", **callbacks, **options)
    assert (counts, fractions[-1]) == ([(1, 1)], 1)
    assert fractions == sorted(fractions)
    assert len(set(fractions)) > 8


@pytest.mark.parametrize("options", [{"methods": "monte-carlo", "samples": 10**9}, {"methods": "rare-event"}])
def test_an_exception_from_the_listener_ends_the_run_and_its_threads(options):
    model, callers = linear(4), set()

    def interrupt(fraction):
        callers.add(threading.current_thread())
        if fraction > 0:
            raise KeyboardInterrupt

    before = set(threading.enumerate())
    with threads(3):
        with pytest.raises(KeyboardInterrupt):
            noisecert.certify(model, np.zeros((1, 4)), epsilon=0.3, fraction_done=interrupt, **options)
        assert torch.get_num_threads() == 3
    assert callers == {threading.current_thread()}
    assert set(threading.enumerate()) <= before


def test_one_propagation_can_be_ended_between_its_backward_passes():
    def interrupt(_):
        if any(frame.name == "by_rows" for frame in traceback.extract_stack()):
            raise KeyboardInterrupt

    layers = [([[1.0, -1.0], [1.0, 1.0]], [0.0, 0.0])] * 2 + [(np.eye(2), [5.0, 0.0])]
    with pytest.raises(KeyboardInterrupt):
        noisecert.certify(graphs.dense(layers), [[0, 0]], methods="crown", epsilon=0.5, fraction_done=interrupt)
