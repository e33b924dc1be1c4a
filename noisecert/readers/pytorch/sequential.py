"""Rebuilds a pickled `nn.Sequential` from torch's own classes, and from its numbers and tensors alone."""

from typing import Any

from torch import Tensor, nn

from noisecert.errors import ModelRefusedError
from noisecert.readers.pytorch.pickles import Inert
from noisecert.readers.pytorch.refusals import HOW_TO_EXPORT
from noisecert.schemas.limits import MAX_NODES

_BOOKKEEPING = set(vars(nn.Module())) - {"training"}
_LONGEST_SETTING = 16


def rebuild(pickled: Inert) -> nn.Sequential:
    """With nested ones laid out flat."""
    layers = []
    waiting = [pickled]
    for _ in range(MAX_NODES):
        if not isinstance(part := waiting.pop(), Inert) or part.layer is None:
            raise ValueError("a part of it is not a layer")
        _check_behaviour(part.layer, part.state)
        if part.layer is nn.Sequential:
            waiting += reversed(part.state["_modules"].values())
        else:
            layers.append(_layer(part.layer, part.state))
        if not waiting:
            return nn.Sequential(*layers)
    raise ModelRefusedError(f"it is past the limit of {MAX_NODES:,} layers")


def _check_behaviour(kind: type[nn.Module], state: dict[str, Any]) -> None:
    """Without its hooks and its own methods it would be another model."""
    hooks = [name for name in ("_forward_hooks", "_forward_pre_hooks", "_compiled_call_impl") if state.get(name)]
    names = [*state, *state["_parameters"], *state["_buffers"]]
    if changed := hooks + [name for name in names if name.startswith("__") or callable(getattr(kind, name, None))]:
        raise ModelRefusedError(
            f"a {kind.__name__} layer has its own {changed[0][:80]}, which is code. {HOW_TO_EXPORT}"
        )


def _layer(kind: type[nn.Module], state: dict[str, Any]) -> nn.Module:
    layer = kind.__new__(kind)
    settings = {name: value for name, value in state.items() if name not in _BOOKKEEPING and _is_setting(value)}
    tensors = {group: dict(state[group]) for group in ("_parameters", "_buffers")}
    if not all(isinstance(each, Tensor | None) for group in tensors.values() for each in group.values()):
        raise ValueError(f"a {kind.__name__} layer's weights are not tensors")
    if shadowed := set(state).intersection([*tensors["_parameters"], *tensors["_buffers"]]):
        raise ValueError(f"a {kind.__name__} layer has two values for {shadowed.pop()[:80]}")
    layer.__setstate__(vars(nn.Module()) | settings | tensors)
    return layer


def _is_setting(value: Any) -> bool:
    """Anything else is left out, so a layer that needs it fails."""
    items = value if isinstance(value, list | tuple) else [value]
    return len(items) <= _LONGEST_SETTING and all(isinstance(item, int | float | str | None) for item in items)
