import json
import re
import subprocess
import sys

import numpy as np
import onnx
from playwright.sync_api import expect

from benchmarks.served import COMMAND
from tests.support import graphs, input_files
from tests.support.files import DIGITS, program
from tests.support.training import blobs
from tests.support.zones import press

MARKUP = "<img src=x onerror=alert(1)>"


def choose(page, zone, name, content):
    file = {"name": name, "mimeType": "application/octet-stream", "buffer": content}
    page.locator(f"#{zone} [type=file]").set_input_files(file)


def timeless(rows):
    return [row | {"seconds": 0} for row in rows]


def test_from_upload_to_report_with_the_rows_of_curl_the_client_and_the_cli(page, server, digits, tmp_path, look):
    inputs = tmp_path / "digits.npz"
    np.savez(inputs, x=digits[0][:4], y=[*digits[1][:3], (digits[1][3] + 1) % 10])  # The last is misclassified.
    page.set_viewport_size({"width": 1100, "height": 800})
    page.goto(server.url)
    look(page, "empty")
    choose(page, "model", "digits.onnx", DIGITS.read_bytes())
    choose(page, "inputs", "digits.npz", inputs.read_bytes())
    expect(page.locator("#model")).to_contain_text("10 classes")
    page.get_by_label("probability Q").fill("0.05, 0.01")
    page.get_by_label("for the preview only").fill("0.3")
    page.get_by_text("The same request").click()
    expect(page.get_by_alt_text("With noise of ε = 0.3")).to_be_visible()
    look(page, "filled")
    curl, python = (page.locator(f"#certify .{name}").text_content() for name in ("curl", "python"))
    press(page, "Certify")
    expect(page.locator(".finding")).to_contain_text("Half of the 3 certified inputs")
    look(page, "succeeded")

    address = page.url
    rows = server.http.get(f"/jobs/{address.rpartition('/')[2]}").json()["results"]
    expect(page.locator("#view section").last.locator("tbody tr").first).to_contain_text(str(rows[0]["epsilon"])[:5])
    program("curl")
    cli = [*COMMAND, "certify", DIGITS, inputs, "--q", "0.05,0.01", "--method", "best", "--json"]
    cli += ["--server", server.url]
    script = python.replace("report.finding", "report.model_dump_json()")
    for command in (["sh", "-c", curl], [sys.executable, "-c", script], cli, cli[:-2]):
        assert timeless(json.loads(subprocess.check_output(command))["results"]) == timeless(rows)

    with page.expect_download() as download:
        press(page, "Download CSV")
    assert len(download.value.path().read_text().splitlines()) == 9
    with page.expect_popup() as popup:
        press(page, "Open the report")
    expect(popup.value.locator(".finding")).to_have_text(page.locator(".finding").text_content())
    expect(popup.value.get_by_text("A failing sample")).to_be_visible()
    expect(popup.value.locator("body")).to_contain_text("Radius against Q")
    look(popup.value, "report")

    page.get_by_role("link", name="Jobs").click()
    expect(page.locator(f"a[href='#{address.partition('#')[2]}']")).to_contain_text("Certification of ")
    look(page, "jobs")
    page.goto(address)
    page.reload()
    expect(page.locator(".finding")).to_be_visible()


def test_a_refused_model_says_why_and_names_stay_text(page, server, look):
    page.goto(server.url)
    choose(page, "model", f"{MARKUP}.onnx", b"not a model")
    expect(page.locator("#model > .error")).to_contain_text(f"{MARKUP}.onnx was refused")
    press(page, "Certify")
    expect(page.locator("#certify > .error")).to_contain_text("Choose a model first")
    look(page, "refused")

    model = onnx.load_from_string(graphs.mlp())
    model.doc_string = MARKUP  # bytes that the server knows would keep their first name
    choose(page, "model", f"{MARKUP}.onnx", model.SerializeToString())
    choose(page, "inputs", f"{MARKUP}.csv", f"{MARKUP},b,c,d,label\n1,0,0,0,{MARKUP}\n0,1,0,0,b\n0,0,1,0,c".encode())
    expect(page.locator("#inputs li", has_text=MARKUP).first).to_be_visible()
    expect(page.locator("#preview table")).to_be_visible()
    expect(page.locator("#certify > .error")).to_be_empty()
    look(page, "table")
    press(page, "Certify")
    with page.expect_popup() as popup:
        press(page, "Open the report")
    for shown in (page.locator("#view h1"), popup.value.locator("h1")):
        expect(shown).to_contain_text(f"{MARKUP}.onnx")
    look(popup.value, "table-report")
    assert page.locator("img").count() == popup.value.locator("img").count() == 0


def test_a_job_is_started_and_cancelled_by_keyboard(page, server, look):
    def tab_to(locator):
        assert any(page.keyboard.press("Tab") or locator.evaluate("at => at.matches(':focus')") for _ in range(30))

    page.goto(server.url)
    tab_to(page.get_by_role("button", name="Use the example"))
    page.keyboard.press("Enter")
    expect(page.get_by_alt_text("The first input")).to_be_visible()
    tab_to(page.get_by_label("probability Q"))
    page.keyboard.type("0.00001")
    tab_to(page.get_by_role("button", name="Certify", exact=True))
    page.keyboard.press("Enter")
    expect(page.locator("#view [role=status]")).to_contain_text("running")
    expect(page.locator("#view .left")).to_contain_text(re.compile(r"About \d+ (second|minute)s? left"))
    look(page, "running")
    tab_to(page.get_by_role("button", name="Cancel"))
    page.keyboard.press("Enter")
    expect(page.locator("#view [role=status]")).to_contain_text("cancelled")
    look(page, "cancelled")


def test_a_key_is_asked_for_and_a_dropped_file_trains_a_model(page, keyed, look):
    page.goto(f"{keyed.url}/#/train")
    expect(page.get_by_label("API key")).to_be_focused()
    page.keyboard.type("first-secret\n")
    expect(page.get_by_label("API key")).to_be_hidden()
    table = input_files.csv(*blobs())
    dropped = page.evaluate_handle(
        "text => { const sent = new DataTransfer(); sent.items.add(new File([text], 'x.csv')); return sent }",
        table.decode(),
    )
    page.dispatch_event("#examples", "drop", {"dataTransfer": dropped})
    expect(page.locator("#examples")).to_contain_text("300 inputs")
    page.get_by_label("Epochs", exact=True).fill("4")
    look(page, "train")
    press(page, "Train")
    expect(page.locator("#view tbody tr")).to_have_count(4)
    look(page, "trained")
    press(page, "Certify this model")
    choose(page, "inputs", "x.npy", input_files.npy(blobs(3)[0]))
    press(page, "Certify")
    with page.expect_popup() as popup:
        press(page, "Open the report")
    expect(popup.value.locator("h1")).to_contain_text("x-proven-ibp.onnx")
