"""Recurrent layers, unrolled step by step. A step's input and its states are `[sequences, features]`."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from noisecert.network.activations import SIGMOID, TANH, Activation
from noisecert.network.builder import Builder, Traced
from noisecert.network.layers.products import multiply
from noisecert.schemas.limits import MAX_RECURRENT_STEPS

State = Traced | np.ndarray
"""A first state is usually a constant."""


class Gate(NamedTuple):
    """The weights on the input and on the hidden state, each with its bias. The last axis of a matrix is its input."""

    on_input: np.ndarray
    on_state: np.ndarray
    input_bias: np.ndarray
    state_bias: np.ndarray

    def split(self, count: int) -> list["Gate"]:
        """The gates whose weights these are, one after another."""
        return [Gate(*parts) for parts in zip(*(np.split(each, count) for each in self), strict=True)]

    def from_input(self, builder: Builder, x: State) -> State:
        return _affine(builder, x, self.on_input, self.input_bias)

    def from_state(self, builder: Builder, hidden: State) -> State:
        return _affine(builder, hidden, self.on_state, self.state_bias)

    def summed(self, builder: Builder, x: State, hidden: State) -> Traced:
        return _varying(_plus(builder, self.from_input(builder, x), self.from_state(builder, hidden)))


@dataclass(frozen=True)
class PlainCell:
    weights: Gate
    activation: Activation = TANH

    def step(self, builder: Builder, x: State, states: Sequence[State]) -> list[Traced]:
        return [builder.activate(self.weights.summed(builder, x, states[0]), self.activation)]


@dataclass(frozen=True)
class GruCell:
    reset: Gate
    update: Gate
    new: Gate
    resets_after_weights: bool = True
    gating: Activation = SIGMOID
    proposing: Activation = TANH

    def step(self, builder: Builder, x: State, states: Sequence[State]) -> list[Traced]:
        (hidden,) = states
        sums = _stacked(self.reset, self.update).summed(builder, x, hidden)
        reset, update = _columns(builder, builder.activate(sums, self.gating), 2)
        if self.resets_after_weights:
            recalled = _times(builder, reset, self.new.from_state(builder, hidden))
        else:
            recalled = self.new.from_state(builder, _times(builder, reset, hidden))
        new = builder.activate(_varying(_plus(builder, self.new.from_input(builder, x), recalled)), self.proposing)
        # Written as `new + update·(hidden - new)`, it takes one product in place of two.
        kept = multiply(builder, update, _varying(_plus(builder, hidden, builder.scale(new, -1.0))))
        return [builder.add(new, kept)]


@dataclass(frozen=True)
class LstmCell:
    """Its states are the hidden one and the memory."""

    admit: Gate
    forget: Gate
    new: Gate
    emit: Gate
    peepholes: Sequence[np.ndarray] | None = None
    """The weights of the memory in the gates that admit, forget and emit."""
    projection: np.ndarray | None = None
    gating: Activation = SIGMOID
    proposing: Activation = TANH
    squashing: Activation = TANH

    def step(self, builder: Builder, x: State, states: Sequence[State]) -> list[Traced]:
        hidden, memory = states

        def peeping(gate: Gate, weight: np.ndarray, seen: State) -> Traced:
            total = _plus(builder, gate.summed(builder, x, hidden), _times(builder, seen, weight))
            return builder.activate(_varying(total), self.gating)

        if self.peepholes is None:  # One node for all the gates saves backward passes.
            sums = _stacked(self.admit, self.forget, self.emit).summed(builder, x, hidden)
            admit, forget, emit = _columns(builder, builder.activate(sums, self.gating), 3)
        else:
            admit = peeping(self.admit, self.peepholes[0], memory)
            forget = peeping(self.forget, self.peepholes[1], memory)
        new = builder.activate(self.new.summed(builder, x, hidden), self.proposing)
        updated = _varying(_plus(builder, multiply(builder, admit, new), _times(builder, forget, memory)))
        if self.peepholes is not None:
            emit = peeping(self.emit, self.peepholes[2], updated)
        output = multiply(builder, emit, builder.activate(updated, self.squashing))
        return [output if self.projection is None else builder.linear(output, self.projection), updated]


Cell = PlainCell | GruCell | LstmCell


class Unrolled(NamedTuple):
    hidden: list[Traced]
    """The hidden state after each step, in the order of the inputs."""
    last: list[Traced]
    """The states after the step that ran last."""


def reserve_steps(builder: Builder, count: int) -> None:
    """Count steps that are about to be unrolled, so that a long sequence is given up before any work is done."""
    builder.recurrent_steps += count
    if builder.recurrent_steps > MAX_RECURRENT_STEPS:
        raise ValueError(f"the model has more than {MAX_RECURRENT_STEPS} recurrent steps in all")


def unroll(
    builder: Builder, cell: Cell, inputs: Sequence[State], first: Sequence[State], is_reversed: bool = False
) -> Unrolled:
    order = -1 if is_reversed else 1
    after: list[list[Traced]] = []
    for x in inputs[::order]:
        after.append(cell.step(builder, x, after[-1] if after else first))
    return Unrolled([states[0] for states in after[::order]], after[-1])


def unstack(builder: Builder, x: State, axis: int = 0) -> list[State]:
    if isinstance(x, Traced):
        return [builder.select(x, positions) for positions in np.moveaxis(x.positions(), axis, 0)]
    return list(np.moveaxis(x, axis, 0))


def stack(builder: Builder, parts: Sequence[Traced], axis: int = 0) -> Traced:
    return builder.concatenate([part.reshape([*part.shape[:axis], 1, *part.shape[axis:]]) for part in parts], axis)


def _stacked(*gates: Gate) -> Gate:
    return Gate(*map(np.concatenate, zip(*gates, strict=True)))


def _columns(builder: Builder, x: Traced, count: int) -> list[Traced]:
    return [builder.select(x, positions) for positions in np.split(x.positions(), count, -1)]


def _affine(builder: Builder, x: State, weight: np.ndarray, bias: np.ndarray) -> State:
    return builder.shift(builder.linear(x, weight), bias) if isinstance(x, Traced) else x @ weight.T + bias


def _plus(builder: Builder, x: State, y: State) -> State:
    if isinstance(x, Traced):
        return builder.add(x, y) if isinstance(y, Traced) else builder.shift(x, y)
    return builder.shift(y, x) if isinstance(y, Traced) else x + y


def _times(builder: Builder, x: State, y: State) -> State:
    if not isinstance(x, Traced):
        return _times(builder, y, x) if isinstance(y, Traced) else x * y
    if isinstance(y, Traced):
        return multiply(builder, x, y)
    return builder.scale(x, y) if y.any() else np.zeros(x.shape)


def _varying(x: State) -> Traced:
    if not isinstance(x, Traced):
        raise ValueError("neither its input nor its hidden state depends on the model's input")
    return x
