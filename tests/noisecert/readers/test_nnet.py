import gzip
import random
from contextlib import suppress

import numpy as np
import onnx
import pytest
import torch

import noisecert
from noisecert import InvalidRequestError, ModelRefusedError, TooLargeError
from noisecert.readers.nnet.text import parse
from tests.support.files import ZOO, needs_zoo
from tests.support.graphs import run
from tests.support.nnet import INSIDE, LAYERS, evaluate, nnet
from tests.support.sweeps import sweep
from tests.support.truth import is_contradicted

ANYWHERE = np.vstack([INSIDE, [[-500, 9, 50], [7e4, -4, 2000]]])


@pytest.fixture(scope="module")
def model():
    return noisecert.load(nnet())


@pytest.mark.parametrize(
    "limits",
    [{}, {"low": [-3.4e38, -3, -np.inf], "high": [6e4, np.inf, 3.4e38]}, {"low": [-3.4e38] * 3, "high": [3.4e38] * 3}],
    ids=["limits", "some limits", "no limits"],
)
def test_inputs_are_clipped_and_normalised_and_outputs_are_scaled(limits):
    model, expected = noisecert.load(nnet(**limits)), evaluate(ANYWHERE, **limits)
    np.testing.assert_allclose(model.values(ANYWHERE), expected, rtol=1e-10)
    np.testing.assert_allclose(model._network.scores(torch.tensor(ANYWHERE)), expected, rtol=1e-10)
    assert any("clipped" in note for note in model.notes) == (model.neurons > 11)


def test_the_notes_say_what_the_header_does(model):
    notes = " ".join(model.notes)
    assert all(words in notes for words in ("clipped", "raw units", "multiplied by 374 and moved by 7.5", "argmin"))
    plain = nnet(low=[-np.inf] * 3, high=[np.inf] * 3, means=[0] * 4, ranges=[1] * 4)
    assert noisecert.load(plain, decision="argmin").notes == []


def test_radii_hold_where_the_noise_is_clipped(model):
    x = np.array([[1e4, 2.999, 400.0]])
    report = noisecert.certify(model, x, methods=["crown", "i-proven", "sharp", "monte-carlo"], max_epsilon=100)
    assert report.subject.warnings == []
    for row in report.results:
        assert (row.status, row.epsilon > 0.001) == ("certified", True)
        assert not is_contradicted(evaluate, x[0], row, draws=5_000)


def test_normalised_inputs_get_a_warning(model):
    (warning,) = noisecert.certify(model, [INSIDE[0], [0.6, 0.1, 0.45]], methods="ibp").subject.warnings
    assert "Feature 2 of input 1 is 0.45, but the model clips it to between 100 and 1200" in warning


def test_a_normalised_vnnlib_box_is_refused(model, tmp_path):
    declared = [f"(declare-const {name} Real)" for name in ("X_0", "X_1", "X_2", "Y_0", "Y_1", "Y_2", "Y_3")]
    box = [f"(assert (>= X_{n} 0.4)) (assert (<= X_{n} 0.5))" for n in range(3)]
    (path := tmp_path / "box.vnnlib").write_text("\n".join([*declared, *box, "(assert (>= Y_0 Y_1))"]))
    with pytest.raises(InvalidRequestError, match=r"clips X_2 .* normalised units"):
        noisecert.certify(model, noisecert.load_inputs(path), methods="crown")


@pytest.mark.parametrize(
    "save",
    [
        lambda text: text.replace(b"\n", b"\r\n"),
        lambda text: text.replace(b",\n", b"\n").strip(),
        lambda text: text.replace(b",", b", "),
        lambda text: text.partition(b"\n")[2],
        lambda text: b"\xef\xbb\xbf" + text + b"\n\n",
        lambda text: "// Gewichte für\n".encode("cp1252") + text,
        gzip.compress,
    ],
)
def test_the_way_it_was_saved_changes_nothing(save):
    np.testing.assert_allclose(noisecert.load(save(nnet())).values(INSIDE), evaluate(INSIDE), rtol=1e-10)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (nnet()[:-6], "cut short"),
        (nnet().rsplit(b"\n", 2)[0], "cut short: it ends after line 37, before a bias of layer 3"),
        (nnet() + b"1.0,\n", "line 39 .* after the last layer"),
        (nnet(means=[0, 0, 0]), "line 7 .* one for the outputs, which is 4 in all, but it has 3"),
        (nnet(ranges=[1, 0, 1, 1]), "line 8 .* not positive"),
        (nnet(high=[1, 1, 1]), "line 6 .* below its minimum"),
        (nnet(low=[0, "x", 0]), "line 5 .* not a list of numbers"),
        (nnet([(LAYERS[0][0] * np.nan, LAYERS[0][1])]), "line 9 .* NaN"),
        (nnet().replace(b"3,6,5,4,", b"3,6,5,2,"), "line 3 .* 4 outputs"),
        (nnet().replace(b"3,6,5,4,", b"3,6.5,5,4,"), "line 3 .* whole numbers"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_fault_is_named_with_its_line(content, message):
    with pytest.raises(ModelRefusedError, match=message):
        noisecert.load(content)


@pytest.mark.parametrize("header", [b"1000000,3,4,6,\n", b"1,90000,90000,90000,\n90000,90000,\n"])
def test_a_header_past_the_limits_is_refused(header):
    with pytest.raises(TooLargeError, match="past the limit"):
        noisecert.load(b"//\n" + header)


def test_a_mutated_file_is_read_whole_or_refused():
    generator, read = random.Random(0), 0
    pieces = [b"", b",", b"\n", b"//", b"-", b"0", b"9" * 30, b"e308", b"nan", b"inf", b"\x00", b"\xff", b".", b" "]
    for trial in range(sweep(quick=500, full=20_000)):
        content = bytearray(nnet())
        for _ in range(generator.randint(1, 3)):
            at = generator.randrange(generator.choice([150, len(content)]))
            content[at : at + generator.choice([0, 1, 1, 20])] = generator.choice(pieces)
        with suppress(ModelRefusedError, TooLargeError):
            net = parse(bytes(content))
            assert [weights.shape for weights, _ in net.layers] == [weights.shape for weights, _ in LAYERS]
            read += 1
            if trial % 8 == 0:
                values = noisecert.load(bytes(content)).values(INSIDE)
                header = {name: getattr(net, name) for name in ("low", "high", "means", "ranges")}
                expected = evaluate(INSIDE, net.layers, **header)
                np.testing.assert_allclose(values, expected, atol=1e-6 * np.abs(expected).max())
    assert read > 20


@needs_zoo
def test_acas_xu_in_raw_units_is_its_onnx_file_in_normalised_ones():
    content = (ZOO / "acasxu_1_1.onnx").read_bytes()
    graph = onnx.load_model_from_string(content).graph
    stored = {tensor.name: onnx.numpy_helper.to_array(tensor) for tensor in graph.initializer}
    weights, biases = ([stored[node.input[1]] for node in graph.node if node.op_type == op] for op in ("MatMul", "Add"))
    means, ranges = np.array([19791.091, 0, 0, 650, 600, 7.518884]), np.array([60261, 6.283, 6.283, 1100, 1200, 373.95])
    limits = {"low": [0, -3.1416, -3.1416, 100, 0], "high": [60760, 3.1416, 3.1416, 1200, 1200]}
    layers = [(matrix.T, vector) for matrix, vector in zip(weights, biases, strict=True)]
    model = noisecert.load(nnet(layers, **limits, means=means, ranges=ranges), decision="argmin")
    raw = np.random.default_rng(0).uniform(*limits.values(), (10, 5))
    expected = np.vstack([run(content, each.reshape(1, 1, 1, 5)) for each in (raw - means[:-1]) / ranges[:-1]])
    np.testing.assert_allclose((model.values(raw) - means[-1]) / ranges[-1], expected, atol=1e-5)
