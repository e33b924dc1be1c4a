"""Turns the operator calls that a model names into steps. Nothing outside the allow-list is ever looked up."""

import operator
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

import torch
from torch import Tensor

from noisecert.errors import ModelRefusedError
from noisecert.readers.pytorch.operators import ALLOWED
from noisecert.readers.pytorch.operators.layout import DROPOUTS
from noisecert.readers.pytorch.program import Step, Value
from noisecert.readers.pytorch.refusals import HOW_TO_EXPORT, listed
from noisecert.schemas.limits import MAX_NODES

_SIZE_ARITHMETIC = {
    f"_operator.{name}": getattr(operator, name)
    for name in ("add", "sub", "mul", "floordiv", "truediv", "mod", "eq", "ne", "lt", "le", "gt", "ge")
}
_SYNONYMS = {
    **{"subtract": "sub", "multiply": "mul", "divide": "div", "true_divide": "div", "negative": "neg"},
    **{"absolute": "abs", "detach_": "detach", "_unsafe_index": "index"},
}
_WITHOUT_STATISTICS = "aten._native_batch_norm_legit.no_stats"
_INSTANCE_NORM_HINT = (
    "torch also decomposes an InstanceNorm into that, so save such a model without run_decompositions. "
)
_ASSERTIONS = ("aten._assert_", "aten.sym_constrain_range")
_RANDOM = ("aten.rand", "aten.bernoulli", "aten.normal", "aten.uniform")


class Named(NamedTuple):
    """A call as the model gives it."""

    target: str
    """Such as `aten.add.Tensor`."""
    arguments: dict[str, Any]
    results: tuple[Value, ...]


def make_steps(calls: Sequence[Named]) -> list[Step]:
    if len(calls) > MAX_NODES:
        raise ModelRefusedError(f"it has {len(calls):,} nodes, past the limit of {MAX_NODES:,}")
    if training := [call.target for call in calls if _is_training(call)]:
        hint = _INSTANCE_NORM_HINT if _WITHOUT_STATISTICS in training else ""
        raise ModelRefusedError(
            f"it is in training mode, or its scores depend on chance or on the batch: it calls {listed(training)}. "
            f"{hint}{HOW_TO_EXPORT}"
        )
    calls = [call for call in calls if not call.target.startswith(_ASSERTIONS)]
    steps = [_step(call) for call in calls]
    if unknown := [call.target for call, step in zip(calls, steps, strict=True) if step is None]:
        raise ModelRefusedError(
            f"it calls operators that noisecert does not run from a file: {listed(unknown)}. "
            "Export it to ONNX, or pass the module itself to noisecert.load"
        )
    return [step for step in steps if step]


def _is_training(call: Named) -> bool:
    given = call.arguments
    if "batch_norm" in call.target:
        return bool(given.get("training"))
    if "dropout" in call.target:
        return given.get("train") is not False and given.get("p") != 0
    drops = given.get("dropout_p") or (given.get("train") and given.get("dropout"))  # attention, recurrent layers
    return bool(drops) or call.target.startswith(_RANDOM)


def _step(call: Named) -> Step | None:
    if call.target in _SIZE_ARITHMETIC:
        return Step(call.target, partial(_compute_size, _SIZE_ARITHMETIC[call.target]), call.arguments, call.results)
    space, _, rest = call.target.partition(".")
    packet, _, overload = rest.partition(".")
    packet = _SYNONYMS.get(packet, packet)
    name = packet.removesuffix("_")
    # view.dtype reads a float's bits as another type.
    if space != "aten" or name not in ALLOWED or (name, overload) == ("view", "dtype"):
        return None
    overloads = getattr(torch.ops.aten, packet, None)
    if overloads is None or overload not in overloads.overloads():
        return None
    function = getattr(overloads, overload)
    schema = function._schema
    written = [at for at, each in enumerate(schema.arguments) if each.alias_info and each.alias_info.is_write]
    # TorchScript's functions of lists and strings go by the same names.
    gives_tensors = name.startswith("sym_") or all("Tensor" in str(each.type) for each in schema.returns)
    if not gives_tensors or not call.results or written != ([0] if packet != name else []):
        return None
    arguments = {each.name: each.default_value for each in schema.arguments if each.has_default_value()}
    arguments |= call.arguments
    if (given := set(arguments)) != {each.name for each in schema.arguments}:
        raise ValueError(f"{call.target} does not take the arguments {listed(sorted(given))}")
    arguments = {each.name: None if each.name == "pin_memory" else arguments[each.name] for each in schema.arguments}
    may_alias = any(each.alias_info for each in schema.returns) or name in DROPOUTS
    if "empty" in name:
        function = partial(_cleared, function)
    if name == "_native_batch_norm_legit_no_training":  # vmap would loop over this form, and print a warning
        function = partial(torch.ops.aten.native_batch_norm.default, training=False)
    return Step(name, function, arguments, call.results, bool(written), may_alias)


def _compute_size(function: Callable[[Any, Any], Any], a: Any, b: Any) -> Any:
    if not all(isinstance(number, int | float) and abs(number) < 2**63 for number in (a, b)):
        raise ValueError("a size is not a number, or is too large")
    return function(a, b)


def _cleared(make: Callable[..., Tensor], /, **arguments: Any) -> Tensor:
    """A model must not see what was in the memory before."""
    return make(**arguments).zero_()
