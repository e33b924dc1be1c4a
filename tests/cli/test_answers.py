"""Models whose outputs are not plain classes, from their files to the console."""

import numpy as np
import pytest

from tests.support import graphs, tabular

NEAR_80 = graphs.dense([(np.ones((1, 2)), np.array([80.0]))])
THREE_LABELS = graphs.graph(
    "(float[N,2] x) => (float[N,3] y)",
    "s = Gemm(x, w, b) y = Sigmoid(s)",
    w=np.ones((2, 3), np.float32),
    b=np.array([5, 0.01, -5], np.float32),
)


@pytest.mark.parametrize(
    ("model", "outputs", "words", "instead"),
    [
        (NEAR_80, [80], "the output stays above 0, and says nothing of how far a regressor's value moves", "tolerance"),
        (THREE_LABELS, [0.9933, 0.5025, 0.0067], "this answer is about its highest output alone", "labels"),
    ],
    ids=["regressor", "multi-label"],
)
def test_the_console_does_not_say_that_the_prediction_cannot_change(run, tmp_path, model, outputs, words, instead):
    assert graphs.run(model, np.zeros((1, 2)))[0] == pytest.approx(outputs, abs=1e-4)
    (tmp_path / "net.onnx").write_bytes(model)
    np.save(tmp_path / "x.npy", np.zeros((1, 2)))
    out = " ".join(run("certify", tmp_path / "net.onnx", tmp_path / "x.npy", "--method=crown")[1].split())
    assert words in out
    assert f"property {instead}" in out
    assert "Warning: " in out
    assert "prediction" not in out


def test_the_console_shows_the_models_own_labels_and_the_inputs_left_out(run, tmp_path):
    (model := tmp_path / "net.onnx").write_bytes(tabular.labelled(["sound", "worn"]))
    (inputs := tmp_path / "x.csv").write_bytes(tabular.table(["a", "b"], tabular.SIGNS))
    out = " ".join(run("certify", model, inputs, "--method=crown", "--count=2")[1].split())
    assert "0 sound crown" in out
    assert "1 worn crown" in out
    assert "The files hold 3 inputs, and only the first 2 were checked." in out
    assert "labels sound, worn" in " ".join(run("inspect", model)[1].split())
