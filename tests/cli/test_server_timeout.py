import pytest

import noisecert


@pytest.mark.parametrize("command", [["certify"], ["certify", "--dry-run"], ["compare", "example"]])
@pytest.mark.parametrize(
    ("flags", "seconds"), [([], 300), (["--server-timeout", 900], 900), (["--server-timeout", "inf"], None)]
)
def test_the_client_waits_as_long_as_the_flag_says(run, monkeypatch, command, flags, seconds):
    def client(url, timeout):
        raise noisecert.UnavailableError(f"it would wait {timeout.read and round(timeout.read)} for an answer")

    monkeypatch.setattr(noisecert, "Client", client)
    assert f"wait {seconds} for" in run(*command, "example", "example", "--server", "unused", *flags)[2]


@pytest.mark.parametrize("seconds", ["0", "nan"])
def test_a_timeout_must_be_positive(run, seconds):
    code, _, error = run("certify", "example", "example", "--server-timeout", seconds)
    assert (code, "above 0" in error) == (2, True)
