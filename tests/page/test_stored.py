from playwright.sync_api import expect

from tests.support import graphs
from tests.support.input_files import npy
from tests.support.training import blobs
from tests.support.zones import press, says, sent_to


def test_what_is_stored_is_picked_with_its_options_and_removed(page, server, look):
    def upload(route, name, content, options):
        return server.http.post(route, files={"file": (name, content)}, data={"options": options}).json()["id"]

    model = upload("/models", "kept.onnx", graphs.mlp(), '{"normalize": {"mean": 0.25, "std": 2}}')
    data = upload("/datasets", "<b>kept</b>.npy", npy(blobs(2, seed=19)[0]), '{"divide_by": 4}')
    uploads = [sent_to(page, route) for route in ("/models", "/datasets")]
    page.goto(server.url)
    page.locator("#model .picker").select_option(model)
    page.locator("#inputs .picker").select_option(data)
    says(page.locator("#model"), "Options: normalised by mean 0.25 and std 2.")
    says(page.locator("#inputs"), "Options: divided by 4.")
    look(page, "picked")
    with page.expect_request("**/certify") as sent:
        press(page, "Certify")
    assert (sent.value.post_data_json["model"], sent.value.post_data_json["inputs"]["dataset"]) == (model, data)
    assert uploads == [[], []]
    page.wait_for_url("**/jobs/*")

    page.get_by_role("link", name="Train", exact=True).click()
    expect(page).to_have_title("Train · noisecert")
    page.locator("#examples .picker").select_option(data)
    says(page.locator("#examples"), "Options: divided by 4.")

    page.get_by_role("link", name="Stored").click()
    expect(page).to_have_title("Stored models and data sets · noisecert")
    use = server.http.get("/storage").json()
    expect(page.locator("#storage")).to_contain_text(f"{use['datasets']} data set")
    for name, path in (("kept.onnx", f"/models/{model}"), ("<b>kept</b>.npy", f"/datasets/{data}")):
        entry = page.locator("ul.stored > li", has_text=name).first
        press(entry, "Remove")
        look(page, f"stored-{path.split('/')[1]}")
        press(entry, "Yes, remove")
        expect(page.locator(f"#stored a[href$='{path.rpartition('/')[2]}']")).to_have_count(0)
        expect(page.locator("#stored h2:focus")).to_be_visible()
        assert server.http.get(path).status_code == 404
    page.get_by_role("link", name="Certify", exact=True).click()
    expect(page).to_have_title("Certify · noisecert")
    expect(page.locator("#model .found")).to_be_empty()
    expect(page.locator(f"#inputs option[value='{data}']")).to_have_count(0)


def test_each_form_in_the_api_docs_runs_with_its_other_rows_untouched(page, server):
    files = {"m.onnx": graphs.mlp(), "x.npy": npy(blobs(1)[0])}
    page.goto(f"{server.url}/docs")
    for route, parts, status in (
        ("/models", {"file": "m.onnx"}, 201),
        ("/datasets", {"file": "x.npy"}, 201),
        ("/plan", {"model": "m.onnx", "inputs": "x.npy"}, 200),
    ):
        block = page.locator(".opblock-post", has=page.locator(f"[data-path='{route}']"))
        block.locator(".opblock-summary-control").click()
        block.get_by_label("Request content type").select_option("multipart/form-data")
        for part, name in parts.items():
            chosen = {"name": name, "mimeType": "application/octet-stream", "buffer": files[name]}
            block.locator(f"tr[data-property-name={part}] [type=file]").set_input_files(chosen)
        with page.expect_response(f"**{route}") as answer:
            press(block, "Execute")
        assert answer.value.status == status, answer.value.text()
