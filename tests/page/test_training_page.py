from playwright.sync_api import expect

from tests.support.training import DROWNED, blobs


def test_a_constant_model_is_warned_of_and_the_figures_say_what_they_are_for(page, server, client, look):
    x, y = blobs()
    job = client.train(client.upload_inputs(x, labels=y), **DROWNED)
    page.goto(f"{server.url}/#/jobs/{job.id}")
    expect(page.locator("#view .warnings")).to_contain_text("for all 300 training inputs")
    for words in ("on 300 of the training inputs", "always at ε = 37.5 and Q = 0.01", "loss is on 300 training inputs"):
        expect(page.locator("#view")).to_contain_text(words)
    look(page, "not-learnt")
    page.goto(f"{server.url}/#/jobs")
    expect(page.locator("#view tbody tr").first).to_contain_text("the model has not learnt")
