"""Labels and columns are matched to the model's own, and a report records what it is about."""

from itertools import permutations

import numpy as np
import pandas as pd
import pytest
from PIL import Image

import noisecert
from noisecert.readers.data import read_dataset
from noisecert.readers.files import File
from tests.support.graphs import graph, mlp, run
from tests.support.tabular import COLUMNS, MEAN, SIGNS, STD, labelled, readings, table, weather

LISTS = [[1, 2], [-1, 1], [2, 1], ["ok", "fault"], ["1", "2"]]


def certify(model, inputs, **fields):
    return noisecert.certify(model, inputs, methods="ibp", epsilon=0.01, **fields)


def from_table(columns, rows, **options):
    return read_dataset([File("test.csv", table(columns, rows))], noisecert.DatasetOptions(**options))


def signs(labels, **options):
    return from_table(["a", "b", "label"], [[*x, label] for x, label in zip(SIGNS, labels, strict=True)], **options)


def answers(report):
    return [(row.label, row.prediction, row.status) for row in report.results]


RIGHT_RIGHT_WRONG = [(0, 0, "certified"), (1, 1, "certified"), (0, 1, "misclassified")]


@pytest.mark.parametrize("own", LISTS, ids=str)
@pytest.mark.parametrize("way", ["list", "array", "series", "table", "npz"])
def test_labels_are_matched_to_the_models_own(own, way, tmp_path):
    content, labels = labelled(own), [own[0], own[1], own[0]]
    assert run(content, SIGNS).tolist() == [own[0], own[1], own[1]]
    if way == "table":
        report = certify(content, signs(labels))
    elif way == "npz":
        np.savez(tmp_path / "test.npz", x=SIGNS, y=labels)
        report = certify(content, noisecert.load_inputs(tmp_path / "test.npz"))
    else:
        report = certify(content, SIGNS, labels={"list": list, "array": np.array, "series": pd.Series}[way](labels))
    assert answers(report) == RIGHT_RIGHT_WRONG
    assert (report.subject.outputs.labels, report.subject.warnings) == ([str(label) for label in own], [])
    assert not any("sorted order" in note for note in report.notes if way == "table" and own[0] == "ok")


@pytest.mark.parametrize("own", LISTS, ids=str)
def test_folders_are_matched_to_the_models_labels(own, tmp_path):
    for label, name, value in ((own[0], "a", 0), (own[1], "b", 255), (own[0], "c", 255)):
        (tmp_path / str(label)).mkdir(exist_ok=True)
        Image.new("L", (2, 1), value).save(tmp_path / str(label) / f"{name}.png")
    rows = certify(labelled(own), noisecert.load_inputs(tmp_path, subtract=0.5)).results
    assert {row.name: row.status for row in rows} == {
        f"{own[0]}/a.png": "certified",
        f"{own[1]}/b.png": "certified",
        f"{own[0]}/c.png": "misclassified",
    }


def test_a_file_may_hold_only_some_labels_in_any_letter_case():
    report = certify(labelled(["ok", "fault"]), signs(["FAULT"] * 3))
    assert [row.status for row in report.results] == ["misclassified", "certified", "certified"]


@pytest.mark.parametrize(("own", "labels"), [([1, 2], [1, 0, 1]), ([-1, 1], [1, 0, 1]), (["a", "b"], ["a", "c", "b"])])
def test_a_label_that_the_model_lacks_is_refused(own, labels):
    message = f"input 1 has the label '{labels[1]}', which is not one of the model's labels \\({own[0]}, {own[1]}\\)"
    with pytest.raises(noisecert.InvalidRequestError, match=message):
        certify(labelled(own), SIGNS, labels=labels)
    with pytest.raises(noisecert.InvalidRequestError, match=message):
        certify(labelled(own), signs(labels))


def test_a_label_of_several_classes_is_refused():
    content = mlp("i = ArgMax<axis=1>(s); y = Gather(labels, i)", output="int64[] y", labels=[5, 5, 6])
    with pytest.raises(noisecert.InvalidRequestError, match="'5', which stands for several"):
        certify(content, np.ones((1, 4)), labels=[5])


def test_numbers_for_a_model_of_words_are_positions_with_a_warning():
    report = certify(labelled(["ok", "fault"]), SIGNS, labels=[0, 1, 0])
    assert answers(report) == RIGHT_RIGHT_WRONG
    assert ["ok = 0, fault = 1" in warning for warning in report.subject.warnings] == [True]


@pytest.mark.parametrize("classes", [["1", "2"], ["0", "1"], ["low", "high"]])
def test_the_option_classes_may_rename_the_models_labels(classes):
    data = signs([classes[0], classes[1], classes[0]], classes=classes)
    assert answers(certify(labelled([1, 2]), data)) == RIGHT_RIGHT_WRONG


def test_the_option_classes_may_not_reorder_them():
    with pytest.raises(noisecert.InvalidRequestError, match="lists 2, 1, but the model's own labels are 1, 2"):
        certify(labelled([1, 2]), signs([1, 2, 1], classes=["2", "1"]))


def test_a_model_without_labels_needs_class_numbers_or_the_option_classes():
    content = labelled([0, 1])
    with pytest.raises(noisecert.InvalidRequestError, match=r"has label -1.*input option classes"):
        certify(content, signs([-1, 1, -1]))
    with pytest.raises(noisecert.InvalidRequestError, match="'ok' is not a number"):
        certify(content, SIGNS, labels=["ok"] * 3)
    assert answers(certify(content, signs([-1, 1, -1], classes=["-1", "1"]))) == RIGHT_RIGHT_WRONG


def test_classes_that_were_numbered_by_sorting_are_a_warning():
    report = certify(labelled([0, 1]), signs(["a", "b", "a"]))
    assert answers(report) == RIGHT_RIGHT_WRONG
    assert report.subject.warnings == [note for note in report.notes if "sorted order" in note] != []


@pytest.mark.parametrize("order", list(permutations(range(3))))
def test_columns_are_matched_by_name(order):
    content, x = weather(COLUMNS), readings(12)
    model, names = noisecert.load(content), [COLUMNS[n].upper() for n in order]
    frame = pd.DataFrame(x[:, order], columns=names).assign(site="north", spare=1.0)
    expected = run(content, x).argmax(1).tolist()
    for inputs in (from_table([*names, "spare"], np.c_[x[:, order], x[:, 0]]), frame):
        report = certify(model, inputs)
        assert ([row.prediction for row in report.results], report.subject.warnings) == (expected, [])
        assert "Left out, since the model has no such columns" in " ".join(report.notes)
    assert model.predict(frame).tolist() == expected
    assert model.predict(frame[names].iloc[5]).tolist() == expected[5:6]


def test_a_list_of_scales_for_reordered_columns_is_a_warning():
    data = from_table(COLUMNS[::-1], readings(2)[:, ::-1])
    (warning,) = certify(weather(COLUMNS), data, noise={"scale": [1, 2, 3]}).subject.warnings
    assert "temp, humidity, pressure. The lists in the noise's scale" in warning


def test_columns_that_the_model_does_not_name_are_a_warning_or_an_error():
    content, x = weather(COLUMNS), readings(2)
    (warning,) = certify(content, from_table(["t", "humidity", "pressure"], x)).subject.warnings
    assert "no column called temp" in warning
    names = ["humidity", "t", "pressure"]
    with pytest.raises(noisecert.InvalidRequestError, match="the inputs lack temp"):
        certify(content, from_table(names, x[:, [1, 0, 2]]))
    listed = from_table(names, x[:, [1, 0, 2]], inputs=["t", "humidity", "pressure"])
    assert [row.prediction for row in certify(content, listed).results] == run(content, x).argmax(1).tolist()
    with pytest.raises(noisecert.InvalidRequestError, match="two columns are called 'temp'"):
        certify(content, from_table(["temp", "temp", "pressure"], x))


@pytest.mark.parametrize(
    ("header", "cause"),
    [
        ("pixel_1,pixel_0,pixel_2,pixel_3", "pixel_1 comes before pixel_0"),
        ("age,x2,x1,height", "x2 comes before x1"),
        ("pixel_0,pixel_1,pixel_2,pixel_3", None),
        ("ax1,ay1,ax2,ay2", None),
        ("1x1,1x2,2x1,2x2", None),
        ("pm25,pm10,no3,no2", None),
        ("lag_2,lag_1,x(t-2),x(t-1)", None),
    ],
)
def test_a_header_that_counts_out_of_order_is_a_warning(header, cause):
    columns, x = header.split(","), np.full((1, 4), 0.5)
    for inputs in (from_table(columns, x), pd.DataFrame(x, columns=columns)):
        assert [cause in each for each in certify(mlp(), inputs).subject.warnings] == [True] * bool(cause)
    assert certify(mlp(), from_table(columns, x, inputs=columns)).subject.warnings == []


@pytest.mark.parametrize("order", list(permutations(range(3)))[1:])
def test_columns_far_from_the_scaler_that_fit_in_another_order_are_a_warning(order):
    (warning,) = certify(weather(), from_table("abc", readings(12)[:, order])).subject.warnings
    assert "The columns may be out of order" in warning


def test_one_input_with_two_columns_exchanged_is_a_warning():
    (warning,) = certify(weather(), MEAN[[1, 0, 2]]).subject.warnings
    assert "column 0 is about 80, not 20; column 1 is about 20, not 80" in warning


@pytest.mark.parametrize("count", [1, 12])
@pytest.mark.parametrize("shift", [[0, 0, 0], [30, 0, 0], [0, -7, 0], [8, 8, 8]])
def test_readings_that_are_only_unusual_are_no_warning(count, shift):
    assert certify(weather(), readings(count) + shift * STD).subject.warnings == []


@pytest.mark.parametrize(
    ("tail", "width", "words"), [("Identity", 1, "two classes: above and below 0"), ("Sigmoid", 3, "own")]
)
def test_outputs_that_are_not_classes_are_a_warning(tail, width, words):
    (warning,) = certify(mlp(f"y = {tail}(s)", v=(16, width)), np.ones(4)).subject.warnings
    assert words in warning


def test_a_report_records_its_files_units_and_share(tmp_path):
    (tmp_path / "production_v2.onnx").write_bytes(weather())
    rows = [[f"s{n}", *(10 * x)] for n, x in enumerate(readings(15))]
    (tmp_path / "june.csv").write_bytes(table(["id", *COLUMNS], rows))
    data = noisecert.load_inputs(tmp_path / "june.csv", divide_by=10, subtract=1)
    report = certify(tmp_path / "production_v2.onnx", data.first(12).first(10))
    subject = report.subject
    assert (subject.model_name, subject.input_files, subject.input_file_count) == (
        "production_v2.onnx",
        ["june.csv"],
        1,
    )
    assert (subject.input_options.divide_by, subject.input_options.subtract) == (10, 1)
    assert (subject.first_input, subject.inputs_available) == (0, 15)
    assert [row.name for row in report.results] == [f"s{n}" for n in range(10)]


@pytest.mark.parametrize(("dtype", "white"), [(np.uint8, 255), (np.uint16, 65535)])
def test_images_record_their_default_divisor_and_their_names(dtype, white, tmp_path):
    paths = [tmp_path / f"{n}.png" for n in range(12)]
    for path in paths:
        Image.fromarray(np.full((2, 2), 9, dtype)).save(path)
    report = certify(mlp(), noisecert.load_inputs(paths))
    names = [path.name for path in paths]
    assert (report.subject.input_files, report.subject.input_file_count) == (names[:10], 12)
    assert (report.subject.input_options.divide_by, [row.name for row in report.results]) == (white, names)


def test_rows_take_their_names_from_a_column_of_files_or_an_index():
    data = from_table(["file", "a", "b", "label"], [["one.wav", 1, 2, 1], ["two.wav", 1, 2, 1]])
    frame = pd.DataFrame(SIGNS)
    found = [[row.name for row in certify(labelled([0, 1]), each).results] for each in (data, frame, frame[1:])]
    assert found == [["one.wav", "two.wav"], [None] * 3, ["1", "2"]]


def test_a_row_of_totals_among_named_rows_is_refused():
    with pytest.raises(noisecert.InvalidRequestError, match=r"line 4: its row name 'Total'.*row of totals"):
        from_table(["id", "a", "label"], [["s1", 1, 0], ["s2", 2, 1], ["Total", 3, 1]])


def test_unscaled_pixels_are_a_warning_and_stay_a_note():
    report = certify(mlp(), from_table("abcd", [[0, 255, 3, 4]]))
    assert report.subject.warnings == [note for note in report.notes if "not scaled" in note] != []


def test_rows_that_are_one_input_together_have_no_names():
    content = graph("(float[N,2,2] x) => (float[N,4] y)", "y = Flatten(x)")
    report = certify(content, from_table(["id", "a", "b"], [["r", 1, 2], ["s", 3, 4]]))
    assert ([row.name for row in report.results], report.subject.inputs_available) == ([None], 1)


@pytest.mark.parametrize(("labels", "options"), [(["b", "a", "a"], {}), ([1, -1, -1], {"classes": ["-1", "1"]})])
def test_training_numbers_words_and_listed_labels(labels, options, tmp_path):
    np.savez(tmp_path / "train.npz", x=SIGNS, y=labels)
    data = noisecert.load_inputs(tmp_path / "train.npz", **options)
    assert data.labels.tolist() == [1, 0, 0]
    settings = {"method": "standard", "hidden": [8], "epochs": 30, "learning_rate": 0.1}
    noisecert.train(data, **settings).save(tmp_path / "net.onnx")
    assert noisecert.load(tmp_path / "net.onnx").predict(SIGNS).tolist() == [1, 0, 0]
