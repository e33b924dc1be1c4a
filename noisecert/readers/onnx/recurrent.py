"""LSTM, GRU and RNN."""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from noisecert.network.activations import RELU, SIGMOID, TANH, Activation
from noisecert.network.builder import Traced
from noisecert.network.layers import recurrent
from noisecert.network.layers.recurrent import Cell, Gate, State
from noisecert.readers.onnx.call import Call, Lowering

MAY_VARY = (0, 5, 6)
"""The positions of the sequence and of the first states. The other operands must be constant."""

_ACTIVATIONS = {"relu": RELU, "sigmoid": SIGMOID, "tanh": TANH}
_DIRECTIONS = {"forward": [False], "reverse": [True], "bidirectional": [False, True]}
_LENGTHS = 4
_PEEPHOLES = 7


def _plain(call: Call, weights: Gate, direction: int) -> Cell:
    return recurrent.PlainCell(weights, *_activations(call, direction, [TANH]))


def _gru(call: Call, weights: Gate, direction: int) -> Cell:
    update, reset, new = weights.split(3)
    is_linear_first = bool(call.attributes.get("linear_before_reset"))
    return recurrent.GruCell(reset, update, new, is_linear_first, *_activations(call, direction, [SIGMOID, TANH]))


def _lstm(call: Call, weights: Gate, direction: int) -> Cell:
    admit, emit, forget, new = weights.split(4)
    peepholes = call.constant(_PEEPHOLES)
    if peepholes is not None:
        to_admit, to_emit, to_forget = np.split(peepholes[direction].astype(float), 3)
        peepholes = [to_admit, to_forget, to_emit]
    activations = _activations(call, direction, [SIGMOID, TANH, TANH])
    return recurrent.LstmCell(admit, forget, new, emit, peepholes, None, *activations)


def _activations(call: Call, direction: int, usual: Sequence[Activation]) -> Sequence[Activation]:
    if "activations" not in call.attributes:
        return usual
    names = [name.decode(errors="replace").lower() for name in call.attributes["activations"]]
    own = names[direction * len(usual) :][: len(usual)]
    if len(own) < len(usual) or not set(own) <= set(_ACTIVATIONS):
        raise ValueError("its activations are not all Relu, Sigmoid or Tanh")
    return [_ACTIVATIONS[name] for name in own]


def _weights(call: Call, direction: int) -> Gate:
    on_input, on_state = (call.constant(at)[direction].astype(float) for at in (1, 2))
    biases = call.constant(3)
    both = np.zeros(2 * len(on_input)) if biases is None else biases[direction].astype(float)
    return Gate(on_input, on_state, *np.split(both, 2))


def _first_states(call: Call, position: int, shape: tuple[int, int, int]) -> list[State]:
    """One state for each direction."""
    given = call.operands[position] if position < len(call.operands) else None
    states = np.zeros(shape) if given is None else given
    if isinstance(states, np.ndarray) and (states == states[:, :1]).all():  # It may be as long as a fixed batch.
        states = np.broadcast_to(states[:, :1].astype(float), shape)
    if states.shape != shape:
        raise ValueError("its first state does not fit its batch")
    return recurrent.unstack(call.builder, states)


def _unroll(make_cell: Callable[[Call, Gate, int], Cell], state_count: int, call: Call) -> list[Traced]:
    # onnxruntime runs no other layout, and ONNX does not settle what the other two mean for an LSTM's memory.
    for name in ("layout", "clip", "input_forget"):
        if name in call.attributes and (name == "clip" or call.attributes[name]):
            raise ValueError(f"it has the attribute {name}")
    builder = call.builder
    x = call.operands[0]
    assert x is not None
    steps, sequences, _ = x.shape
    if np.any(call.constant(_LENGTHS, default=steps) != steps):
        raise ValueError("its sequence_lens leave out some steps")
    directions = _DIRECTIONS[call.setting("direction")]
    recurrent.reserve_steps(builder, steps * len(directions))
    inputs = recurrent.unstack(builder, x)
    shape = (len(directions), sequences, call.constant(2).shape[-1])
    firsts = [_first_states(call, position, shape) for position in MAY_VARY[1:][:state_count]]
    runs = [
        recurrent.unroll(
            builder, make_cell(call, _weights(call, at), at), inputs, [each[at] for each in firsts], is_reversed
        )
        for at, is_reversed in enumerate(directions)
    ]
    hidden = [state for states in zip(*(run.hidden for run in runs), strict=True) for state in states]
    last = [recurrent.stack(builder, states) for states in zip(*(run.last for run in runs), strict=True)]
    return [recurrent.stack(builder, hidden).reshape([steps, *shape]), *last]


RECURRENT: dict[str, Lowering] = {
    "GRU": partial(_unroll, _gru, 1),
    "LSTM": partial(_unroll, _lstm, 2),
    "RNN": partial(_unroll, _plain, 1),
}
