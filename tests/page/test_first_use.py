"""What the page tells someone who has not read the manual."""

import numpy as np
from PIL import Image
from playwright.sync_api import expect

from tests.support import graphs, tabular, zones
from tests.support.server import WAIT
from tests.support.small_jobs import LARGER_OF_TWO, finished_job


def stored_table(server, columns, rows):
    files = {"file": ("rows.csv", tabular.table(columns, rows))}
    return server.http.post("/datasets", files=files).raise_for_status().json()["id"]


def test_images_without_normalisation_or_labels_are_remarked_on(page, server, tmp_path, look):
    Image.new("L", (2, 2), 128).save(tmp_path / "grey.png")
    page.goto(server.url)
    model = page.locator("#model")
    zones.choose(model, {"four.onnx": graphs.dense([(np.eye(4), np.zeros(4))])})
    zones.choose(page.locator("#inputs"), {"grey.png": (tmp_path / "grey.png").read_bytes()})
    expect(page.locator("#pairing")).to_contain_text("with no normalisation")
    look(page, "unnormalised")
    zones.open_options(model)
    model.get_by_role("combobox", name="Normalisation").select_option(label="by my own mean and std")
    model.get_by_role("textbox", name="Mean").fill("0.25")
    zones.press(model, "Apply")
    zones.says(model, "normalised by")
    expect(page.locator("#pairing p")).to_have_text(
        ["Without labels, a wrong class can be certified too. To give labels, use one folder for each class."]
    )


def test_a_target_column_is_named_before_the_question_is_complete(page, server):
    regressor = server.upload(graphs.dense([(np.ones((1, 2)), np.zeros(1))]))
    rows = stored_table(server, ["age", "bmi", "target"], [[59, 32.1, 151.5], [48, 21.6, 75.25]])
    page.goto(f"{server.url}/#/?model={regressor}&dataset={rows}")
    expect(page.locator("#pairing")).to_have_text("The model takes 2 of the 3 columns. It does not get target.")
    expect(page.locator("#certify option[value=channels]")).to_have_attribute("hidden", "")


def test_run_again_says_when_it_would_use_other_labels(page, server):
    inputs = {"dataset": stored_table(server, ["a", "b", "label"], [[1, 0, 0], [0, 1, 1]])}
    asked = {"model": server.upload(LARGER_OF_TWO), "inputs": inputs, "methods": "ibp"}
    for labels in ([1, 1], None):
        job = server.http.post("/certify", json=asked | {"labels": labels}, headers=WAIT).raise_for_status().json()
        page.goto(f"{server.url}/#/?job={job['id']}")
        expect(page.locator(f"#again a[href$='{job['id']}']")).to_be_visible()
        assert ("uses the data set's own" in page.locator("#again").inner_text()) == bool(labels)


def test_a_size_in_grey_levels_is_shown_as_it_was_typed(page, server):
    job = finished_job(server, epsilon=8 / 255, q=0.01)
    page.goto(f"{server.url}/#/jobs/{job['id']}")
    expect(page.locator("#view .question")).to_contain_text("8/255")
    expect(page.locator("#view")).not_to_contain_text("0.03137254")
    expect(page.locator("#view")).not_to_contain_text("succeeded")
    page.get_by_role("link", name="Run again").click()
    expect(page.locator("#certify").get_by_role("textbox", name="Size ε")).to_have_value("8/255")
