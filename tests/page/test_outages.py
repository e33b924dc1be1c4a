import re

import pytest
from playwright.sync_api import expect

from tests.support.server import ENDLESS, eventually
from tests.support.small_jobs import finished_job

API = re.compile(r"/(jobs|health)")
UPLOAD = """async () => {
    const { call } = await import("./static/api.js");
    const body = new FormData();
    body.append("file", new File(["0.123456789,0.987654321\\n".repeat(80_000)], "slow.csv"));
    window.moves = 0;
    const ending = call("datasets", { method: "POST", body, onProgress: () => window.moves++ });
    ending.then(() => "answered", (error) => error.message).then((end) => (window.end = end));
}"""


@pytest.fixture
def endless(server):
    location = server.running(ENDLESS | {"samples": 10**8})
    yield location
    server.http.delete(location)


def pass_time_until(page, locator):
    eventually(lambda: page.clock.fast_forward(5000) or locator.is_visible(), 30)


def test_a_cancel_is_sent_once_the_server_is_back(page, server, endless, look):
    page.clock.install()
    page.goto(f"{server.url}/#{endless}")
    expect(page.locator("#view .left")).to_contain_text(re.compile(r"^(?!0\.0%)[\d.]+% done\. "))
    expect(page.locator("#view")).not_to_contain_text("0 of 1")
    page.allow("ERR_CONNECTION_REFUSED")
    page.route(API, lambda route: route.abort("connectionrefused"))
    page.get_by_role("button", name="Cancel").click()
    expect(page.locator("#view")).to_contain_text("The job is not cancelled yet")
    expect(page.get_by_role("button", name="Cancel")).to_be_focused()
    look(page, "cancel-waits")
    assert server.http.get(endless).json()["status"] == "running"
    page.unroute(API)
    page.clock.fast_forward(3000)
    expect(page.locator("#view [role=status]")).to_contain_text("cancelled")
    expect(page.locator(".troubles")).to_have_text("")
    expect(page.locator("#view h1")).to_be_focused()


def test_the_list_says_that_a_paused_server_does_not_answer_and_recovers(page, server, look):
    finished_job(server)
    page.clock.install()
    page.goto(f"{server.url}/#/jobs")
    expect(page.locator(".jobs")).to_be_visible()
    is_paused = True
    page.route(API, lambda route: is_paused or route.continue_())
    pass_time_until(page, page.get_by_text("The server does not answer. This list may be out of date."))
    look(page, "jobs-outage")
    finished_job(server, model_name="meanwhile.onnx")
    is_paused = False
    pass_time_until(page, page.get_by_text("Certification of meanwhile.onnx"))
    expect(page.locator(".troubles")).to_have_text("")


def test_a_job_says_that_a_paused_server_does_not_answer_and_recovers(page, server, endless):
    page.clock.install()
    page.goto(f"{server.url}/#{endless}")
    expect(page.get_by_role("button", name="Cancel")).to_be_visible()
    is_paused = True
    page.route(API, lambda route: is_paused or route.continue_())
    pass_time_until(page, page.get_by_text("The server does not answer."))
    server.http.post(f"{endless}/cancel")
    is_paused = False
    pass_time_until(page, page.locator("#view .cancelled"))


def test_an_upload_that_moves_does_not_time_out(page, server):
    page.clock.install()
    page.goto(f"{server.url}/#/jobs")
    page.route("**/health/live", lambda route: None)  # A full uplink would hold this back too.
    network = page.context.new_cdp_session(page)
    network.send("Network.enable")
    conditions = {"offline": False, "latency": 0, "downloadThroughput": -1, "uploadThroughput": 100_000}
    network.send("Network.emulateNetworkConditions", conditions)
    page.evaluate(UPLOAD)
    for _ in range(6):
        page.evaluate("window.moves = 0")
        eventually(lambda: page.evaluate("window.moves"), 10)
        page.clock.fast_forward(4000)
    network.send("Network.emulateNetworkConditions", conditions | {"uploadThroughput": -1})
    assert eventually(lambda: page.evaluate("window.end"), 30) == "answered"
