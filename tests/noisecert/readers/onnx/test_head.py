"""What is taken as a model's scores, and how they decide."""

import numpy as np
import pytest

import noisecert
from tests.support.graphs import MLP_INPUTS, graph, mlp, radii, run


def test_argmin_is_argmax_of_the_negated_scores():
    assert radii(mlp("y = Neg(s)"), decision="argmin") == radii(mlp())


@pytest.mark.parametrize(
    ("tail", "threshold", "cut"),
    [("Identity", None, 0), ("Identity", 1, 1), ("Sigmoid", None, 0), ("Sigmoid", 0.9, np.log(9))],
)
def test_a_single_output_is_cut_at_its_threshold(tail, threshold, cut):
    content = graph("(float[N,1] x) => (float[N,1] y)", f"s = Mul(x, c); y = {tail}(s)", c=1.0)
    rows = noisecert.certify(noisecert.load(content, threshold=threshold), [[-1], [5]], methods="crown").results
    assert [row.prediction for row in rows] == [0, 1]
    assert [row.epsilon for row in rows] == pytest.approx([cut + 1, 5 - cut], rel=2e-3)


@pytest.mark.parametrize(
    "body",
    [
        "p = Sigmoid(x); y = Gather<axis=1>(p, one)",
        "p = Softmax(x); y = Gather<axis=1>(p, one)",
        "p = Sigmoid(x); y = ReduceMean<axes=[1]>(p)",
        "s = Gather<axis=1>(x, one); p = Sigmoid(s); y = Clip(p, low)",
    ],
)
def test_a_probability_that_cannot_be_stripped_needs_a_threshold(body):
    content = graph("(float[N,2] x) => (float[] y)", body, one=1, low=1e-7)
    with pytest.raises(noisecert.InvalidRequestError, match="set the option threshold"):
        noisecert.certify(content, [[0, 1]])
    assert noisecert.load(content, threshold=0.5).predict([[0, -1], [0, 1]]).tolist() == [0, 1]


def test_a_logit_that_is_usually_between_0_and_1_is_cut_at_0():
    content = graph("(float[N,1] x) => (float[] y)", "s = Mul(x, w); y = Add(s, c)", w=0.1, c=0.5)
    assert radii(content, [[0]]) == pytest.approx([5], rel=2e-3)


def statuses(content, x, **options):
    methods = ["crown", "i-proven", "monte-carlo"]
    return {row.status for row in noisecert.certify(noisecert.load(content, **options), x, methods=methods).results}


@pytest.mark.parametrize(
    ("head", "close", "apart"), [("Softmax", [0, 1e-8], [0, 1e-3]), ("Sigmoid", [25, 30], [5, 30])]
)
def test_a_gap_that_the_stripped_head_rounds_away_is_unknown(head, close, apart):
    content = graph("(float[N,2] x) => (float[N,2] y)", f"s = Mul(x, c); y = {head}(s)", c=1.0)
    assert (statuses(content, [close]), statuses(content, [apart])) == ({"unknown"}, {"certified"})


@pytest.mark.parametrize(("head", "tied"), [("Softmax", [0, -200, -300]), ("LogSoftmax", [70, 2e-6, 0])])
def test_lowest_scores_that_a_softmax_ties_are_unknown(head, tied):
    content = graph("(float[N,3] x) => (int64[?,?] y)", f"p = {head}(x); y = ArgMin<axis=1>(p)")
    assert run(content, [tied]).item() == 1
    assert (statuses(content, [tied]), statuses(content, [[0, -20, -300]])) == ({"unknown"}, {"certified"})


def test_a_gap_that_the_runtime_rounds_away_is_unknown():
    content = graph("(float[N,2] x) => (float[N,2] y)", "s = Add(x, c); y = Sub(s, c)", c=64.0)
    assert statuses(content, [[0, 3e-6]]) == {"unknown"}


def test_the_output_that_decides_sets_the_decision():
    tail = "p = Softmax(s); q = Identity(p); y = ArgMin<axis=1>(s)"
    assert radii(mlp(tail, output="float[?,?] q, int64[?,?] y")) == radii(mlp(), decision="argmin")


def test_a_threshold_that_could_mean_either_output_needs_the_option():
    content = graph("(float[N,1] x) => (float[N,1] s, float[N,1] p)", "s = Mul(x, c); p = Sigmoid(s)", c=1.0)
    with pytest.raises(noisecert.ModelRefusedError, match="set the option output"):
        noisecert.load(content, threshold=0.9)


def test_the_option_output_chooses_among_several():
    content = mlp("y = Neg(s)", output="float[] s, float[] y")
    with pytest.raises(noisecert.ModelRefusedError, match="set the option output to one of s, y"):
        noisecert.load(content)
    with pytest.raises(noisecert.ModelRefusedError, match="no output 'yy'"):
        noisecert.load(content, output="yy")
    assert radii(content, output="y") == radii(mlp(), decision="argmin") != radii(content, output="s")


@pytest.mark.parametrize(
    ("tail", "message"),
    [
        ("y = Softmax<axis=0>(s)", "not the axis of the classes"),
        ("y = ArgMax(s)", "not the axis of the classes"),
        ("y = Cast<to=7>(s)", "not a tensor of real scores"),
        ("t = Unsqueeze(s, last); c = Concat<axis=2>(t, t); y = Softmax<axis=1>(c)", "not the axis of the classes"),
    ],
)
def test_an_end_that_does_not_rank_the_classes_is_refused(tail, message):
    with pytest.raises(noisecert.ModelRefusedError, match=message):
        noisecert.load(mlp(tail, last=[2]))


@pytest.mark.parametrize(
    ("tail", "message"),
    [
        ("i = ArgMax<axis=1>(s); f = Cast<to=1>(i); y = Neg(f)", "may be a class and not a score"),
        ("t = Unsqueeze(s, last); y = Concat<axis=2>(t, t)", "one score for each class"),
    ],
)
def test_values_that_are_no_scores_get_no_answer_about_classes(tail, message):
    model = noisecert.load(mlp(tail, last=[2]))
    with pytest.raises(noisecert.InvalidRequestError, match=message):
        noisecert.certify(model, MLP_INPUTS)


@pytest.mark.parametrize("flatten", ["Flatten(c)", "Reshape(c, rows)"])
def test_scores_may_come_from_a_flattened_feature_map(flatten):
    body = f"c = Conv(x, k); f = {flatten}; y = Softmax(f)"
    content = graph("(float[N,1,4] x) => (float[] y)", body, k=(2, 1, 2), rows=[-1, 6])
    assert noisecert.load(content).predict(MLP_INPUTS).tolist() == run(content, MLP_INPUTS[:, None]).argmax(1).tolist()
    assert all(radii(content))


def test_an_output_that_is_not_chosen_may_be_random():
    policy = mlp("y = Multinomial(s)", output="float[] s, int32[] y")
    with pytest.raises(noisecert.ModelRefusedError, match="set the option output"):
        noisecert.load(policy)
    assert radii(policy, output="s") == radii(mlp())
