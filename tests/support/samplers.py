"""The sampler that a request would use."""

import numpy as np
import torch

import noisecert
from noisecert.batching import batches
from noisecert.schemas.plan import make_plan


def sampler_of(model, x, **options):
    x = np.reshape(x, (len(x), -1)).astype(float)
    plan = make_plan(model.description, noisecert.CertifyOptions.parse(options), x)
    ((_, batch, _),) = batches(model, plan, 0, x, torch.device("cpu"))
    return batch.sampler()
