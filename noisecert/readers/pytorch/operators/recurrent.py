"""Recurrent layers, and their single steps."""

from collections.abc import Sequence

import numpy as np

from noisecert.network.activations import RELU, TANH
from noisecert.network.builder import Traced
from noisecert.network.layers import recurrent
from noisecert.network.layers.recurrent import Cell, Gate, State
from noisecert.readers.pytorch.operators.call import Call, Lowering, VariantError

LAYERS = ("lstm", "gru", "rnn_tanh", "rnn_relu")
"""Their first states are `[layers · directions, sequences, features]`."""


def _cell(kind: str, weights: Gate, projection: np.ndarray | None = None) -> Cell:
    if kind == "lstm":
        admit, forget, new, emit = weights.split(4)
        return recurrent.LstmCell(admit, forget, new, emit, projection=projection)
    if kind == "gru":
        reset, update, new = weights.split(3)
        return recurrent.GruCell(reset, update, new)
    return recurrent.PlainCell(weights, RELU if kind == "rnn_relu" else TANH)


def _gate(on_input: np.ndarray, on_state: np.ndarray, *biases: np.ndarray | None) -> Gate:
    none = np.zeros(len(on_input))
    return Gate(on_input, on_state, *(none if bias is None else bias for bias in biases or (None, None)))


def _stored_cell(call: Call, parameters: Sequence[np.ndarray]) -> Cell:
    """One direction of one layer has two matrices, then any biases, and then any projection."""
    count = 4 if call["has_biases"] else 2
    return _cell(call.step.operator, _gate(*parameters[:count]), *parameters[count:])


def _first_states(call: Call) -> list[State]:
    given = call["hx"]
    return given if isinstance(given, list) else [given]


def _layers(call: Call) -> list[Traced]:
    if "batch_sizes" in call.arguments:
        raise VariantError("of a packed sequence")
    builder = call.builder
    time_axis = int(call["batch_first"])
    directions = 1 + call["bidirectional"]
    count = call["num_layers"] * directions
    recurrent.reserve_steps(builder, call[0].shape[time_axis] * count)
    parameters = call["params"]
    each = len(parameters) // count
    firsts = [recurrent.unstack(builder, states) for states in _first_states(call)]
    inputs = recurrent.unstack(builder, call[0], time_axis)
    runs: list[recurrent.Unrolled] = []
    for number in range(count):
        cell = _stored_cell(call, parameters[number * each :][:each])
        first = [states[number] for states in firsts]
        runs.append(recurrent.unroll(builder, cell, inputs, first, is_reversed=number % directions == 1))
        if len(runs) % directions == 0:
            by_step = zip(*(run.hidden for run in runs[-directions:]), strict=True)
            outputs = [builder.concatenate(states, -1) for states in by_step]
            inputs = list(outputs)
    last = [recurrent.stack(builder, states) for states in zip(*(run.last for run in runs), strict=True)]
    return [recurrent.stack(builder, outputs, time_axis), *last]


def _one_step(call: Call) -> list[Traced]:
    recurrent.reserve_steps(call.builder, 1)
    weights = _gate(*(call[name] for name in ("w_ih", "w_hh", "b_ih", "b_hh")))
    return _cell(call.step.operator.removesuffix("_cell"), weights).step(call.builder, call[0], _first_states(call))


RECURRENT = {
    **dict.fromkeys(LAYERS, Lowering(_layers, (0, 1))),
    **{f"{name}_cell": Lowering(_one_step, (0, 1)) for name in LAYERS},
}
