import numpy as np
import pytest
import torch
from onnx import TensorProto, helper
from PIL import Image
from torch import nn

import noisecert
from noisecert import InvalidRequestError, ModelRefusedError
from tests.support import graphs, torch_files
from tests.support.signatures import above, images, of_any_size, run

SAMPLED = {"methods": "monte-carlo", "samples": 4000}


def assert_rate(model, x, epsilon, expected):
    (row,) = noisecert.certify(model, [x], epsilon=epsilon, **SAMPLED).results
    assert row.interval[0] <= expected <= row.interval[1] < expected + 0.07


@pytest.mark.parametrize("kind", ["uint8", "int8", "uint16", "int16", "uint32", "int32", "uint64", "int64"])
def test_whole_numbers_are_rounded_to_the_nearest(kind):
    # From 100, the input reaches 101 once the noise passes 0.5. Truncating would never reach it.
    assert_rate(noisecert.load(above(100.9, kind)), [100, 5], 1, 0.25)


@pytest.mark.parametrize(("kind", "step"), [("float16", 2**-10), ("bfloat16", 2**-7)])
def test_half_floats_are_rounded_to_the_nearest(kind, step):
    assert_rate(noisecert.load(above(1 + 0.9 * step, kind)), [1, 0], step, 0.25)


@pytest.mark.parametrize(("kind", "limit", "x"), [("uint8", 200, 0), ("uint8", 50, 255), ("float16", 50, 65504)])
def test_noise_past_the_range_is_cut_and_neither_wraps_nor_overflows(kind, limit, x):
    assert_rate(noisecert.load(above(limit, kind)), [x, 0], 100, 0)


def test_an_export_rounds_and_cuts_as_an_onnx_file_does():
    module = torch_files.Custom(lambda m, x: torch.cat([x.float()[:, :1] * 0 + 0.9, x.float()[:, :1]], 1))
    model = noisecert.load(torch_files.exported(module, [2], "free", dtype=torch.uint8))
    assert model.description.obstacles == "the rounding of its input to uint8"
    assert_rate(model, [0, 5], 1, 0.25)


def test_nothing_is_proved_and_the_finding_says_so():
    model = noisecert.load(above(100.5))
    report = noisecert.certify(model, [[90, 5]], epsilon=2, q=0.01, methods=["crown", "monte-carlo"])
    assert [(row.status, row.guarantee) for row in report.results][1] == ("certified", "statistical")
    assert (report.results[0].status, model.methods) == ("skipped", ["monte-carlo", "rare-event"])
    whole = noisecert.certify(model, [[90, 5]], epsilon=2, scope="dataset", samples=100)
    for text in (report.finding, whole.finding, " ".join(model.notes)):
        assert "rounded to whole numbers and cut to the range from 0 to 255" in text
        assert "nothing about it is proved" in text


def test_images_must_keep_their_whole_numbers(tmp_path):
    pixels = 255 * (images(5, 6, 3) > 0.5).astype(np.uint8)  # Divided by 255, these would still be whole.
    Image.fromarray(pixels).save(path := tmp_path / "a.png")
    model = noisecert.load(content := of_any_size(channels_last=True, kind="uint8"))
    with pytest.raises(InvalidRequestError, match="set the input option divide_by to 1"):
        noisecert.certify(model, noisecert.load_inputs(path), epsilon=2)
    np.testing.assert_allclose(model.values(noisecert.load_inputs(path, divide_by=1)), run(content, x=pixels[None]))


@pytest.mark.parametrize(
    ("kind", "x", "asked", "message"),
    [
        ("uint8", [0.3, 7], {}, "holds 0.3 at feature 0; send the whole numbers"),
        ("uint8", [3, 256], {}, "holds 256 at feature 1"),
        ("uint8", [-1, 3], {}, "holds -1 at feature 0"),
        ("float16", [1e5, 3], {}, "holds 100000 at feature 0"),
        ("uint8", [3, 7], {"epsilon": [0.5, 4]}, "every input would seem safe"),
        ("uint8", [3, 7], {"epsilon": 4, "noise": {"scale": 0.1}}, "give one above 5"),
        ("uint8", [3, 7], {"epsilon": 0.03, "noise": {"distribution": "gaussian"}}, "every input would seem safe"),
        ("uint8", [3, 7], {"epsilon": 0.03, "scope": "dataset"}, "every input would seem safe"),
    ],
)
def test_what_the_rounding_would_hide_is_refused(kind, x, asked, message):
    with pytest.raises(InvalidRequestError, match=message):
        noisecert.certify(above(100.5, kind), [x], **asked)


@pytest.mark.parametrize(
    ("kind", "x", "asked", "warning"),
    [
        ("uint8", [3, 7], {"epsilon": 0.3, "noise": {"distribution": "gaussian"}}, "2 of 2 features is below half"),
        ("uint8", [3, 7], {"q": 0.1}, "a radius of about 0.5 or less says nothing"),
        ("uint8", [0, 1], {"epsilon": 2}, "nothing but 0 and 1"),
        ("float16", [3, 3000], {"epsilon": 0.5}, "1 of 2 features is below half a step of float16"),
        ("uint8", [3, 255], {"epsilon": 2}, None),
    ],
)
def test_what_the_rounding_may_hide_gets_a_warning(kind, x, asked, warning):
    warnings = noisecert.certify(above(100.5, kind), [x], **SAMPLED, **asked).subject.warnings
    assert warning in warnings[0] if warning else not warnings


def test_normalize_comes_before_the_rounding():
    with pytest.raises(ModelRefusedError, match="normalize would be followed by rounding"):
        noisecert.load(above(1), normalize={"std": 255})
    model = noisecert.load(above(1 + 0.9 * 2**-10, "float16"), normalize={"mean": 1e6, "std": 1024})
    assert_rate(model, [1e6 + 1024, 1e6], 1, 0.25)


def test_ids_and_flags_take_no_noise():
    body = "i = Cast<to=7>(x); e = Gather(table, i); y = Flatten(e)"
    tokens = torch_files.Custom(lambda m, x: m.table(x.long()).flatten(1), table=nn.Embedding(9, 2))
    files = [
        graphs.graph("(int32[N,2] x) => (float[] y)", body, table=(9, 2)),
        torch_files.exported(tokens, [2], dtype=torch.int32),
    ]
    for content in files:
        with pytest.raises(ModelRefusedError, match="'x' holds ids, such as tokens"):
            noisecert.load(content)
    with pytest.raises(ModelRefusedError, match="noise cannot be added"):
        noisecert.load(above(0.5, "bool"))


@pytest.mark.parametrize("x", [[1, 0], [0, 1]])
def test_a_tie_in_float16_is_a_failure_whichever_class_comes_first(x):
    # Around 1024 a step is 1, so the scores tie once the higher one falls by half of one.
    body = "f = Cast<to=1>(x); s = Add(f, far); y = Cast<to=10>(s)"
    model = noisecert.load(graphs.graph("(float16[N,2] x) => (float16[N,2] y)", body, far=1024.0))
    asked = {"epsilon": 0.625, "noise": {"scale": x}}
    (row,) = noisecert.certify(model, [x], **asked, **SAMPLED).results
    assert row.interval[0] <= 0.1 <= row.interval[1]
    assert noisecert.certify(model, [x], **asked, scope="dataset", samples=4000).overall[0].upper >= 0.1
    assert noisecert.certify(model, [[0.1, 0]], epsilon=0.01, q=0.1, **SAMPLED).results[0].status == "unknown"


def test_a_softmax_in_float16_is_sampled_with_the_ties_that_it_makes():
    content = graphs.graph("(float[N,2] x) => (float16[N,2] y)", "h = Cast<to=10>(x); y = Softmax(h)")
    model = noisecert.load(content)
    x = np.float32([[1e-4, 0], [1, 0]])
    np.testing.assert_array_equal(model.values(x), run(content, x=x))
    rows = noisecert.certify(model, x, epsilon=1e-6, q=0.1, **SAMPLED).results
    assert [row.status for row in rows] == ["unknown", "certified"]


def test_relative_noise_that_rounding_removes_from_dim_inputs_is_told():
    nodes = [helper.make_node("Cast", ["x"], ["f"], to=TensorProto.FLOAT), helper.make_node("Add", ["f", "f"], ["y"])]
    x = helper.make_tensor_value_info("x", TensorProto.UINT8, [None, 2])
    y = helper.make_tensor_value_info("y", TensorProto.FLOAT, [None, 2])
    opsets = [helper.make_opsetid("", 17)]
    model = helper.make_model(helper.make_graph(nodes, "twice", [x], [y]), opset_imports=opsets, ir_version=9)
    asked = {"epsilon": 0.02, "noise": {"relative": 1}, "samples": 100}
    (warning,) = noisecert.certify(model.SerializeToString(), [[11, 10], [250, 240]], **asked).subject.warnings
    assert "all the noise on 1 of 2 inputs is below half a step of uint8" in warning
