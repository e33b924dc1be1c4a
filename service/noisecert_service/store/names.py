"""The names of an upload. The same content has one id, under whatever names it is sent."""

from noisecert.schemas.dataset import StoredDataset
from noisecert.schemas.model import StoredModel

_MOST_KEPT = 20
_MOST_SHOWN = 3


def names_with(name: str, known: StoredModel | StoredDataset | None) -> list[str]:
    return list(dict.fromkeys([*(_names(known) if known else []), name]))[:_MOST_KEPT]


def any_name(stored: StoredModel | StoredDataset) -> str:
    """For a job that gave only the id, so that any of the uploads could be meant."""
    names = _names(stored)
    return " or ".join(names[:_MOST_SHOWN] + ["another name"] * (len(names) > _MOST_SHOWN))


def _names(stored: StoredModel | StoredDataset) -> list[str]:
    """An earlier version kept only the first."""
    return stored.names or [stored.name]
