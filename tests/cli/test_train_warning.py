import json

import numpy as np
import pytest

from tests.support.training import DROWNED, FAST, blobs


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, (x, y) in {"train": blobs(), "held": blobs(60, seed=1)}.items():
        np.savez(name, x=x, y=y)


@pytest.mark.parametrize("flags", [[], ["--json"]])
def test_a_constant_model_ends_in_a_warning_and_no_advice_to_certify_it(run, flags):
    code, out, error = run("train", "train.npz", "--options", json.dumps(DROWNED), *flags)
    assert (code, error.count("warning: The model is of no use"), "For a proof" in out) == (0, 1, False)


@pytest.mark.parametrize(
    ("flags", "words"), [([], "on 300 of the training inputs"), (["--validation", "held.npz"], "the 60 validation")]
)
def test_the_table_says_what_its_figures_are_for(run, flags, words):
    _, out, error = run("train", "train.npz", "--options", json.dumps(FAST), *flags)
    assert all(each in out for each in (words, "on the 300 training inputs", "at epsilon 0.3 and Q 0.01"))
    assert (error, "For a proof" in out) == ("", True)
