"""`far-tail`'s circuits and certificates against explicit matrices, and its balls against an attack."""

from dataclasses import replace
from functools import cache

import numpy as np
import pytest
import torch
from scipy.stats import binom, chi2
from torch import nn

import noisecert
from noisecert.methods.far_tail.ball import BallBound, Rise
from noisecert.methods.far_tail.certificate import Certificate, Multipliers, Settled, gram
from noisecert.methods.far_tail.circuit import Circuits
from noisecert.methods.far_tail.clearing import Clearer
from noisecert.methods.far_tail.effort import Effort
from noisecert.methods.far_tail.kernels import kernels_of
from noisecert.methods.far_tail.pools import pooling_first
from noisecert.methods.far_tail.proof import proved
from noisecert.methods.far_tail.settling import with_speeds
from noisecert.methods.far_tail.spectrum import bound_top
from noisecert.methods.far_tail.tuning import Aim, tuned
from noisecert.network.activations import ACTIVATIONS
from noisecert.network.convolution import Axis, Conv
from noisecert.network.graph import sources
from noisecert.network.nonlinear import Nonlinear
from tests.support.far_tail import attacked, cliff, excess_of, problem, tiny
from tests.support.sweeps import sweep

NOISES = {
    "relu": {"distribution": "gaussian", "correlation": 0.4, "scale": [1, 0, 2, 0.5, 1]},
    "skipping": {"distribution": "gaussian"},
    "smooth": {"distribution": "uniform"},
    "curved": {"distribution": "gaussian"},
    "leaky": {"distribution": "gaussian", "clip": [-3, 3]},
}
CASES = [(kind, seed) for kind in NOISES for seed in sweep(quick=[int(kind == "relu")], full=range(8))]


@cache
def tuned_case(kind, seed):
    model, x = tiny(kind, seed)
    own = problem(model, x, noise=NOISES[kind])
    found, aim = tuned(own, Aim(0.05, 3), "epsilon", 100, Effort(1000, 20))
    return model, own, proved(own.circuits, found, np.random.default_rng(0), 50, 1e-6), aim


@pytest.mark.parametrize(("kind", "seed"), CASES)
def test_both_certificates_hold_as_explicit_matrices_and_are_nearly_tight(kind, seed):
    _, own, local, _ = tuned_case(kind, seed)
    for certificate in (own.lipschitz, local):
        assert excess_of(own.circuits.exact, certificate) <= 1e-12
        halved = replace(certificate, curvature=certificate.curvature / 2)
        assert excess_of(own.circuits.exact, halved) > 1e-6 or certificate.curvature < 1e-20  # All may be settled.


@pytest.mark.parametrize(("kind", "seed"), CASES)
def test_an_attack_finds_no_failure_within_a_draws_clear_distance(kind, seed):
    model, own, local, aim = tuned_case(kind, seed)
    normals = own.source.normals(own.source.stream(0), 0, 200) * torch.linspace(0.5, 2.5, 200)[:, None]
    reaches = torch.from_numpy(Clearer(own, local, *aim).clear(normals, np.inf, np.inf).reaches)
    points = own.source.noisy(normals.double(), aim.epsilon).T[reaches > 0]
    radii = reaches[reaches > 0] * aim.epsilon * own.source.stretch
    assert len(radii) > 150
    assert attacked(model, own, points, radii).max() < 0


def test_the_attack_passes_a_distance_that_is_half_too_long():
    model, own, local, aim = tuned_case("relu", 0)
    normals = own.source.normals(own.source.stream(0), 0, 200)
    radii = torch.from_numpy(Clearer(own, local, *aim).clear(normals, np.inf, np.inf).reaches) * aim.epsilon
    assert attacked(model, own, own.source.noisy(normals.double(), aim.epsilon).T, 1.5 * radii).max() > 0


@pytest.mark.parametrize("part", ["slope", "cost"])
def test_a_backward_pass_that_float32_understates_lengthens_no_reach(part, monkeypatch):
    _, own, local, aim = tuned_case("skipping", 0)
    normals = own.source.normals(own.source.stream(0), 0, 200)
    usual = Clearer(own, local, *aim).clear(normals, np.inf, np.inf).reaches

    def understated(self, inputs, rows, honest=BallBound.rise):
        rise = honest(self, inputs, rows)
        return rise._replace(**{part: 0.995 * getattr(rise, part)}) if rows.dtype == torch.float32 else rise

    monkeypatch.setattr(BallBound, "rise", understated)
    gains = Clearer(own, local, *aim).clear(normals, np.inf, np.inf).reaches - usual
    assert gains.max() <= 0
    assert gains.min() < 0


def arbitrary(circuit, seed, growth=1.0):
    """Gives multipliers that nothing has fitted, and the square of their matrix's norm."""
    generator = torch.Generator().manual_seed(seed)
    gates = []
    for gate in circuit.gates:
        square, surplus, tilt = torch.rand(3, gate.node.size, 1, dtype=torch.float64, generator=generator)
        size = growth ** (circuit.network.depth - gate.depth)
        gates.append(Multipliers(size * square / 100, size * (surplus + 0.1), (tilt - 0.5) * gate.half))
    certificate = Certificate(gates, growth**circuit.network.depth)
    matrix = gram(circuit, certificate)(torch.eye(circuit.network.inputs + circuit.network.neurons).double())
    return certificate, float(torch.linalg.eigvalsh(matrix)[-1])


def with_depths(circuit, combine, counts):
    depths = []
    for node in circuit.network.nodes:
        is_counted = isinstance(node, Nonlinear) and counts(node)
        depths.append(combine((depths[source] for source in sources(node)), default=0) + is_counted)
    own = [depth for depth, node in zip(depths, circuit.network.nodes, strict=True) if isinstance(node, Nonlinear)]
    return replace(circuit, gates=[gate._replace(depth=depth) for gate, depth in zip(circuit.gates, own, strict=True)])


def test_mending_needs_the_longest_path_with_its_pools_counted():
    circuit = tuned_case("skipping", 0)[1].circuits.exact
    pools = [gate.node for gate in circuit.gates[:2]]
    traps = [with_depths(circuit, min, lambda node: True), with_depths(circuit, max, lambda node: node not in pools)]
    unfitted = [arbitrary(circuit, seed) for seed in range(3)]
    assert max(excess_of(circuit, each.mended(circuit, excess)) for each, excess in unfitted) <= 1e-12
    for trap in traps:
        assert max(excess_of(circuit, each.mended(trap, excess)) for each, excess in unfitted) > 1e-3


def test_a_norm_below_one_shrinks_nothing():
    circuit = tuned_case("skipping", 0)[1].circuits.exact
    certificate, excess = arbitrary(circuit, 0, growth=100.0)
    assert excess < 0.5
    mended = certificate.mended(circuit, excess)
    assert mended.curvature == certificate.curvature
    assert excess_of(circuit, mended) <= 1e-12


def top_bound(top, guess, seed, steps=30, error=0.2):
    diagonal = torch.tensor([top, 0.3, 0.0], dtype=torch.float64)[:, None]
    normals = torch.from_numpy(np.random.default_rng(seed).standard_normal((3, 4)))
    return bound_top(diagonal.mul, normals, guess, steps, error, 1e-15)


def test_the_norms_bound_is_wrong_no_more_often_than_it_may_be():
    bounds = np.array([top_bound(1.5, 1.0, seed, steps=8, error=0.9) for seed in range(200)])
    chance = chi2.cdf(chi2.ppf(0.9, 4) / 4, 4)  # Half of the length is kept for rounding.
    assert binom.ppf(1e-4, 200, chance) <= (bounds < 1.5).sum() <= binom.isf(1e-4, 200, chance)
    assert 1 <= top_bound(1.0, 1.0, 0, steps=100, error=1e-9) < 1.005


@pytest.mark.parametrize("top", [1e12, np.nan])
def test_a_recurrence_that_overflows_proves_nothing(top):
    assert top_bound(top, 1.0, 0) == np.inf


@pytest.mark.parametrize("broken", [np.nan, np.inf, -1.0, 0.0])
def test_multipliers_that_are_not_positive_numbers_prove_nothing(broken):
    _, own, local, _ = tuned_case("relu", 0)
    surplus = local.gates[0].surplus.clone()
    surplus[0] = broken
    gates = [local.gates[0]._replace(surplus=surplus), *local.gates[1:]]
    for spoilt in (replace(local, gates=gates), replace(local, curvature=broken)):
        assert proved(own.circuits, spoilt, np.random.default_rng(0), 20, 1e-6) is None


def test_nothing_that_is_not_finite_clears_a_draw():
    one = torch.ones(1).double()
    assert Rise(one, one / 4, 1.0, one).clear_distances(-one) == 0.5
    for bad in (np.nan * one, np.inf * one):
        for slope, cost, margin in [(bad, one / 4, -one), (one, bad, -one), (one, one / 4, -bad)]:
            assert Rise(slope, cost, 1.0, one).clear_distances(margin) < 0


def test_a_settled_neuron_limits_a_draw_to_its_own_distance_from_the_kink():
    own = problem(cliff(), np.zeros((1, 3)))
    settled = with_speeds(own.circuits, {0: Settled(torch.zeros(1, 1), torch.zeros(1, 1))}, 2)
    local = Certificate([Multipliers(*torch.ones(3, 1, 1).double())], 1e-30, settled=settled)
    normals = torch.tensor([[0.0, 1, 1], [4, 0, 0], [7, 0, 0]])
    reaches = Clearer(own, local, 1.0, 3.0).clear(normals, np.inf, np.inf).reaches
    assert reaches[:2] == pytest.approx([6, 2], rel=1e-4)
    assert (reaches <= [6, 2, 0]).all()


@pytest.mark.parametrize("kind", ["relu", "skipping"])
def test_no_move_outruns_the_speeds(kind):
    own = tuned_case(kind, 0)[1]
    exact = own.circuits.exact
    generator = torch.Generator().manual_seed(0)
    settled = {}
    for number, gate in enumerate(exact.gates):
        state = torch.randint(3, (gate.node.size, 1), generator=generator)
        settled[number] = Settled((state == 0).float(), (state == 1).float())
    settled = with_speeds(own.circuits, settled, 4)
    shares = []

    def through(number, u):
        shares.append(float((u.abs() / settled[number].speeds).max()))
        return u * settled[number].slopes_with(torch.randint(2, u.shape, generator=generator))

    exact.push(
        nn.functional.normalize(torch.randn(exact.network.inputs, 5000, generator=generator), dim=0).double(), through
    )
    assert 0.5 < max(shares) <= 1


def test_each_neurons_share_of_the_bound_holds_for_every_change():
    """One neuron reads the input, so its form is all that the certificate would have to pay for."""
    circuits = Circuits.of(cliff(at=0, features=1)._network).under(torch.ones(1).double(), None)
    generator = torch.Generator().manual_seed(0)
    u = torch.linspace(-6, 6, 1201).double()[:, None]
    for square, surplus, tilt in torch.rand(5, 3, 1, 1, generator=generator).double():
        z, weights = torch.randn(2, 1, 100, generator=generator).double()
        bound = BallBound(circuits.exact, Certificate([Multipliers(square, surplus, tilt - 0.5)], 1.0))
        rise = bound.rise([z], torch.cat([0 * weights, weights / 50]))
        v = (z + u).relu() - z.relu()
        form = square * (v - tilt * u) ** 2 + (square + surplus) * v * (u - v)
        slack = (rise.row * u + rise.cost + form - 2 * weights * v).amin(0)
        assert slack.min() > -1e-12
        assert slack.median() < 1e-3


@pytest.mark.parametrize("name", ACTIVATIONS)
def test_declared_slopes_hold_every_difference_quotient_and_no_more(name):
    activation = ACTIVATIONS[name]
    z = torch.linspace(-30, 30, 6001).double()
    quotients = activation.function(z).diff() / z.diff()
    low, high = activation.slopes
    assert low - 1e-9 <= quotients.min() < low + 1e-3
    assert high - 1e-3 < quotients.max() <= high + 1e-9


class ReadTwice(nn.Module):
    def forward(self, x):
        x = x.relu()
        return torch.cat([nn.functional.max_pool2d(x, 2).flatten(1), x.flatten(1)], 1)


@pytest.mark.parametrize(
    ("middle", "is_moved"),
    [
        ([nn.ReLU(), nn.MaxPool2d(2)], True),
        ([nn.ReLU(), nn.MaxPool2d(3, 2, padding=1, ceil_mode=True)], True),
        ([nn.LeakyReLU(-0.5), nn.MaxPool2d(2)], False),
        ([nn.ReLU(), nn.BatchNorm2d(2), nn.MaxPool2d(2)], False),
        ([ReadTwice()], False),
    ],
)
def test_pooling_first_keeps_the_function(middle, is_moved):
    torch.manual_seed(0)
    module = nn.Sequential(nn.Conv2d(1, 2, 2), *middle, nn.Flatten()).eval()
    for layer in middle:
        if isinstance(layer, nn.BatchNorm2d):
            layer.weight.data = torch.tensor([1.0, -1.0])
    network = noisecert.load(module, input_shape=[1, 7, 7])._network
    moved = pooling_first(network)
    x = torch.randn(50, 49).double()
    assert torch.allclose(moved.scores(x), network.scores(x), rtol=0, atol=1e-12)
    assert (moved.neurons < network.neurons) == is_moved


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
@pytest.mark.parametrize(
    ("shape", "filters", "window"),
    [
        ((1, 2, 7, 6), (3, 2), (Axis(3, 2, 1, 1, 0), Axis(2, 3, 2, 0, 2))),
        ((2, 4, 9), (6, 2), (Axis(3, 2, 1, -1, 3),)),
        ((1, 2, 3, 4, 5), (2, 1), (Axis(2), Axis(2, 2, 1, 3, 3), Axis(1, 2, 1, 0, -1))),
    ],
)
def test_a_convolutions_kernels_are_its_matrix_and_the_transpose(shape, filters, window, dtype):
    torch.manual_seed(0)
    conv = Conv.of(torch.randn(*filters, *(axis.kernel for axis in window), dtype=dtype), shape, window)
    matrix = conv.apply(torch.eye(conv.in_size, dtype=dtype)).T
    (kernel,) = kernels_of([conv])
    assert torch.allclose(kernel.forward(torch.eye(conv.in_size, dtype=dtype)), matrix, atol=1e-6)
    assert torch.allclose(kernel.backward(torch.eye(conv.out_size, dtype=dtype)), matrix.T, atol=1e-6)
