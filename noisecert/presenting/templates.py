"""What every HTML report is rendered with."""

import json

from jinja2 import Environment, PackageLoader, StrictUndefined

from noisecert.schemas.abridging import abridged
from noisecert.schemas.base import Strict
from noisecert.schemas.dataset import DatasetOptions

_MOST_CLASSES = 100

templates = Environment(
    loader=PackageLoader("noisecert.presenting", "."), autoescape=True, undefined=StrictUndefined, trim_blocks=True
)


def as_json(fields: Strict) -> str:
    """Gives a request or options for a report's record, without the bulk of a large noise or property."""
    if isinstance(fields, DatasetOptions) and (count := len(fields.classes or ())) > _MOST_CLASSES:
        fields = fields.model_copy(update={"classes": [f"{count:,} names, left out here"]})
    if shortened := abridged(fields):
        kept = {name: value for name, value in shortened.items() if value is not None and name != "model"}
        return json.dumps(kept, ensure_ascii=False, separators=(",", ":"))
    return fields.model_dump_json(exclude_none=True, exclude={"model"})
