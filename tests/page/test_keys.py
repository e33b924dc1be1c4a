from playwright.sync_api import expect

from tests.support.small_jobs import finished_job


def test_a_key_is_checked_at_once_and_can_be_changed_and_forgotten(page, keyed, look):
    finished_job(keyed, "first-secret", model_name="first's.onnx")
    field = page.get_by_label("API key")
    page.goto(f"{keyed.url}/#/jobs")
    page.allow("401")
    field.fill("wrong")
    page.get_by_role("button", name="Continue").click()
    expect(page.locator("#key .error")).to_have_text("The server does not know that key.")
    expect(field).to_be_focused()
    look(page, "key")
    page.keyboard.type(" first-secret \n")
    expect(page.locator(".jobs")).to_contain_text("first's.onnx")
    expect(page.locator(".troubles")).to_have_text("")

    page.get_by_role("button", name="Key", exact=True).click()
    page.keyboard.type("ключ\n")
    expect(field).to_have_attribute("aria-invalid", "true")
    look(page, "change-key")
    page.keyboard.press("Escape")
    assert page.evaluate("sessionStorage.apiKey") == "first-secret"
    page.keyboard.press("Enter")
    page.keyboard.type("second-secret\n")
    expect(page.get_by_text("There are none.")).to_be_visible()

    page.get_by_role("button", name="Key", exact=True).click()
    page.get_by_role("button", name="Forget the key").click()
    expect(page.get_by_text("This server needs an API key")).to_be_visible()
    assert page.evaluate("sessionStorage.length") == 0


def test_a_tab_from_before_the_server_had_keys_asks_for_one_to_open_the_report(page, keyed):
    def as_without_keys(route):
        answer = route.fetch(headers={"Authorization": "Bearer first-secret"})
        route.fulfill(response=answer, body=answer.body().replace(b" data-needs-key", b""))

    job = finished_job(keyed, "first-secret")
    page.clock.install(time=0)
    page.clock.pause_at(60)  # Otherwise the job's own next look could meet the refusal first.
    page.route(lambda url: "/static/" not in url, as_without_keys)
    page.goto(f"{keyed.url}/#/jobs/{job['id']}")
    expect(page.locator(".weakest li").first).to_be_visible()
    page.unroute_all(behavior="wait")
    page.allow("401")
    page.evaluate("() => { window.open = () => null }")  # A browser blocks a tab that opens long after the click.
    page.get_by_role("button", name="Open the report").click()
    page.get_by_label("API key").fill("first-secret")
    page.get_by_role("button", name="Continue").click()
    with page.context.expect_page() as opened:
        page.get_by_role("link", name="The report is ready").click()
    expect(opened.value.locator(".finding")).to_have_text(job["finding"])
