import re

import pytest
import torch
from playwright.sync_api import expect

from tests.support import graphs
from tests.support.input_files import written
from tests.support.signatures import masked
from tests.support.zones import choose, is_marked, open_options, press, says


@pytest.fixture
def zone(page, server):
    page.goto(server.url)
    return page.locator("#model")


def weights_of(*layers):
    torch.manual_seed(0)
    return written(lambda file: torch.save(torch.nn.Sequential(*layers).state_dict(), file))


def test_an_architecture_is_typed_as_mlp_or_built_with_its_strides(page, zone, look):
    choose(zone, {"dense.pth": weights_of(torch.nn.Linear(4, 3), torch.nn.Linear(3, 2))})
    architecture = zone.get_by_label("Architecture")
    is_marked(architecture, "architecture")
    look(page, "architecture-needed")
    press(zone, "Go to it")
    page.keyboard.type("mlp")
    press(zone, "Apply")
    says(zone, "takes inputs of 4 values, and has 2 classes")

    choose(zone, {"strided.pth": weights_of(torch.nn.Conv2d(3, 2, 2), torch.nn.Linear(8, 5))})
    is_marked(architecture, "architecture")
    architecture.select_option("layers")
    rows = zone.locator(".layers > li")
    rows.first.get_by_role("combobox").select_option("conv")
    rows.first.get_by_label("stride").fill("2")
    for _ in range(4):
        press(zone, "Add a layer")
    press(rows.last, "Remove")
    zone.get_by_label("Shape of one input").fill("3×4×4")
    zone.get_by_label("Normalisation").select_option("imagenet")
    expect(zone.get_by_label("Standard deviation")).to_have_value("0.229, 0.224, 0.225")
    press(zone, "Apply")
    says(zone, "has 5 classes")
    says(zone, "normalised as for ImageNet; architecture conv (stride 2), relu, flatten, linear; input shape 3×4×4.")
    look(page, "layers")

    choose(zone, {"next.onnx": graphs.mlp()})
    says(zone, "next.onnx takes")
    expect(zone.locator(".read-with")).to_have_count(0)


def test_further_inputs_are_fixed_and_a_typing_error_stops_the_upload(zone):
    choose(zone, {"masked.onnx": masked()})
    fixed = zone.get_by_label("Further inputs")
    is_marked(fixed, "option fixed")
    fixed.fill("mask")
    press(zone, "Apply")
    is_marked(fixed, "equals sign")
    fixed.fill("mask = 1,1,0,0")
    zone.get_by_label("The class is").select_option("argmin")
    press(zone, "Apply")
    says(zone, "Options: the lowest score wins; fixed mask = 1, 1, 0, 0.")


def test_external_weights_join_their_model_and_two_models_are_refused(page, zone, look):
    model, weights = graphs.with_external_weights(graphs.mlp())
    open_options(zone)
    zone.get_by_label("The class is").select_option("argmin")
    choose(zone, {"net.onnx": model})
    expect(zone).to_contain_text("choose 'weights.bin' too")
    choose(zone, {"weights.bin": weights})
    says(zone, "Its weights are in weights.bin.Options: the lowest score wins.")
    choose(zone, {"a.onnx": model, "b.pt": model})
    expect(zone).to_contain_text("These are 2 models: a.onnx, b.pt. Choose one at a time.")
    look(page, "two-models")

    model, _ = graphs.with_external_weights(graphs.mlp(), "net.onnx.data")
    choose(zone, {"net.onnx.data": weights})
    expect(zone).to_contain_text("Choose its ONNX file too")
    choose(zone, {"net.onnx": model})
    says(zone, "Its weights are in net.onnx.data.")


def test_a_model_that_waits_says_for_what_and_for_how_long(page, server, look):
    unread = server.http.post("/models", files={"file": ("late.onnx", graphs.mlp())}).json() | {"status": "checking"}
    workers = []
    page.route(re.compile(rf"/models(/{unread['id']})?$"), lambda route: route.fulfill(json=unread))
    page.route("**/workers", lambda route: route.fulfill(json={"workers": workers}))
    running = {"status": "running", "seconds_left": 300}
    page.route("**/jobs?limit=20", lambda route: route.fulfill(json={"jobs": [running]}))
    page.clock.install()
    page.goto(server.url)
    zone = page.locator("#model")
    with page.expect_response(f"**/models/{unread['id']}"):
        choose(zone, {"late.onnx": graphs.mlp()})
    page.clock.set_system_time(page.evaluate("Date.now()") / 1000 + 120)
    says(zone, "No worker is running")
    workers.append({"busy": True})
    page.clock.fast_forward(1000)
    says(zone, "Your running job has about 5 minutes left. The model has waited 2 minutes.")
    look(page, "waiting-model")
    unread["status"] = "ready"
    page.clock.fast_forward(1000)
    says(zone, "late.onnx takes inputs of 4 values")
