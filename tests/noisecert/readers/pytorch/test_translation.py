"""The usual image layers are sampled in onnxruntime, where they give the module's scores."""

import pytest
import torch
from torch import nn

import noisecert
from tests.support.torch_files import SHAPE, Custom, exported, inputs


def classifier(*branches):
    def features(layers, x):
        return torch.cat([layer(x).flatten(1) for layer in layers], 1)

    size = features([branch.eval() for branch in branches], torch.zeros(1, *SHAPE)).numel()
    return Custom(lambda m, x: m.last(features(m.layers, x)), layers=nn.ModuleList(branches), last=nn.Linear(size, 3))


def plain(function):
    return Custom(lambda _, x: function(x))


def residual(module, x):
    out = module.main(x)
    out += x
    return out.relu_().view(x.size(0), -1)


USUAL = [
    Custom(residual, main=nn.Sequential(nn.Conv2d(2, 2, 3, 1, 1, bias=False), nn.BatchNorm2d(2), nn.ReLU(True))),
    Custom(lambda m, x: (x - m.mean) / 0.3 * 2, mean=nn.Parameter(torch.zeros(1, 2, 1, 1))),
    nn.Conv2d(2, 4, (3, 2), (2, 1), (1, 0), groups=2),
    nn.Conv2d(2, 2, 2, padding="same", dilation=(1, 3)),
    nn.Conv2d(2, 2, 3, padding="valid"),
    nn.BatchNorm2d(2, affine=False),
    *(nn.MaxPool2d(3, 2, 1), nn.MaxPool2d(2, 1, dilation=2)),
    *(nn.AvgPool2d(3, 2, 1), nn.AvgPool2d(3, 2, 1, count_include_pad=False)),
    *(nn.AdaptiveAvgPool2d(1), nn.AdaptiveAvgPool2d((2, 3)), plain(lambda x: x.mean((2, -1)))),
    *(nn.ReLU6(), nn.LeakyReLU(0.2), nn.Hardtanh(-0.5, 2), nn.Sigmoid(), nn.Tanh(), nn.Dropout(), nn.Linear(6, 2)),
    *(nn.GELU(), nn.GELU("tanh"), nn.SiLU(), nn.Mish(), nn.Hardswish(), nn.Hardsigmoid(), plain(torch.erf)),
    plain(lambda x: -x.clamp(min=-1).abs()),
]
OTHERS = {
    "another activation": nn.ELU(),
    "an overhanging pool": nn.MaxPool2d(3, 2, ceil_mode=True),
    "a weighted sum": plain(lambda x: torch.add(x, x.relu(), alpha=2)),
    "a mean over the batch axis": plain(lambda x: x + x.relu().mean(0, keepdim=True)),
    "a step on constants alone": Custom(
        lambda m, x: x + torch.div(m.w, 2, rounding_mode="floor"), w=nn.Parameter(torch.zeros(1, 6))
    ),
    "channels on the batch axis": plain(lambda x: x.view(2, 1, 6, 6).relu().view(1, -1)),
}


@pytest.mark.filterwarnings("ignore:Using padding")
@pytest.mark.parametrize("batch", [1, "free"])
def test_the_usual_layers_run_in_onnxruntime(batch):
    module, x = classifier(*USUAL), torch.from_numpy(3 * inputs(7))
    scores = noisecert.load(exported(module, batch=batch))._fast_run().scores(x.flatten(1).clone(), 3)
    assert scores.numpy() == pytest.approx(module(x).detach().numpy(), rel=1e-4, abs=1e-4)


@pytest.mark.parametrize("case", OTHERS)
def test_a_model_with_any_other_step_does_not(case):
    model = noisecert.load(exported(classifier(OTHERS[case])))
    assert (model.description.obstacles, model._fast_run()) == (None, None)


def test_a_float64_model_does_not():
    assert noisecert.load(exported(classifier(nn.ReLU()).double(), dtype=torch.float64))._fast_run() is None


def test_a_squeeze_that_drops_the_batch_axis_of_one_input_does_not():
    def model(squeeze):
        # The gate is shut on ordinary inputs, so loading does not find that a batch is averaged along another axis.
        middle = plain(lambda x: squeeze(nn.functional.avg_pool2d((x - 50).relu(), 3)).mean(1).reshape(x.size(0), -1))
        return noisecert.load(exported(classifier(middle), batch="free"))

    assert model(lambda x: x)._fast_run() is not None
    assert model(torch.squeeze)._fast_run() is None


def test_a_constant_of_a_narrower_type_is_widened():
    shifting = Custom(lambda m, x: x + m.w, w=nn.Parameter(torch.zeros(6, dtype=torch.bfloat16)))
    assert noisecert.load(exported(classifier(shifting)))._fast_run() is not None
