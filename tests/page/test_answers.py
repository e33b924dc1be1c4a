import numpy as np
from playwright.sync_api import expect

from tests.support import graphs, tabular
from tests.support.server import WAIT


def show(page, server, **request):
    model = server.upload(graphs.dense([(np.eye(2), np.zeros(2))]))
    asked = {"model": model, "inputs": [[1, 0], [0.2, 0]], "samples": 3000, **request}
    job = server.http.post("/certify", json=asked, headers=WAIT).json()
    page.goto(f"{server.url}/#/jobs/{job['id']}")
    expect(page.locator(".finding")).to_have_text(job["finding"])
    return job


def test_nothing_that_fails_reads_as_safe(page, server, look):
    job = show(page, server, epsilon=0.3, q=0.01)
    expect(page.locator(".finding.unsafe")).to_contain_text("Not safe: 1 of 2 inputs")
    expect(page.locator("#view tbody tr").nth(1)).to_contain_text("1 refuted")
    expect(page.locator("#view")).not_to_contain_text("or monte-carlo")
    look(page, "unsafe")
    page.get_by_role("link", name="Jobs").click()
    expect(page.locator(f"tr:has([href$='{job['id']}']) .unsafe")).to_have_text("1 safe, 1 unsafe")

    worst = show(page, server, epsilon=10)["results"][3]
    cells = page.locator("#view tbody tr").nth(1).locator("td").all_text_contents()
    assert cells[4] == "1"
    assert 0 <= float(cells[5]) - worst["failures"] / 3000 < 1e-4
    assert 0 <= float(cells[6]) - worst["q"] < 1e-4
    expect(page.locator("#view .certified")).to_have_count(0)
    expect(page.locator("#view")).not_to_contain_text("Certified")
    look(page, "rates")


def test_a_result_has_the_users_names_its_warnings_and_a_ceiling_that_can_be_raised(page, server, look):
    table = tabular.table(["id", "pixel_1", "pixel_0"], [[f"<i>pump {n}", *x] for n, x in enumerate(tabular.SIGNS)])
    page.goto(server.url)
    for zone, name, content in (("model", "v2.onnx", tabular.labelled(["sound", "worn"])), ("inputs", "x.csv", table)):
        page.locator(f"#{zone} [type=file]").set_input_files({"name": name, "mimeType": "", "buffer": content})
    page.get_by_label("How many inputs").fill("2")
    page.get_by_text("Methods", exact=True).click()
    page.get_by_label("Answer by").select_option("sharp")
    page.get_by_label("max_epsilon").fill("0.25")
    page.get_by_role("button", name="Certify", exact=True).click()
    expect(page.locator(".finding")).to_contain_text("the weakest, input 0 (<i>pump 0), stands at least ±0.25.")
    expect(page.locator("#view [role=status]")).to_contain_text("it checked 2 inputs (the files hold 3)")
    expect(page.locator("#view .warnings")).to_contain_text("pixel_1")
    cells = page.locator("#view tbody tr").last.locator("td").all_text_contents()
    assert cells == ["1 (<i>pump 1)", "sharp (proof)", "certified", "at least 0.25", "0.01", "worn"]
    look(page, "named")
    with page.expect_popup() as popup:
        page.get_by_role("button", name="Open the report").click()
    expect(popup.value.locator(".warning")).to_contain_text("pixel_1")
    expect(popup.value.locator("body")).to_contain_text("Share certified against ε")
    expect(popup.value.locator("body")).not_to_contain_text("against Q")
    look(popup.value, "named-report")


def test_best_is_the_default_and_its_options_reach_the_request(page, server, look):
    page.goto(server.url)
    page.get_by_role("button", name="Use the example").click()
    page.get_by_label("How many inputs").fill("1")
    page.get_by_text("What counts as a failure").click()
    page.get_by_label("An input fails when").select_option("runner-up")
    page.get_by_text("Methods", exact=True).click()
    page.get_by_label("Time limit").fill("30")
    page.get_by_label("Proofs only").check()
    expect(page.locator("#certify .python")).to_contain_text('methods=["best"], proofs_only=True, max_seconds=30,')
    look(page, "options")
    page.get_by_role("button", name="Certify", exact=True).click()
    expect(page.locator("#view tbody tr").first).to_contain_text("best (1 proved)")
    expect(page.locator("#view tbody tr").last).to_contain_text("best via sharp (proof)")
    expect(page.locator("#view section").last).to_contain_text("at most Q. Other classes are NOT ruled out.")


def test_each_row_of_best_shows_its_own_grounds(page, server, look):
    show(page, server, methods="best", epsilon=0.3, q=0.01)
    expect(page.locator("#view tbody tr").nth(0)).to_contain_text("best (1 proved)")
    expect(page.locator("#view tbody tr").nth(1)).to_contain_text("(proof)certified")
    expect(page.locator("#view tbody tr").nth(2)).to_contain_text("best via monte-carlo (sampled)refuted")
    look(page, "best")
    show(page, server, methods="best", max_seconds=1e-9)
    expect(page.locator(".finding.undecided")).to_contain_text("max_seconds")
    expect(page.locator("#view tbody tr").last).to_contain_text("bestskipped")
    look(page, "no-time")


def test_a_law_that_has_a_parameter_can_be_asked_for(page, server, look):
    page.goto(server.url)
    page.get_by_role("button", name="Use the example").click()
    expect(page.get_by_label("df", exact=True)).to_be_hidden()
    page.get_by_label("Student's t)").check()
    page.get_by_label("df", exact=True).fill("3")
    page.get_by_label("df", exact=True).blur()
    expect(page.locator("#preview")).to_contain_text("3 degrees of freedom")
    look(page, "parameter")

    show(page, server, epsilon=1, q=0.01, noise={"relative": 0.02})
    expect(page.locator(".finding")).to_contain_text("uniform noise of ±2% of each reading")
    expect(page.locator("#view")).to_contain_text("The answers are about uniform noise of ±ε times 2% of each reading.")


def test_a_data_set_shows_its_mean_rates(page, server, look):
    job = show(page, server, scope="dataset", epsilon=[0.05, 1], q=0.01, labels=[0, 0])
    expect(page.locator(".finding.unsafe")).to_contain_text("a single input may fail far more often")
    cells = page.locator("#view tbody tr").last.locator("td").all_text_contents()
    assert (cells[:2], cells[-1]) == (["1", "error"], "refuted")
    assert 0 <= float(cells[4]) - job["overall"][-1]["upper"] < 1e-4
    look(page, "dataset")
    assert "Accuracy against noise" in server.http.get(f"/jobs/{job['id']}/report").text
    assert len(server.http.get(f"/jobs/{job['id']}/results?format=csv").text.splitlines()) == 5
    page.get_by_role("link", name="Jobs").click()
    expect(page.locator(f"tr:has([href$='{job['id']}']) td:has(.unsafe)")).to_have_text("mean rate refuted sampled")


def test_a_breakdown_is_ranked_apart_from_the_rows_of_the_whole_noise(page, server, look):
    show(page, server, breakdown="features", noise={"scale": [0.1, 1]}, epsilon=0.5, q=0.01, methods="monte-carlo")
    ranking = page.locator("section", has_text="Each feature as the only noisy one")
    assert ranking.locator("tbody tr").first.locator("td").all_text_contents()[:5] == ["1", "1", "1", "0", "1"]
    expect(ranking.locator("tbody tr").last).to_contain_text("none (no failure seen)")
    expect(page.locator("section", has_text="Each input under the whole noise").locator("tbody tr")).to_have_count(2)
    look(page, "breakdown")
