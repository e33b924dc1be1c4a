from playwright.sync_api import expect

from tests.support.tabular import SIGNS, labelled, table


def test_a_job_from_the_page_has_the_names_of_the_files_that_were_dropped(page, server):
    model = labelled(["sound", "worn"])
    rows = table(["a", "b", "label"], [[*x, "worn"] for x in SIGNS])
    server.http.post("/models", files={"file": ("earlier.onnx", model)}).raise_for_status()
    server.http.post("/datasets", files={"file": ("earlier.csv", rows)}).raise_for_status()
    page.goto(server.url)
    for zone, name, content in (("model", "production_v2.onnx", model), ("inputs", "june.csv", rows)):
        page.locator(f"#{zone} [type=file]").set_input_files(
            {"name": name, "mimeType": "text/plain", "buffer": content}
        )
    expect(page.locator("#model")).to_contain_text("2 classes (sound, worn)")
    page.get_by_role("button", name="Certify", exact=True).click()
    expect(page.locator(".finding")).to_be_visible()
    job = server.http.get(f"/jobs/{page.url.rpartition('/')[2]}").json()
    assert (job["subject"]["model_name"], job["subject"]["input_files"]) == ("production_v2.onnx", ["june.csv"])
    assert [row["label"] for row in job["results"][:1]] == [1]
