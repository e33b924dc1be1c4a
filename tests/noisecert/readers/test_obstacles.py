import numpy as np
import torch
from torch import nn

import noisecert
from noisecert.readers.obstacles import Obstacle, describe_obstacles
from tests.support.graphs import graph, run
from tests.support.torch_files import SHAPE, Custom, assert_same_scores, exported, inputs

BLOCKS = 20


def test_an_int8_resnets_obstacles_are_counted_by_kind():
    block = (
        "q{0} = QuantizeLinear(x{0}, step); d{0} = DequantizeLinear(q{0}, step);"
        "w{0} = DequantizeLinear(k, step, zero);"
        "c{0} = Conv<pads=[1,1,1,1]>(d{0}, w{0}); s{0} = Add(c{0}, d{0}); x{1} = Relu(s{0});"
    )
    body = "".join(block.format(n, n + 1) for n in range(BLOCKS)) + f"f = Flatten(x{BLOCKS}); y = MatMul(f, v)"
    kernel = np.random.default_rng(0).integers(-2, 3, (2, 2, 3, 3), np.int8)
    content = graph("(float[N,2,6,6] x0) => (float[] y)", body, k=kernel, step=0.02, zero=np.int8(0), v=(72, 3))
    model = noisecert.load(content)
    kinds = sorted(kind.partition(" such as")[0] for kind in model.description.obstacles.split("; "))
    assert kinds == ["20 QuantizeLinear nodes", "40 DequantizeLinear nodes"]
    assert max(map(len, model.notes)) < 300
    np.testing.assert_allclose(model.values(inputs()), run(content, inputs()), rtol=1e-4)


def test_a_rounding_pytorch_resnets_obstacles_are_counted_by_kind():
    def forward(module, x):
        for _ in range(5):
            x = torch.relu(x + module.conv((x * 8).round() / 8))
        return module.last(x.flatten(1))

    module = Custom(forward, conv=nn.Conv2d(2, 2, 3, padding=1), last=nn.Linear(72, 3))
    model = noisecert.load(exported(module, SHAPE))
    assert model.description.obstacles == "5 round nodes such as 'round_1'"
    assert_same_scores(model, module, inputs())


def test_many_kinds_are_counted_too():
    text = describe_obstacles(Obstacle(f"Op{n // 2}", f"'{n}'") for n in range(100))
    assert text.startswith("Op0 '0', '1'; Op1")
    assert text.endswith("Op7 '14', '15'; and 84 more nodes of 42 other kinds")
