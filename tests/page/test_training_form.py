from playwright.sync_api import expect

from tests.support.input_files import csv, npy
from tests.support.training import blobs
from tests.support.zones import choose, is_marked, press, says, sent_to


def test_a_named_and_validated_run_has_its_errors_at_its_fields_and_runs_again(page, server, look):
    page.allow("422")
    runs = sent_to(page, "/train")
    page.goto(f"{server.url}/#/train")
    form, examples, validation = (page.locator(name) for name in ("#train", "#examples", "#validation"))
    choose(examples, {"parts.csv": csv(*blobs(30))})
    says(examples, "30 inputs")
    expect(form).to_contain_text("accuracy is measured on up to 1,000 training inputs")
    look(page, "training-form")
    form.get_by_label("Name of the model").fill("sorter.onnx")
    form.get_by_label("Epochs", exact=True).fill("2")
    page.keyboard.press("Enter")
    choose(validation, {"unlabelled.npy": npy(blobs(6)[0])})
    says(validation, "without labels")
    assert runs == []

    form.get_by_text("The network", exact=True).click()
    network = form.locator("[data-field=architecture] select")
    network.select_option("small")
    press(form, "Train")
    is_marked(network, "takes images")
    expect(network).to_be_focused()
    network.select_option("layers")
    form.get_by_label("features").fill("5")
    for _ in range(2):
        press(form, "Add a layer")
    press(form, "Train")
    expect(validation.locator("> .error")).to_contain_text("Training needs labels")
    look(page, "training-refused")
    choose(validation, {"held-out.csv": csv(*blobs(9, seed=1))})
    expect(form).to_contain_text("Accuracy is measured on 9 inputs of held-out.csv.")

    def train():
        with page.expect_response("**/train") as answer:
            press(form, "Train")
        page.wait_for_url("**/jobs/*")
        return answer.value.json()

    first = train()
    assert (first["request"]["name"], first["request"]["architecture"][0]["features"]) == ("sorter.onnx", 5)
    expect(page.locator("#view")).to_contain_text("9 validation inputs")
    page.goto(f"{server.url}/#/train?job={first['id']}")
    page.reload()
    says(validation, "held-out.csv has 9 inputs")
    look(page, "training-again")
    assert train()["request"] == first["request"]


def test_a_run_from_the_api_comes_back_with_all_its_fields_and_its_part_of_the_data(page, server, client):
    x, y = blobs(24)
    data = client.upload_inputs(x, labels=y)
    fields = {"epochs": 1, "batch_size": 512, "hidden": [3], "seed": 7, "grad_clip": 2, "decay_epochs": [1, 5]}
    fields |= {"noise": {"scale": [1, 2, 1, 1], "clip": [-1, 2]}, "normalize": {"mean": 0.5}, "test_q": 0.001}
    first = server.http.post("/train", json={"dataset": {"dataset": data.id, "start": 3, "count": 12}, **fields}).json()
    page.goto(f"{server.url}/#/train?job={first['id']}")
    expect(page.locator("#accuracy-basis")).to_contain_text("only 12 inputs")
    expect(page.get_by_label("Limit on the gradient")).to_be_visible()
    title = page.locator("summary", has_text="The noise, and where")
    title.click()
    expect(title).to_contain_text("(3 settings given)", use_inner_text=True)
    with page.expect_response("**/train") as answer:
        press(page, "Train")
    assert answer.value.json()["request"] == first["request"]
