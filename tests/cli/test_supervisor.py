import json
import subprocess

import pytest

from noisecert.errors import UnavailableError, UnusableDeviceError
from noisecert_cli import stack
from noisecert_cli.stack import supervisor
from noisecert_cli.stack.supervisor import Program, Supervisor
from noisecert_cli.statuses import CANNOT_WORK, SUPERVISED, status_for


def test_only_a_program_that_cannot_work_five_times_in_a_row_is_given_up(monkeypatch, tmp_path):
    monkeypatch.setattr(supervisor, "_RESTART_SECONDS", 0.001)
    monkeypatch.setattr(supervisor, "_TICK_SECONDS", 0.001)
    statuses = {"hopeless": [CANNOT_WORK] * 5, "mixed": [*[CANNOT_WORK] * 4, *[2] * 6, *[CANNOT_WORK] * 5]}
    script = 'echo >> "$0"; shift $(($(wc -l < "$0") - 1)); exit $1'
    with Supervisor(drain_seconds=0) as running:
        for name, each in statuses.items():
            running.start(Program(name, ["sh", "-c", script, str(tmp_path / name), *map(str, each)]))
        with pytest.raises(UnavailableError, match="no worker can use its device"):
            running.watch()
    assert [len((tmp_path / name).read_text()) for name in statuses] == [5, 15]


@pytest.mark.parametrize(
    ("error", "supervised"), [(UnusableDeviceError("old"), CANNOT_WORK), (UnavailableError("away"), 2)]
)
def test_only_a_supervisor_is_told_that_the_device_is_at_fault(monkeypatch, error, supervised):
    assert status_for(error) == 2
    monkeypatch.setenv(SUPERVISED, "1")
    assert status_for(error) == supervised


def test_each_gpu_leaves_out_the_cards_that_cannot_compute(monkeypatch, caplog):
    faults = ["cuda:0 is too old", None, None]
    monkeypatch.setattr(subprocess, "run", lambda *_, **__: subprocess.CompletedProcess([], 0, json.dumps(faults)))
    assert stack.cards() == ["cuda:1", "cuda:2"]
    assert "cuda:0 is too old" in caplog.text
    del faults[1:]
    with pytest.raises(UnavailableError, match="cuda:0 is too old"):
        stack.cards()
