"""`.nnet` files, the text format of ACAS Xu's dense ReLU networks."""

from dataclasses import replace

import numpy as np

from noisecert.readers.nnet.graph import as_onnx, clips
from noisecert.readers.nnet.text import Nnet, is_nnet, parse
from noisecert.readers.onnx import read_onnx
from noisecert.readers.source import Source
from noisecert.schemas.limits import LARGEST_MAGNITUDE
from noisecert.schemas.model import InputLimits, ModelOptions

__all__ = ["is_nnet", "read_nnet"]


def read_nnet(content: bytes, options: ModelOptions) -> Source:
    net = parse(content)
    source = read_onnx(as_onnx(net), options, {})
    # The option normalize changes the units in which inputs are sent, so the file's limits are not theirs.
    limits = _limits(net) if clips(net) and options.normalize is None else None
    notes = [*_notes(net, options), *source.notes]
    return replace(source, notes=notes, meaning=replace(source.meaning, input_limits=limits))


def _limits(net: Nnet) -> InputLimits:
    low, high = np.clip([net.low, net.high], -LARGEST_MAGNITUDE, LARGEST_MAGNITUDE).tolist()
    return InputLimits(low=low, high=high)


def _notes(net: Nnet, options: ModelOptions) -> list[str]:
    notes = []
    if clips(net):
        notes.append("Each noisy input is clipped to the minimum and maximum in the file's header.")
    if net.means[:-1].any() or (net.ranges[:-1] != 1).any():
        notes.append("Inputs are normalised by the header's means and ranges, so give them and the noise in raw units.")
    if net.means[-1] != 0 or net.ranges[-1] != 1:
        notes.append(
            f"Outputs are multiplied by {net.ranges[-1]:g} and moved by {net.means[-1]:g}, as the header says."
        )
    if len(net.layers[-1][1]) > 1 and options.decision == "argmax":
        notes.append("The highest output is taken to win. If the lowest does, as in ACAS Xu, set decision to argmin.")
    return notes
