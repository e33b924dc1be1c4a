"""Where the test material is. Third parties' models and data lie outside the repository."""

import os
import shutil
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
DIGITS, DIGITS_INPUTS = ROOT / "models/digits.onnx", ROOT / "models/digits_inputs.npz"
MATERIAL = Path(os.environ.get("NOISECERT_TEST_MATERIAL", ROOT.parent / "shared"))
ZOO, DATA = MATERIAL / "zoo", MATERIAL / "data"

needs_zoo = pytest.mark.skipif(not (ZOO.is_dir() and DATA.is_dir()), reason="the zoo and its data are absent")


def program(*names):
    """The path of the first of these that is installed."""
    if found := next(filter(None, map(shutil.which, names)), None):
        return found
    end = pytest.fail if os.environ.get("NOISECERT_TEST_NEEDS_PROGRAMS") else pytest.skip
    return end(f"{names[0]} is not on PATH")
