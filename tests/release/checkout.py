"""The release's own code, taken from git."""

import os
import subprocess
import sys
import tarfile
from io import BytesIO

import pytest

from tests.support.files import ROOT

COMMIT = "ee069a5"
_PACKAGES = ("noisecert", "service", "workers", "cli")


def checkout(folder):
    """Unpacks it in `folder`, and gives the environment in which Python imports it in place of today's code."""
    paths = [*_PACKAGES, "models/digits.onnx", "models/digits_inputs.npz"]
    try:
        archive = subprocess.run(["git", "archive", COMMIT, *paths], cwd=ROOT, capture_output=True, check=True).stdout
    except (FileNotFoundError, subprocess.CalledProcessError):
        pytest.skip(f"the release, commit {COMMIT}, is not in this clone")
    with tarfile.open(fileobj=BytesIO(archive)) as files:
        files.extraction_filter = getattr(tarfile, "data_filter", None)  # Python has it from 3.11.4 on
        files.extractall(folder)
    places = [folder, *(folder / each for each in _PACKAGES[1:]), ROOT]  # the last is for `tests` and `benchmarks`
    return os.environ | {"PYTHONPATH": os.pathsep.join(map(str, places))}


def run_with_release(folder, script, *arguments):
    """What the script prints."""
    command = [sys.executable, "-P", script, *map(str, arguments)]
    return subprocess.run(command, cwd=folder, env=checkout(folder), stdout=subprocess.PIPE, check=True).stdout
