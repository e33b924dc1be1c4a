"""Each case is the middle of a classifier. It is exported, read, and compared with the module that it came from."""

import re
from functools import partial

import pytest
import torch
from torch import nn
from torch.nn import functional as F
from torch.nn.utils.parametrizations import spectral_norm, weight_norm

import noisecert
from noisecert.readers.pytorch.operators import ALLOWED
from tests.support.sweeps import sweep
from tests.support.torch_files import SHAPE, Custom, assert_same_scores, exported, inputs
from tests.support.truth import is_contradicted


class Block(nn.Module):
    """As torchvision writes it, with in-place steps."""

    def __init__(self):
        super().__init__()
        self.main = nn.Sequential(
            nn.Conv2d(2, 4, 3, 2, 1, bias=False), nn.BatchNorm2d(4), nn.ReLU(True), nn.Conv2d(4, 4, 3, padding=1)
        )
        self.shortcut = nn.Sequential(nn.Conv2d(2, 4, 1, 2), nn.BatchNorm2d(4))

    def forward(self, x):
        out = self.main(x)
        out += self.shortcut(x)
        return out.relu_()


def joined(*parts):
    return torch.cat([part.flatten(1) for part in parts], 1)


def side_by_side(*layers):
    return Custom(lambda m, x: joined(*(layer(x) for layer in m.layers)), layers=nn.ModuleList(layers))


def plain(function):
    return Custom(lambda _, x: function(x))


def weighted(function, *shape):
    return Custom(lambda m, x: function(x, m.w), w=nn.Parameter(torch.zeros(shape)))


def normalised(x):
    with torch.no_grad():
        return (x - torch.tensor([0.4, 0.5]).view(1, 2, 1, 1)) / torch.tensor([0.2, 0.3])[:, None, None]


def overwritten(x):
    y = x * 2
    first = y[:, 0]
    y.relu_()
    return first


BOUNDED = {
    "residual block": Block(),
    "dense branches": Custom(
        lambda m, x: joined(m.a(x).relu() + m.b(x).tanh(), m.a(x)).relu(), a=nn.Linear(6, 3), b=nn.Linear(6, 3)
    ),
    "channels last": Custom(lambda m, x: m.conv(x.permute(0, 3, 1, 2)).permute(0, 2, 3, 1), conv=nn.Conv2d(6, 3, 2)),
    "padded shortcut": plain(lambda x: F.pad(x[:, :, ::2, ::2], (0, 0, 0, 0, 1, 1))),
    "convolutions": side_by_side(
        nn.Conv2d(2, 4, (3, 2), (2, 1), (1, 0), groups=2),
        nn.Conv2d(2, 2, 2, padding="same", dilation=(1, 3)),
        nn.Conv2d(2, 2, 3, padding="valid", bias=False),
        nn.ConvTranspose2d(2, 4, 3, 2, 1, 1, groups=2),
        *(nn.Conv2d(2, 1, 3, padding=1, padding_mode=mode) for mode in ("reflect", "replicate")),
    ),
    "other ranks": side_by_side(
        nn.Sequential(nn.Flatten(2), nn.Conv1d(2, 3, 5, 2), nn.BatchNorm1d(3), nn.MaxPool1d(2), nn.AvgPool1d(2)),
        nn.Sequential(nn.Unflatten(2, (2, 3)), nn.Conv3d(2, 2, 2, padding=1), nn.MaxPool3d(2)),
        nn.Sequential(nn.Flatten(), nn.BatchNorm1d(72, affine=False)),
    ),
    "pools": side_by_side(
        nn.MaxPool2d(3, 2, 1),
        nn.MaxPool2d(3, 2, ceil_mode=True),
        nn.MaxPool2d(2, 1, dilation=2),
        nn.AvgPool2d(3, 2, 1),
        nn.AvgPool2d(3, 2, 1, ceil_mode=True, count_include_pad=False),
        *(pool(size) for pool in (nn.AdaptiveAvgPool2d, nn.AdaptiveMaxPool2d) for size in (1, (4, 3))),
    ),
    "activations": side_by_side(
        *(nn.ReLU6(), nn.LeakyReLU(0.2), nn.PReLU(), nn.PReLU(2), nn.Hardtanh(-0.5, 2), nn.Hardsigmoid()),
        *(nn.Sigmoid(), nn.Tanh(), nn.Softplus(), nn.Softplus(2), nn.ELU(0.5), nn.SELU()),
        *(nn.GELU(), nn.SiLU(), plain(torch.erf), plain(torch.erfc)),
    ),
    "dropouts": side_by_side(nn.Dropout(), nn.Dropout2d(), nn.AlphaDropout(), nn.Identity()),
    "clamps": plain(lambda x: joined(x.clamp(0, 1), x.clamp(min=-1), x.abs(), torch.maximum(x, 1 - x))),
    "arithmetic": plain(lambda x: torch.add(2 - x / 3, -x.flip(2), alpha=2) - x.relu().multiply(0.5)),
    "normalisation": plain(normalised),
    "reductions": plain(lambda x: joined(x.mean((2, 3)), x.sum(1), x.amax(2), x.max(3)[0], x.min(1, True).values)),
    "products": weighted(lambda x, w: joined(x @ w, w.T @ x, F.linear(x, w.T), x @ w[:, 0]), 6, 3),
    "gates": plain(lambda x: joined(x * x.mean((2, 3), True).sigmoid(), x[:, :1] * x[:, 1:].tanh(), x * x)),
    "computed weights": weighted(lambda x, w: F.linear(x, w.softmax(1) / w.norm()), 3, 6),
    "parametrisations": side_by_side(weight_norm(nn.Linear(6, 3)), spectral_norm(nn.Linear(6, 3))),
    "reshapes": plain(lambda x: x.view(x.size(0), -1).reshape(-1, 8, 9).permute(0, 2, 1).contiguous()[:, None]),
    "joins": plain(lambda x: joined(torch.stack(x.chunk(2, 2), 1).relu(), *x.split([1, 5], 3), x[:, [1, 0], 2])),
    "patches": plain(lambda x: joined(x.unfold(2, 3, 2), F.unfold(x, 3, padding=1), x.repeat_interleave(2, 1))),
    "resampling": side_by_side(nn.Upsample(scale_factor=2), nn.PixelUnshuffle(2), nn.ConstantPad2d((1, 0, 2, -1), 3)),
}
SAMPLED = {
    "hardshrink": nn.Hardshrink(),
    "softmax": nn.Softmax(2),
    "matmul .* of two tensors": plain(lambda x: x @ x.mT),
    "pow .* depends on the input": plain(lambda x: 2**x),
    "overwrites a tensor that is read later": plain(overwritten),
    "float16": plain(lambda x: x.half().float()),
    "divisor_override": nn.AvgPool2d(2, divisor_override=3),
    "scaled_dot_product_attention": nn.Sequential(
        nn.Flatten(1, 2), nn.TransformerEncoderLayer(6, 2, 8, batch_first=True)
    ),
    "gru .* recurrent steps": Custom(lambda m, x: m.gru(x.view(-1, 72, 1))[0], gru=nn.GRU(1, 2, batch_first=True)),
}


def classifier(middle):
    features = middle.eval()(torch.zeros(1, *SHAPE)).numel()
    return Custom(lambda m, x: m.last(m.middle(x).flatten(1)), middle=middle, last=nn.Linear(features, 3))


def scores(module, x):
    return module(torch.tensor(x, dtype=torch.float32).view(-1, *SHAPE)).detach().numpy()


@pytest.mark.filterwarnings("ignore:Using padding")
@pytest.mark.parametrize(
    ("case", "form"),
    [(case, {"batch": 3}) for case in BOUNDED]
    + [(case, {"batch": "free", "decompose": True}) for case in list(BOUNDED)[:: sweep(quick=3, full=1)]],
    ids=str,
)
def test_it_is_lowered_to_the_same_scores(case, form):
    module = classifier(BOUNDED[case])
    model = noisecert.load(exported(module, **form))
    assert "crown" in model.methods, model.notes
    assert_same_scores(model, module, 3 * inputs(4))
    if "decompose" not in form:
        (row,) = noisecert.certify(model, inputs(1), methods="i-proven").results
        assert row.status == "certified"
        assert not is_contradicted(partial(scores, module), inputs(1)[0], row, draws=2_000)


@pytest.mark.parametrize("obstacle", SAMPLED)
def test_what_bounds_cannot_pass_is_named_and_sampled(obstacle):
    module = classifier(SAMPLED[obstacle])
    model = noisecert.load(exported(module))
    assert_same_scores(model, module, inputs())
    bounded, sampled = noisecert.certify(
        model, inputs(1), methods=["crown", "monte-carlo"], q=0.1, epsilon=1e-5, samples=100
    ).results
    assert (model.methods, bounded.status, sampled.status) == (["monte-carlo", "rare-event"], "skipped", "certified")
    assert re.search(obstacle, bounded.reason)


def test_every_obstacle_is_listed_at_once():
    model = noisecert.load(
        exported(classifier(nn.Sequential(nn.Hardshrink(), nn.Softmax(2), nn.Hardshrink(), nn.LayerNorm(6))))
    )
    assert re.findall(r"'(\w+)'", model.description.obstacles) == ["hardshrink", "hardshrink_1", "softmax"]


def test_every_allowed_name_is_an_operator():
    assert [name for name in ALLOWED if not hasattr(torch.ops.aten, name)] == []
