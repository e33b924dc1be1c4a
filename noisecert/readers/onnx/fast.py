"""Runs a lowered model's graph for sampling: in float32, from several threads, with no check of each batch."""

import math
import threading
from collections.abc import Callable, Mapping
from contextlib import suppress

import numpy as np
import onnx
import torch
from torch import Tensor

from noisecert.errors import ModelRefusedError
from noisecert.readers.onnx import row_by_row
from noisecert.readers.onnx.independence import keeps_inputs_apart
from noisecert.readers.onnx.runtime import Runtime
from noisecert.readers.onnx.session import NoRoomError, Session, extract
from noisecert.readers.source import FastRun

_MOST_LOOPED_WEIGHTS = 2**22  # Beside a larger model a call costs little, and a further session much.


def fast_run(model: onnx.ModelProto, runtime: Runtime, scores: str) -> FastRun | None:
    """None for a float64 model, which float32 inputs would change, and for one whose batch is fixed above 1."""
    signature = runtime.signature
    shape = runtime.signature.shape
    takes_doubles = any(each.type.tensor_type.elem_type == onnx.TensorProto.DOUBLE for each in signature.declared)
    if takes_doubles or runtime.is_narrowed or (runtime.batch or 1) > 1:
        return None

    def graph() -> onnx.ModelProto:
        return extract(model, signature.declared, [scores])

    def zeros(batch: int) -> dict[str, np.ndarray]:
        return signature.feed(np.zeros((batch, *shape[1:]), np.float32))

    def stacked(x: np.ndarray) -> dict[str, np.ndarray]:
        return {row_by_row.ROWS: x.reshape(-1, *shape)}

    takes_any_batch = False
    with suppress(ModelRefusedError):
        takes_any_batch = runtime.takes_any_batch and keeps_inputs_apart(graph(), zeros)
    run = GraphRun(graph, signature.feed, scores, runtime.session)
    if takes_any_batch:
        return FastRun(run)
    is_small = sum(math.prod(tensor.dims) for tensor in model.graph.initializer) <= _MOST_LOOPED_WEIGHTS
    if is_small and signature.declared == [signature.whole]:
        looping = GraphRun(lambda: row_by_row.row_by_row(graph(), shape), stacked, row_by_row.SCORES)
        probes = torch.linspace(-1, 1, 2 * math.prod(shape), dtype=torch.float32, device="cpu").view(2, -1)
        with suppress(ModelRefusedError):  # onnxruntime is stricter about a loop's body than about a whole graph.
            if torch.equal(looping(probes, 2), run(probes, 1)):
                return FastRun(looping, takes_any_batch=False)
    return FastRun(lambda x, _: run(x, 1), takes_any_batch=False)


class GraphRun:
    """It keeps a session for each number of threads: callers with a thread each are faster than one with them all."""

    def __init__(
        self,
        graph: Callable[[], onnx.ModelProto],
        feed: Callable[[np.ndarray], Mapping[str, np.ndarray]],
        scores: str,
        opened: Session | None = None,
    ) -> None:
        """`feed` gives the graph's inputs for a batch of flat inputs."""
        self._graph = graph
        self._feed = feed
        self._scores = scores
        self._sessions = {opened.threads: opened} if opened else {}
        self._opening = threading.Lock()

    def __call__(self, x: Tensor, rows: int) -> Tensor:
        session = self._session(torch.get_num_threads())
        inputs = x.numpy()
        parts = (self._feed(inputs[at : at + rows]) for at in range(0, len(x), rows))
        try:
            scores = [session.run([self._scores], part)[0].ravel() for part in parts]
        except NoRoomError:
            if rows == 1:
                raise
            return self(x, rows // 2)
        return torch.from_numpy(np.concatenate(scores)).view(len(x), -1)

    def _session(self, threads: int) -> Session:
        with self._opening:
            if threads not in self._sessions:
                self._sessions[threads] = Session(self._graph(), threads, has_finite_loops=True)
            return self._sessions[threads]
