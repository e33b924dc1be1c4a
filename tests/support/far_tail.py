"""Tiny networks for `far-tail`, and checks of its certificates that share none of its arithmetic."""

import numpy as np
import torch
from torch import nn

import noisecert
from noisecert.batching import batches
from noisecert.methods.far_tail.answer import problem_of
from noisecert.network.graph import Affine
from noisecert.schemas.plan import make_plan
from noisecert.schemas.request import CertifyOptions
from tests.support import graphs


class Skipping(nn.Module):
    """Its last neurons lie one activation from the input by one path, and five by another."""

    def __init__(self):
        super().__init__()
        self.convolution = nn.Conv2d(1, 2, 2)
        self.middle = nn.Linear(8, 5)
        self.joined = nn.Linear(5, 5)
        self.skip = nn.Linear(25, 5)
        self.last = nn.Linear(5, 3)

    def forward(self, x):
        pooled = nn.functional.max_pool2d(self.convolution(x).relu(), 2).flatten(1)
        return self.last((3 * self.joined(self.middle(pooled).relu()) + self.skip(x.flatten(1)) / 3).relu())


def tiny(kind, seed=0):
    """Gives a model and one input."""
    torch.manual_seed(seed)
    if kind == "skipping":
        return noisecert.load(Skipping().eval(), input_shape=[1, 5, 5]), torch.randn(1, 1, 5, 5).double().numpy()
    steps = {
        "relu": (nn.ReLU(), nn.ReLU()),
        "smooth": (nn.Sigmoid(), nn.ELU(2.0)),
        "curved": (nn.Hardswish(), nn.GELU()),
        "leaky": (nn.LeakyReLU(0.2), nn.Tanh()),
    }
    first, second = steps[kind]
    module = nn.Sequential(nn.Linear(5, 8), first, nn.Linear(8, 6), second, nn.Linear(6, 3))
    for weight in module.parameters():
        weight.data *= 3
    return noisecert.load(module.eval()), torch.randn(1, 5).double().numpy()


def cliff(at=6.0, features=3, offset=0.0):
    """It is flat until the first feature is `at` above `offset`, and fails a hundredth further on."""
    first = np.eye(features)[:1]
    return noisecert.load(graphs.dense([(first, [-at - offset]), ([[0], [100]], [1, 0])]))


def problem(model, x, **options):
    plan = make_plan(model.description, CertifyOptions.parse({"noise": "gaussian", "methods": "far-tail"} | options), x)
    ((_, batch, _),) = batches(model, plan, 0, x.reshape(len(x), -1), torch.device("cpu"))
    return problem_of(batch, 0)


def excess_of(circuit, certificate):
    """Writes the certificate's form as a matrix on `(Δ, v)`. It is true if the top eigenvalue given is at most 0."""
    network = circuit.network
    size = network.inputs + network.neurons
    variables = iter(
        torch.eye(size, dtype=torch.float64).split([network.inputs, *(g.node.size for g in circuit.gates)])
    )
    moves = next(variables)
    form = -certificate.curvature * moves.T @ moves
    changes = [circuit.scale * (circuit.mixing.apply(moves.T).T if circuit.mixing else moves)]
    numbered = enumerate(certificate.gates)
    for node in network.nodes[1:]:
        if isinstance(node, Affine):
            changes.append(sum(term.map.apply(changes[term.source].T.contiguous()).T for term in node.terms))
            continue
        number, (square, surplus, tilt) = next(numbered)
        settled = certificate.settled.get(number)
        free = settled.free.double() if settled else 1
        low, high = node.slopes
        u = changes[node.sources[0]]
        v = next(variables)
        off = v - ((low + high) / 2 + tilt) * u
        form += off.T @ (free * square * off) + (v - low * u).T @ (free * (square + surplus) * (high * u - v))
        changes.append(free * v + (settled.alive * u if settled else 0))
    if certificate.scores:
        scores = changes[-1] - changes[-1].mean(0) * (certificate.scores == "centred")
        form += scores.T @ scores
    units = form.diagonal().abs().rsqrt().nan_to_num(posinf=0)
    return float(torch.linalg.eigvalsh(units[:, None] * (form + form.T) / 2 * units)[-1])


def attacked(model, own, points, radii):
    """Gives the highest margin that gradient steps find within these ℓ2 distances of each of the noisy `points`."""
    moves = torch.zeros_like(points)
    highest = torch.full_like(radii, -torch.inf)
    generator = torch.Generator().manual_seed(0)
    for step in range(25):
        moves.requires_grad_()
        mixing = own.circuits.exact.mixing
        scores = model._network.scores(points + own.source.scale.T * (mixing.apply(moves) if mixing else moves))
        margins = ((scores - own.margins.clean.T) @ own.margins.weights.T - 1).amax(1)
        highest = highest.maximum(margins.detach())
        (slopes,) = torch.autograd.grad(margins.sum(), moves)
        slopes += 1e-9 * torch.randn(slopes.shape, generator=generator)
        moves = moves.detach() + 0.85**step * radii[:, None] * nn.functional.normalize(slopes, eps=1e-300)
        moves *= (radii / moves.norm(dim=1)).clamp(max=1)[:, None]
    return highest
