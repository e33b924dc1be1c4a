"""How input files are to be read."""

from typing import Annotated, Self

import numpy as np
from pydantic import BeforeValidator, model_validator

from noisecert.schemas.base import NumberOrArray, Strict, as_list


class DatasetOptions(Strict):
    inputs: Annotated[list[str] | None, BeforeValidator(as_list, json_schema_input_type=list[str] | str | None)] = None
    """The array, or the columns, that hold the inputs. By default `x`, or all that are not the labels."""
    labels: str | None = None
    """The array or column that holds the labels. By default `y` or `label`, if there is one."""
    divide_by: NumberOrArray | None = None
    """By default 255 for images, else 1."""
    subtract: NumberOrArray = 0.0
    """After the division."""

    @model_validator(mode="after")
    def _check_divisor(self) -> Self:
        if self.divide_by is not None and (np.asarray(self.divide_by) == 0).any():
            raise ValueError("divide_by must not be 0")
        return self
