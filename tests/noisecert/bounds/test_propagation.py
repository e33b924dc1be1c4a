import numpy as np
import pytest
import torch

import noisecert
from noisecert.bounds import chunks, propagation
from noisecert.bounds.prepared import prepare
from noisecert.bounds.relaxers import PlainLines
from tests.support import graphs, truth
from tests.support.centres import top_class_centre
from tests.support.files import DIGITS
from tests.support.reaches import hoeffding

RESIDUAL = graphs.graph(
    "(float[N,3] x) => (float[N,3] y)",
    "a = MatMul(x, u); b = Relu(a); c = MatMul(b, v); d = Add(c, x); e = Relu(d);"
    "f = Concat<axis=1>(e, b, x); y = MatMul(f, w)",
    u=(3, 4),
    v=(4, 3),
    w=(10, 3),
)


@pytest.mark.parametrize("noise", ["uniform", "gaussian"])
def test_joins_are_sound(noise):
    x = np.random.default_rng(0).standard_normal((6, 3))
    rows = noisecert.certify(RESIDUAL, x, methods=["ibp", "crown", "proven", "i-proven"], noise=noise).results
    certified = [row for row in rows if row.status == "certified"]
    assert len(certified) == (24 if noise == "uniform" else 12)
    assert not any(truth.is_contradicted(lambda x: graphs.run(RESIDUAL, x), x[row.input], row) for row in certified)


def test_a_small_memory_budget_changes_no_radius(digits, monkeypatch):
    def radii():
        return [row.epsilon for row in noisecert.certify(DIGITS, digits[0][:3], methods="i-proven").results]

    whole = radii()
    assert all(whole)
    monkeypatch.setattr(chunks, "memory_budget", lambda _: 200_000)
    assert radii() == pytest.approx(whole, rel=1e-3)


def test_the_accelerators_path_never_reads_a_value_or_mixes_devices():
    """Tensors on the meta device have no values, and refuse to meet those on the CPU."""
    network, meta = noisecert.load(RESIDUAL)._network, torch.device("meta")
    exact, fast = (network.to(meta, dtype) for dtype in (torch.float64, torch.float32))
    on_cpu = prepare(network, network.to(torch.device("cpu"), torch.float32), torch.ones(3, dtype=torch.float64))
    errors = {index: error.to(meta) for index, error in on_cpu.row_errors.items()}
    prepared = type(on_cpu)(exact, fast, None, on_cpu.exact_scale.to(meta), errors, on_cpu.norm_floor)
    centre = top_class_centre(exact, torch.zeros(2, 3, dtype=torch.float64, device=meta))
    margins = propagation.propagate(prepared, centre, hoeffding(np.full(2, 0.01)), PlainLines("adaptive"))
    assert (margins.bound.offset.shape, margins.bound.offset.device) == ((2, 2), meta)
