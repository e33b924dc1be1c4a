"""The certify form, from the noise on. What it would send is read from the curl command that it shows."""

import json
import re
import shlex

import numpy as np
from playwright.sync_api import expect

from tests.support import graphs, input_files, tabular
from tests.support.server import WAIT, eventually
from tests.support.small_jobs import LARGER_OF_TWO

WEATHER = tabular.table(tabular.COLUMNS, tabular.readings(3))
ERRORS = tabular.table(tabular.COLUMNS, np.random.default_rng(0).normal(size=(200, 3)).round(2))
BOX = b"""(declare-const X_0 Real) (declare-const X_1 Real) (declare-const Y_0 Real) (declare-const Y_1 Real)
(assert (>= X_0 0.8)) (assert (<= X_0 1)) (assert (>= X_1 0)) (assert (<= X_1 0.1)) (assert (<= Y_0 Y_1))"""


def stored(server, name, content):
    return server.http.post("/datasets", files={"file": (name, content)}).raise_for_status().json()["id"]


def start(page, server, model, name, inputs):
    page.goto(f"{server.url}/#/?model={server.upload(model)}&dataset={stored(server, name, inputs)}")


def choose(page, zone, name, content):
    page.locator(f"#{zone} [type=file]").set_input_files({"name": name, "mimeType": "", "buffer": content})


def box(page, label):
    return page.locator("#certify").get_by_role("textbox", name=label)


def enter(page, label, text):
    box(page, label).fill(text)
    box(page, label).press("Enter")


def unfold(page, *titles):
    for title in titles:
        page.locator("#certify summary").get_by_text(title, exact=True).click()


def error_at(page, name):
    return page.locator(f"#certify [data-field='{name}']:visible > .error")


def request_of(page):
    """Gives the form's request, once the server has planned it."""
    expect(page.locator("#estimate[aria-busy=false] .time-needed")).to_be_visible()
    return json.loads(shlex.split(page.locator("#certify .curl").text_content())[-1])


def certified(page, server):
    page.get_by_role("button", name="Certify", exact=True).click()
    page.wait_for_url(re.compile("#/jobs/"))
    return server.http.get(f"/jobs/{page.url.rpartition('/')[2]}", headers=WAIT).json()


def test_numbers_are_read_as_typed_or_refused_where_they_could_mean_two_things(page, server):
    cases = [
        ("readList", "1%, 0.7 %", {"percent": True}, [0.01, 0.007]),
        ("readList", "0,01", {}, [0.01]),
        ("readList", "0,1", {"canBeZero": False}, [0.1]),
        ("readList", "0,1", {"count": 2}, [0, 1]),
        ("readList", "[0, 1]", {"count": 2}, [0, 1]),
        ("readList", "−0,5; 1,5", {"count": 2}, [-0.5, 1.5]),
        ("readList", "0.1,1e-3,1/4", {}, [0.1, 0.001, 0.25]),
        ("readList", "1,5", {}, None),
        ("readList", "1,000", {}, None),
        ("readList", "0x10", {}, None),
        ("readNumber", "1,500", {}, None),
        ("readNumber", "1/0", {}, None),
        ("readWhole", "10,000", {}, 10_000),
        ("readShares", "2", {}, None),
        ("readShares", "200%", {}, 2),
        ("readMatrix", "[[1, 0.5], [0.5, 1]]", {}, [[1, 0.5], [0.5, 1]]),
        ("readMatrix", "1,0\n0,1", {}, [[1, 0], [0, 1]]),
        ("readMatrix", "\ta\tb\nb\t0,5\t1\na\t1\t0,5", {}, {"a": {"a": 1, "b": 0.5}, "b": {"a": 0.5, "b": 1}}),
        ("readRules", "2 y0 - 1 >= y1 + 0.5", 2, [[{"weights": [-2, 1], "at_most": -1.5}]]),
        ("readRules", "y0 y1 <= 1", 2, None),
        ("readRules", "y0 + <= 1", 2, None),
        ("readRules", "y2 <= 1", 2, None),
        ("readRules", "y0 < 1", 2, None),
    ]
    page.goto(server.url)
    read = page.evaluate(
        """async (cases) => {
            const readers = { ...await import("./static/typed.js"), ...await import("./static/certify/rules.js") };
            return cases.map(([name, text, options]) => {
                try { return readers[name](text, options) } catch (error) { return error.name === "Error" ? null : 0 }
            });
        }""",
        [list(case) for case in cases],
    )
    assert list(zip(cases, read, strict=True)) == [(case, case[-1]) for case in cases]


def test_an_error_stands_at_its_field_until_it_is_mended_and_enter_starts_nothing(page, server, look):
    jobs = []
    page.on("request", lambda sent: sent.url.endswith("/certify") and jobs.append(sent))
    start(page, server, LARGER_OF_TWO, "x.npy", input_files.npy(np.eye(2)))
    for wrong in ("0", "2"):
        enter(page, "probability Q", wrong)
        expect(error_at(page, "q")).to_contain_text("Q must be above 0")
    page.get_by_role("button", name="Certify", exact=True).click()
    expect(box(page, "probability Q")).to_be_focused()
    expect(box(page, "probability Q")).to_have_attribute("aria-invalid", "true")
    expect(box(page, "probability Q")).to_have_attribute("inputmode", "text")  # A keypad would lack % and the comma.
    look(page, "wrong-q")
    for text, meant in (("1%", 0.01), ("0,02", 0.02)):
        enter(page, "probability Q", text)
        assert request_of(page)["q"] == [meant]
        expect(error_at(page, "q")).to_be_empty()

    unfold(page, "Limits, rounding and dropout")
    enter(page, "Lowest and highest", "0,0.5")
    expect(error_at(page, "noise.clip")).to_contain_text("outside the limits")
    for text in ("0,1", "[0, 1]"):
        enter(page, "Lowest and highest", text)
        assert request_of(page)["noise"]["clip"] == [0, 1]
    enter(page, "for the preview only", "0.3")
    expect(page.locator("#preview")).to_contain_text("With noise of ε = 0.3, clipped at 0 and 1")

    choose(page, "inputs", "three.npy", input_files.npy(np.eye(3)))
    expect(page.locator("#inputs")).to_contain_text("The model takes inputs of shape [2]")
    expect(page.locator("#inputs")).to_have_class(re.compile("unfit"))
    look(page, "wrong-shape")
    choose(page, "inputs", "two.npy", input_files.npy(np.eye(2)))
    assert request_of(page)["inputs_name"] == "two.npy"
    expect(page.locator("#certify .error:visible")).to_have_count(0)
    assert jobs == []
    page.allow("422")


def test_the_estimate_warns_of_limits_in_other_units_and_says_what_would_be_skipped(page, server, look):
    model = graphs.dense(graphs.random_layers(np.random.default_rng(0), [64, 3]))
    start(page, server, model, "x.png", input_files.image(np.arange(0, 256, 4, dtype=np.uint8).reshape(8, 8)))
    unfold(page, "Limits, rounding and dropout", "Methods", "Sizes by feature or by reading")
    enter(page, "Lowest and highest", "0, 255")
    expect(page.locator("#estimate .warnings")).to_contain_text("limit of the noise is 255, but the inputs run from 0")
    page.get_by_label("(Gaussian)").check()
    unfold(page, "Errors that go together")
    typed = {"Shot noise": "1/400", "Rounding step": "1/255", "drops out": "0.2%", "takes its place": "0, 1"}
    for label, text in (typed | {"Blur": "1", "Shape of the image": "8x8"}).items():
        box(page, label).fill(text)
    box(page, "Shape of the image").blur()
    page.get_by_label("Answer by").select_option("sharp")
    assert request_of(page)["noise"] == {
        "distribution": "gaussian",
        "shot": 1 / 400,
        "blur": 1,
        "blur_shape": [8, 8],
        "clip": [0, 255],
        "quantize": 1 / 255,
        "dropout": {"rate": 0.002, "value": [0, 1]},
    }
    expect(page.locator("#estimate")).to_contain_text("Skipped in sharp")
    expect(box(page, "Factor ε")).to_have_value("1")
    look(page, "camera")
    unfold(page, "Limits, rounding and dropout")
    expect(page.locator("#size summary").last).to_contain_text("(clipped, rounded, with dropout)", use_inner_text=True)


def test_a_table_gets_sizes_by_column_a_matrix_recorded_errors_and_a_breakdown(page, server, look):
    start(page, server, tabular.weather(tabular.COLUMNS), "weather.csv", WEATHER)
    page.get_by_label("Student's t)").check()
    unfold(page, "Sizes by feature or by reading", "Errors that go together", "The weakest feature or channel")
    page.get_by_role("button", name="Give one for each column").first.click()
    box(page, "temp").fill("1,5")
    enter(page, "pressure", "2.5")
    expect(error_at(page, "noise.scale")).to_contain_text("could be one number or several")
    box(page, "temp").fill("0.5")
    box(page, "A share of the reading").fill("1%")
    box(page, "Correlation").fill("1 0.5 0\n0.5 1 0\n0 0 1")
    box(page, "Correlation").blur()
    page.get_by_label("Rank by weakness").select_option("features")
    asked = request_of(page)
    assert (asked["breakdown"], asked["noise"].pop("df") > 0) == ("features", True)
    assert asked["noise"] == {
        "distribution": "student-t",
        "scale": {"temp": 0.5, "pressure": 2.5},
        "relative": 0.01,
        "correlation": [[1, 0.5, 0], [0.5, 1, 0], [0, 0, 1]],
    }
    look(page, "by-column")

    page.reload()
    page.get_by_label("(measured)").check()
    expect(page.locator("#estimate")).to_contain_text("Choose the errors that you recorded")
    choose(page, "residuals", "errors.csv", ERRORS)
    page.get_by_label("on average over all the inputs").check()
    enter(page, "highest mean rate", "50%")
    expect(page.locator("#estimate")).to_contain_text("Each size takes 198 draws")
    look(page, "measured")
    job = certified(page, server)
    assert (job["overall"][0]["samples"], job["request"]["epsilon"], job["request"]["q"]) == (198, [1], [0.5])
    page.goto(f"{server.url}/#/?job={job['id']}")
    page.reload()
    assert request_of(page)["noise"]["residuals"] == {"dataset": job["request"]["noise"]["residuals"]["dataset"]}
    expect(page.locator("#kept")).to_be_hidden()


def test_each_model_starts_on_a_property_that_suits_it(page, server, look):
    signs = tabular.table(["a", "b"], tabular.SIGNS)
    failure = page.get_by_label("An input fails when")
    start(page, server, graphs.dense([(np.ones((1, 2)), np.zeros(1))]), "signs.csv", signs)
    expect(failure).to_have_value("tolerance")
    expect(page.locator("#estimate")).to_contain_text("Say how far an output may move")
    look(page, "regressor")
    enter(page, "share of its value", "5")
    expect(error_at(page, "property.relative")).to_contain_text("Write 5% with its sign")
    enter(page, "share of its value", "5%")
    enter(page, "may move by", "0.5")
    assert request_of(page)["property"] == {"kind": "tolerance", "absolute": 0.5, "relative": 0.05}

    start(page, server, tabular.labelled(["sound", "worn"]), "signs.csv", signs)
    expect(page.locator("#model")).to_contain_text("sound")
    failure.select_option("classes")
    page.get_by_role("checkbox", name="worn").check()
    assert request_of(page)["property"] == {"kind": "classes", "allowed": ["worn"]}
    look(page, "classes")
    failure.select_option("top-k")
    enter(page, re.compile("^k$"), "2")
    expect(error_at(page, "property.k")).to_contain_text("must be below 2")
    expect(failure.locator("option[value=linear]")).to_have_count(0)  # This model gives a label, and no numbers.

    start(page, server, LARGER_OF_TWO, "signs.csv", signs)
    failure.select_option("linear")
    box(page, "Unsafe outputs").fill("y0 >= 0.9\ny0 <= y1 and y1 <= 0.6")
    box(page, "Unsafe outputs").blur()
    assert request_of(page)["property"]["unsafe"] == [
        [{"weights": [-1, 0], "at_most": -0.9}],
        [{"weights": [1, -1], "at_most": 0}, {"weights": [0, 1], "at_most": 0.6}],
    ]
    look(page, "linear")
    page.allow("422")

    start(page, server, graphs.mlp("y = Sigmoid(s)"), "x.npy", input_files.npy(np.eye(4)))
    page.reload()
    assert request_of(page)["property"] == {"kind": "labels", "threshold": 0.5}


def test_a_vnnlib_file_brings_its_own_question_and_can_be_run_again(page, server, look):
    start(page, server, LARGER_OF_TWO, "box.vnnlib", BOX)
    expect(page.get_by_text("The VNN-LIB file says which outputs are unsafe")).to_be_visible()
    asked = request_of(page)
    look(page, "vnnlib")
    job = certified(page, server)
    assert (job["verdict"]["safe"], job["request"]["epsilon"], job["request"]["q"]) == (1, [1], None)
    page.goto(f"{server.url}/#/?job={job['id']}")
    page.reload()
    assert request_of(page) == asked


def test_run_again_sends_the_same_request_and_shows_what_has_no_control(page, server, look):
    noise = {"distribution": "gaussian", "scale": 1, "relative": {"temp": 0.007}, "quantize": 1 / 255}
    noise |= {"correlation": {"temp": {"pressure": 0.5}}, "clip": [{"temp": 0}, {"temp": 50}]}
    asked = {
        "model": server.upload(tabular.weather(tabular.COLUMNS)),
        "inputs": {"dataset": stored(server, "weather.csv", WEATHER), "start": 1},
        "noise": noise | {"dropout": {"rate": 0.001, "value": [0, 1]}},
        "property": {"kind": "linear", "unsafe": [[{"weights": [-1, 0.25, 0], "at_most": -30}]]},
        "methods": ["monte-carlo", "ibp"],
        "model_name": "by curl.onnx",
        **{"q": [0.1, 0.05], "epsilon": 0.5, "samples": 200, "max_epsilon": 3, "confidence": 0.9, "seed": 2**63 - 1},
    }
    first = server.http.post("/certify", json=asked, headers=WAIT).raise_for_status().json()
    page.goto(f"{server.url}/#/?job={first['id']}")
    kept = page.locator("#kept code")
    expect(kept).to_have_count(5)
    assert set(kept.all_text_contents()) == {"noise.correlation", "confidence", "seed", "max_epsilon", "inputs.start"}
    request_of(page)
    look(page, "again")
    second = certified(page, server)
    assert [second[name] for name in ("request", "dataset")] == [first["request"], first["dataset"]]
    assert second["subject"]["model_name"] == "by curl.onnx"

    page.go_back()
    page.get_by_role("button", name="Remove noise.correlation").click()
    unfold(page, "Errors that go together")
    expect(box(page, "Correlation")).to_be_visible()
    assert "correlation" not in request_of(page)["noise"]


def test_run_again_keeps_the_question_when_the_files_are_gone(page, server, look):
    content = graphs.dense([(np.eye(2), np.array([0, 0.125]))])
    asked = {"inputs": [[1, 0]], "model_name": "old.onnx", "property": {"kind": "classes", "allowed": [0]}}
    asked |= {"model": server.upload(content), "epsilon": 0.25, "methods": "ibp"}
    first = server.http.post("/certify", json=asked, headers=WAIT).raise_for_status().json()
    server.http.delete(f"/models/{asked['model']}").raise_for_status()
    start(page, server, LARGER_OF_TWO, "other.npy", input_files.npy(np.eye(2)))
    request_of(page)
    page.goto(f"{server.url}/#/?job={first['id']}")
    expect(page.locator("#model")).to_contain_text("model (old.onnx) is no longer stored")
    expect(page.locator("#inputs")).to_contain_text("came with its request")
    look(page, "again-gone")
    choose(page, "model", "new.onnx", content)
    choose(page, "inputs", "x.npy", input_files.npy(np.array([[1.0, 0]])))
    assert certified(page, server)["request"] == first["request"]

    page.goto(f"{server.url}/#/?job=unknown")
    expect(page.locator("#again")).to_contain_text("could not be filled in")
    page.allow("404")


def test_certify_waits_for_a_model_that_is_replaced_while_the_inputs_are_read(page, server):
    held = {}
    page.goto(f"{server.url}/#/?model={server.upload(graphs.mlp())}")
    expect(page.locator("#model .found")).to_contain_text("takes inputs")
    page.route(re.compile("/(models|datasets)$"), lambda route: held.update({route.request.url: route}))
    choose(page, "inputs", "x.npy", input_files.npy(np.eye(2)))
    page.get_by_role("button", name="Certify", exact=True).click()
    choose(page, "model", "second thoughts.onnx", LARGER_OF_TWO)
    eventually(lambda: page.evaluate("0") or len(held) == 2, 40)  # Routes are handled only during a call.
    held[f"{server.url}/datasets"].continue_()
    expect(page.locator("#inputs .found")).to_contain_text("has 2 inputs")
    with page.expect_request("**/certify") as sent:
        held[f"{server.url}/models"].continue_()
    assert sent.value.post_data_json["model_name"] == "second thoughts.onnx"
