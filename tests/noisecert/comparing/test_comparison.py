import csv
import io

import numpy as np
import onnx
import pandas as pd
import pytest
from onnxruntime import quantization

import noisecert
from noisecert import InvalidRequestError
from tests.support import tabular
from tests.support.files import DIGITS
from tests.support.graphs import dense, graph, run
from tests.support.versions import BACKWARDS, FORWARDS, LABELS, NEW, OLD, QUESTION, X, named


@pytest.fixture(scope="module")
def models():
    return noisecert.load(OLD), noisecert.load(NEW)


@pytest.fixture(scope="module")
def comparison(models):
    table = pd.DataFrame(X, index=["a", "<script>", "=1+1", *"defgh"])
    return noisecert.compare(*models, table, labels=LABELS, **QUESTION)


def lists(comparison):
    return comparison.worse, comparison.better, comparison.undecided, comparison.different


def test_each_kind_of_change_is_listed_apart(comparison):
    assert (comparison.outcome, lists(comparison)) == ("worse", ([1, 2], [3, 4], [5], [2, 4]))
    assert "worse for 2 of 8 inputs: 1 goes from safe to unsafe and 1 goes from right to wrong." in comparison.finding
    assert "1 is no longer shown to be safe" in comparison.finding
    (question,) = comparison.questions
    assert (question.old, question.new) == (comparison.old.verdict, comparison.new.verdict)


def test_the_files_hold_the_lists_and_keep_names_as_text(comparison):
    lines = list(csv.DictReader(io.StringIO(comparison.to_csv().removeprefix("\ufeff"))))
    assert [lines[2][name] for name in ("name", "change", "old_standing", "new_prediction")] == [
        "'=1+1",
        "worse",
        "safe",
        "0",
    ]
    assert list(comparison.to_pandas().columns) == list(lines[0])
    for page in (comparison.to_html(), comparison._repr_html_()):
        assert "1 (&lt;script&gt;)" in page
        assert "misclassified as 0" in page
    assert noisecert.Comparison.model_validate_json(comparison.model_dump_json()) == comparison


def test_a_loss_at_one_question_is_not_hidden_by_another(models):
    found = noisecert.compare(*models, [[0.5, 0.1]], **QUESTION | {"epsilon": [0.4, 5]})
    assert [question.worse for question in found.questions] == [[0], []]
    assert (found.old.verdict.unsafe, found.new.verdict.unsafe, found.outcome) == (1, 1, "worse")


@pytest.mark.parametrize(
    ("inputs", "fields", "outcome", "said"),
    [
        ([0, 3, 5], QUESTION, "no-worse", "No input is shown to go from safe to unsafe."),
        ([0, 1], QUESTION | {"methods": "i-proven"}, "inconclusive", "no method ran that could have shown"),
        ([0, 1], QUESTION | {"q": 1e-6}, "inconclusive", "no method ran that could have shown"),
        ([0], QUESTION | {"methods": "i-proven"}, "no-worse", "No input is shown"),
        ([6], QUESTION, "inconclusive", "no input is safe with the old model"),
        ([1], {"epsilon": 1, "samples": 1000}, "worse", "safe up to Q = 0.01"),
        ([1], {"q": 0.1, "methods": "i-proven"}, "not-asked", "A smaller radius may be only a looser bound."),
        ([2], {"q": 0.1, "methods": "i-proven", "labels": [1]}, "worse", "1 goes from right to wrong"),
        ([1], QUESTION | {"scope": "dataset"}, "worse", "the failure rate goes from within Q to above it"),
        ([2], {"epsilon": 1, "scope": "dataset", "labels": [1]}, "worse", "the error rate rises from 0% to 100%"),
        ([3], QUESTION | {"scope": "dataset"}, "no-worse", "goes from above Q to within it"),
        ([6], QUESTION | {"scope": "dataset"}, "inconclusive", "neither model has a rate"),
        ([1], {"epsilon": 1, "scope": "dataset"}, "not-asked", "has risen by more than the sampling explains"),
    ],
)
def test_only_a_comparison_that_could_have_failed_passes(models, inputs, fields, outcome, said):
    found = noisecert.compare(*models, X[inputs], **fields)
    assert found.outcome == outcome
    assert said in found.finding
    assert said in found.to_html()
    assert len(found.to_pandas()) == len(found.old.overall or inputs)


@pytest.mark.parametrize(
    ("fields", "outcome"),
    [
        ({"methods": "crown"}, "worse"),
        ({"methods": ["crown", "monte-carlo"]}, "no-worse"),
        ({"methods": ["crown", "monte-carlo"], "q": 0.01}, "no-worse"),
        ({"methods": "crown", "q": 0.01}, "inconclusive"),
    ],
)
def test_a_counterexample_refutes_only_the_worst_case(models, fields, outcome):
    asked = {"property": {"kind": "classes", "allowed": [1]}, "epsilon": 1, "samples": 5000, **fields}
    found = noisecert.compare(*models, [[2, 0.998]], **asked)
    assert found.new.results[0].counterexample
    assert found.outcome == outcome


def test_a_box_is_compared_in_the_worst_case(models, tmp_path):
    names = [f"(declare-const {name} Real)" for name in ("X_0", "X_1", "Y_0", "Y_1")]
    limits = ["(>= X_0 1)", "(<= X_0 2)", "(>= X_1 -0.001)", "(<= X_1 2)", "(>= Y_0 Y_1)"]
    (tmp_path / "box.vnnlib").write_text("\n".join(names + [f"(assert {limit})" for limit in limits]))
    found = noisecert.compare(*models, noisecert.load_inputs(tmp_path / "box.vnnlib"), samples=500)
    assert (found.outcome, found.questions[0].q) == ("worse", 0)
    assert "unsafe (by a counterexample" in found.to_html()


def test_only_the_whole_noise_decides_in_a_breakdown(models, comparison):
    found = noisecert.compare(*models, X, labels=LABELS, breakdown="features", **QUESTION)
    assert lists(found) == lists(comparison)
    assert [report.rankings[0].weakest for report in (found.old, found.new)] == [["0"], ["1"]]


def test_a_model_whose_scores_always_tie_does_not_pass(models):
    found = noisecert.compare(models[0], dense([(np.zeros((2, 2)), [0, 0])]), X[:2], **QUESTION)
    assert (found.outcome, found.undecided) == ("inconclusive", [0, 1])


def test_a_regressor_s_values_are_measured_against_the_tolerance():
    old, new = (dense([([[slope]], [0])]) for slope in (1, 3))
    tolerance = {"kind": "tolerance", "absolute": 1.5, "relative": 0.5}
    found = noisecert.compare(old, new, [[0.1], [0.9], [1.1], [9]], property=tolerance, **QUESTION)
    assert (found.worse, found.different) == ([0], [2, 3])
    assert "differ by more than the tolerance for 2 of 4 inputs" in found.finding
    assert found.to_pandas().new_value.tolist() == pytest.approx([0.3, 2.7, 3.3, 27])


def test_several_labels_differ_by_their_side_of_the_threshold():
    old, new = (dense([(np.eye(2), [0, shift])]) for shift in (0, 2))
    found = noisecert.compare(old, new, [[9, -1], [5, 4]], property={"kind": "labels", "threshold": 0}, **QUESTION)
    assert found.different == [0]


def test_classes_are_matched_by_each_model_s_own_labels():
    old, new = tabular.labelled(["cat", "dog"]), tabular.labelled(["dog", "cat"])
    found = noisecert.compare(old, new, [[2, 0]], labels=["dog"], **QUESTION)
    assert (found.worse, found.different, found.pairs[0].new.prediction) == ([0], [0], "cat")
    with pytest.raises(InvalidRequestError, match="stands for another class in each model"):
        noisecert.compare(old, new, [[2, 0]], labels=[1], **QUESTION)


def test_each_model_gets_the_columns_in_its_own_order():
    table = pd.DataFrame(X, columns=["a", "b"])
    found = noisecert.compare(FORWARDS, BACKWARDS, table, noise={"scale": {"a": 1}}, **QUESTION)
    assert lists(found) == ([], [], [], [])
    assert found.new.verdict.unsafe == 2


@pytest.mark.parametrize(
    ("old", "new", "fields", "message"),
    [
        (OLD, tabular.weather(), {}, r"different inputs: the old one takes shape \[2\], and the new one \[3\]"),
        (FORWARDS, named(NEW, '["a", "c"]'), {}, "only the old one has b, and only the new one has c"),
        (OLD, dense([(np.eye(3, 2), np.zeros(3))]), {}, "gives 2 numbers for each input, and the new one 3"),
        (tabular.labelled(["a", "b"]), tabular.labelled(["a", "c"]), {}, "different labels: only the old one has b"),
        (
            tabular.labelled(["a", "b"]),
            tabular.labelled(["b", "a"]),
            {"property": {"kind": "classes", "allowed": [0]}},
            "labels in different orders",
        ),
        (FORWARDS, BACKWARDS, {"inputs": X}, "so the inputs must name their columns"),
        (FORWARDS, BACKWARDS, {"noise": {"scale": [1, 0]}}, "give the noise's scale by column name"),
        (OLD, BACKWARDS, {"noise": {"scale": [1, 0]}}, "give the noise's scale by column name"),
        (
            OLD,
            graph("(float[N,2] x) => (float[N,2] y)", "y = Round(x)"),
            {"methods": "sharp"},
            "the new model: every method would be skipped",
        ),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_models_that_cannot_be_asked_alike_are_refused_before_any_work(old, new, fields, message):
    work = []
    arguments = {"inputs": pd.DataFrame(X, columns=["a", "b"]), **QUESTION, **fields}
    with pytest.raises(InvalidRequestError, match=message):
        noisecert.compare(old, new, fraction_done=work.append, **arguments)
    assert work == []


@pytest.mark.parametrize("kind", ["dynamic", "QDQ", "QOperator"])
def test_a_float_model_against_its_int8_copy(kind, digits, tmp_path):
    x = digits[0][:6].astype(np.float32)
    copy = tmp_path / "int8.onnx"
    if kind == "dynamic":
        quantization.quantize_dynamic(onnx.load(DIGITS), copy)
    else:
        batches = iter([{onnx.load(DIGITS).graph.input[0].name: x}])
        reader = type("Reader", (), {"get_next": lambda self: next(batches, None)})()
        quantization.quantize_static(onnx.load(DIGITS), copy, reader, quantization.QuantFormat[kind])
    x[0] *= 100  # In one batch, this would coarsen a dynamic copy's steps for all the others.
    found = noisecert.compare(DIGITS, copy, x, epsilon=0.01, q=0.1, samples=100, methods="monte-carlo")
    alone = [str(run(copy.read_bytes(), row[None]).argmax()) for row in x]
    assert [pair.new.prediction for pair in found.pairs] == alone
    assert [pair.change for pair in found.pairs[1:]] == ["same"] * 5


def test_the_tables_show_the_names_that_the_inputs_give_to_classes(models, tmp_path):
    path = tmp_path / "pets.csv"
    path.write_text("a,b,label\n2,-2,dog\n")
    found = noisecert.compare(*models, noisecert.load_inputs(path, classes=["cat", "dog"]), **QUESTION)
    assert "misclassified as 0 (cat)" in found.to_html()
    assert "1 (dog)" in found.to_html()
    assert (found.pairs[0].label, found.pairs[0].new.prediction) == ("1", "0")
