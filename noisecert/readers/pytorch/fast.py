"""Runs a lowered program in onnxruntime, for sampling."""

from contextlib import suppress
from functools import partial

from noisecert.errors import ModelRefusedError
from noisecert.readers.onnx.fast import GraphRun
from noisecert.readers.pytorch.batches import Batches
from noisecert.readers.pytorch.program import Program
from noisecert.readers.pytorch.translation import INPUT, SCORES, UntranslatableError, translate
from noisecert.readers.source import FastRun

_PROBES = 3


def fast_run(program: Program, in_torch: Batches) -> FastRun | None:
    """For a program with a batch axis. None unless it can be written for onnxruntime, and gives the same scores."""
    run = GraphRun(partial(translate, program), lambda x: {INPUT: x.reshape(-1, *in_torch.input_shape)}, SCORES)
    with suppress(UntranslatableError, ModelRefusedError):
        probes = in_torch.probes(_PROBES).float()
        if in_torch.agree(in_torch(probes), run(probes, _PROBES).double()):
            return FastRun(run)
    return None
