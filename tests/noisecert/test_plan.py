import numpy as np
from torch import nn

import noisecert
from noisecert.schemas.plan import make_plan
from noisecert.schemas.request import CertifyOptions


def chunk_size(*layers):
    model = noisecert.load(nn.Sequential(*layers).eval(), input_shape=[1, 28, 28])
    return make_plan(model.description, CertifyOptions.parse({"methods": "sharp"}), np.zeros((1, 784))).chunk_size


def test_many_neurons_make_small_chunks_even_with_few_weights():
    wide = chunk_size(nn.Conv2d(1, 32, 2), nn.ReLU(), nn.AvgPool2d(4), nn.Flatten(), nn.Linear(1152, 10))
    narrow = chunk_size(nn.Flatten(), nn.Linear(784, 20), nn.ReLU(), nn.Linear(20, 10))
    assert (wide, narrow) == (5, 1000)
