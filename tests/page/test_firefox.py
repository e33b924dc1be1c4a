"""One short pass in the stock Firefox. Playwright drives only its own build, so this takes Mozilla's Marionette."""

import pytest
from marionette_driver import By
from marionette_driver.marionette import Marionette

from tests.support.files import program
from tests.support.server import eventually
from tests.support.small_jobs import LARGER_OF_TWO

_PREFERENCES = {
    # Marionette turns off updates and telemetry. Without names or a proxy, nothing else can call out either.
    "network.dns.disabled": True,
    "network.proxy.type": 0,
    # These save processes and drawing.
    "dom.ipc.processPrelaunch.enabled": False,
    "fission.autostart": False,
    "layout.frame_rate": 10,
}
_COLLECT_COMPLAINTS = """
    window.complaints = [];
    for (const name of ["error", "unhandledrejection", "securitypolicyviolation"]) {
        addEventListener(name, (event) => complaints.push(`${name}: ${event.message ?? event.reason}`), true);
    }"""


@pytest.fixture
def firefox(tmp_path, monkeypatch):
    path = program("firefox-esr", "firefox")
    monkeypatch.setenv("MOZ_DISABLE_NONLOCAL_CONNECTIONS", "1")
    files = {"workspace": str(tmp_path), "gecko_log": str(tmp_path / "log")}
    browser = Marionette(port=0, app="fxdesktop", bin=path, headless=True, prefs=_PREFERENCES, **files)
    try:
        browser.start_session({"timeouts": {"implicit": 40_000}})
        yield browser
    finally:
        browser.instance.close(clean=True)
        browser.delete_session(send_request=False)


def test_from_a_key_to_the_report_in_firefox(keyed, firefox, tmp_path):
    def find(selector):
        return firefox.find_element(By.CSS_SELECTOR, selector)

    def press(name):
        firefox.find_element(By.XPATH, f"//button[.='{name}']").click()

    firefox.navigate(keyed.url)
    firefox.execute_script(_COLLECT_COMPLAINTS, sandbox=None)
    find("#key[open] input").send_keys("first-secret")
    press("Continue")
    find("#key:not([open])")
    for zone, name, content in (("model", "fox.onnx", LARGER_OF_TWO), ("inputs", "x.csv", b"a,b\n1,0\n0.5,0\n")):
        (tmp_path / name).write_bytes(content)
        find(f"#{zone} [type=file]").send_keys(str(tmp_path / name))
    find("#preview table")
    press("Certify")
    assert find(".weakest h3").text == "Input 1"
    finding = find(".finding").text
    press("Open the report")
    (report,) = eventually(lambda: set(firefox.window_handles) - {firefox.current_window_handle}, 40)
    assert firefox.execute_script("return window.complaints", sandbox=None) == []
    firefox.switch_to_window(report)
    assert (find(".finding").text, find("h1").text) == (finding, "Noise report for fox.onnx")
