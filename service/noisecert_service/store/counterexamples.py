"""Counterexamples that are too large for their rows. Those of one chunk share one blob."""

import json
from collections.abc import Sequence
from io import BytesIO
from typing import Any

import numpy as np

from noisecert.errors import NotFoundError
from noisecert.schemas.counterexample import WholeCounterexample
from noisecert.schemas.results import Row
from noisecert_service.store.files import BlobFiles
from noisecert_service.store.job_state import State


def large_counterexamples(rows: Sequence[Row]) -> bytes | None:
    """Gives an `.npz` file of those that the rows' JSON leaves out, if there are any."""
    arrays: dict[str, Any] = {}
    for place, row in enumerate(rows):
        if row.counterexample and not row.counterexample.fits_in_json:
            x = row.counterexample.x or []
            arrays[f"outputs_{place}"] = np.array(row.counterexample.outputs)
            if all(isinstance(cell, float) for cell in x):
                arrays[f"x_{place}"] = np.array(x)
            else:  # An array with words or blanks would be a pickle.
                arrays[f"cells_{place}"] = np.array(json.dumps(x))
    if not arrays:
        return None
    np.savez_compressed(content := BytesIO(), **arrays)
    return content.getvalue()


def whole_counterexample(files: BlobFiles, state: State, number: int, row: Row) -> WholeCounterexample:
    """`row` is the job's stored row with this number."""
    if row.counterexample is None:
        raise NotFoundError(f"row {number} has no counterexample; only a refuted row of crown or branch may have one")
    if row.counterexample.is_whole:
        return WholeCounterexample(**dict(row.counterexample))
    chunk, place = divmod(number, state.rows_per_chunk)
    if chunk not in state.outputs:
        raise NotFoundError(f"row {number} is provisional, and only a final row keeps so large a counterexample")
    with np.load(BytesIO(files.read(state.outputs[chunk]))) as arrays:
        x = arrays[f"x_{place}"].tolist() if f"x_{place}" in arrays else json.loads(arrays[f"cells_{place}"].item())
        return WholeCounterexample(x=x, outputs=arrays[f"outputs_{place}"].tolist())
