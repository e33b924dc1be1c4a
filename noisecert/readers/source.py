"""What a reader hands over, whatever the format."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

import numpy as np
import torch
from torch import Tensor

from noisecert.network.builder import Builder, Shape, Traced
from noisecert.readers.meaning import Meaning
from noisecert.schemas.base import Floats, Mask
from noisecert.schemas.input_types import InputType
from noisecert.schemas.subject import Head


class UnboundableError(Exception):
    """The model runs, but has steps that cannot be lowered. The message names them."""


class FastRun(NamedTuple):
    """A lowered model in onnxruntime, for sampling. Threads may share it, and no input of a batch affects another."""

    scores: Callable[[Tensor, int], Tensor]
    """Of flat float32 inputs, which it may overwrite. It runs about this many at once, on torch's number of threads."""
    takes_any_batch: bool = True


class Intermediate(NamedTuple):
    """One node's result for one input."""

    title: str
    ours: Traced
    theirs: np.ndarray
    """The reference runtime's."""
    reads: Sequence[Hashable]
    """The keys of the results that it is computed from."""


@dataclass(frozen=True)
class Source:
    input_shape: Shape
    trace: Callable[[Builder, Traced], Traced]
    """Lowers the model, from one input to its scores."""
    run: Callable[[Floats], Floats]
    """The reference runtime's scores, `[inputs, scores]`, for flat inputs."""
    runtime: str
    ends_in_sigmoid: bool = False
    ends_in_softmax: bool = False
    decision: Literal["argmax", "argmin"] | None = None
    """Set where the model itself chooses a class."""
    notes: list[str] = field(default_factory=list)
    on_device: Callable[[torch.device], Callable[[Tensor], Tensor] | None] = lambda device: None
    """Gives `run` for float64 tensors on an accelerator, or None if the model cannot go there."""
    sha256: str | None = None
    """Of a model that came from no file."""
    meaning: Meaning = field(default_factory=Meaning)
    fast: Callable[[], FastRun | None] = lambda: None
    work: Callable[[], int | None] = lambda: None
    """Counts the multiply-adds of running one input, if the reader can do that without lowering the model."""
    trace_holding: Callable[[Floats, Mask, Builder, Traced], Traced] | None = None
    """For a model with `column_kinds`: `trace`, with the marked features always as they are in this flat input."""
    head: Head = "plain"
    """How the file's chosen output follows from what `run` gives."""
    input_type: InputType | None = None
    """What `run` rounds its inputs to, if that is narrower than float32."""
    intermediates: Callable[[Builder, Traced, Floats], Mapping[Hashable, Intermediate]] = lambda builder, x, row: {}
    """Traces the model as `trace` does, and runs one flat input. It gives each node's result, in running order."""
