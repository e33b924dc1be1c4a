from io import BytesIO

import numpy as np
from playwright.sync_api import expect

from tests.support.signatures import images, of_any_size


def test_a_model_of_any_size_is_uploaded_and_certified(page, server):
    np.save(inputs := BytesIO(), images(1, 3, 4, 5))
    page.goto(server.url)
    for zone, name, content in (("model", "any.onnx", of_any_size()), ("inputs", "x.npy", inputs.getvalue())):
        page.locator(f"#{zone} [type=file]").set_input_files(
            {"name": name, "mimeType": "text/plain", "buffer": content}
        )
    expect(page.locator("#model")).to_contain_text("any.onnx takes its size from the inputs.")
    page.get_by_role("button", name="Certify", exact=True).click()
    expect(page.locator(".finding")).to_be_visible()
