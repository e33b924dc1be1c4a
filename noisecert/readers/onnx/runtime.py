"""onnxruntime as the reference: it says what the model takes, and what its scores are."""

import math
from collections.abc import Sequence

import numpy as np
import onnx
import torch

from noisecert.errors import ModelRefusedError
from noisecert.network.builder import Shape
from noisecert.readers.classifier import WHOLE_PROBES
from noisecert.readers.meaning import several_axes
from noisecert.readers.onnx import precision
from noisecert.readers.onnx.contents import every
from noisecert.readers.onnx.head import Head
from noisecert.readers.onnx.session import NoKernelError, NoRoomError, Session, extract
from noisecert.readers.onnx.signature import Signature
from noisecert.schemas.base import Floats

_ELEMENTS_AT_ONCE = 2**17
_PROBE_ROWS = 7
_ROUNDING = 1e-4
"""How far a row's scores may move with its place in a batch, as a share of the largest."""
_HALF_ROUNDING = 2**-8  # In 16 bits, that may move a score by a few whole steps.
_WIDENED = (
    "It is sampled as onnxruntime runs it on a CPU, which computes most 16-bit steps in float32. "
    "A GPU rounds more often."
)
# A branch, a trip count or a quantiser's range is chosen once for a whole batch.
_BATCH_WIDE = ("If", "Loop", "DynamicQuantizeLinear", "DynamicQuantizeLSTM", "DynamicQuantizeMatMul")


class Runtime:
    input_shape: Shape
    batch: int | None
    """The length of the batch axis, with 1 for a free one; None where there is no such axis."""
    takes_any_batch: bool

    def __init__(
        self, model: onnx.ModelProto, signature: Signature, head: Head, input_shape: Sequence[int] | None
    ) -> None:
        self.signature = signature
        self.notes: list[str] = []
        self._head = head
        watched = list(dict.fromkeys([head.scores, *head.flattenings, *head.tensors_to_check]))
        graph = extract(model, signature.declared, watched)
        self._open(graph)
        shape = self.signature.shape
        tensors = dict(zip(watched, self.session.run(watched, self.feed(np.zeros(shape))), strict=True))
        scores = head.read(tensors[head.scores])
        self.gives_doubles = scores.dtype == np.float64
        kind = signature.input_type
        is_half = scores.dtype == np.float16 or (kind is not None and not kind.is_integer)
        self._rounding = _HALF_ROUNDING if is_half else _ROUNDING
        self.notes += [_WIDENED] * is_half
        self._probe_size = WHOLE_PROBES if kind and kind.is_integer else 1

        has_batch = self._has_batch_axis(scores.shape, input_shape)
        self.batch = shape[0] if has_batch else None
        self.input_shape = shape[1:] if has_batch else shape
        if input_shape is not None and math.prod(input_shape) != math.prod(self.input_shape):
            raise ModelRefusedError(
                f"input_shape is {list(input_shape)}, but the file fixes it as {list(self.input_shape)}"
            )
        self.outputs = scores.size // (self.batch or 1)
        if not self.outputs:
            raise ModelRefusedError(f"its output has shape {list(scores.shape)}, so it holds no numbers")
        is_one_row = any(map(self._is_one_row, [scores.shape, *(tensors[name].shape for name in head.flattenings)]))
        self.why_no_classes = None if is_one_row else several_axes(scores.shape)
        head.check(tensors, self.outputs, has_batch)
        is_batch_wide = any(node.op_type in _BATCH_WIDE for node in every(onnx.NodeProto, graph))
        may_batch = has_batch and self.signature.is_first_axis_free and not is_batch_wide
        self.takes_any_batch = may_batch and self._runs_other_batches()
        rows = self._rows_to_probe() if self.takes_any_batch else self.batch or 1
        if rows > 1 and self._mixes(rows):
            raise _mixing()

    @property
    def is_narrowed(self) -> bool:
        return precision.NOTE in self.notes

    def run(self, x: Floats) -> Floats:
        if self.takes_any_batch:
            step = max(1, _ELEMENTS_AT_ONCE // x.shape[1])
            parts = [self._run_together(x[at : at + step]) for at in range(0, len(x), step)]
        else:
            step = self.batch or 1
            parts = [self._scores(_filled(x[at : at + step], step), self.outputs) for at in range(0, len(x), step)]
            if step > 1 and len(x) > 1 and not _are_close(parts[0][:1], self._alone(x[:1]), self._rounding):
                raise _mixing()
        return np.concatenate([np.empty((0, self.outputs)), *parts])[: len(x)]

    def tensors(self, model: onnx.ModelProto, names: Sequence[str], row: Floats) -> list[np.ndarray]:
        """Gives any of the model's tensors for one flat input, in a session of their own."""
        graph = extract(model, self.signature.declared, names)
        if self.is_narrowed:
            precision.narrow(graph)
        return Session(graph).run(names, self.feed(_filled(row[None], self.batch or 1))) if names else []

    def _open(self, graph: onnx.ModelProto) -> None:
        try:
            self.session = Session(graph, torch.get_num_threads())
        except NoKernelError:
            precision.narrow(graph)
            self.session = Session(graph, torch.get_num_threads())
            self.notes.append(precision.NOTE)

    def _has_batch_axis(self, scores_shape: Shape, input_shape: Sequence[int] | None) -> bool:
        first, *rest = self.signature.shape
        if not rest or first == 1:
            return bool(rest)
        if scores_shape[:1] != (first,):
            return False
        # One score for each of the input's rows is either a batch's single outputs or one input's classes.
        is_one_input = input_shape is not None and math.prod(input_shape) == math.prod(self.signature.shape)
        return math.prod(scores_shape) > first or not (is_one_input or self._mixes(first))

    def _is_one_row(self, shape: Shape) -> bool:
        """Whether each input's scores lie along one axis."""
        own_shape = shape[1:] if shape[:1] == (self.batch,) else shape
        return self.outputs == max(own_shape, default=1)

    def _rows_to_probe(self) -> int:
        return min(_PROBE_ROWS, max(2, _ELEMENTS_AT_ONCE // math.prod(self.input_shape)))

    def _runs_other_batches(self) -> bool:
        """Some graphs declare a free batch axis, and then reshape to a batch of 1."""
        try:
            self._scores(np.zeros((self._rows_to_probe(), *self.input_shape)), self.outputs)
        except ModelRefusedError:
            return False
        return True

    def _mixes(self, rows: int) -> bool:
        """Whether a row's scores depend on the other rows, or on its place among them."""
        generator = np.random.default_rng(0)
        x = self._probe_size * generator.standard_normal((rows, *self.signature.shape[1:]))
        scores = self._scores(x)
        if not _are_close(scores, np.roll(self._scores(np.roll(x, 1, 0)), -1, 0), self._rounding):
            return True
        for size in (0.0, 0.01, 100.0):
            others = np.concatenate([x[:1], size * generator.standard_normal(x[1:].shape)])
            if not _are_close(scores[:1], self._scores(others)[:1], share=1e-6):
                return True
        return False

    def _run_together(self, x: Floats) -> Floats:
        """Probes cannot show that rows never mix, so one row of each batch is also run alone."""
        if len(x) == 1:
            return self._alone(x)
        try:
            scores = self._scores(x, self.outputs)
        except NoRoomError:
            return np.concatenate([self._run_together(half) for half in np.array_split(x, 2)])
        if _are_close(scores[-1:], self._alone(x[-1:])):
            return scores
        return np.concatenate([self._alone(row[None]) for row in x])

    def _alone(self, row: Floats) -> Floats:
        return self._scores(_filled(row, self.batch or 1), self.outputs)[:1]

    def _scores(self, x: Floats, outputs: int | None = None) -> Floats:
        (result,) = self.session.run([self._head.scores], self.feed(x))
        scores = self._head.read(result)
        if scores.size % len(x) or outputs not in (None, scores.size // len(x)):
            raise ModelRefusedError("the number of its scores changes from one input to the next")
        return scores.reshape(len(x), -1).astype(np.float64)

    def feed(self, x: Floats) -> dict[str, np.ndarray]:
        feed = self.signature.feed(x)
        if not self.is_narrowed:
            return feed
        return {name: value.astype(np.float32) if value.dtype == np.float64 else value for name, value in feed.items()}


def _filled(x: Floats, rows: int) -> Floats:
    return x if len(x) == rows else np.concatenate([x, np.repeat(x[-1:], rows - len(x), axis=0)])


def _are_close(ours: Floats, theirs: Floats, share: float = _ROUNDING) -> bool:
    size = np.abs(ours[np.isfinite(ours)]).max(initial=0)
    return ours.shape == theirs.shape and np.allclose(ours, theirs, rtol=0, atol=share * size, equal_nan=True)


def _mixing() -> ModelRefusedError:
    return ModelRefusedError(
        "it mixes the inputs of a batch, so an input has no prediction of its own; "
        "call model.eval() and export it again, with a batch of 1"
    )
