"""Small models of tables, with labels, column names or a scaler of their own."""

import json

import numpy as np
import onnx

from tests.support.graphs import edited, graph

MEAN, STD = np.array([20.0, 80, 1000]), np.array([2.0, 8, 16])
COLUMNS = ["temp", "humidity", "pressure"]
SIGNS = [[-1.0, 0.0], [1.0, 0.0], [2.0, 0.0]]
"""Inputs that `labelled` gives its first, second and second label."""


def labelled(labels):
    """As skl2onnx writes a logistic regression. It answers its second label where the first feature is positive."""
    are_words = isinstance(labels[0], str)
    listed, kind = json.dumps(labels, ensure_ascii=False), "string" if are_words else "int64"
    body = (
        f"label, p = ai.onnx.ml.LinearClassifier<classlabels_{'strings' if are_words else 'ints'}={listed}, "
        'post_transform="LOGISTIC", intercepts=[0.0, 0.0], coefficients=[-1.0, 0.0, 1.0, 0.0]>(x);'
        f"probabilities = ai.onnx.ml.ZipMap<classlabels_{kind}s={listed}>(p)"
    )
    return graph(f"(float[N,2] x) => ({kind}[N] label, seq(map({kind}, float)) probabilities)", body)


def weather(names=None):
    """Its class is the column that is furthest above its mean."""
    body = f"y = ai.onnx.ml.Scaler<offset={MEAN.tolist()}, scale={(1 / STD).tolist()}>(x)"
    content = graph("(float[N,3] x) => (float[N,3] y)", body)
    props = {"feature_names": json.dumps(names)} if names else {}
    return edited(content, lambda model: onnx.helper.set_model_props(model, props))


def readings(count, seed=0):
    return (MEAN + STD * np.random.default_rng(seed).standard_normal((count, 3))).round(2)


def table(columns, rows):
    return "".join(",".join(map(str, line)) + "\n" for line in [columns, *rows]).encode()
