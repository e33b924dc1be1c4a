"""Prints `docs/supported.md` from the readers' registries: `python -m noisecert.readers.catalogue`."""

import inspect
import textwrap
from collections.abc import Iterable

from pydantic import TypeAdapter

from noisecert.readers import data, onnx
from noisecert.readers.formats import FILE_KINDS
from noisecert.readers.onnx.screening import DOMAINS, RANDOM
from noisecert.readers.pytorch import head, operators
from noisecert.readers.pytorch.pickles import STOCK_LAYERS
from noisecert.schemas.architecture import Layer

_PAGE = """\
# Supported files and operators

<!-- Made by: python -m noisecert.readers.catalogue > docs/supported.md -->

Look here to see whether proofs can pass your model's operators. For a file that you already have, it is quicker to ask:

```sh
noisecert inspect models/digits.onnx
```

A model is **bounded** if its input passes only through bounded operators. Proofs then run on it. Some operators are
bounded only in certain uses: a matrix product needs one constant factor, a convolution needs constant weights, and a
[recurrent layer](models.md#gates-normalisation-and-recurrent-layers) must be short.
Any other model that runs can still be [**sampled**](sampling.md).

## Model files

Files are recognised by their content, whatever their names.

| kind | usual suffixes | remarks |
|---|---|---|
{model_files}

## Input files

{input_files}

[Inputs](inputs.md) has their options.

## ONNX operators

[Models](models.md) describes how ONNX is read.

### Bounded

{onnx_bounded}

### Stripped from the end

{onnx_stripped}

### Sampled

Any other operator that onnxruntime runs, in these domains: {onnx_domains}.

### Refused

Operators of other domains, BatchNormalization and Dropout in training mode, and the random ones:

{onnx_random}

## PyTorch operators

These are ATen's names, as in `torch.ops.aten`. Each stands for its overloads and its in-place form.
[PyTorch models](pytorch.md) describes how they are read.

### Bounded

{torch_bounded}

### Stripped from the end

{torch_stripped}

### Sampled

These do not stop a proof if they are applied only to weights.

{torch_sampled}

### Constants and shapes

{torch_constants}

### Refused

A `.pt2` file that names any other operator is refused. A live module or TorchScript that calls one is sampled.

## PyTorch layers

### In a pickled `nn.Sequential`

{stock_layers}

### In the option `architecture`

{layer_types}
"""


def page() -> str:
    return _PAGE.format(
        model_files="\n".join(f"| {kind.name} | {_names(kind.suffixes)} | {kind.remark} |" for kind in FILE_KINDS),
        input_files="\n".join(f"- {kind}" for kind in _input_kinds()),
        onnx_bounded=_names(onnx.OPERATORS),
        onnx_stripped=_names(onnx.STRIPPED),
        onnx_domains=_names(domain or "ai.onnx" for domain in DOMAINS),
        onnx_random=_names(RANDOM),
        torch_bounded=_names(operators.LOWERINGS),
        torch_stripped=_names(head.STRIPPED),
        torch_sampled=_names(operators.SAMPLED_ONLY),
        torch_constants=_names({*operators.CONSTANTS, *operators.SHAPE_ONLY}.difference(operators.LOWERINGS)),
        stock_layers=_names(STOCK_LAYERS),
        layer_types=_names(TypeAdapter(Layer).json_schema()["discriminator"]["mapping"]),
    )


def _input_kinds() -> list[str]:
    """The first line of each module that the input reader hands files to."""
    modules = {inspect.getmodule(function) for name, function in vars(data).items() if name.startswith("read_")}
    readers = [module for module in modules if module and module.__name__.startswith(f"{data.__name__}.")]
    return sorted(str(module.__doc__).splitlines()[0] for module in readers)


def _names(names: Iterable[str]) -> str:
    ordered = sorted(set(names), key=lambda name: (name.lstrip("_").lower(), name))
    return textwrap.fill(", ".join(f"`{name}`" for name in ordered), 120)


if __name__ == "__main__":
    print(page(), end="")
