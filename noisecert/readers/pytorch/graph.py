"""Reads the JSON graph of a `torch.export` archive."""

import json
from collections.abc import Iterator
from typing import Any

import torch
from torch import Tensor

from noisecert.errors import ModelRefusedError
from noisecert.readers.declared import Declared, fit_value, narrow_type, noisy_input
from noisecert.readers.pytorch.program import Program, Value
from noisecert.readers.pytorch.refusals import HOW_TO_EXPORT
from noisecert.readers.pytorch.signature import one_row, settle_shape, spreading, type_name
from noisecert.readers.pytorch.steps import Named, make_steps
from noisecert.schemas.model import ModelOptions

_DTYPES = {
    **dict(enumerate([torch.uint8, torch.int8, torch.int16, torch.int32, torch.int64], start=1)),
    **{6: torch.float16, 7: torch.float32, 8: torch.float64, 12: torch.bool, 13: torch.bfloat16},
}
_MEMORY_FORMATS = {
    1: torch.contiguous_format,
    2: torch.channels_last,
    3: torch.channels_last_3d,
    4: torch.preserve_format,
}
_LAYOUTS = {7: torch.strided}
_ENUMERATIONS: dict[str, dict[int, Any]] = {
    "as_scalar_type": _DTYPES,
    "as_memory_format": _MEMORY_FORMATS,
    "as_layout": _LAYOUTS,
}
_LITERALS = {"as_int": int, "as_bool": bool, "as_string": str}
_STORED = {"parameter": "parameter_name", "buffer": "buffer_name", "tensor_constant": "tensor_constant_name"}

Scope = dict[str, Any]
"""What each name in a graph stands for."""


def read_graph(module: Any, tensors: dict[str, Tensor], options: ModelOptions) -> Program:
    graph = module["graph"]
    signature = module["signature"]
    scope: Scope = {}
    weights = {}
    inputs = {}
    fixed = dict(options.fixed or {})
    for kind, spec in map(_variant, signature["input_specs"]):
        if kind in _STORED:
            weights[_define(spec["arg"], scope)] = tensors[spec[_STORED[kind]]].detach()
        elif kind == "constant_input":
            _check_constant(spec["name"], spec["value"], fixed)
        elif _variant(spec["arg"])[0] in ("as_tensor", "as_sym_int"):
            each = _declared(graph, spec["arg"])
            inputs[each.name] = each
    noisy = noisy_input(list(inputs.values()), fixed)
    narrow_type(noisy)
    shape = settle_shape(noisy, options.input_shape)
    is_batch_free = len(shape) > 1 and not isinstance((noisy.axes or [1])[0], int)
    x = _define({"name": noisy.name}, scope)
    calls: list[Named] = []
    for name, given in fixed.items():
        fitted = fit_value(inputs[name], given, noisy, shape, is_batch_free)
        if name not in graph["tensor_values"]:
            scope[name] = int(fitted.value)
            continue
        weights[stored := Value(name)] = torch.tensor(one_row(fitted), dtype=getattr(torch, inputs[name].type))
        calls += spreading(stored, fitted, x, _define({"name": name}, scope))
    steps = make_steps([*calls, *_calls(graph, scope)])
    specs = [_variant(spec) for spec in signature["output_specs"]]
    if any(kind not in ("user_output", "user_input_mutation") for kind, _ in specs):
        raise ModelRefusedError(f"it changes its own state as it runs, as in training mode. {HOW_TO_EXPORT}")
    returned = [each for each, (kind, _) in zip(graph["outputs"], specs, strict=True) if kind == "user_output"]
    named = zip(_output_names(module, len(returned)), returned, strict=True)
    outputs = {name: _argument(each, scope) for name, each in named if "as_tensor" in each}
    return Program(x, shape, is_batch_free, getattr(torch, noisy.type), weights, steps, outputs)


def _declared(graph: Any, argument: Any) -> Declared:
    """An argument is a tensor, or a whole number that was exported as dynamic."""
    kind, named = _variant(argument)
    if kind == "as_sym_int":
        return Declared(_name(named), "int64", [])
    tensor = graph["tensor_values"][_name(named)]
    axes = [axis["as_expr"]["expr_str"] if "as_expr" in axis else axis["as_int"] for axis in tensor["sizes"]]
    if not all(type(axis) in (int, str) for axis in axes):
        raise ValueError("an input's shape is not one of whole numbers")
    return Declared(_name(named), type_name(enumerated("as_scalar_type", tensor["dtype"])), axes)


def _check_constant(name: str, stored: Any, fixed: dict[str, Any]) -> None:
    """An export keeps a flag's or a number's example for good. This takes it out of `fixed`, if that agrees."""
    if name in fixed and fixed.pop(name) != (value := _argument(stored, {})):
        raise ModelRefusedError(
            f"fixed: the export has {name[:80]!r} built in as {str(value)[:80]}; export it again with the other value"
        )


def _calls(graph: Any, scope: Scope) -> Iterator[Named]:
    for node in graph["nodes"]:
        target = node["target"].removeprefix("torch.ops.")
        if target == "higher_order.wrap_with_set_grad_enabled":  # `with torch.no_grad()`, which changes no score
            _, body, *operands = (each["arg"] for each in node["inputs"])
            inner = body["as_graph"]["graph"]
            given = zip(inner["inputs"], operands, strict=True)
            inner_scope = {_name(_variant(name)[1]): _argument(operand, scope) for name, operand in given}
            yield from _calls(inner, inner_scope)
            for name, result in zip(_results(node), inner["outputs"], strict=True):
                scope[_name(name)] = _argument(result, inner_scope)
        else:
            inputs = [] if target.startswith("higher_order.") else node["inputs"]
            arguments = {each["name"]: _argument(each["arg"], scope) for each in inputs}
            yield Named(target, arguments, tuple(_define(result, scope) for result in _results(node)))


def _results(node: Any) -> list[Any]:
    outputs = [_variant(output) for output in node["outputs"]]
    return [
        each for kind, named in outputs if kind != "as_none" for each in (named if kind == "as_tensors" else [named])
    ]


def _argument(argument: Any, scope: Scope) -> Any:
    kind, content = _variant(argument)
    if kind in ("as_none", "as_device"):
        return None
    if kind in _ENUMERATIONS:
        return enumerated(kind, content)
    if kind in _LITERALS and type(content) is _LITERALS[kind]:
        return content
    if kind == "as_float":
        return float(content)  # infinity is written as text
    if kind in ("as_tensor", "as_name"):
        return scope[content if kind == "as_name" else content["name"]]
    if kind in ("as_sym_int", "as_sym_float", "as_sym_bool", "as_optional_tensor"):
        return _argument(content, scope)
    if kind.endswith("s"):
        return [_argument({kind[:-1]: item}, scope) for item in content]
    raise ValueError(f"an argument of kind {kind[:40]} cannot be read")


def enumerated(kind: str, number: int) -> Any:
    if number not in _ENUMERATIONS[kind]:
        raise ModelRefusedError("it has quantised, complex or sparse tensors; export it with dense real ones")
    return _ENUMERATIONS[kind][number]


def _variant(union: Any) -> tuple[str, Any]:
    ((kind, content),) = union.items()
    return kind, content


def _name(named: Any) -> str:
    return str(named["name"] if "name" in named else named["as_name"])


def _define(named: Any, scope: Scope) -> Value:
    if (name := _name(named)) in scope:
        raise ValueError(f"{name[:80]!r} is defined twice")
    value = scope[name] = Value(name)
    return value


def _output_names(module: Any, count: int) -> list[str]:
    """A flat dictionary's keys, or else positions."""
    _, tree = json.loads(module["module_call_graph"][0]["signature"]["out_spec"])
    is_flat = not any(child["type"] for child in tree["children_spec"])
    is_keyed = is_flat and tree["type"] in ("builtins.dict", "collections.OrderedDict")
    return [str(key) for key in (json.loads(tree["context"]) if is_keyed else range(count))]
