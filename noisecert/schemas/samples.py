"""Single noisy inputs, to be looked at. They prove nothing."""

from typing import Annotated

from noisecert.schemas.base import WHEN_SET, Record, Strict
from noisecert.schemas.request import Epsilon, Inputs, Noise, NoiseOrName
from noisecert.schemas.rows import Row


class Failure(Record):
    """A draw of the noise that makes an input fail, in the model's own runtime."""

    input: int
    epsilon: float
    prediction: int | None
    changed_to: int
    noisy: list[float]
    """A table's categories and blanks are the clean input's, whatever stands here."""
    what_broke: str | None = None
    """A clause that says how the draw breaks the request's property, if it has one."""


class PreviewRequest(Strict):
    model: str
    inputs: Inputs
    """The first of these inputs is shown."""
    epsilon: Epsilon
    noise: NoiseOrName = Noise()


class Preview(Record):
    """An input, and one draw of the noise on it."""

    pictures: list[str] | None
    """An image input, clean and then noisy, as `data:` URLs."""
    values: list[list[float]]
    """The values of the first features, clean and then noisy."""
    features: int
    range: list[float]
    """The clean input's lowest and highest value."""
    names: list[str] = []  # noqa: RUF012
    """The name of each feature in `values`, or else its number."""
    held: Annotated[dict[int, str] | None, WHEN_SET] = None
    """The text of each category and blank among `values`, by its place there. These carry no noise, and are 0 there."""
    noise: str | None = None
    """The noise in words, unless it is plain and `epsilon` is its size in the inputs' units."""


class WeakInput(Record):
    row: Row
    sample: Preview
    """The input, and one draw of the noise at the row's `epsilon`."""
    is_noisy: bool
    """It is false, and the sample has the clean input twice, if the row has no size or the noise cannot be drawn."""


class WeakestInputs(Record):
    inputs: list[WeakInput]
    """Up to eight of the whole job, the weakest first, by the method and question that the finding rests on.
    Misclassified and skipped inputs are left out, and a job of the scope `dataset` has none."""
