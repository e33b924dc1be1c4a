"""What an operator allows a worker to do when it reads an upload."""

import mmap
import os
import sys

import pytest
from torch import nn

from noisecert_workers.reading_limits import ReadingLimitError, ReadingLimits
from tests.support import uploads
from tests.support.server import Server, problem
from tests.support.torch_files import scripted


def test_torchscript_is_read_only_where_the_operator_allows_it(http, keyed):
    content = scripted(nn.Linear(2, 3))
    form = {"files": {"file": content}, "data": {"options": '{"input_shape": [2]}'}}
    assert "NOISECERT_ALLOW_TORCHSCRIPT" in problem(http.post("/models", **form), 422)
    assert keyed.http.post("/models", headers={"Authorization": "Bearer first-secret"}, **form).json()["classes"] == 3


def test_a_read_that_takes_too_long_is_stopped_and_the_worker_goes_on(tmp_path):
    with Server(tmp_path, read_seconds=0.01, upload_wait_seconds=120) as server:
        for nodes in (19_000, 19_001):
            response = server.http.post("/models", files={"file": uploads.chain(nodes)})
            assert "limit of 0.01 seconds" in problem(response, 422)


@pytest.mark.skipif(sys.platform != "linux", reason="MAP_POPULATE is Linux's own")
def test_only_the_memory_taken_since_the_read_began_counts():
    is_wanted = ReadingLimits(seconds=60, memory_bytes=2**26).watch(os.getpid(), lambda: True, lambda: 0)
    assert is_wanted()
    # New pages: malloc could hand back ones that an earlier test left resident.
    taken = mmap.mmap(-1, 2**27, flags=mmap.MAP_PRIVATE | mmap.MAP_POPULATE)
    with taken, pytest.raises(ReadingLimitError, match="67,108,864 bytes"):
        is_wanted()
