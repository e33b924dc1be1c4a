"""Pipelines that were exported from a data frame, against onnxruntime and against the pipelines themselves."""

import re

import numpy as np
import pandas as pd
import pytest

import noisecert
from noisecert import InvalidRequestError, ModelRefusedError
from tests.support.graphs import graph, run
from tests.support.input_files import npy, read
from tests.support.pipelines import INCOME, export, exported, loans

TABLE, LABELS = loans()
REAL = [INCOME, "2nd debt"]
NOISE = {"scale": dict.fromkeys(REAL, 1.0)}


def shaken(row, columns, epsilon, draws):
    """Copies of one row, with uniform noise on these columns. A blank stays one."""
    copies = TABLE.iloc[[row] * draws].reset_index(drop=True)
    moves = np.random.default_rng(row).uniform(-epsilon, epsilon, (draws, len(columns)))
    return copies.assign(**{name: copies[name] + moves[:, place] for place, name in enumerate(columns)})


@pytest.mark.parametrize("kind", ["linear", "network", "forest"])
def test_it_predicts_as_the_pipeline_does_however_the_table_comes(kind):
    own = exported(kind)
    model, expected = noisecert.load(own.content), own.run(TABLE).tolist()
    assert np.mean(own.pipeline.predict(TABLE) == expected) > 0.99  # In float32, a tree's threshold may meet a value.
    assert ("crown" in model.methods) == (kind != "forest")
    cells = TABLE.astype(object).where(TABLE.notna(), None)
    mixed = TABLE[TABLE.columns[::-1]].drop(columns="name")
    forms = [
        TABLE,
        mixed,
        mixed.convert_dtypes().astype({"city": "category"}),
        cells.to_numpy().tolist(),
        cells.to_dict("records"),
        read(mixed.to_csv(index=False)),
        read(TABLE.assign(label=LABELS).to_csv(sep=";", decimal=",", na_rep="n/a")),
    ]
    for form in forms:
        assert model.predict(form).tolist() == expected
    assert model.predict(TABLE.iloc[1]).tolist() == expected[1:2]


def test_labels_in_a_column_that_the_model_does_not_take_leave_the_words_in_place():
    table = TABLE[:4].drop(columns="name")
    table.insert(0, "class", wrong := 1 - exported().run(TABLE[:4]))
    report = noisecert.certify(exported().content, read(table.to_csv(index=False)), methods="crown")
    assert [(row.label, row.status) for row in report.results] == [(label, "misclassified") for label in wrong]


def test_a_regressor_gives_the_pipelines_values():
    own = exported("regressor")
    model = noisecert.load(own.content)
    np.testing.assert_allclose(model.values(TABLE).ravel(), own.pipeline.predict(TABLE), atol=1e-5)
    asked = {"property": {"kind": "tolerance", "absolute": 0.1}, "methods": "crown", "noise": NOISE}
    whole, blank = (row.epsilon for row in noisecert.certify(model, TABLE[:2], **asked).results)
    base = own.pipeline.predict(TABLE[:1])
    slopes = [abs(own.pipeline.predict(TABLE[:1].assign(**{name: TABLE[name] + 1})) - base)[0] for name in REAL]
    assert [whole, blank] == pytest.approx([0.1 / sum(slopes), 0.1 / slopes[1]], rel=0.01)


@pytest.mark.parametrize(("kind", "method"), [("linear", "sharp"), ("network", "branch"), ("forest", "monte-carlo")])
def test_radii_hold_when_the_file_is_sampled_afresh(kind, method):
    own = exported(kind)
    rows = noisecert.certify(own.content, TABLE[:3], q=0.05, methods=method, noise=NOISE).results
    assert [row.status for row in rows] == ["certified"] * 3
    assert not all(row.at_ceiling for row in rows)
    for row in rows:
        assert np.mean(own.run(shaken(row.input, REAL, row.epsilon, 4000)) != row.prediction) < 0.06
        if kind != "forest" and not row.at_ceiling:
            assert np.mean(own.run(shaken(row.input, REAL, 2 * row.epsilon, 4000)) != row.prediction) > 0.05


def test_whole_numbers_carry_noise_as_in_the_pipeline_and_the_finding_says_how():
    own = exported()
    report = noisecert.certify(own.content, TABLE[:1], methods="crown", noise={"scale": {"age": 1}})
    radius, clean = report.results[0].epsilon, own.pipeline.predict(TABLE[:1])[0]
    ends = TABLE.iloc[[0, 0]]
    assert set(own.pipeline.predict(ends.assign(age=ends.age + radius * np.array([-1, 1])))) == {clean}
    assert set(own.pipeline.predict(ends.assign(age=ends.age + radius * np.array([-1.02, 1.02])))) == {0, 1}
    assert "takes whole numbers in age, but the noisy values were not rounded" in report.finding
    rounded = {"scale": {"age": 1}, "quantize": {"age": 1}}
    assert "not rounded" not in noisecert.certify(own.content, TABLE[:1], epsilon=1, noise=rounded).finding


@pytest.mark.parametrize("kind", ["regressor", "forest"])
@pytest.mark.parametrize("scope", ["inputs", "dataset"])
def test_no_part_of_the_noise_touches_a_category_or_a_blank(kind, scope):
    """Every reading is dropped to 50, cut to 45 and rounded to 42, so each input has only one noisy form."""
    own, table = exported(kind), TABLE[:12]
    noise = {"dropout": {"rate": 1, "value": 50}, "clip": [-100, 45], "quantize": 7}
    table = table.assign(age=table.age.clip(upper=45), **{INCOME: table[INCOME].clip(upper=45)})
    table["2nd debt"] = np.float32(40)
    moved = table.assign(age=42, **{name: table[name] * 0 + 42 for name in REAL})
    asked = {}
    if kind == "regressor":
        changes = np.abs(own.run(moved) - own.run(table))
        asked["property"] = {"kind": "tolerance", "absolute": float(np.sort(changes)[5:7].mean())}
        fails = changes > asked["property"]["absolute"]
    else:
        fails = own.run(moved) != own.run(table)
    assert 0 < fails.sum() < len(table)
    asked |= {"scope": scope, "samples": 120} if scope == "dataset" else {"methods": "monte-carlo", "samples": 10}
    report = noisecert.certify(own.content, table, epsilon=1, noise=noise, **asked)
    if scope == "dataset":
        assert report.overall[0].failures == 10 * fails.sum()
    else:
        assert [row.failures for row in report.results] == (10 * fails).tolist()
    assert "No noise was put on the categories in city, grade, owner and job" in report.finding
    assert f"No noise was put on the blanks in {INCOME}, which 3 inputs have." in report.finding


@pytest.mark.parametrize(
    "noise",
    [
        {"relative": 0.1},
        {"distribution": "gaussian", "correlation": 0.5},
        {"distribution": "measured", "residuals": dict.fromkeys(["age", *REAL], np.linspace(-1, 1, 4000))},
    ],
    ids=["relative", "correlated", "measured"],
)
def test_a_blank_is_as_a_reading_without_noise_at_the_imputed_value(noise):
    own = exported()
    filled = TABLE[1:2].fillna({INCOME: TABLE[INCOME].mean()})
    still = dict(noise)
    if "residuals" in noise:
        still["residuals"] = noise["residuals"] | {INCOME: np.zeros(4000)}
    else:
        field = "relative" if "relative" in noise else "scale"
        still[field] = dict.fromkeys(["age", "2nd debt"], noise.get(field, 1))
    asked = {"q": 0.05, "methods": "monte-carlo" if "residuals" in noise else "i-proven"}
    blank, known = (
        noisecert.certify(own.content, table, noise=each, **asked).results[0]
        for table, each in ((TABLE[1:2], noise), (filled, still))
    )
    assert blank.status == "certified"
    assert blank.epsilon == pytest.approx(known.epsilon, rel=0.01)


@pytest.mark.parametrize(
    "noise",
    [
        {"scale": {"city": 1}},
        {"scale": [1] * 8},
        {"relative": {"grade": 0.1}},
        {"dropout": {"rate": {"owner": 0.1}}},
        {"quantize": {"grade": 2}},
        {"clip": [{"grade": 0}, 1000]},
        {"distribution": "gaussian", "correlation": {"age": {"grade": 0.5}}},
        {"distribution": "measured", "residuals": dict.fromkeys(["age", "grade", *REAL], [1.0] * 50)},
    ],
)
def test_noise_on_a_category_is_refused(noise):
    with pytest.raises(InvalidRequestError, match="is a category to this model, so it cannot carry noise"):
        noisecert.certify(exported().content, TABLE[:2], noise=noise)


def test_an_input_without_noise_is_not_certified():
    model, noise = noisecert.load(exported().content), {"scale": {INCOME: 1}}
    report = noisecert.certify(model, TABLE[:2], noise=noise, methods=["crown", "best"])
    assert [row.status for row in report.results] == ["certified", "certified", "unknown", "unknown"]
    assert "For 1 input that leaves no noise at all" in report.finding
    for table, scale in ((TABLE[1:2], {INCOME: 1}), (TABLE[:1], {"name": 1})):
        with pytest.raises(InvalidRequestError, match="it would change nothing"):
            noisecert.certify(model, table, noise={"scale": scale})


def test_a_breakdown_ranks_each_reading_by_the_inputs_that_have_it():
    model = noisecert.load(exported().content)
    asked = {"methods": "crown", "breakdown": "features"}
    report = noisecert.certify(model, TABLE[:2], **asked)
    rows = [(row.feature, row.status) for row in report.results if row.input == 1 and row.feature]
    assert rows == [("age", "certified"), (INCOME, "unknown"), ("2nd debt", "certified")]
    radii = {part.feature: part.radius for part in report.rankings[0].parts}
    assert radii[INCOME] == next(row.epsilon for row in report.results if row.feature == INCOME)


@pytest.mark.parametrize(
    ("column", "cell", "message"),
    [
        ("2nd debt", "", "line 3, column '2nd debt': '' is a missing value, and this column does not begin with an"),
        ("age", "old", "line 3, column 'age': 'old' is not a number"),
        (INCOME, "inf", f"line 3, column '{INCOME}': 'inf' is a missing value"),
        ("city", "", "line 3, column 'city': '' is a missing value"),
        ("job", "Cook", "line 3, column 'job': 'Cook' is not a category that the model takes; it has 'cook', 'pilot'"),
        ("grade", "4", "line 3, column 'grade': 4 is not a category that the model takes; it has 1, 2, 3"),
        ("grade", "1.5", "line 3, column 'grade': 1.5 is not a whole number"),
        ("owner", "2", "line 3, column 'owner': 2 is not a category"),
    ],
)
def test_a_cell_that_the_model_would_reject_is_named(column, cell, message):
    table = TABLE[:3].astype(object)
    table.loc[1, column] = cell
    with pytest.raises(InvalidRequestError, match=re.escape(f"file0, {message}")):
        noisecert.certify(exported().content, read(table.to_csv(index=False)))


def test_an_ordinal_encoder_rejects_what_the_pipeline_rejects():
    with pytest.raises(InvalidRequestError, match="input 0, column 'city': 'Rome' is not a category"):
        noisecert.certify(exported("network").content, TABLE[:1].assign(city="Rome"))


def test_counterexamples_and_reports_show_words_and_blanks_as_they_came():
    own, table = exported(), TABLE[1:2].assign(city="<Rome>")
    model = noisecert.load(own.content)
    asked = {"methods": ["crown", "monte-carlo"], "epsilon": 30, "property": {"kind": "top-k", "k": 1}, "noise": NOISE}
    report = noisecert.certify(model, table, labels=own.run(table), **asked)
    assert "a category that the model does not know ('<Rome>')" in report.subject.warnings[0]
    point = report.results[0].counterexample.x
    assert point[:4] == [None, table.age[1], None, "<Rome>"]
    assert model.predict([point]) == own.run(table.assign(**{"2nd debt": point[4]})) != own.run(table)
    assert type(report).model_validate_json(report.model_dump_json()).results[0].counterexample.x == point
    page = noisecert.html_report(report, model, table)
    assert "<td>&lt;Rome&gt;<td>no noise" in page
    assert "<td>(blank)<td>no noise" in page


def test_linear_bounds_enclose_the_scores_for_each_inputs_own_categories():
    model = noisecert.load(exported().content)
    bounds = noisecert.linear_bounds(model, TABLE[:4], epsilon=0.1, method="crown")
    assert not bounds.A_L[:, :, [0, 3, 5, 6, 7]].any()
    scores = np.einsum("icf,if->ic", bounds.A_L, bounds.inputs) + bounds.b_L
    np.testing.assert_allclose(scores[:, 1], exported().pipeline.decision_function(TABLE[:4]), atol=1e-3)


def test_two_pipelines_are_compared_on_one_table():
    found = noisecert.compare(exported().content, exported("forest").content, TABLE[:2], epsilon=1, q=0.1)
    assert len(found.pairs) == 2
    assert any("No noise was put on the categories in city" in warning for warning in found.warnings)


def test_columns_of_doubles_and_of_whole_numbers_need_no_column_transformer():
    from sklearn.impute import SimpleImputer
    from sklearn.linear_model import LogisticRegression
    from sklearn.preprocessing import StandardScaler

    for steps, table in (
        ((SimpleImputer(), StandardScaler()), TABLE[REAL].astype(float)),
        ((StandardScaler(),), TABLE[["age", "grade"]]),
    ):
        own = export(steps, LogisticRegression(), table)
        rows = noisecert.certify(own.content, table[:6], methods="crown").results
        assert [row.prediction for row in rows] == own.pipeline.predict(table[:6]).tolist()
        assert {row.status for row in rows} == {"certified"}


@pytest.mark.parametrize("kind", ["linear", "network", "forest"])
def test_a_file_that_lost_its_indicator_columns_is_refused(kind):
    from sklearn.base import clone
    from sklearn.impute import SimpleImputer

    table = TABLE[REAL].assign(**{INCOME: TABLE[INCOME].where(LABELS == 1)})
    own = export([("filled", SimpleImputer(add_indicator=True), REAL)], clone(exported(kind).pipeline[-1]), table)
    with pytest.raises(ModelRefusedError, match="an imputer with add_indicator"):
        noisecert.load(own.content)


def test_a_file_that_mixes_types_is_refused_with_the_way_out():
    from sklearn.linear_model import LogisticRegression
    from sklearn.preprocessing import OneHotEncoder, StandardScaler

    steps = [("real", StandardScaler(), REAL), ("city", OneHotEncoder(), ["city"])]
    own = export(steps, LogisticRegression(), TABLE.fillna({INCOME: 0}).astype({"2nd debt": float}))
    with pytest.raises(ModelRefusedError, match="convert them to float32"):
        noisecert.load(own.content)


def imputing(replaced):
    """Its class is 1 where the sum of the two features is positive. A blank counts as 5."""
    imputer = f"ai.onnx.ml.Imputer<imputed_value_floats=[5.0, 5.0], replaced_value_float={replaced}>"
    return graph("(float[N,2] x) => (float[N,2] y)", f"z = {imputer}(x); y = MatMul(z, w)", w=[[0.0, 1], [0, 1]])


@pytest.mark.parametrize(
    "inputs", [np.array([[np.nan, -2], [1, 2]]), [[None, -2], [1, 2]], ",-2\n1,2", npy([[np.nan, -2], [1, 2]])]
)
def test_blanks_in_one_matrix(inputs):
    inputs = read(inputs) if isinstance(inputs, str | bytes) else inputs
    rows = noisecert.certify(imputing("nan"), inputs, methods="crown").results
    assert [row.epsilon for row in rows] == pytest.approx([3, 1.5], rel=0.01)


def test_a_number_that_means_a_blank_stays_and_a_reading_that_lands_on_it_is_imputed():
    model = noisecert.load(content := imputing("-1.0"))
    assert "crown" not in model.methods
    x = np.array([[-1.0, -3], [-0.8, -3]])
    assert model.predict(x).tolist() == run(content, x).argmax(1).tolist() == [1, 0]
    noise = {"scale": [1, 0.001], "quantize": [1, 0]}
    blank, near = noisecert.certify(model, x, epsilon=0.25, noise=noise, samples=100).results
    assert (blank.failures, near.failures) == (0, 100)


def test_a_category_among_the_columns_of_one_matrix():
    body = (
        "z = ai.onnx.ml.Imputer<imputed_value_floats=[0.0, 7.0], replaced_value_float=nan>(x);"
        "r = Gather<axis=1>(z, first); c = Gather<axis=1>(z, second); i = Cast<to=7>(c);"
        "h = ai.onnx.ml.OneHotEncoder<cats_int64s=[3, 7], zeros=0>(i); f = Flatten(h);"
        "j = Concat<axis=1>(r, f); y = MatMul(j, w)"
    )
    content = graph("(float[N,2] x) => (float[N,2] y)", body, first=[0], second=[1], w=[[0.0, 1], [0, 2], [0, -4]])
    report = noisecert.certify(content, [[1, 3], [1, 7], [1, None], [0.5, 7]], methods="crown")
    assert [row.epsilon for row in report.results] == pytest.approx([3, 3, 3, 3.5], rel=0.01)
    assert [row.prediction for row in report.results] == [1, 0, 0, 0]
    with pytest.raises(ModelRefusedError, match="normalize would change column 1"):
        noisecert.load(content, normalize={"mean": 1})


def test_an_indicator_of_blanks_is_a_constant():
    body = "n = IsNaN(x); z = Where(n, five, x); m = Cast<to=1>(n); j = Concat<axis=1>(z, m); y = MatMul(j, w)"
    content = graph("(float[N,2] x) => (float[N,2] y)", body, five=5.0, w=[[0.0, 1], [0, 1], [0, 4], [0, 0]])
    rows = noisecert.certify(content, [[None, -2], [1, 2]], methods="crown").results
    assert [row.epsilon for row in rows] == pytest.approx([7, 1.5], rel=0.01)


def test_whole_numbers_that_the_file_computes_with_carry_no_noise():
    body = "h = Div(n, two); r = Cast<to=1>(h); j = Concat<axis=1>(r, x); y = MatMul(j, w)"
    content = graph("(int64[N,1] n, float[N,1] x) => (float[N,2] y)", body, two=2, w=[[0.0, 1], [0, 1]])
    report = noisecert.certify(content, [{"n": 7, "x": 1}], methods="crown")
    assert report.results[0].epsilon == pytest.approx(4, rel=0.01)
    assert "No noise was put on the categories in n" in report.finding


def test_blanks_and_categories_among_whole_numbers_with_imputers():
    from sklearn.impute import SimpleImputer
    from sklearn.linear_model import Ridge
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import OneHotEncoder, StandardScaler

    def filled(step):
        return make_pipeline(SimpleImputer(strategy="most_frequent"), step)

    steps = [("age", filled(StandardScaler()), ["age"]), ("grade", filled(OneHotEncoder()), ["grade"])]
    own = export([*steps, ("debt", "passthrough", ["2nd debt"])], Ridge())
    table = TABLE[:4].assign(age=[np.nan, 30.5, 70, np.nan], grade=[1, np.nan, 2, np.nan])
    np.testing.assert_allclose(noisecert.load(own.content).values(table)[:, 0], own.pipeline.predict(table), atol=1e-5)
    report = noisecert.certify(own.content, table, methods="crown", property={"kind": "tolerance", "absolute": 0.1})
    assert {row.status for row in report.results} == {"certified"}


def test_text_that_is_not_encoded_as_categories_is_refused():
    body = "r = Cast<to=1>(s); y = Concat<axis=1>(r, x)"
    with pytest.raises(ModelRefusedError, match="the column 's' holds text, which Cast 'r' takes"):
        noisecert.load(graph("(string[N,1] s, float[N,1] x) => (float[N,2] y)", body))


def test_words_that_look_like_numbers():
    body = (
        'c = ai.onnx.ml.LabelEncoder<keys_strings=["007", "1", "1.0", "x"], values_floats=[7.0, 1.0, 2.0, 3.0]>(s);'
        "y = Add(c, x)"
    )
    model = noisecert.load(graph("(string[N,1] s, float[N,1] x) => (float[N,1] y)", body))
    assert model.values(read("s,x\n007,0.5")).tolist() == [[7.5]]
    assert model.values(read("s,x\n1.0,0\n1,0\nx,0")).tolist() == [[2], [1], [3]]
    with pytest.raises(InvalidRequestError, match=re.escape("could be the category '1' or '1.0'")):
        model.values(read("s,x\n1.0,0"))


def with_categories(words):
    from sklearn.linear_model import Ridge
    from sklearn.preprocessing import OneHotEncoder

    table = TABLE[["2nd debt"]].assign(y=pd.Series(words * (len(TABLE) // len(words)), dtype=object))
    steps = [("a", "passthrough", ["2nd debt"]), ("b", OneHotEncoder(handle_unknown="ignore"), ["y"])]
    return export(steps, Ridge(), table)


@pytest.mark.parametrize(
    ("words", "taken_for"), [(["a", "", np.nan], "nan"), (["a", "b", None], "None"), (["a", "b", np.nan], None)]
)
def test_a_blank_is_the_pipelines_own_and_a_guess_is_told(words, taken_for):
    own = with_categories(words)
    model, table = noisecert.load(own.content), own.table[:3]
    np.testing.assert_allclose(model.values(table).ravel(), own.pipeline.predict(table), atol=1e-5)
    asked = {"property": {"kind": "tolerance", "absolute": 0.1}, "methods": "crown", "epsilon": 1}
    assert not noisecert.certify(model, table[:2], **asked).subject.warnings
    warnings = noisecert.certify(model, table, **asked).subject.warnings
    assert len(warnings) == bool(taken_for)
    assert all(f"1 blank was taken for the category {taken_for!r}" in each for each in warnings)
    kind = model.description.column_kinds[1]
    assert kind.cell(kind.words.index(kind.blank_word)) == taken_for


def test_a_column_that_was_taken_for_the_labels_is_named_as_the_cause():
    own = with_categories(["a", "b"])
    with pytest.raises(InvalidRequestError, match=r"lack y.*The labels are the column y"):
        noisecert.load(own.content).values(read(own.table[:3].to_csv(index=False)))


@pytest.mark.parametrize("option", [{"subtract": 1}, {"divide_by": 2}])
def test_scaling_a_whole_table_does_not_turn_one_category_into_another(option):
    own = with_categories(["1", "2"])
    with pytest.raises(InvalidRequestError, match="would change the column y"):
        noisecert.load(own.content).values(read("2nd debt,y,label\n5,2,0\n", **option))


def test_an_estimate_counts_lowering_again_for_each_inputs_categories():
    model = noisecert.load(exported().content)
    alike, varied = (noisecert.plan(model, table, methods="ibp") for table in (TABLE.iloc[[0] * 300], TABLE))
    assert varied.estimated_seconds > alike.estimated_seconds + 2
