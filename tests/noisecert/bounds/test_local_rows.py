"""The tuned paths against the general rule: whole rows, carried by each map's own transpose.

The seeds of each slice were chosen to take every branch that its full sweep takes.
"""

from dataclasses import replace

import numpy as np
import pytest
import torch

import noisecert
from noisecert.bounds import chunks, clipping
from noisecert.bounds.prepared import prepare
from noisecert.bounds.propagation import propagate
from noisecert.bounds.reach import Reach, whole_box
from noisecert.bounds.relaxers import PlainLines
from noisecert.bounds.shortfall import Design, Shortfall, levels
from noisecert.network import stencils
from noisecert.network.graph import Affine, Network
from noisecert.network.maps import LinearMap
from noisecert.noise.clipped import clipped
from noisecert.noise.uniform import CHERNOFF_TAIL, UNIFORM, least_widths
from tests.support import truth
from tests.support.centres import top_class_centre
from tests.support.image_networks import random_image_model
from tests.support.reaches import hoeffding
from tests.support.sweeps import sweep

CPU = torch.device("cpu")


def without_stencils(network):
    def general(node):
        return replace(node, terms=tuple(replace(term, stencil=None) for term in node.terms))

    return Network(tuple(general(node) if isinstance(node, Affine) else node for node in network.nodes))


def margins(network, x, scale, reach):
    prepared = prepare(network, network.to(CPU, torch.float32), scale)
    centre = top_class_centre(network, torch.from_numpy(x).flatten(1))
    offset, (l1, l2), _ = propagate(prepared, centre, reach, PlainLines("zero")).bound
    return torch.stack([offset, l1, l2]).numpy()


@pytest.mark.parametrize("seed", sweep(quick=[*range(5), 18, 20, 22, 35, 37, 39, 43, 48, 51, 55], full=range(60)))
def test_local_rows_give_the_general_rules_bounds(seed, monkeypatch):
    model, _, x = random_image_model(seed)
    network, generator = model._network, np.random.default_rng(seed)
    scale = torch.from_numpy(generator.random(network.inputs) if seed % 2 else np.ones(network.inputs))
    reach = (hoeffding if seed % 3 else whole_box)(np.full(2, 0.3)).times(np.array([0.05, 0.2]))
    general = margins(without_stencils(network), x, scale, reach)
    if seed % 5 == 0:
        monkeypatch.setattr(chunks, "memory_budget", lambda _: 100_000)
    if seed % 4 == 0:  # as on an accelerator
        monkeypatch.setattr(stencils, "_FEW_CHANNELS", 1000)
    assert margins(network, x, scale, reach) == pytest.approx(general, rel=2e-3, abs=1e-5)


def shortfall(prepared, x):
    """Under clipped noise, which weighs each side of a row differently."""
    centre, epsilon, q = top_class_centre(prepared.exact, x), np.array([0.05, 0.2]), np.full(2, 0.05)
    noise = clipping.moments(clipped(UNIFORM), torch.stack([x.sin(), x.cos()], 1).abs(), torch.ones_like(x))
    spread = clipping.spread(noise, 1.0, torch.ones_like(x[:, :1, None]), least_widths)
    rungs, reach = levels(CHERNOFF_TAIL, epsilon, q, np.full(2, 4.0), x.device), Reach(epsilon, 4 * epsilon)
    design = Design(0.1, 0.2, 0.2, "zero")
    return propagate(prepared, replace(centre, spread=spread), reach, Shortfall(rungs, design)).bound


@pytest.mark.parametrize("seed", sweep(quick=[0, 1, 2, 3, 9, 10, 16, 18, 22, 29], full=range(30)))
def test_local_rows_give_the_general_rules_rungs(seed):
    model, _, x = random_image_model(seed)
    found, scale = [], torch.ones(x[0].size, dtype=torch.float64)
    for network in (model._network, without_stencils(model._network)):
        prepared = prepare(network, network.to(CPU, torch.float32), scale)
        offset, norms, rungs = shortfall(prepared, torch.from_numpy(x).flatten(1))
        found.append(torch.dstack([offset, *norms, *([] if rungs is None else [rungs])]).numpy())
    assert found[0] == pytest.approx(found[1], rel=0.02, abs=1e-3)


@pytest.mark.parametrize("seed", range(30))
def test_each_maps_own_transpose_is_the_vector_jacobian_product(seed):
    network, generator = random_image_model(seed)[0]._network, torch.Generator().manual_seed(seed)
    for linear in (term.map for node in network.nodes if isinstance(node, Affine) for term in node.terms):
        rows = torch.randn(2, linear.out_size, dtype=torch.float64, generator=generator)
        torch.testing.assert_close(linear.transpose(rows), LinearMap.transpose(linear, rows))


@pytest.mark.parametrize("seed", sweep(quick=[122, 123, 124, 127, 132, 138], full=range(120, 140)))
def test_sampling_contradicts_no_radius(seed, monkeypatch):
    # A thousand draws cannot tell radii apart that differ by 2%, and the last steps of a search cost as much as any.
    monkeypatch.setattr("noisecert.proving.questions._RADIUS_TOLERANCE", sweep(quick=0.02, full=1e-3))
    model, scores, x = random_image_model(seed, largest=7)
    noise = ["uniform", "gaussian"][seed % 2]
    rows = noisecert.certify(
        model, x[:1], methods=["ibp", "crown", "proven", "i-proven", "sharp"], q=0.05, noise=noise
    ).results
    certified = [row for row in rows if row.status == "certified"]
    assert len(certified) == (5 if noise == "uniform" else 3)
    assert not any(truth.is_contradicted(scores, x[0], row, draws=1000) for row in certified)


@pytest.mark.parametrize("seed", sweep(quick=[1, 3, 5, 6], full=range(8)))
def test_the_accelerators_local_path_never_reads_a_value_or_mixes_devices(seed):
    network, meta = random_image_model(seed)[0]._network, torch.device("meta")
    on_cpu = prepare(network, network.to(CPU, torch.float32), torch.full([network.inputs], 0.5, dtype=torch.float64))
    prepared = replace(
        on_cpu,
        exact=network.to(meta, torch.float64),
        fast=network.to(meta, torch.float32),
        scale=on_cpu.scale.to(meta),
        row_errors={index: error.to(meta) for index, error in on_cpu.row_errors.items()},
    )
    centre = top_class_centre(prepared.exact, torch.zeros(2, network.inputs, dtype=torch.float64, device=meta))
    offset = propagate(prepared, centre, hoeffding(np.full(2, 0.01)), PlainLines("adaptive")).bound.offset
    assert (offset.shape, offset.device) == ((2, 2), meta)
    assert shortfall(prepared, centre.x).offset.device == meta
