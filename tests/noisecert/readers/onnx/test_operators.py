"""Each operator's lowering against onnxruntime."""

import numpy as np
import onnx
import pytest

import noisecert
from noisecert.readers.onnx import OPERATORS
from noisecert.readers.onnx.recurrent import RECURRENT
from tests.support.graphs import graph, lowered, run

IMAGE = (1, 4, 5, 6)
CASES = [
    *((f"z = {name}(x)", {}) for name in ("Abs", "Elu", "HardSigmoid", "LeakyRelu", "Neg", "Relu", "Selu", "Softplus")),
    *((f"z = {name}(x)", {}) for name in ("Celu", "Dropout", "GlobalAveragePool", "GlobalMaxPool", "Identity", "Tanh")),
    *((f"z = {name}(x)", {"opset": 24}) for name in ("Erf", "Gelu", "HardSwish", "Mish", "Softsign", "Swish")),
    ("z = Swish<alpha=0.0>(x)", {"opset": 24}),
    ("a = Sigmoid(x); z = Neg(a)", {}),
    *((f"z = {name}<alpha=1.7>(x)", {}) for name in ("Celu", "Elu", "HardSigmoid", "LeakyRelu")),
    ("z = Selu<alpha=0.5, gamma=-2.0>(x)", {}),
    ("z = HardSigmoid<alpha=-0.3, beta=0.1>(x)", {}),
    ("z = PRelu(x, a)", {"a": (4, 1, 1)}),
    ("z = PRelu(x, a)", {"a": (6,)}),
    ("z = Clip(x, a, b)", {"a": -0.5, "b": 1.0}),
    ("z = Clip(x, a, b)", {"a": 1.0, "b": -0.5}),
    ("z = Clip(x, , b)", {"b": 1.0}),
    ("z = Clip(x, a, b)", {"a": 0.0, "b": np.inf}),
    ("z = Clip<min=0.0, max=2.0>(x)", {"opset": 9}),
    ("z = Clip<max=2.0>(x)", {"opset": 9}),
    *((f"t = Tanh(x); z = {name}(a, x, t)", {"a": (5, 1)}) for name in ("Max", "Mean", "Min", "Sum")),
    *((f"z = {name}(x, x)", {}) for name in ("Add", "Max", "Min", "Mul")),
    ("m = GlobalAveragePool(x); s = Sigmoid(m); z = Div(a, s)", {"a": (6,)}),
    *((f"m = GlobalMaxPool(x); s = Sigmoid(m); z = {step}", {}) for step in ("Mul(s, x)", "Div(x, s)")),
    *((f"s = Sigmoid(x); z = {name}(s)", {}) for name in ("Reciprocal", "Sqrt")),
    *(("t = Tanh(x); s = Add(t, b); z = Pow(s, a)", {"a": exponent, "b": 2.0}) for exponent in (-2.0, -0.5, 1.5)),
    *(("z = Pow(x, a)", {"a": exponent}) for exponent in (1.0, 2, [3.0])),
    *((f"z = {name}<axes=[1, -1]>(x)", {}) for name in ("ReduceL1", "ReduceL2", "ReduceSumSquare")),
    *((f"z = LpNormalization{settings}(x)", {}) for settings in ("", "<p=1, axis=1>")),
    ("z = LayerNormalization<axis=2, epsilon=0.1>(x, a, b)", {"a": (5, 6), "b": (5, 6)}),
    ("y1, m, r = LayerNormalization(x, a); z = Sum(y1, m, r)", {"a": (6,)}),
    ("z = RMSNormalization<axis=-2>(x, a)", {"a": (5, 6), "opset": 23}),
    ("z = SimplifiedLayerNormalization<axis=-1, epsilon=0.1>(x, a)", {"a": (6,)}),
    ("z = InstanceNormalization<epsilon=0.1>(x, a, b)", {"a": (4,), "b": (4,)}),
    ("z = GroupNormalization<num_groups=2>(x, a, b)", {"a": (2,), "b": (2,), "opset": 18}),
    ("z = GroupNormalization<num_groups=2>(x, a, b)", {"a": (4,), "b": (4,), "opset": 21}),
    *((f"z = {name}(x, a)", {"a": (4, 1, 6)}) for name in ("Add", "Div", "Mul", "Sub")),
    *((f"z = {name}(a, x)", {"a": (1, 2, 1, 1, 1)}) for name in ("Add", "Mul", "Sub")),
    *(("z = MatMul(x, a)", {"a": shape}) for shape in ((6,), (6, 3), (1, 1, 1, 6, 3), (4, 6, 3), (1, 2, 1, 6, 3))),
    *(("z = MatMul(a, x)", {"a": shape}) for shape in ((5,), (3, 5), (4, 3, 5))),
    *(("f = Reshape(x, s); z = MatMul(a, f)", {"s": [-1], "a": shape}) for shape in ((120,), (3, 120), (2, 3, 120))),
    *(("f = Reshape(x, s); z = MatMul(f, a)", {"s": [-1], "a": shape}) for shape in ((120, 3), (2, 120, 3))),
    ("f = Flatten<axis=2>(x); z = Gemm<transA=1, alpha=0.5, beta=2.0>(f, a, b)", {"a": (4, 3), "b": (3,)}),
    ("f = Flatten(x); z = Gemm<transB=1>(a, f)", {"a": (3, 120)}),
    ("z = BatchNormalization<epsilon=0.1>(x, a, b, b, v)", {"a": (4,), "b": (4,), "v": [0.1, 1.0, 2.0, 3.0]}),
    ("z = BatchNormalization<spatial=0>(x, a, a, a, v)", {"a": IMAGE[1:], "v": np.ones(IMAGE[1:]), "opset": 7}),
    ("z, mask = Dropout(x, a, b)", {"a": 0.5, "b": False}),
    *((f"z = Reduce{name}<axes=[-1, 1], keepdims=0>(x)", {}) for name in ("Max", "Mean", "Min")),
    *((f"z = Reduce{name}(x, a)", {"a": [2], "opset": 18}) for name in ("Max", "Mean", "Min", "Sum")),
    ("z = ReduceSum(x)", {}),
    ("z = ReduceSum<noop_with_empty_axes=1>(x)", {}),
    *(
        (f'z = Pad<mode="{mode}">(x, a)', {"a": [0, 0, 1, 2, 0, 0, 3, 0], "opset": 19})
        for mode in ("edge", "reflect", "wrap")
    ),
    ("z = Pad(x, a, b)", {"a": [0, 1, -1, 2, 0, 0, 3, -2], "b": 0.7}),
    ("z = Pad(x, a, , b)", {"a": [1, 2, 0, 3], "b": [-1, 1], "opset": 18}),
    ("z = Pad<pads=[0, 0, 1, 1, 0, 0, 0, 2], value=-2.0>(x)", {"opset": 9}),
    ("t = Relu(x); z = Concat<axis=-2>(t, a, x)", {"a": (1, 4, 2, 6)}),
    ("p, q = Split<axis=1>(x, a); z = Concat<axis=1>(q, p)", {"a": [1, 3]}),
    ("p, q = Split<axis=2, num_outputs=2>(x); z = Identity(q)", {"opset": 18}),
    ("z = Slice(x, a, b, c, d)", {"a": [-1, 0], "b": [-100, 100], "c": [3, 2], "d": [-2, 3]}),
    ("z = Slice<starts=[1], ends=[3], axes=[1]>(x)", {"opset": 9}),
    ("z = Gather<axis=2>(x, a)", {"a": [[0, -1], [2, 2]]}),
    ("z = GatherElements<axis=3>(x, a)", {"a": [[[[5, 0]]]]}),
    ("z = GatherND(x, a)", {"a": [[0, 1], [0, 3]]}),
    ("t = Unsqueeze(x, a); z = Expand(t, b)", {"a": [2], "b": [3, 1, 1]}),
    ("t = Squeeze(x); z = Transpose(t)", {}),
    ("z = Tile(x, a)", {"a": [1, 2, 1, 3]}),
    *((f'z = DepthToSpace<blocksize=2, mode="{mode}">(x)', {}) for mode in ("CRD", "DCR")),
    ("t = Reshape(x, a); z = SpaceToDepth<blocksize=2>(t)", {"a": [0, 5, 4, -1]}),
    ("z = Where(a, x, b)", {"a": np.arange(6) > 2, "b": (5, 1)}),
    ("t = Relu(x); z = Where(a, t, x)", {"a": np.arange(6) > 2}),
    ("d = Cast<to=11>(x); c = CastLike(a, d); s = Mul(d, c); z = CastLike(s, x)", {"a": np.array(3)}),
    ("n = Size(x); f = Cast<to=1>(n); r = Sqrt(f); z = Div(x, r)", {}),
    ("s = Shape<start=2>(x); c = ConstantOfShape<value=float[1] {2.0}>(s); z = Add(x, c)", {}),
    ("c = Constant<value_floats=[1.0, 2.0, 3.0, 4.0, 5.0, 6.0]>(); z = Mul(x, c)", {}),
    *((f'z = Resize<mode="{mode}">(x, , a)', {"a": [1.0, 1.0, 1.7, 0.5]}) for mode in ("nearest", "linear", "cubic")),
    ('z = Resize<mode="linear", coordinate_transformation_mode="align_corners">(x, , , a)', {"a": [1, 4, 9, 6]}),
    ('z = Upsample<mode="nearest">(x, a)', {"a": [1.0, 1.0, 2.0, 2.0], "opset": 9}),
    ("f = Flatten(x); z = ai.onnx.ml.Scaler<offset=[0.5], scale=[3.0]>(f)", {}),
    ("f = Flatten(x); z = ai.onnx.ml.ArrayFeatureExtractor(f, a)", {"a": [7, 3]}),
    ("f = Flatten(x); z = ai.onnx.ml.Imputer<imputed_value_floats=[1.0], replaced_value_float=nan>(f)", {}),
    (
        "f = Reshape(x, a); z = ai.onnx.ml.LinearRegressor<coefficients=[1.0, 2.0, 3.0, 4.0], targets=2>(f)",
        {"a": [-1, 2]},
    ),
]


def model_of(body, shape=IMAGE, **weights):
    """It ends in a step that is not stripped, so that every entry of `z` is a score."""
    body += "; row = Reshape(z, flat); y = Neg(row)"
    return graph(f"(float{list(shape)} x) => (float[] y)", body, flat=[1, -1], **weights)


def assert_lowered_as_it_runs(content, shape=IMAGE):
    x = 3 * np.random.default_rng(1).standard_normal((4, *shape))
    x[0] = -np.abs(x[0])  # where a padded 0 would win
    np.testing.assert_allclose(lowered(content, x), np.concatenate([run(content, each) for each in x]), 1e-4, 1e-4)


@pytest.mark.parametrize(("body", "weights"), CASES, ids=[body for body, _ in CASES])
def test_an_operator_is_lowered_as_it_runs(body, weights):
    assert_lowered_as_it_runs(model_of(body, **weights))


def draw_window(operator, generator):
    def each(low, high):
        return generator.integers(low, high + 1, rank).tolist()

    rank = int(generator.integers(1, 4))
    kernel, groups = each(1, 3), int(generator.integers(1, 3))
    shape, settings, weights = [1, 2 * groups, *each(5, 8)], {"strides": each(1, 3)}, {}
    padding = str(generator.choice(["pads", "pads", "pads", "VALID", "SAME_UPPER", "SAME_LOWER"]))
    if padding == "pads":
        settings["pads"] = generator.integers(0, kernel * 2).tolist()
    else:
        settings["auto_pad"] = f'"{padding}"'
    if not padding.startswith("SAME") or operator == "ConvTranspose":  # onnxruntime has no others
        settings["dilations"] = each(1, 2)
    opset = 19
    if operator.endswith("Pool"):
        if padding.startswith("SAME"):  # onnxruntime refuses to skip cells
            settings["strides"] = np.minimum(settings["strides"], kernel).tolist()
        settings |= {"kernel_shape": kernel, "ceil_mode": generator.integers(2)}
        if operator == "AveragePool":
            settings["count_include_pad"] = generator.integers(2)
            if generator.integers(2):  # another kernel runs it
                opset = 11
                settings.pop("dilations", None)
    else:
        channels = (3 * groups, 2) if operator == "Conv" else (2 * groups, 3)
        weights = {"w": (*channels, *kernel)} | ({"b": (3 * groups,)} if generator.integers(2) else {})
        settings["group"] = groups
    if operator == "ConvTranspose":
        settings["output_padding"] = generator.integers(0, settings["strides"]).tolist()
        if padding != "VALID" and generator.integers(3) == 0:
            settings["output_shape"] = ((np.array(shape[2:]) - 1) * settings["strides"] + each(0, 1)).tolist()
    body = f"z = {operator}<{', '.join(f'{k}={v}' for k, v in settings.items())}>({', '.join(['x', *weights])})"
    return model_of(body, shape, opset=opset, **weights), shape


WINDOWED = ["AveragePool", "Conv", "ConvTranspose", "MaxPool"]


@pytest.mark.parametrize("seed", range(40))
@pytest.mark.parametrize("operator", WINDOWED)
def test_a_window_with_random_settings_is_lowered_as_it_runs(operator, seed):
    assert_lowered_as_it_runs(*draw_window(operator, np.random.default_rng(seed)))


def test_every_operator_has_a_case():
    graphs = [onnx.load_model_from_string(model_of(body, **weights)).graph for body, weights in CASES]
    assert set(OPERATORS) <= {node.op_type for each in graphs for node in each.node} | {*WINDOWED, *RECURRENT}


@pytest.mark.parametrize("name", ["L1", "L2", "SumSquare"])
def test_a_norm_over_no_axis_is_not_taken_for_the_identity(name):
    model = noisecert.load(model_of(f"z = Reduce{name}<noop_with_empty_axes=1>(x)", opset=18))
    assert "it reduces no axis" in model.description.obstacles
