import re

import numpy as np
from playwright.sync_api import expect

from tests.support import graphs
from tests.support.server import SMALL, WAIT
from tests.support.small_jobs import finished_job, job_of_pumps

SMALLEST_TEXT = """() => Math.min(...[...document.querySelectorAll("#view :is(td, th, small)")]
    .map((node) => parseFloat(getComputedStyle(node).fontSize)))"""


def row_of(page, job):
    return page.locator(f"tr:has([href='#/jobs/{job['id']}'])")


def test_the_verdict_comes_first_and_then_the_weakest_of_the_whole_job(page, server, look):
    job = job_of_pumps(server, 1005)
    page.goto(f"{server.url}/#/jobs/{job['id']}")
    sections = page.locator("#view section")
    expect(sections.nth(0).locator(".finding")).to_have_text(job["finding"])
    first = sections.nth(1).locator("li").first
    expect(first.locator("h3")).to_have_text("<i>pump 1004 (input 1004)")
    expect(first).to_contain_text("certified at ε = 0.500")
    name, clean, noisy = first.locator("tr").nth(1).locator("td").all_text_contents()
    assert (name, clean) == ("flow", "1.001")
    assert 0 < abs(float(noisy) - 1.001) < 0.501
    page.get_by_text("Each input", exact=True).click()
    look(page, "weakest-values")
    assert page.evaluate(SMALLEST_TEXT) >= 14
    assert page.locator("#view .wide").last.evaluate("table => table.scrollWidth <= table.clientWidth")


def test_the_weakest_images_are_shown_clean_and_with_noise(page, server, digits, look):
    job = server.http.post("/certify", json={**SMALL, "inputs": digits[0][:6].tolist()}, headers=WAIT).json()
    page.goto(f"{server.url}/#/jobs/{job['id']}")
    weakest = min(job["results"], key=lambda row: row["epsilon"])["input"]
    expect(page.locator(".weakest h3").first).to_have_text(f"Input {weakest}")
    clean, noisy = (page.get_by_alt_text(f"Input {weakest}, {which}") for which in ("clean", "with noise"))
    assert clean.get_attribute("src") != noisy.get_attribute("src")
    expect(noisy).to_have_js_property("naturalWidth", 28)
    look(page, "weakest-pictures")


def test_the_list_tells_jobs_apart_keeps_current_and_removes_them(page, server, look):
    radius = finished_job(server, model_name="pump_v1.onnx", methods="sharp", q=0.02)
    rates = finished_job(server, methods="monte-carlo", samples=100, epsilon=[0.05, 9], target="runner-up")
    page.clock.install()
    page.goto(f"{server.url}/#/jobs")
    expect(page).to_have_title("Jobs · noisecert")
    for words in ("Certification of pump_v1.onnx", "Largest ε at Q = 0.02", "2 of 2 certified", "sharp (proof)"):
        expect(row_of(page, radius)).to_contain_text(words)
    for words in ("Failure rate at ε = 0.05, 9", "fails if", "the worst input failed at a rate of 0.", "at ε = 9"):
        expect(row_of(page, rates)).to_contain_text(words)
    expect(row_of(page, radius).get_by_text("Run again")).to_have_attribute("href", f"#/?job={radius['id']}")

    row_of(page, radius).get_by_role("button", name="Remove").click()
    running = server.http.get(server.running()).json()
    try:
        page.clock.fast_forward(5000)
        expect(row_of(page, running)).to_contain_text(re.compile(r"running [\d.]+% done"))
        look(page, "jobs-list")
    finally:
        server.http.post(f"/jobs/{running['id']}/cancel")
    expect(row_of(page, running)).to_contain_text("cancelled")
    expect(page.get_by_role("button", name="Keep")).to_be_focused()

    page.get_by_role("button", name="Yes, remove").click()
    expect(row_of(page, radius)).to_have_count(0)
    expect(page.locator(".jobs a:focus")).to_have_count(1)
    assert server.http.get(f"/jobs/{radius['id']}").status_code == 404


def test_a_job_keeps_its_models_name_and_says_when_it_is_deleted(page, server, look):
    content = graphs.dense([(19 * np.eye(2), np.zeros(2))])
    model = server.http.post("/models", files={"file": ("short-lived.onnx", content)}).json()["id"]
    asked = {"model": model, "inputs": [[1, 0]], "epsilon": 0.1}
    first, second = (server.http.post(path, json=asked, headers=WAIT).json() for path in ("/bounds", "/certify"))
    server.http.delete(f"/models/{model}").raise_for_status()
    page.clock.install()
    page.goto(f"{server.url}/#/jobs/{first['id']}")
    expect(page).to_have_title("Linear bounds of short-lived.onnx · noisecert")
    page.allow("404")
    server.http.delete(f"/jobs/{first['id']}")
    page.clock.fast_forward(6000)
    expect(page.locator("#view")).to_contain_text("This job has been deleted")
    look(page, "deleted")
    page.reload()
    page.get_by_role("link", name="See all jobs").click()

    row_of(page, second).get_by_role("link", name="Certification of short-lived.onnx").click()
    expect(page.locator(".weakest li")).to_be_visible()
    with page.expect_download():
        page.get_by_role("button", name="Download CSV").click()
    expect(page.get_by_role("button", name="Download CSV")).to_be_focused()
    page.get_by_role("button", name="Remove").click()
    page.get_by_role("button", name="Yes, remove").click()
    expect(page).to_have_title("Jobs · noisecert")
    assert server.http.get(f"/jobs/{second['id']}").status_code == 404
