"""The ATen operators that a file may name. Each stands for its overloads and its in-place form too."""

from noisecert.readers.pytorch.operators.activations import ACTIVATING
from noisecert.readers.pytorch.operators.arithmetic import ARITHMETIC
from noisecert.readers.pytorch.operators.call import Lowering
from noisecert.readers.pytorch.operators.images import IMAGES
from noisecert.readers.pytorch.operators.layout import LAYOUT
from noisecert.readers.pytorch.operators.normalisation import NORMALISING
from noisecert.readers.pytorch.operators.recurrent import RECURRENT

LOWERINGS: dict[str, Lowering] = ARITHMETIC | ACTIVATING | IMAGES | LAYOUT | NORMALISING | RECURRENT
"""What bounds can pass."""

SHAPE_ONLY: dict[str, int] = {
    **dict.fromkeys(["sym_size", "sym_numel", "zeros_like", "ones_like", "full_like", "empty_like"], 0),
    **dict.fromkeys(["new_zeros", "new_ones", "new_full", "new_empty"], 0),
    **dict.fromkeys(["view_as", "reshape_as", "expand_as", "type_as", "to"], 1),
}
"""The position of an argument whose shape or type is read, but not its entries."""

CONSTANTS = ("zeros", "ones", "full", "empty", "eye", "arange", "linspace", "scalar_tensor")
"""These read no tensor."""

SAMPLED_ONLY = (
    *("threshold", "softshrink", "hardshrink"),
    *("softmax", "_softmax", "_safe_softmax", "log_softmax", "_log_softmax", "logsumexp", "argmax", "argmin"),
    *("scaled_dot_product_attention", "baddbmm", "einsum", "embedding"),
    *("exp", "expm1", "log", "log1p", "sin", "cos"),
    *("sign", "floor", "ceil", "round", "cumsum"),
    *("eq", "ne", "gt", "ge", "lt", "le", "any", "all", "logical_not", "logical_and", "logical_or", "bitwise_not"),
    *("_weight_norm", "masked_fill", "fill", "tril", "triu"),
    *("upsample_linear1d", "upsample_bilinear2d", "upsample_bicubic2d"),
)
"""What can be run, but bounded only where it works on constants."""

ALLOWED = frozenset([*LOWERINGS, *SHAPE_ONLY, *CONSTANTS, *SAMPLED_ONLY])
