"""Sources for modules: rebuilt from stock layers, loaded from TorchScript, or live."""

import copy
import hashlib
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager, redirect_stderr
from dataclasses import replace
from io import BytesIO, StringIO

import torch
from torch import Tensor, nn

from noisecert.errors import ModelRefusedError
from noisecert.network.builder import Shape, checked_size
from noisecert.readers.pytorch.archive import read_archive
from noisecert.readers.pytorch.arguments import with_fixed
from noisecert.readers.pytorch.opaque import Opaque
from noisecert.readers.pytorch.program import Program
from noisecert.readers.pytorch.recorder import record
from noisecert.readers.pytorch.refusals import cause, listed, refusing
from noisecert.readers.pytorch.runtime import program_source
from noisecert.readers.pytorch.weights import check_weights
from noisecert.readers.source import Source
from noisecert.schemas.model import ModelOptions

_CHECK_SHAPE = "Check the option input_shape"


def stock_source(module: nn.Module, options: ModelOptions, notes: list[str], advice: str = _CHECK_SHAPE) -> Source:
    """For a module of torch's own layers that noisecert built. `advice` is given if they do not fit together."""
    if options.fixed:
        raise ModelRefusedError("the option fixed is for further inputs, and a chain of layers has only one")
    shape, dtype, notes = _prepare(module, options, notes)
    with refusing(f"its layers do not fit an input of shape {list(shape)}", advice):
        program = record(module, shape, dtype)
    return program_source(program, options, notes)


def torchscript_source(content: bytes, options: ModelOptions) -> Source:
    with refusing("the TorchScript file cannot be loaded"), warnings.catch_warnings(action="ignore"):
        return _foreign_source(torch.jit.load(BytesIO(content), map_location="cpu"), options)[0]


def live_source(module: nn.Module, options: ModelOptions) -> Source:
    """It works on a copy, so neither the module nor the model changes the other."""
    with refusing("the module cannot be copied"):
        module = getattr(module, "_orig_mod", module)  # from under torch.compile
        module = copy.deepcopy(module.module if isinstance(module, nn.DataParallel) else module).cpu()
    source, program = _foreign_source(module, options)
    return replace(source, sha256=_sha256(module, program))


def _foreign_source(module: nn.Module, options: ModelOptions) -> tuple[Source, Program | None]:
    """For a module that runs its author's code. If no program matches it, it is sampled as it is."""
    shape, dtype, notes = _prepare(module, options, [])
    capture: Callable[..., Program] = record if isinstance(module, torch.jit.ScriptModule) else _export
    module = with_fixed(module, options.fixed, shape, dtype)
    opaque = Opaque(module, shape, dtype)
    try:
        with _quietly():
            program = capture(module, shape, dtype)
        source = program_source(program, options, notes)
        opaque.check_match(program)
    except Exception as error:  # an export can fail in any way that the author's code can
        return opaque.source(options, notes, f"a forward pass that cannot be captured ({cause(error)})"), None
    return source, program


def _prepare(module: nn.Module, options: ModelOptions, notes: list[str]) -> tuple[Shape, torch.dtype, list[str]]:
    tensors = _tensors(module)
    check_weights(tensors)
    _check_eval_mode(module)
    dtype = next((tensor.dtype for tensor in tensors.values() if tensor.is_floating_point()), torch.float32)
    if options.input_shape is not None:
        checked_size(options.input_shape)
        return tuple(options.input_shape), dtype, notes
    first = next((tensor for tensor in module.parameters() if tensor.ndim > 1), None)
    if first is None or first.ndim != 2:
        raise ModelRefusedError("its layers do not fix the input's shape; set the option input_shape, as [1, 28, 28]")
    note = f"Inputs are taken to be flat, of {first.shape[1]} numbers. Set input_shape to send them in another shape."
    return (first.shape[1],), dtype, [*notes, note]


def _check_eval_mode(module: nn.Module) -> None:
    """Chance or batch statistics in the author's own code are caught later, when the model is run."""
    kinds = [getattr(part, "original_name", type(part).__name__) for part in module.modules() if _is_training(part)]
    if unsettled := [kind for kind in kinds if "Dropout" in kind or "BatchNorm" in kind]:
        raise ModelRefusedError(
            f"it is in training mode, where {listed(unsettled)} would make its scores depend on chance or on the "
            "batch. Call model.eval() before saving or passing it"
        )


def _is_training(module: nn.Module) -> bool:
    return bool(getattr(module, "training", False))  # frozen TorchScript has no mode


def _tensors(module: nn.Module) -> dict[str, Tensor]:
    return {name: tensor.detach() for name, tensor in (*module.named_parameters(), *module.named_buffers())}


def _export(module: nn.Module, shape: Shape, dtype: torch.dtype) -> Program:
    content = BytesIO()
    torch.export.save(torch.export.export(module, (torch.zeros(1, *shape, dtype=dtype),)), content)
    return read_archive(content.getvalue(), ModelOptions())


@contextmanager
def _quietly() -> Iterator[None]:
    """A failed export prints its whole graph, and TorchScript's optimiser would hide operators."""
    unoptimised = torch.jit.optimized_execution(False)  # type: ignore[attr-defined]
    with warnings.catch_warnings(action="ignore"), redirect_stderr(StringIO()), unoptimised:
        yield


def _sha256(module: nn.Module, program: Program | None) -> str:
    """Of the layers, the tensors and, where it was captured, the forward pass."""
    calls = [(step.operator, step.arguments) for step in program.steps] if program else []
    digest = hashlib.sha256(repr((module, calls)).encode())
    for tensor in [*_tensors(module).values(), *(program.weights.values() if program else [])]:
        digest.update(tensor.contiguous().view(-1).view(torch.uint8).numpy().data)
    return digest.hexdigest()
