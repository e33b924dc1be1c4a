"""Long sweeps run as a slice, unless `NOISECERT_TEST_FULL` is set."""

import os

IS_FULL = bool(os.environ.get("NOISECERT_TEST_FULL"))


def sweep(*, quick, full):
    return full if IS_FULL else quick
