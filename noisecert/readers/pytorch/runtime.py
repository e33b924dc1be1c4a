"""Makes a `Source` of a program. torch's own operators are the reference."""

import math
from collections.abc import Callable, Sequence
from functools import partial

import torch
from torch import Tensor

from noisecert.errors import ModelRefusedError
from noisecert.network.builder import Shape
from noisecert.network.memory import memory_budget
from noisecert.readers.meaning import several_axes
from noisecert.readers.pytorch.batches import CPU, Batches, stacked
from noisecert.readers.pytorch.fast import fast_run
from noisecert.readers.pytorch.head import find_head, is_probability
from noisecert.readers.pytorch.intermediates import intermediates
from noisecert.readers.pytorch.lowering import lower
from noisecert.readers.pytorch.meaning import find_meaning
from noisecert.readers.pytorch.program import Program
from noisecert.readers.pytorch.signature import input_type, refuse_ids
from noisecert.readers.pytorch.survey import survey
from noisecert.readers.source import Source
from noisecert.schemas.limits import MAX_UNPACKED_BYTES
from noisecert.schemas.model import ModelOptions

RUNTIME = "PyTorch"


def program_source(program: Program, options: ModelOptions, notes: Sequence[str] = ()) -> Source:
    kind = input_type(program.dtype)
    if kind and kind.is_integer:
        refuse_ids(program)
    shape = (2, *program.shape[1:]) if program.is_batch_free else program.shape  # with 1, any axis could be the batch
    found = survey(program, shape)
    head = find_head(program, found, options)
    if head.scores not in found.shapes or not found.dtypes[head.scores].is_floating_point:
        raise ModelRefusedError("its output is not a tensor of real scores; export it up to its logits")
    scores_shape = found.shapes[head.scores]
    batch = shape[0] if program.is_batch_free else _fixed_batch(shape, scores_shape, options.input_shape)
    input_shape = shape[1:] if batch else shape
    if options.input_shape is not None and math.prod(options.input_shape) != math.prod(input_shape):
        raise ModelRefusedError(f"input_shape is {options.input_shape}, but the file fixes it as {list(input_shape)}")
    classes = count_scores(scores_shape, batch or 1)
    head.check(found, classes, batch)
    why_no_classes = doubt_of_shape(scores_shape, classes, batch or 1)
    if classes == 1 and not head.steps and is_probability(program, head.scores):
        why_no_classes = "its single output is a probability; set the option threshold, such as to 0.5"

    body = head.cut(program)
    multiple = 1 if program.is_batch_free else batch or 1
    batches = _plan(body, input_shape, multiple, max(1, found.bytes // (batch or 1)))
    on_cpu = batches(CPU)
    return Source(
        input_shape=input_shape,
        trace=partial(lower, body, multiple),
        intermediates=partial(intermediates, body, multiple),
        run=on_cpu.run,
        runtime=RUNTIME,
        ends_in_sigmoid="sigmoid" in head.names,
        ends_in_softmax=any(name.endswith("softmax") for name in head.names),
        decision=head.decision,
        head=head.function(found),
        notes=[*notes, *head.notes],
        on_device=batches,
        input_type=kind,
        meaning=find_meaning(program, head, why_no_classes),
        fast=lambda: fast_run(body, on_cpu) if batch and multiple == 1 else None,
    )


def count_scores(shape: Shape, batch: int) -> int:
    own = shape[1:] if batch > 1 else shape
    if (count := math.prod(own)) == 0 or (batch > 1 and shape[:1] != (batch,)):
        raise ModelRefusedError(f"its output has shape {list(shape)}, which holds no numbers of each input's own")
    return count


def doubt_of_shape(shape: Shape, count: int, batch: int) -> str | None:
    """Says so if each input's `count` scores do not lie along one axis, as those of classes do."""
    return None if max(shape[1:] if batch > 1 else shape, default=1) == count else several_axes(shape)


def _fixed_batch(shape: Shape, scores: Shape, given: list[int] | None) -> int | None:
    """None where the input has no batch axis."""
    if len(shape) < 2 or (shape[0] > 1 and scores[:1] != shape[:1]):
        return None
    if shape[0] == 1 or len(scores) > 1:
        return shape[0]
    if given is None:
        raise ModelRefusedError(
            f"its {shape[0]} scores could be of one input or of {shape[0]}; "
            f"set the option input_shape to {list(shape)} or {list(shape[1:])}"
        )
    return None if math.prod(given) == math.prod(shape) else shape[0]


def _plan(program: Program, input_shape: Shape, multiple: int, bytes_each: int) -> Callable[[torch.device], Batches]:
    """How to run many inputs on each device."""

    def batches(device: torch.device, is_stacked: bool) -> Batches:
        moved = program.to(device)

        def run(x: Tensor) -> Tensor:
            return moved.run(x)["scores"]

        def forward(x: Tensor) -> Tensor:
            if is_stacked and not program.is_batch_free:
                return stacked(run, program.shape, x)
            return run(x.view(-1, *program.shape[1:]) if program.shape[1:] else x[0])

        at_once = min(memory_budget(device), MAX_UNPACKED_BYTES // 2) // (multiple * bytes_each) if is_stacked else 1
        return Batches(forward, input_shape, program.dtype, multiple * max(1, at_once), multiple)

    few = batches(CPU, False)
    many = batches(CPU, True)
    if program.is_batch_free:
        survey(program, (many.most, *input_shape))  # its memory may grow faster than the batch
        many.check_independence()
    elif multiple > 1:
        few.check_independence()
    return partial(batches, is_stacked=program.is_batch_free or few.matches(many))
