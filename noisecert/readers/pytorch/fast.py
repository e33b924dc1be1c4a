"""The fastest way to sample a lowered program on the CPU."""

from contextlib import suppress
from dataclasses import replace
from functools import partial

import torch
from torch import Tensor

from noisecert.errors import ModelRefusedError
from noisecert.readers.onnx.session import NoRoomError, Session, Sessions
from noisecert.readers.pytorch.batches import Batches
from noisecert.readers.pytorch.program import Program
from noisecert.readers.pytorch.survey import Survey
from noisecert.readers.pytorch.translation import INPUT, SCORES, UntranslatableError, translate
from noisecert.readers.source import FastRun

_PROBES = 3


def fast_run(program: Program, found: Survey, in_torch: Batches, has_batch_axis: bool) -> FastRun:
    """onnxruntime, if the program can be written for it and gives torch's scores there. Otherwise torch."""
    if has_batch_axis:
        sessions = Sessions(lambda threads: Session(translate(program, found), threads))
        with suppress(UntranslatableError, ModelRefusedError):
            probes = in_torch.probes(_PROBES).float()
            if in_torch.agree(in_torch(probes), _in_onnxruntime(sessions, probes, _PROBES).double()):
                return FastRun(partial(_in_onnxruntime, sessions), is_thread_safe=True)

    def scores(x: Tensor, rows: int) -> Tensor:
        multiple = in_torch.multiple
        return replace(in_torch, most=min(in_torch.most, max(1, rows // multiple) * multiple))(x)

    return FastRun(scores, is_thread_safe=False, takes_any_batch=in_torch.most > in_torch.multiple)


def _in_onnxruntime(sessions: Sessions, x: Tensor, rows: int) -> Tensor:
    session = sessions.for_this_thread()
    try:
        return torch.cat([torch.from_numpy(session.run([SCORES], {INPUT: part.numpy()})[0]) for part in x.split(rows)])
    except NoRoomError:
        if rows == 1:
            raise
        return _in_onnxruntime(sessions, x, rows // 2)
