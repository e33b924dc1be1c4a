"""What several PyTorch readers tell the user."""

from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from noisecert.errors import ModelRefusedError, NoisecertError
from noisecert.network.memory import is_card_at_fault
from noisecert.schemas.model import ModelOptions

HOW_TO_EXPORT = (
    "Export the model, and send model.pt2:\n"
    "    program = torch.export.export(model.eval(), (example_input,))\n"
    '    torch.export.save(program, "model.pt2")'
)


@contextmanager
def refusing(what_failed: str, advice: str = "") -> Iterator[None]:
    """Turn any failure into a refusal: what torch raises on a bad file shares no narrower base."""
    try:
        yield
    except NoisecertError:
        raise
    except Exception as error:
        if is_card_at_fault(error):  # A smaller batch may fit, or the worker must start CUDA anew.
            raise
        raise ModelRefusedError(f"{what_failed}: {cause(error)}" + (f". {advice}" if advice else "")) from error


def cause(error: Exception) -> str:
    if isinstance(error, KeyError):
        return f"{str(error)[:80]} is missing"
    return str(error).strip().partition("\n")[0][:300].rstrip(".") or type(error).__name__


def listed(names: Iterable[str], most: int = 40) -> str:
    counts = Counter(name[:120] for name in names)
    shown = [name if count == 1 else f"{name} ({count} times)" for name, count in counts.items()]
    return ", ".join(shown[:most]) + (f" and {len(shown) - most} more" if len(shown) > most else "")


def check_no_architecture(options: ModelOptions) -> None:
    if options.architecture is not None:
        raise ModelRefusedError(
            "the option architecture is for a state_dict or a safetensors file; this model has its own layers"
        )
