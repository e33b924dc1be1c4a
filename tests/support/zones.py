"""Steps on the page's drop zones."""

from playwright.sync_api import expect


def choose(zone, files):
    """`files` gives each one's content by its name."""
    chosen = [{"name": name, "mimeType": "application/octet-stream", "buffer": each} for name, each in files.items()]
    zone.locator("[type=file]").set_input_files(chosen)


def open_options(zone):
    zone.locator(".options > summary").click()


def press(place, name):
    place.get_by_role("button", name=name, exact=True).click()


def says(zone, words):
    expect(zone.locator(".found")).to_contain_text(words)


def is_marked(control, words):
    expect(control).to_be_visible()
    expect(control).to_have_attribute("aria-invalid", "true")
    expect(control.page.locator(f"#{control.get_attribute('aria-describedby').split()[0]}")).to_contain_text(words)


def sent_to(page, route):
    """Gives a list that grows with each POST to this route."""
    sent = []
    page.on("request", lambda each: each.method == "POST" and each.url.endswith(route) and sent.append(each))
    return sent
