"""Mutations of a pipeline's file, and of its tables, end in a result or a refusal."""

from collections import Counter
from contextlib import contextmanager

import numpy as np
import pytest

import noisecert
from noisecert.readers.data.frames import without_model
from noisecert.readers.data.packing import pack
from tests.support.input_files import read
from tests.support.mutations import with_bytes_changed, with_field_changed
from tests.support.pipelines import exported, loans
from tests.support.sweeps import sweep

TABLE = loans()[0][:2]
ROWS = TABLE.astype(object).where(TABLE.notna(), None).to_numpy().tolist()
CELLS = [None, "", "NA", "Köln", "\0", "\ud800", True, -1, 2.5, 10**400, 1e300, np.inf, np.nan, [], [1], {"a": 1}]


@contextmanager
def counted(ends):
    try:
        yield
        ends["result"] += 1
    except noisecert.NoisecertError:
        ends["refusal"] += 1


@pytest.mark.parametrize("kind", ["linear", "network"])
def test_a_mutated_pipeline(kind):
    generator, ends = np.random.default_rng(0), Counter()
    for _ in range(sweep(quick=10, full=600)):
        with counted(ends):
            model = noisecert.load(with_field_changed(exported(kind).content, generator))
            noisecert.certify(model, ROWS[1:], methods="crown", epsilon=0.01)
    assert set(ends) == {"result", "refusal"}


def test_mutated_tables():
    model, generator, ends = noisecert.load(exported().content), np.random.default_rng(0), Counter()
    text = TABLE.to_csv(index=False).encode()
    for _ in range(sweep(quick=60, full=1500)):
        rows = [list(row) for row in ROWS]
        rows[generator.integers(2)][generator.integers(len(rows[0]))] = CELLS[generator.integers(len(CELLS))]
        with counted(ends):
            model.predict(rows)
        with counted(ends):
            model.predict(read(pack(without_model(rows), None).content))
        with counted(ends):
            model.predict(read(with_bytes_changed(text, generator)))
    assert set(ends) == {"result", "refusal"}


@pytest.mark.parametrize("change", [{"codes": [0]}, {"codes": [0, 9]}, {"codes": [-2, 0]}, {"place": 8}, {"place": -1}])
def test_packed_words_that_do_not_fit_their_inputs_are_refused(change):
    data = without_model(ROWS)
    data.texts.columns[0] = data.texts.columns[0].model_copy(update=change)
    with pytest.raises(noisecert.InvalidRequestError, match="its words do not fit the inputs"):
        read(pack(data, None).content)
