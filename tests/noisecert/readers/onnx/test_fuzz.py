"""Mutations of our own models end in a result or a refusal."""

from collections import Counter

import numpy as np
import pytest

import noisecert
from tests.support.graphs import graph, mlp, with_external_weights
from tests.support.mutations import with_bytes_changed, with_field_changed
from tests.support.sweeps import sweep

MODELS = {
    "image": graph(
        "(float[N,2,5,5] x) => (float[] y)",
        'p = Pad(x, pads); c = Conv<auto_pad="SAME_UPPER", strides=[2,2], group=1>(p, k);'
        "n = BatchNormalization<epsilon=0.1>(c, g, g, g, var); r = PRelu(n, slope); t = ConvTranspose(r, k);"
        "m = MaxPool<kernel_shape=[2,2], pads=[1,0,0,1]>(t); a = AveragePool<kernel_shape=[3,3], ceil_mode=1>(m);"
        "f = Reshape(a, rows); s = ReduceMean<axes=[2], keepdims=0>(f); y = Softmax<axis=1>(s)",
        pads=[0, 0, 1, 0, 0, 0, 0, 1],
        k=(2, 2, 2, 2),
        g=(2,),
        var=[1.0, 2.0],
        slope=(2, 1, 1),
        rows=[0, 2, -1],
    ),
    "joins": mlp(
        "n = Shape(s); one = ConstantOfShape<value=float[1] {1.0}>(n); t = Clip(s, low); j = Concat<axis=1>(t, one);"
        "g = Gather<axis=1>(j, picks); z = local.Twice(g); y = Sub(z, s)",
        shape="3,4",
        functions='<domain: "local", opset_import: ["": 17]> Twice (t) => (d) { d = Add(t, t) }',
        low=-1.0,
        picks=[4, 0, 1],
    ),
    "scikit-learn": graph(
        "(float[N,2] x) => (int64[] label, float[] y)",
        "n = ai.onnx.ml.Scaler<offset=[1.0, 0.0], scale=[0.5, 2.0]>(x); label, p = ai.onnx.ml.LinearClassifier<"
        'classlabels_ints=[0, 1], post_transform="LOGISTIC", intercepts=[0.5, 0.0], coefficients=[1.0, 2.0, 3.0, 1.0]'
        '>(n); y = ai.onnx.ml.Normalizer<norm="L1">(p)',
    ),
    "old opset": mlp("t = Add<broadcast=1, axis=1>(s, c); y = Reshape<shape=[-1, 3]>(t)", opset=4, c=(3,)),
    "external": mlp("p = Sigmoid(s); y = ArgMax<axis=1>(p)"),
}


@pytest.mark.parametrize("mutate", [with_bytes_changed, with_field_changed])
@pytest.mark.parametrize("name", MODELS)
def test_a_mutated_model_gets_a_result_or_a_refusal(tmp_path, name, mutate):
    content, weights = with_external_weights(MODELS[name]) if name == "external" else (MODELS[name], b"")
    (tmp_path / "weights.bin").write_bytes(weights)
    generator, ends = np.random.default_rng(0), Counter()
    for _ in range(sweep(quick=50, full=120)):
        (tmp_path / "net.onnx").write_bytes(mutate(content, generator))
        try:
            model = noisecert.load(tmp_path / "net.onnx")
            # A changed pad can make a sound network that takes minutes.
            if not model.open_shape and model.neurons < 2000:
                noisecert.certify(model, np.ones((1, *model.input_shape)), methods="crown", epsilon=0.01)
            ends["result"] += 1
        except noisecert.ModelRefusedError:
            ends["refusal"] += 1
    assert set(ends) == {"result", "refusal"}
