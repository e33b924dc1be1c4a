"""Each step's result, as noisecert traces it and as PyTorch computes it."""

from collections.abc import Hashable
from typing import Any

import torch

from noisecert.network.builder import Builder, Traced
from noisecert.readers.pytorch.lowering import lower
from noisecert.readers.pytorch.program import Program, Value, fill
from noisecert.readers.pytorch.refusals import refusing
from noisecert.readers.source import Intermediate
from noisecert.schemas.base import Floats


def intermediates(
    program: Program, batch: int, builder: Builder, x: Traced, row: Floats
) -> dict[Hashable, Intermediate]:
    ours: dict[Value, Any] = {}
    lower(program, batch, builder, x, ours)
    copies = torch.tensor(row, dtype=program.dtype).repeat(batch).view(program.shape)
    theirs: dict[Value, Any] = {**program.weights, program.input: copies}
    found: dict[Hashable, Intermediate] = {}
    with refusing("PyTorch cannot run it"), torch.no_grad():
        for step in program.steps:
            theirs.update(zip(step.results, step.call(fill(step.arguments, theirs), copies.device), strict=True))
            for value in step.results:
                if isinstance(traced := ours.get(value), Traced):
                    # It is copied, since a later step may change it in place.
                    found[value] = Intermediate(str(step), traced, theirs[value].numpy().copy(), step.operands)
    return found
