"""One-hot labels, and columns whose names only suggest that they hold the labels."""

import re

import numpy as np
import pandas as pd
import pytest

import noisecert
from noisecert.readers.data.fitting import fit
from noisecert.readers.data.label_columns import with_training_labels
from tests.support.graphs import graph
from tests.support.input_files import npz, read
from tests.support.tabular import SIGNS, labelled
from tests.support.typed_tables import parquet

X, LABELS = [[1, 2], [3, 4], [5, 6]], [2, 0, 1]
ONE_HOT = np.eye(3)[LABELS]


@pytest.fixture(scope="module")
def model():
    return noisecert.load(graph("(float[N,2] x) => (float[N,3] y)", "y = MatMul(x, w)", w=(2, 3))).description


def table(**columns):
    return pd.DataFrame(X, columns=["a", "b"]).assign(**columns).to_csv(index=False)


def spread(*names):
    return table(**dict(zip(names, ONE_HOT.T, strict=True)))


FORMS = {
    "target": (table(target=LABELS), {}),
    "Class": (table(Class=LABELS), {}),
    "species": (table(species=[*"rpq"]), {}),
    "numbered columns": (spread("y0", "y1", "y2"), {}),
    "numbered columns out of order": (table(y_2=ONE_HOT[:, 2], y_0=ONE_HOT[:, 0], y_1=ONE_HOT[:, 1]), {}),
    "pandas' dummies": (pd.get_dummies(pd.DataFrame(X, columns=["a", "b"]).assign(label=[*"rpq"])).to_csv(), {}),
    "listed classes": (spread("class_r", "class_q", "class_p"), {"classes": [*"rqp"]}),
    "chosen columns": (spread("kind_p", "kind_q", "kind_r"), {"labels": "kind", "inputs": ["a", "b"]}),
    "an array": (npz(x=X, y=ONE_HOT.astype(bool)), {}),
    "lists": (parquet(features=X, label=ONE_HOT.tolist()), {}),
}


@pytest.mark.parametrize("name", FORMS)
def test_labels_are_found_for_a_model_and_for_training(model, name):
    content, options = FORMS[name]
    data = read(content, **options)
    for found in (fit(data, model), with_training_labels(data)):
        assert (found.x.tolist(), found.labels.tolist()) == (X, LABELS)
    unlabelled, relabelled = fit(data, model, uses_labels=False), fit(data, model, [1, 1, 1])
    assert (unlabelled.x.tolist(), unlabelled.labels) == (X, None)
    assert (relabelled.x.tolist(), relabelled.labels.tolist()) == (X, [1, 1, 1])


def test_the_labels_are_not_scaled_with_the_inputs(model):
    data = fit(read(table(outcome=LABELS), divide_by=255, subtract=0.1), model)
    assert (data.x.tolist(), data.labels.tolist()) == ((np.array(X) / 255 - 0.1).tolist(), LABELS)


def test_a_part_of_a_table_numbers_its_classes_as_the_whole_does(model):
    data = fit(read(table(species=[*"rpq"])).first(1), model)
    assert (data.labels.tolist(), [note for note in data.notes if "words or blanks" in note]) == ([2], [])


@pytest.mark.parametrize("names", ["a,class", "label_0,label_1"])
def test_columns_that_the_model_takes_stay_inputs(model, names):
    data = fit(read(f"{names}\n0,1\n1,0"), model)
    assert (data.x.tolist(), data.labels) == ([[0, 1], [1, 0]], None)


def test_a_model_that_names_its_columns_shows_which_are_spare(model):
    data = fit(read(table(target=LABELS, c=0, Class=9)), model.model_copy(update={"features": ["Class", "a"]}))
    assert (data.x.tolist(), data.labels.tolist()) == ([[9, 1], [9, 3], [9, 5]], LABELS)
    assert "taken from target. If they are in another column that the model does not take (b, c)" in data.warnings[0]


@pytest.mark.parametrize("own", [[1, 2], [2, 1], ["ok", "fault"]], ids=str)
def test_one_hot_labels_are_positions_whatever_the_models_own_labels(own):
    model, rows = noisecert.load(labelled(own)).description, [[0, 1]] * 3
    assert fit(read(npz(x=SIGNS, y=rows)), model).labels.tolist() == [1, 1, 1]
    assert fit(read(npz(x=SIGNS)), model, rows).labels.tolist() == [1, 1, 1]


def test_one_row_of_labels_is_still_a_label_for_each_input(model):
    assert fit(read(table()), model, [[0, 1, 0]]).labels.tolist() == [0, 1, 0]


@pytest.mark.parametrize(
    ("content", "given", "message"),
    [
        ("a,class,target\n1,0,1", None, "labels: they could be in class or in target"),
        (table(quality=LABELS), None, "name it in the input option labels"),
        (table(species=["p", "n/a", "q"]), None, "line 3, column 'species' is a missing value"),
        (table(target=0.5), None, "labels: these must be classes here, but the label 0.5"),
        (table(y0=1, y1=[0, 1, 0], y2=0), None, "labels: these must be classes here, but input 1 has other values"),
        (npz(x=X, y=ONE_HOT * 0.9), None, "neither class numbers nor one-hot"),
        (npz(x=X, y=[[0, 1]] * 3), None, "labels: they are one-hot over 2 classes, but the model has 3"),
        (table(), [[0, 1]] * 3, "labels: they are one-hot over 2 classes"),
        (table(), ONE_HOT * 0.9, "labels: there are 9 for 3 inputs"),
    ],
    ids=range(9),
)
def test_doubtful_labels_are_refused_by_name(model, content, given, message):
    with pytest.raises(noisecert.InvalidRequestError, match=re.escape(message)):
        fit(read(content), model, given)


def test_training_takes_one_hot_labels():
    options = {"epochs": 1, "hidden": [2], "epsilon": 0.01}
    assert noisecert.train(X, ONE_HOT, **options).onnx == noisecert.train(X, LABELS, **options).onnx
