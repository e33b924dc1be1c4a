"""Tables with words and blanks give a server's jobs the rows that the library gives."""

import numpy as np
import pandas as pd
import pytest

import noisecert
from tests.support.graphs import dense
from tests.support.pipelines import INCOME, export, exported, loans
from tests.support.server import WAIT

TABLE = loans()[0][:3].assign(city=["Köln", "Rome", "NA"])
ASKED = {"methods": ["crown"], "noise": {"scale": {INCOME: 1, "2nd debt": 1}}}
REFUTED = ASKED | {"epsilon": 30, "property": {"kind": "top-k", "k": 1}}


def test_every_way_in_gives_the_librarys_rows(client, http, tmp_path):
    content = exported().content
    labelled = TABLE.assign(label=exported().run(TABLE))
    labelled.to_csv(path := tmp_path / "loans.csv", index=False)
    expected = noisecert.certify(content, TABLE, **ASKED)
    radii = [row.epsilon for row in expected.results]
    model = client.upload_model(content)
    for inputs in (TABLE, client.upload_inputs(TABLE), path, noisecert.load_inputs(path)):
        report = client.certify(model, inputs, **ASKED)
        assert [row.epsilon for row in report.results] == pytest.approx(radii, rel=1e-3)
        assert report.subject.caveats == expected.subject.caveats
    last = client.certify(model, {"dataset": client.upload_inputs(path).id, "start": 2}, **ASKED)
    assert [row.epsilon for row in last.results] == pytest.approx(radii[2:], rel=1e-3)
    cells = TABLE.astype(object).where(TABLE.notna(), None)
    for inputs in (cells.to_numpy().tolist(), cells.to_dict("records")):
        job = http.post("/certify", json={"model": model.id, "inputs": inputs, **ASKED}, headers=WAIT).json()
        assert [row["epsilon"] for row in job["results"]] == pytest.approx(radii, rel=1e-3)
        assert "No noise was put on the categories in city" in job["finding"]
    shown = http.post("/preview", json={"model": model.id, "inputs": inputs[1:], "epsilon": 1}).json()
    assert (shown["held"]["2"], shown["held"]["3"]) == ("(blank)", "Rome")
    bounds = http.post("/bounds", json={"model": model.id, "inputs": inputs[:1], "epsilon": 0.1}, headers=WAIT).json()
    assert "No noise was put on the categories in city" in " ".join(bounds["notes"])


def test_a_jobs_counterexample_and_report_have_the_words(client):
    report = client.certify(exported().content, TABLE[1:2], labels=exported().run(TABLE[1:2]), **REFUTED)
    assert report.results[0].counterexample.x[2:4] == [None, "Rome"]
    assert "<td>Rome<td>no noise" in client.html_report(report.job)


def test_a_counterexample_with_words_that_is_too_large_for_its_row(client, http):
    from sklearn.linear_model import LogisticRegression
    from sklearn.preprocessing import OneHotEncoder

    readings = pd.DataFrame(np.random.default_rng(0).normal(size=(300, 101)).astype(np.float32)).add_prefix("x")
    steps = [("a", "passthrough", list(readings)), ("b", OneHotEncoder(), ["city"])]
    own = export(steps, LogisticRegression(), readings.assign(city=loans()[0].city))
    table = own.table[:1]
    report = client.certify(own.content, table, labels=own.run(table), **REFUTED | {"noise": "uniform"})
    found = http.get(f"/jobs/{report.job}/results/0/counterexample").json()["x"]
    assert found[-1] == table.city[0]
    assert own.run(pd.DataFrame([found], columns=table.columns)) != own.run(table)


def test_tables_that_differ_only_in_words_are_kept_apart(client, tmp_path):
    ids = []
    for city in ("Oslo", "Rome", "Oslo", "Rome"):
        (path := tmp_path / "cities.csv").write_text(f"a,city,label\n1.25,{city},0\n")
        ids.append(client.upload_inputs(path).id)
    assert ids[0] == ids[2] != ids[1] == ids[3]


def test_a_blank_is_refused_with_its_line_once_a_model_cannot_take_it(client, tmp_path):
    (path := tmp_path / "holes.csv").write_text("a,b\n1,2\n\n3,\n")
    stored = client.upload_inputs(path)
    with pytest.raises(noisecert.InvalidRequestError, match=r"holes\.csv, line 4, column 'b': '' is a missing value"):
        client.submit(dense([(np.eye(2), [0, 0])]), stored)
