"""A job is about the model's own labels and columns, and records the files that it was asked about."""

import csv
import json
from io import StringIO

import numpy as np
import pandas as pd
import pytest
from PIL import Image

import noisecert
from noisecert_cli.running import Asked
from tests.support.graphs import edited, graph, run
from tests.support.server import WAIT, problem
from tests.support.tabular import COLUMNS, SIGNS, labelled, readings, table, weather

QUICK = {"methods": ["ibp"], "epsilon": [0.01]}
RIGHT_RIGHT_WRONG = ["certified", "certified", "misclassified"]
NEW_FIELDS = ("outputs", "features", "scaler", "names", "columns")


def apart(content, mark):
    """Other bytes, and so another id, for the same model."""
    return edited(content, lambda model: setattr(model, "doc_string", mark))


def upload(http, kind, name, content):
    return http.post(f"/{kind}s", files={"file": (name, content)}).raise_for_status().json()


def ask(http, **request):
    return http.post("/certify", json=QUICK | request, headers=WAIT)


def ask_with_files(http, model, inputs, **request):
    form = {"request": json.dumps(QUICK | request)}
    return http.post("/certify", files={"model": model, "inputs": inputs}, data=form, headers=WAIT)


def column(job, name):
    return [row[name] for row in job.raise_for_status().json()["results"]]


def as_released(server, kind, stored):
    """Takes from a record what the release did not keep."""
    with server.redis() as redis:
        envelope = json.loads(redis.get(key := f"noisecert:{kind}:{stored['id']}"))
        for name in NEW_FIELDS:
            envelope["record"][kind].pop(name, None)
        redis.set(key, json.dumps(envelope))


@pytest.mark.parametrize("own", [[1, 2], [-1, 1], ["ok", "fault"]], ids=str)
def test_labels_are_matched_on_every_way_in(http, client, own):
    content, labels = labelled(own), [own[0], own[1], own[0]]
    text = table(["a", "b", "label"], [[*x, label] for x, label in zip(SIGNS, labels, strict=True)])
    model, dataset = upload(http, "model", "m.onnx", content), upload(http, "dataset", "t.csv", text)
    assert model["outputs"]["labels"] == [str(label) for label in own]
    jobs = [
        ask(http, model=model["id"], inputs=SIGNS, labels=labels),
        ask(http, model=model["id"], inputs={"dataset": dataset["id"]}),
        ask_with_files(http, content, text),
    ]
    assert [column(job, "status") for job in jobs] == [RIGHT_RIGHT_WRONG] * 3
    for report in (
        client.certify(content, SIGNS, labels=np.array(labels), **QUICK),
        client.certify(content, client.upload_inputs(SIGNS, labels=labels), **QUICK),
    ):
        assert [row.status for row in report.results] == RIGHT_RIGHT_WRONG
    last = list(csv.DictReader(StringIO(client.csv(report.job).decode("utf-8-sig"))))[-1]
    assert (last["label"], last["prediction"], last["prediction_name"]) == ("0", "1", str(own[1]))
    assert "not one of the model's labels" in problem(ask(http, model=model["id"], inputs=SIGNS, labels=[7] * 3), 422)


def test_columns_are_matched_on_every_way_in(http, client):
    content, x = weather(COLUMNS), readings(8)
    text, frame = table(COLUMNS[::-1], x[:, ::-1]), pd.DataFrame(x[:, ::-1], columns=COLUMNS[::-1])
    model, dataset = upload(http, "model", "m.onnx", content), upload(http, "dataset", "t.csv", text)
    expected, asked = run(content, x).argmax(1).tolist(), {"model": model["id"], "inputs": {"dataset": dataset["id"]}}
    assert column(ask(http, **asked), "prediction") == expected
    assert column(ask_with_files(http, content, text), "prediction") == expected
    assert column(http.post("/bounds", json=asked | {"epsilon": 0.01}, headers=WAIT), "prediction") == expected
    assert [pair[0] for pair in http.post("/preview", json=asked | {"epsilon": 1}).json()["values"]] == x[0].tolist()
    for inputs in (frame.assign(site="north"), client.upload_inputs(frame)):
        assert [row.prediction for row in client.certify(content, inputs, **QUICK).results] == expected


def test_a_regressor_is_accepted_and_gets_no_answer_about_classes(http):
    model = upload(http, "model", "r.onnx", regressor("new"))
    assert (model["outputs"]["kind"], model["outputs"]["count"]) == ("values", 1)
    for route in ("/certify", "/bounds"):
        asked = {"model": model["id"], "inputs": SIGNS, "epsilon": 0.1}
        assert "is a regressor" in problem(http.post(route, json=asked), 422)


def test_a_table_with_targets_is_uploaded_before_its_regressor(http, client):
    text = table(["a", "b", "y"], [[*x, 80.5] for x in SIGNS])
    inputs = {"dataset": upload(http, "dataset", "targets.csv", text)["id"]}
    report = client.certify(regressor("targets"), inputs, property={"kind": "tolerance", "absolute": 1}, **QUICK)
    assert [row.value for row in report.results] == [[79], [81], [82]]


def test_a_model_without_a_recorded_head_is_read_again_when_it_is_uploaded(server, http):
    model = upload(http, "model", "r.onnx", content := regressor("headless"))
    with server.redis() as redis:
        envelope = json.loads(redis.get(key := f"noisecert:model:{model['id']}"))
        envelope["record"]["model"]["outputs"] = {"kind": "single", "threshold": 0}
        redis.set(key, json.dumps(envelope))
    assert upload(http, "model", "r.onnx", content) == model


def regressor(mark):
    body = "y = ai.onnx.ml.LinearRegressor<coefficients=[1.0,2.0], intercepts=[80.0]>(x)"
    return apart(graph("(float[N,2] x) => (float[N,1] y)", body), mark)


def test_each_copy_of_a_model_is_signed_off_under_its_own_name(http, client, tmp_path):
    content, names = apart(labelled([0, 1]), "copies"), ["digits.onnx", "production_v2.onnx"]
    first = upload(http, "model", names[0], content)
    before = ask(http, model=first["id"], inputs=SIGNS).json()
    second = upload(http, "model", names[1], content)
    assert (second["id"], second["name"], second["names"]) == (first["id"], names[1], names)
    assert http.get(f"/jobs/{before['id']}").json()["subject"]["model_name"] == names[0]
    for name, other in (names, names[::-1]):
        job = ask_with_files(http, (name, content), table("ab", SIGNS)).json()
        report = http.get(f"/jobs/{job['id']}/report").text
        assert (job["subject"]["model_name"], name in report, other in report) == (name, True, False)
        (tmp_path / name).write_bytes(content)
        assert client.certify(tmp_path / name, SIGNS, **QUICK).subject.model_name == name
    assert client.certify(first["id"], SIGNS, **QUICK).subject.model_name == " or ".join(names)
    assert client.certify(first["id"], SIGNS, model_name="v3", **QUICK).subject.model_name == "v3"


def test_each_copy_of_a_dataset_is_recorded_under_its_own_name(http):
    text, model = table("ab", [[0.125, 7]]), upload(http, "model", "m.onnx", labelled([0, 1]))["id"]
    first, second = (upload(http, "dataset", name, text) for name in ("may.csv", "june.csv"))
    assert (second["id"], second["name"], second["created_at"]) == (first["id"], "june.csv", first["created_at"])
    for named, expected in (({}, "may.csv or june.csv"), ({"inputs_name": "june.csv"}, "june.csv")):
        job = ask(http, model=model, inputs={"dataset": first["id"]}, **named).json()
        assert job["subject"]["input_files"] == [expected]


def test_tables_that_differ_only_in_names_are_different_datasets(http):
    columns, row = [f"pixel_{n}" for n in range(20)], [0.5] * 20
    texts = [table(["id", *names], [[name, *row]]) for names, name in ((columns, "a"), (columns, "b"))]
    texts.append(table(["id", *columns[:18], columns[19], columns[18]], [["a", *row]]))
    assert len({upload(http, "dataset", "t.csv", text)["id"] for text in texts}) == 3


def test_every_row_has_its_name_and_the_job_stays_small(server, client):
    names = [f"prüfung {n}" for n in range(1200)]
    text = table(["id", "a", "b"], [[name, n + 1, 0] for n, name in enumerate(names)])
    part = {"dataset": upload(server.http, "dataset", "many.csv", text)["id"], "start": 50, "count": 1100}
    report = client.certify(labelled([0, 1]), part, **QUICK)
    assert [row.name for row in report.results] == names[50:1150]
    assert (report.subject.first_input, report.subject.inputs_available) == (50, 1200)
    with server.redis() as redis:
        assert all(redis.strlen(f"noisecert:{kind}:{report.job}") < 8000 for kind in ("job", "work"))


@pytest.mark.parametrize("given", ["folder", "images", "table"])
def test_the_command_and_the_client_record_what_the_library_does(server, client, given, tmp_path):
    (model := tmp_path / "net.onnx").write_bytes(labelled([1, 2]))
    paths = [tmp_path / "photos" / label / f"{n}.png" for label in "12" for n in range(2)]
    for value, path in enumerate(paths):
        path.parent.mkdir(exist_ok=True, parents=True)
        Image.new("L", (2, 1), 80 * value).save(path)
    (tmp_path / "t.csv").write_bytes(table(["id", "x1", "x0", "label"], [[n, n, 0, 2] for n in "1234"]))
    inputs = {"folder": [tmp_path / "photos"], "images": paths, "table": [tmp_path / "t.csv"]}[given]
    asked = Asked(model, None, {}, inputs, {"subtract": 0.5}, 3, QUICK)
    here, there = asked.here("cpu").report, asked.on_server(server.url).report
    sent = client.certify(model, noisecert.load_inputs(inputs, subtract=0.5).first(3), **QUICK)
    assert here.subject == there.subject == sent.subject
    assert (here.subject.inputs_available, len(here.subject.warnings)) == (4, given == "table")
    rows = [[(row.name, row.label, row.status) for row in report.results] for report in (here, there, sent)]
    assert rows[0] == rows[1] == rows[2]
    assert all(name for name, _, _ in rows[0])


def test_a_model_that_the_release_read_is_read_again_for_its_next_job(server, http):
    model = upload(http, "model", "old.onnx", apart(labelled([1, 2]), "released"))
    as_released(server, "model", model)
    assert http.get(f"/models/{model['id']}").json()["outputs"] is None
    job = ask(http, model=model["id"], inputs=SIGNS, labels=[1, 2, 1])
    assert (column(job, "status"), job.json()["subject"]["model_name"]) == (RIGHT_RIGHT_WRONG, "old.onnx")
    assert http.get(f"/models/{model['id']}").json() == model | {"names": []}


def test_a_regressor_that_the_release_accepted_is_read_again_as_one(server, http):
    content = regressor("released")
    model = http.post("/models", files={"file": content}, data={"options": '{"threshold": 80}'}).json()
    as_released(server, "model", model)
    with server.redis() as redis:
        envelope = json.loads(redis.get(key := f"noisecert:model:{model['id']}"))
        envelope["record"]["model"] |= {"options": {}, "id": (old := "0" * 32)}
        redis.set(key.replace(model["id"], old), json.dumps(envelope))
    for _ in range(2):
        assert "is a regressor" in problem(ask(http, model=old, inputs=SIGNS), 422)
    assert http.get(f"/models/{old}").json()["outputs"]["kind"] == "values"
    assert http.get(f"/models/{old}/file").content == content


def test_a_table_that_the_release_stored_is_a_warning_until_it_is_uploaded_again(server, http):
    content, x = weather(COLUMNS), readings(3, seed=1)
    text = table(COLUMNS[::-1], x[:, ::-1])
    model, dataset = upload(http, "model", "m.onnx", content), upload(http, "dataset", "t.csv", text)
    as_released(server, "dataset", dataset)
    asked = {"model": model["id"], "inputs": {"dataset": dataset["id"]}}
    assert "Upload the table again" in ask(http, **asked).json()["subject"]["warnings"][0]
    assert upload(http, "dataset", "t.csv", text)["id"] == dataset["id"]
    job = ask(http, **asked)
    assert (column(job, "prediction"), job.json()["subject"]["warnings"]) == (run(content, x).argmax(1).tolist(), [])


def test_a_model_that_an_earlier_reader_could_only_sample_is_bounded_when_it_is_uploaded_again(server, http):
    content = graph("(float[N,2] x) => (float[N,2] y)", "t = Tanh(x); y = Mul(t, x)")
    model = upload(http, "model", "gated.onnx", content)
    assert ("sharp" in model["newer_methods"] + model["methods"], "far-tail" in model["newer_methods"]) == (True, False)
    with server.redis() as redis:
        envelope = json.loads(redis.get(key := f"noisecert:model:{model['id']}"))
        envelope["record"]["model"] |= {"obstacles": "Mul 'y'", "methods": ["monte-carlo"]}
        del envelope["record"]["model"]["reader_version"]
        redis.set(key, json.dumps(envelope))
    assert upload(http, "model", "gated.onnx", content) == model
