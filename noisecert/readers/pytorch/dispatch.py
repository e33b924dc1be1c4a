"""The one import from a private module of torch.

torch's manual documents this class at this path, and gives it no other. The public `TorchFunctionMode` sees neither
TorchScript's operators nor those inside a composite one, which recording and the memory limit depend on.
"""

from torch.utils._python_dispatch import TorchDispatchMode

__all__ = ["TorchDispatchMode"]
