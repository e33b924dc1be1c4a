"""What a result is about, in the user's own names and units."""

from typing import Annotated, Any, Literal

from pydantic import Field

from noisecert.errors import InvalidRequestError
from noisecert.properties import AskedKind
from noisecert.schemas.base import WHEN_SET, Record
from noisecert.schemas.dataset import DatasetOptions

Head = Literal["plain", "sigmoid", "sigmoid-pair", "softmax", "log-softmax", "class", "label", "other"]


class Outputs(Record):
    """What a model's outputs mean, as far as its file and options show."""

    kind: Literal["classes", "single", "multi-label", "values"] = "classes"
    """With `classes` the highest output wins. A `single` output is cut at a threshold. With `multi-label` each output
    has a sigmoid of its own, so the highest output is only a part of the model's answer. `values` give no
    class, as a regressor's do not."""
    threshold: float | None = None
    """Where a single output is cut, in the units of the file's own output."""
    class_one_is_above: bool = True
    """Whether a single output gives class 1 above its threshold, and class 0 below."""
    is_probability: bool = False
    """Whether a single output comes out of a sigmoid. Any other may be a regressor's."""
    labels: list[str] | None = None
    """The file's own label for each class, where it has a list of them."""
    count: int | None = None
    """How many numbers the file's chosen output has for one input. Where that output is a class, this counts the
    scores behind it. It is null for a model that an earlier version read."""
    head: Head | None = None
    """How the file's chosen output follows from z, the last `count` scores, negated if `lowest_wins`. It is z itself
    (`plain`), or its `sigmoid`, `softmax` or `log-softmax`. With `sigmoid-pair`, z is the last score alone, and the
    output is 1 - sigmoid(z) and sigmoid(z). With `class` the file gives only the winner, and with `label` the scores
    only mark the file's label. With `other`, no more is known than that the scores are in the outputs' order."""
    lowest_wins: bool = False
    """Whether the scores were negated, because the lowest output gives the class."""
    why_no_classes: str | None = None
    """For `values`, what shows that they give no class, and how to get one if there is a way."""

    def require_classes(self, needed_by: str = "this question") -> None:
        """Refuses `values`. Read as classes, they would get an answer that says nothing of how far they move."""
        if self.kind == "values":
            raise InvalidRequestError(
                f"{needed_by} is about classes, and the model has none: {self.why_no_classes}. To ask how far its "
                "outputs move, certify it with the property tolerance (--tolerance on the command line)"
            )


class Subject(Record):
    """The model and the inputs that were certified. What is not known is null or empty."""

    model_name: str | None = None
    outputs: Outputs = Outputs()
    input_files: list[str] = []  # noqa: RUF012
    """The names of the first files that the inputs came from."""
    input_file_count: int = 0
    input_options: DatasetOptions | None = None
    """How those files were read. `divide_by` is the one that was applied, so it gives the units of `epsilon`."""
    first_input: int = 0
    """Where input 0 stands among those that the files hold."""
    inputs_available: int | None = None
    """How many inputs the files hold, which is more than were certified if only a part was asked for."""
    input_shape: list[int] | None = None
    """The shape in which the model takes one input."""
    fixed: Annotated[dict[str, str] | None, WHEN_SET] = None
    """A short text for each value of the model option `fixed`."""
    columns: list[str] = []  # noqa: RUF012
    """The names of the first 1,000 features, in the model's order. A long name is shortened."""
    has_labels: bool = False
    labels_in_request: bool = False
    """The inputs are a stored data set's, but the labels came with the request, in place of any that it has."""
    class_names: Annotated[dict[int, str] | None, WHEN_SET] = None
    """The names that the inputs or the option `classes` give to classes, where the model has no labels of its own."""
    property: Annotated[AskedKind | dict[str, Any] | None, Field(union_mode="left_to_right"), WHEN_SET] = None
    """The request's property. One that this version does not know is kept as it came."""
    breakdown: Annotated[str | None, WHEN_SET] = None
    """The request's breakdown, if it has one. Some rows are then about a single feature or channel."""
    caveats: Annotated[list[str] | None, WHEN_SET] = None
    """Sentences of the finding that say which values carried no noise, such as categories, and which were rounded."""
    warnings: list[str] = []  # noqa: RUF012
    """Notes that change what the answer means. Every display shows them beside the finding."""
