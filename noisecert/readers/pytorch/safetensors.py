"""A safetensors file, which is a `state_dict` that has lost the order of its layers."""

import re

from noisecert.readers.pytorch.refusals import refusing
from noisecert.readers.pytorch.state_dict import state_dict_source
from noisecert.readers.source import Source
from noisecert.schemas.model import ModelOptions

_START = re.compile(rb".{4}\0{4}\{", re.DOTALL)  # The header's length comes first, and then its JSON.


def is_safetensors(content: bytes) -> bool:
    return bool(_START.match(content))


def safetensors_source(content: bytes, options: ModelOptions) -> Source:
    from safetensors.torch import load  # The engine runs without it, until it meets such a file.

    with refusing("the safetensors file is damaged or cut short"):
        tensors = dict(sorted(load(content).items()))  # The library's order changes from run to run.
        return state_dict_source(tensors, options, [], is_ordered=False)
