"""Every operator that bounds can pass, entry by entry against torch in float64. No export hides its name."""

from functools import partial
from itertools import product

import numpy as np
import pytest
import torch
from torch import nn
from torch.nn import functional as F

from noisecert.network.builder import Builder
from noisecert.readers.pytorch.lowering import lower
from noisecert.readers.pytorch.operators import LOWERINGS
from noisecert.readers.pytorch.recorder import record
from noisecert.readers.source import UnboundableError

aten = torch.ops.aten
SHAPE = (4, 5, 6)
LINE, VOLUME = (1, 4, 30), (1, 2, 3, 4, 5)


def const(*shape):
    return torch.randn(shape, dtype=torch.float64, generator=torch.Generator().manual_seed(sum(shape)))


def of_rank(x, rank):
    return x.view({1: LINE, 2: x.shape, 3: VOLUME}[rank])


def pools(rank):
    """Each kernel, stride, padding and rounding, of which some leave a last window in the padding alone."""
    return [
        ([kernel] * rank, stride and [stride] * rank, [padding] * rank, ceil)
        for kernel, stride, padding, ceil in product((2, 3), ([], 2, 3), (0, 1), (False, True))
    ]


def max_pools(rank, op, x):
    results = [op(of_rank(x, rank), *window, [1] * rank, ceil) for *window, ceil in pools(rank)]
    results.append(op(of_rank(x, rank), [2], [1], [1], [2]))
    return [each[0] if isinstance(each, tuple) else each for each in results]


def convolutions(rank, op, x):
    x = of_rank(x, rank)
    whole, half = const(4, x.shape[1], *[2] * rank), const(4, x.shape[1] // 2, *(3, 2, 1)[:rank])
    return [
        op(x, whole),
        op(x[0], half, const(4), (2, 1, 3)[:rank], (0, 2, 1)[:rank], (1, 2, 1)[:rank], 2),
        op(x, half, None, [1], "same", [3], 2),
        op(x, whole, None, [2], "valid"),
    ]


def transposed(rank, op, x):
    weight = const((x := of_rank(x, rank)).shape[1], 3, *(3, 2, 2)[:rank])
    return [op(x, weight), op(x, weight, const(6), [3], [2], [2], 2, [2]), op(x[0], weight, None, [2], [0], [1])]


def by_rank(rank):
    def each(*settings):
        return lambda op, x: [op(of_rank(x, rank), *setting) for setting in settings]

    sizes = [([1] * rank,), ((7, 3, 4)[:rank],), ((2, 9, 5)[:rank],)]
    return {
        f"conv{rank}d": partial(convolutions, rank),
        f"conv_transpose{rank}d": partial(transposed, rank),
        f"max_pool{rank}d max_pool{rank}d_with_indices": partial(max_pools, rank),
        f"avg_pool{rank}d": each(*[(*pool, counted) for pool in pools(rank) for counted in (False, True)]),
        f"adaptive_avg_pool{rank}d" + f" _adaptive_avg_pool{rank}d" * (rank > 1): each(*sizes),
        f"adaptive_max_pool{rank}d": lambda op, x: [values for values, _ in each(*sizes)(op, x)],
        f"reflection_pad{rank}d replication_pad{rank}d": each(((2, 1, 0, 2, 1, -1)[: 2 * rank],)),
        f"upsample_nearest{rank}d": each(*sizes, (None, [1.7] * rank)),
    }


def first_states(gates, *shape):
    return [const(*shape), -const(*shape)] if gates == GATES["lstm"] else const(*shape)


def cell_weights(gates):
    return [const(2 * gates, 6), const(2 * gates, 2), const(2 * gates), const(2 * gates + 1)[1:]]


def recurrent_layer(gates, op, x):
    """It reads 2 sequences of 3 steps, in both directions."""
    weights = [*cell_weights(gates), *(-each for each in cell_weights(gates))]
    return op(x[0, :2, :3], first_states(gates, 2, 2, 2), weights, True, 1, 0.0, False, True, True)


def recurrent_step(gates, op, x):
    return op(x[0, 0], first_states(gates, 5, 2), *cell_weights(gates))


GATES = {"lstm": 4, "gru": 3, "rnn_tanh": 1, "rnn_relu": 1}
STATISTICS = const(4), const(5)[1:], const(6)[2:], const(7)[3:].abs()
MASK, ORDER = const(5, 6) > 0, torch.tensor([3, 0, 3])
# Names of operators, and their calls on an input of [1, 4, 5, 6].
CALLS = {
    "add sub rsub": lambda op, x: [op(x, 2, 3), op(x, x.tanh(), alpha=-2), op(const(2, 1, 1, 6), x, alpha=3)],
    "mul": lambda op, x: [op(x, -2), op(const(3, 1, 5, 1), x), op(x, x), op(x[:, :1], x.tanh())],
    "div": lambda op, x: [op(x, -3), op(x, const(4, 1, 1)), op(x, x.flip(1)), op(const(6), x)],
    "glu": lambda op, x: [op(x), op(x, 1)],
    "square reciprocal": lambda op, x: [op(x)],
    "sqrt rsqrt": lambda op, x: [op(x.abs()), op(x * x + 0.1)],
    "pow": lambda op, x: [op(x, 1), op(x, 5), op(x, -2), op(x.abs(), 0.3), op(x, torch.full([1], 2.0))],
    "layer_norm": lambda op, x: [op(x, [6]), op(x, [5, 6], const(5, 6), -const(5, 6), 0.3)],
    "native_layer_norm": lambda op, x: op(x, [5, 6], const(5, 6), None, 0.3),
    "rms_norm": lambda op, x: [op(x, [6]), op(x, [5, 6], const(5, 6), 0.3)],
    "group_norm": lambda op, x: [op(x, 1), op(x.view(2, 4, 15), 2, *STATISTICS[:2], 0.3)],
    "native_group_norm": lambda op, x: op(x, *STATISTICS[:2], 1, 4, 30, 2, 0.3),
    "instance_norm": lambda op, x: [
        op(x, *STATISTICS[:2], None, None, True, 0.1, 0.3, False),
        op(x, *STATISTICS, False, 0.1, 0.3, False),
    ],
    "var std": lambda op, x: [op(x), op(x, False), op(x, [1, 3], False, True), op(x, [-1], correction=2)],
    "var_mean": lambda op, x: op(x, [2], correction=0),
    "norm linalg_vector_norm": lambda op, x: [op(x), op(x, 1, [2]), op(x, 2, [1, -1], True)],
    **{name: partial(recurrent_layer, gates) for name, gates in GATES.items()},
    **{f"{name}_cell": partial(recurrent_step, gates) for name, gates in GATES.items()},
    "linear": lambda op, x: [op(x, const(3, 6)), op(x, const(3, 6), const(3)), op(x, const(6))],
    "matmul": lambda op, x: [
        *(op(x, const(6, 6)), op(const(5, 5), x), op(x, const(6)), op(const(5), x)),
        *(op(const(3, 120), x.flatten()), op(x.flatten(), const(120, 3)), op(x, const(6, 2).expand(4, 6, 2))),
    ],
    "mm": lambda op, x: [op(x[0, 0], const(6, 6)), op(const(5, 5), x[0, 0])],
    "bmm": lambda op, x: [op(x[0], const(6, 6).expand(4, 6, 6)), op(const(5, 5).expand(4, 5, 5), x[0])],
    "mv": lambda op, x: [op(x[0, 0], const(6)), op(const(6, 6), x[0, 0, 0])],
    "dot vdot": lambda op, x: [op(x.flatten(), const(120)), op(const(120), x.flatten())],
    "addmm": lambda op, x: [
        op(const(3), x[0, 0], const(6, 3), beta=2, alpha=-3),
        op(x[0, 1], const(5, 5), x[0, 0], beta=0.5),
        op(x[0, 1], const(5, 2), const(2, 6), alpha=2),
    ],
    "sum mean amax amin": lambda op, x: [op(x), op(x, []), op(x, [0]), op(x, [-1, 1]), op(x, [2], True)],
    "max min": lambda op, x: [op(x), op(x, 0)[0], op(x, -2, True)[0], op(x, x.flip(1))],
    "maximum minimum": lambda op, x: [op(x, const(6)), op(const(6), x), op(x, -x[:, :1])],
    "neg relu relu6 sigmoid tanh abs hardsigmoid selu": lambda op, x: [op(x)],
    "silu mish hardswish erf erfc log_sigmoid": lambda op, x: [op(x)],
    "gelu": lambda op, x: [op(x), op(x, approximate="tanh")],
    "leaky_relu": lambda op, x: [op(x), op(x, -0.5), op(x, 3)],
    "prelu": lambda op, x: [op(x, const(1)), op(x, const(4)), op(x.view(20, 6), const(6))],
    "_prelu_kernel": lambda op, x: [op(x, const(1, 4, 1, 1))],
    "clamp clip": lambda op, x: [op(x, -1, 2), op(x, None, 0), op(x, 0), op(x, 2, -1), op(x, const(6), const(5, 1))],
    "clamp_min clamp_max": lambda op, x: [op(x, 0), op(x, 40.5), op(x, const(6))],
    "hardtanh": lambda op, x: [op(x), op(x, -50, 0)],
    "softplus": lambda op, x: [op(x), op(x, 0.3), op(x, -2, 30)],
    "elu": lambda op, x: [op(x), op(x, 2.5, -0.7, 0.3), op(x, -1)],
    "celu": lambda op, x: [op(x), op(x, 0.3)],
    "convolution": lambda op, x: [
        op(x, const(4, 2, 3, 2), const(4), [2, 1], [1, 2], [1, 2], flipped, [int(flipped), 0], 2)
        for flipped in (False, True)
    ],
    "_convolution": lambda op, x: [
        op(x, const(4, 4, 2, 3), None, [2, 1], [1, 0], [1, 1], True, [1, 0], 1, *[True] * 4)
    ],
    "batch_norm": lambda op, x: [
        op(x, *STATISTICS, False, 0.1, 0.3, False),
        op(x.view(30, 4), None, None, *STATISTICS[2:], False, 0.1, 1e-5, False),
    ],
    "native_batch_norm": lambda op, x: op(x, *STATISTICS, False, 0.1, 0.3)[:1],
    "_native_batch_norm_legit_no_training": lambda op, x: op(x, *STATISTICS, 0.1, 0.3)[:1],
    "view _unsafe_view reshape": lambda op, x: [op(x, [6, -1])],
    "view_as reshape_as": lambda op, x: [op(x, const(6, 20)), op(const(120), x) + x],
    "flatten squeeze alias clone contiguous detach lift_fresh lift_fresh_copy _to_copy": lambda op, x: [op(x.mT)],
    "unflatten": lambda op, x: [op(x, 3, [2, 3])],
    "unsqueeze": lambda op, x: [op(x, -1) + const(2)],
    "to": lambda op, x: [op(x, torch.float64), op(const(6).float(), x) * x],
    "type_as": lambda op, x: [op(x, const(1))],
    "dropout feature_dropout alpha_dropout feature_alpha_dropout": lambda op, x: [op(x, 0.5, False)],
    "native_dropout": lambda op, x: op(x, 0.5, False)[:1],
    "permute": lambda op, x: [op(x, [2, 3, 0, 1])],
    "transpose movedim moveaxis swapaxes": lambda op, x: [op(x, 1, -1)],
    "t numpy_T mT": lambda op, x: [op(x[0, 1])],
    "flip": lambda op, x: [op(x, [1, 3])],
    "roll": lambda op, x: [op(x, [7]), op(x, [1, -2], [1, 2])],
    "slice": lambda op, x: [op(x, 3, -5, 2**62, 2), op(x, 1, None, -1)],
    "select": lambda op, x: [op(x, 2, -1)],
    "narrow": lambda op, x: [op(x, 2, 1, 3)],
    "index": lambda op, x: [op(x, [None, ORDER, None, -ORDER])],
    "index_select": lambda op, x: [op(x, 2, ORDER)],
    "gather": lambda op, x: [op(x, 3, ORDER.expand(1, 2, 5, 3))],
    "split chunk": lambda op, x: op(x, 2, 2)[::-1],
    "split_with_sizes": lambda op, x: op(x, [1, 3], 1)[::-1],
    "unbind": lambda op, x: op(x, 2)[::-1],
    "cat concat concatenate stack": lambda op, x: [op([x.relu(), const(1, *SHAPE), x, x], -2)],
    "hstack": lambda op, x: [op([x, -x])],
    "expand": lambda op, x: [op(x[:, :, :1], [2, -1, 3, 6])],
    "expand_as": lambda op, x: [op(x[:, :1], x)],
    "repeat tile": lambda op, x: [op(x, [2, 1, 3, 1])],
    "repeat_interleave": lambda op, x: [op(x, 2, 1), op(x, 2)],
    "unfold": lambda op, x: [op(x, 2, 3, 2)],
    "im2col": lambda op, x: [op(x, [2, 3], [2, 1], [1, 2], [1, 2])],
    "pad": lambda op, x: [
        *(op(x, [2, 1, 0, 3], mode) for mode in ("constant", "reflect", "replicate", "circular")),
        op(x, [2, -1], "constant", 7.0),
    ],
    "constant_pad_nd": lambda op, x: [op(x, [1, -2, 0, 1]), op(x, [0, 0, 0, 0, 1, 1], -3)],
    "pixel_shuffle channel_shuffle": lambda op, x: [op(x, 2)],
    "pixel_unshuffle": lambda op, x: [op(x[:, :, 1:], 2)],
    "copy": lambda op, x: [op(x, x[:, :1].tanh()), op(const(2, *SHAPE), x)],
    "slice_scatter": lambda op, x: [op(x, x[:, :2].relu(), 1, 1, 4, 2), op(x, const(1, 1, 5, 6), 1, 3)],
    "select_scatter": lambda op, x: [op(x, -x[:, 0], 1, 2), op(const(2, *SHAPE), x[0], 0, 1)],
    "where": lambda op, x: [op(MASK, x, x.tanh()), op(MASK, 2.0, x), op(MASK, x, const(6))],
    **by_rank(1),
    **by_rank(2),
    **by_rank(3),
}
CASES = {name: calls for names, calls in CALLS.items() for name in names.split()}


class Joined(nn.Module):
    def __init__(self, calls):
        super().__init__()
        self.calls = calls

    def forward(self, x):
        return torch.cat([each.flatten() for each in self.calls(x)])


def lowered(calls, shape=SHAPE, dtype=torch.float64):
    program = record(Joined(calls), shape, dtype)
    builder = Builder(shape)
    return program, builder.finish(lower(program.ending_at(program.outputs["0"]), 1, builder, builder.input))


def assert_lowered_faithfully(calls, shape=SHAPE, dtype=torch.float64):
    """Inputs are small and large, so that each limit and threshold is crossed."""
    program, network = lowered(calls, shape, dtype)
    for size in (0.1, 3, 100):
        x = (size * const(1, *shape)).to(dtype)
        expected = Joined(calls)(x.clone())
        np.testing.assert_allclose(network.scores(x.double().view(1, -1))[0], expected, rtol=1e-9, atol=1e-8)
    return {step.operator for step in program.steps}


@pytest.mark.parametrize("name", LOWERINGS)
def test_it_gives_what_torch_gives(name):
    assert name in assert_lowered_faithfully(lambda x: CASES[name](getattr(aten, name), x))


def accumulated(x):
    total = x.new_zeros(x.shape)
    total += x.tanh()
    total.mul_(2).sub_(x, alpha=3).clamp_(-1, 4).transpose_(1, 2)
    return [F.elu(total, inplace=True)]


def test_steps_in_place_are_followed():
    assert {"add", "clamp", "elu"} <= assert_lowered_faithfully(accumulated)


@pytest.mark.parametrize(("length", "resized"), [(14, 46), (26, 22), (2, 82), (21, 69)])
def test_a_nearest_pixel_is_chosen_as_in_float32(length, resized):
    def calls(x):
        return [F.interpolate(x, (resized, resized)), F.interpolate(x[0], resized)]

    assert_lowered_faithfully(calls, (1, length, length), torch.float32)


def filled(x):
    (y := x.clone())[:, 0] = 0
    return y


@pytest.mark.parametrize(
    ("call", "obstacle"),
    [
        (lambda x: x.div(2, rounding_mode="floor"), "with rounding"),
        (lambda x: F.softplus(x, threshold=2), "threshold below"),
        (lambda x: F.celu(x, -1), "negative rate"),
        (lambda x: x @ const(4, 6, 2), "different matrices"),
        (lambda x: x @ const(6, 2).expand(3, 1, 6, 2), "matmul"),
        (lambda x: x.clamp(min=x.flip(1)), "min depends on the input"),
        (lambda x: x.long().double(), "int64"),
        (lambda x: x.max(1)[1].double(), "int64"),
        (lambda x: torch.where(x > 1, x, 0), "condition depends on the input"),
        (lambda x: F.max_pool2d(F.pad(x, (1, 1), value=-torch.inf), 2), "pad.*infinity"),
        (lambda x: (x + torch.where(MASK, 0, -torch.inf)).relu(), "add.*infinity"),
        (filled, "overwrites a tensor that is read later"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_variant_without_a_faithful_lowering_is_an_obstacle(call, obstacle):
    with pytest.raises(UnboundableError, match=obstacle):
        lowered(lambda x: [call(x)])
