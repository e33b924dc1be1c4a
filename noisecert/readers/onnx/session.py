"""Runs a graph in onnxruntime, within a memory limit and, where it loops, a time limit."""

import re
import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager

import numpy as np
import onnx
import onnxruntime
from google.protobuf.message import EncodeError
from onnx import helper

from noisecert.errors import ModelRefusedError
from noisecert.readers.onnx.contents import every
from noisecert.readers.onnx.graph import fresh_name, nodes_behind, opsets, reads, subgraphs
from noisecert.readers.onnx.screening import DOMAINS
from noisecert.schemas.limits import MAX_FILE_BYTES, MAX_LOOP_SECONDS, MAX_RUNTIME_BYTES

_IR_VERSION = 10  # onnx writes newer ones than onnxruntime reads, though they only add types and annotations
_REGISTERING = threading.Lock()
_ASKED_BYTES = re.compile(r"(?:requested bytes of|buffer of size|would require more than) (\d+)")
# An error's code, its place in onnxruntime's source, and the failed assertion where a sentence follows it.
_INTERNALS = re.compile(r"\[ONNXRuntimeError\] : \d+ : \w+ : |/\S+\.(?:cc|h):\d+ (?:.*? was false\. (?=\S))?")


class NoKernelError(ModelRefusedError):
    """onnxruntime has an operator, but not for the type that it is given."""


class NoRoomError(ModelRefusedError):
    """A run needs more memory than the limit."""


def extract(model: onnx.ModelProto, inputs: Sequence[onnx.ValueInfoProto], outputs: Sequence[str]) -> onnx.ModelProto:
    """Only what `outputs` need. The shapes that the file states for other tensors are left out: some are wrong."""
    nodes = nodes_behind(model.graph, outputs)
    needed = {*outputs, *(name for node in nodes for name in reads(node))}
    versions = [helper.make_opsetid(*entry) for entry in opsets(model).items() if entry[0] in DOMAINS]
    part = onnx.ModelProto(ir_version=_IR_VERSION, opset_import=versions)
    part.graph.name = "model"
    part.graph.node.extend(nodes)
    part.graph.input.extend(inputs)
    part.graph.output.extend(onnx.ValueInfoProto(name=name) for name in outputs)
    part.graph.initializer.extend(tensor for tensor in model.graph.initializer if tensor.name in needed)
    return part


class Session:
    def __init__(self, model: onnx.ModelProto, threads: int = 1, has_finite_loops: bool = False) -> None:
        """A loop runs against the clock, unless the caller vouches that all of them end."""
        self.threads = threads
        self._loops = not has_finite_loops and _make_loops_stoppable(model)
        try:
            content = model.SerializeToString()
        except EncodeError:
            raise ModelRefusedError(f"with its weights it is past the limit of {MAX_FILE_BYTES:,} bytes") from None
        options = onnxruntime.SessionOptions()
        options.log_severity_level = 4
        options.intra_op_num_threads = threads
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")  # it would take cores from torch
        options.add_session_config_entry("session.use_env_allocators", "1")
        with _REGISTERING, _translated("load it"):
            _register_arena(MAX_RUNTIME_BYTES + 4 * len(content))  # weights are held in it too, some in two layouts
            self._session = onnxruntime.InferenceSession(
                content,
                options,
                providers=["CPUExecutionProvider"],
                enable_fallback=False,
                disabled_optimizers=["ConstantFolding"],  # it allocates outside the arena
            )

    def run(self, outputs: Sequence[str], feeds: Mapping[str, np.ndarray]) -> list[np.ndarray]:
        with _translated("run it"):
            results = self._run_against_clock(outputs, feeds) if self._loops else self._session.run(outputs, feeds)
        if not all(isinstance(result, np.ndarray) for result in results):
            raise ModelRefusedError("its output is not a tensor; export it up to its logits")
        return list(results)

    def _run_against_clock(self, outputs: Sequence[str], feeds: Mapping[str, np.ndarray]) -> list[np.ndarray]:
        options = onnxruntime.RunOptions()
        timer = threading.Timer(MAX_LOOP_SECONDS, setattr, (options, "terminate", True))
        timer.start()
        try:
            return list(self._session.run(outputs, feeds, options))
        finally:
            timer.cancel()


def _register_arena(size: int) -> None:
    """The next session keeps this arena as its own. An allocation past its size fails before it is made."""
    kind = onnxruntime.OrtAllocatorType.ORT_ARENA_ALLOCATOR
    memory = onnxruntime.OrtMemType.DEFAULT
    place = onnxruntime.OrtMemoryInfo("Cpu", kind, 0, memory)
    onnxruntime.create_and_register_allocator(place, onnxruntime.OrtArenaCfg({"max_mem": size}))


def _make_loops_stoppable(model: onnx.ModelProto) -> bool:
    """onnxruntime looks for a request to stop only before a node, so every body needs one that it cannot drop."""
    loops = [node for node in every(onnx.NodeProto, model) if node.op_type in ("Loop", "Scan")]
    for body in (body for node in loops for body in subgraphs(node) if body.input):
        body.node.append(helper.make_node("Size", [body.input[0].name], [fresh_name("step")]))
    return bool(loops)


@contextmanager
def _translated(action: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # onnxruntime's errors share no narrower base
        text = str(error)
        if asked := _ASKED_BYTES.search(text):
            raise NoRoomError(
                f"it asks for a tensor of {int(asked[1]):,} bytes or more, "
                f"which takes a run past the limit of {MAX_RUNTIME_BYTES:,}"
            ) from error
        if "terminate flag" in text:
            raise ModelRefusedError(f"its loop runs past the limit of {MAX_LOOP_SECONDS} s for one input") from error
        cause = " ".join(_INTERNALS.sub("", text).split())
        kind = NoKernelError if "NOT_IMPLEMENTED" in text else ModelRefusedError
        raise kind(f"onnxruntime cannot {action}: {cause[:500]}") from error
