import json

import numpy as np
import pytest
from playwright.sync_api import expect

from tests.support.input_files import image, npy
from tests.support.zones import choose, is_marked, open_options, press, says, sent_to

PIXELS = np.array([[0, 51], [102, 255]], np.uint8)


@pytest.fixture
def zone(page, server):
    page.goto(server.url)
    return page.locator("#inputs")


def test_an_option_does_not_outlive_its_file_and_enter_starts_nothing(page, zone, look):
    jobs = sent_to(page, "/certify")
    choose(zone, {"raw.npy": npy(PIXELS)})
    press(zone, "Divide by 255")
    says(zone, "The values run from 0 to 1.Options: divided by 255.")
    choose(zone, {"scaled.npy": npy(PIXELS / 510)})
    says(zone, "The values run from 0 to 0.5.")
    expect(zone.locator(".read-with")).to_have_count(0)
    look(page, "options-cleared")
    press(zone, "Use them again")
    says(zone, "ran only from 0 to 0.5")
    open_options(zone)
    zone.get_by_label("Divide by").fill("0,5")
    page.keyboard.press("Enter")
    says(zone, "The values run from 0 to 1.Options: divided by 0.5.")
    assert jobs == []


def test_a_mean_and_std_given_as_the_scaling_of_images_are_warned_of(page, zone, look):
    open_options(zone)
    zone.get_by_label("Divide by").fill("0.3081")
    zone.get_by_label("Then subtract").fill("0.1307")
    choose(zone, {"a.png": image(PIXELS), "b.png": image(PIXELS.T)})
    says(zone, "a.png and 1 more have 2 inputs")
    says(zone, "Warning: The values run from -0.1307 to 827.5")
    expect(zone.get_by_label("Decimal mark")).to_be_hidden()
    look(page, "image-options")


def test_a_table_offers_its_own_columns_and_a_refusal_is_at_its_option(page, zone, look):
    page.allow("422")
    choose(zone, {"parts.csv": b"width;grade, 1st;depth;site\n1,234;worn;2;7\n3,456;sound;4;8\n"})
    is_marked(zone.get_by_label("Decimal mark"), "could mark thousands or decimals")
    look(page, "table-refused")
    zone.get_by_label("Decimal mark").select_option(",")
    press(zone, "Apply")
    says(zone, "without labels. The values run from 1.234 to 8.")
    zone.get_by_label("Labels").first.select_option(label="grade, 1st")
    zone.get_by_label("Columns or array").fill("depth,width")
    zone.get_by_label("Class names").fill("worn, sound")
    with page.expect_response("**/datasets") as answer:
        page.locator("#certify h1").click()
    stored = answer.value.json()
    assert (stored["columns"], stored["classes"]) == (["depth", "width"], {"worn": 0, "sound": 1})
    says(zone, "labels from grade, 1st; inputs from depth, width; classes worn, sound; decimal commas.")
    look(page, "table-options")


def test_a_folder_of_photos_is_read_as_the_client_reads_it(page, zone, client, tmp_path, look):
    page.allow("422")
    root = tmp_path / "photos"
    for path, side in (("chat noir/é 1.png", 6), ("chat noir/2.png", 8), ("dog/1.png", 7), (".git/x.png", 1)):
        (root / path).parent.mkdir(parents=True, exist_ok=True)
        (root / path).write_bytes(image(np.arange(3 * side**2, dtype=np.uint8).reshape(side, side, 3)))
    with page.expect_file_chooser() as chooser:
        press(zone, "Choose a folder")
    chooser.value.set_files(root)
    is_marked(zone.get_by_label("Resize"), "resize and crop as in training")
    zone.get_by_label("Resize").fill("5")
    zone.get_by_label("Then crop").fill("4x3")
    zone.get_by_label("Interpolation").select_option("bicubic")
    files = {
        "names.txt": "0 dog\r\n1 chat noir\r\n",
        "config.json": json.dumps({"id2label": {0: "dog", 1: "chat noir"}}),
    }
    for name, text in files.items():
        (tmp_path / name).write_text(text)
        with page.expect_file_chooser() as chooser:
            press(zone, "Read them from a file")
        chooser.value.set_files(tmp_path / name)
        expect(zone).to_contain_text(f"From {name}")
        with page.expect_response("**/datasets") as answer:
            press(zone, "Apply")
        alike = client.upload_inputs(root, resize=5, crop=(4, 3), interpolation="bicubic", classes=tmp_path / name)
        assert answer.value.json()["id"] == alike.id
    says(zone, "photos.zip has 3 inputs of shape 3×4×3, with labels")
    look(page, "folder")


def test_a_dropped_folder_keeps_its_classes(page, zone, tmp_path):
    for name in ("cat", "dog"):
        (tmp_path / "pets" / name).mkdir(parents=True)
        (tmp_path / "pets" / name / "1.png").write_bytes(image(PIXELS))
    zone.scroll_into_view_if_needed()
    box = zone.bounding_box()
    data = {"items": [], "files": [str(tmp_path / "pets")], "dragOperationsMask": 1}
    browser = page.context.new_cdp_session(page)
    for step in ("dragEnter", "dragOver", "drop"):
        browser.send("Input.dispatchDragEvent", {"type": step, "x": box["x"] + 20, "y": box["y"] + 20, "data": data})
    says(zone, "pets.zip has 2 inputs of shape 1×2×2, with labels")
