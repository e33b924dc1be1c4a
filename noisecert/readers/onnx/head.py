"""Finds the scores, by stripping from the graph's end the steps that keep the classes' order."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from itertools import takewhile
from typing import Literal

import numpy as np
import onnx

from noisecert.errors import ModelRefusedError
from noisecert.readers.heads import head_of, stripping_notes
from noisecert.readers.meaning import as_texts
from noisecert.readers.onnx.graph import WIDE_FLOATS, Constants, attributes, describe, makers, nodes_behind, opset
from noisecert.readers.onnx.scikit import CLASSIFIERS, class_labels, renamings
from noisecert.schemas import subject
from noisecert.schemas.base import suggest
from noisecert.schemas.model import ModelOptions

_LOOKUPS = ("ArrayFeatureExtractor", "Gather")  # of a label, in a constant list
_RENAMING = ("CategoryMapper", "LabelEncoder")
_BOTH_CLASSES = "Concat"  # of 1 - p and p
_DECIDING = ("ArgMax", "ArgMin")
_SQUASHING = ("Softmax", "LogSoftmax", "Sigmoid")
_ACROSS_CLASSES = ("Softmax", "LogSoftmax", "Normalizer", *_DECIDING)
_REPACKING = ("Identity", "Reshape", "Flatten", "Squeeze", "Unsqueeze", "ZipMap", "Cast")
# These may follow only the steps named, whose results they leave in order.
_FOLLOWING = {
    "Log": ("Softmax",),
    "Exp": ("LogSoftmax",),
    "Normalizer": ("Softmax", "Sigmoid"),
    _BOTH_CLASSES: ("Sigmoid",),
    **dict.fromkeys((*_LOOKUPS, *_RENAMING), (*_DECIDING, *CLASSIFIERS, *_LOOKUPS)),
}
_STEP_NAMES = {"LogSoftmax": "log_softmax", _BOTH_CLASSES: "both_classes"}  # where `head_of` spells them otherwise
STRIPPED = (*_SQUASHING, *_DECIDING, "Log", "Exp", "Normalizer", *_LOOKUPS, *_RENAMING, "ZipMap")
"""The operators that are taken off a graph's end, with a note."""


class HalfTiesError(ModelRefusedError):
    """A trailing softmax or sigmoid works in 16 bits, where it ties scores that were apart."""


@dataclass(frozen=True)
class Head:
    scores: str
    stripped: list[onnx.NodeProto]
    opset: int
    labels: np.ndarray | None = None
    """Set where `scores` is a classifier's label. Its class then scores 1, and the others 0."""
    others: tuple["Head", ...] = ()
    """The heads of the file's other outputs of the same scores, where no option chose among them."""

    def function(self, is_double: bool) -> subject.Head:
        """What the stripped steps compute. `is_double` says whether the scores are in float64."""
        if self.labels is not None:
            return "label"
        own = head_of(self._steps(is_double))
        return own if all(other.function(is_double) == own for other in self.others) else "other"

    def _steps(self, is_double: bool) -> Iterator[str]:
        for node in self.stripped:
            if node.op_type == "Cast" and is_double and attributes(node).get("to") == onnx.TensorProto.FLOAT:
                yield "narrow"
            elif node.op_type == "Normalizer" and attributes(node).get("norm") == "L1":
                yield "divide_by_sum"
            elif node.op_type not in _REPACKING:
                yield _STEP_NAMES.get(node.op_type, node.op_type.lower())

    @property
    def ends_in_sigmoid(self) -> bool:
        return "Sigmoid" in self._operators

    @property
    def ends_in_softmax(self) -> bool:
        return any(name.endswith("Softmax") for name in self._operators)

    @property
    def decision(self) -> Literal["argmax", "argmin"] | None:
        if self.labels is not None or "ArgMax" in self._operators:
            return "argmax"
        return "argmin" if "ArgMin" in self._operators else None

    @property
    def gives_label(self) -> bool:
        return self.labels is not None or any(name in (*_LOOKUPS, *_RENAMING) for name in self._operators)

    @property
    def notes(self) -> list[str]:
        if self.labels is not None:
            return ["Certificates are about its label. A class is a label's position in its list, counted from 0."]
        return stripping_notes([name for name in self._operators if name in STRIPPED])

    @property
    def tensors_to_check(self) -> list[str]:
        """The runtime then checks these steps too, and shows what they are given."""
        checked = (*_ACROSS_CLASSES, *_SQUASHING, _BOTH_CLASSES)
        return [name for node in self.stripped if node.op_type in checked for name in (node.input[0], node.output[0])]

    @property
    def flattenings(self) -> list[str]:
        """Tensors in which scores that lie on several axes may have been put in one row."""
        real = takewhile(lambda node: node.op_type not in (*_DECIDING, *CLASSIFIERS), self.stripped)
        return [node.output[0] for node in real if node.op_type in ("Flatten", "Reshape")]

    def read(self, tensor: np.ndarray) -> np.ndarray:
        """The scores, from the value of the tensor `scores`."""
        if self.labels is not None:
            return np.asarray(tensor.reshape(-1, 1) == self.labels, np.float64)
        if tensor.dtype.kind != "f":
            raise ModelRefusedError("its output is not a tensor of real scores; export it up to its logits")
        return tensor

    def check(self, tensors: Mapping[str, np.ndarray], outputs: int, has_batch: bool) -> None:
        """Refuse a stripped step that does not keep the order of all of one input's scores."""
        if outputs == 1 and self._operators.count("Sigmoid") > 1:
            raise ModelRefusedError("its single output passes two sigmoids; export it with one")
        classes = outputs
        for node in self.stripped:
            if node.op_type in _SQUASHING and tensors[node.input[0]].itemsize < 4:
                raise HalfTiesError(f"the trailing {describe(node)} makes ties in float16; export it in float32")
            if node.op_type == _BOTH_CLASSES:
                if classes != 1 or tensors[node.output[0]].shape[-1] != 2:
                    raise ModelRefusedError(f"the trailing {describe(node)} does not give one score for each class")
                classes = 2
            elif node.op_type in _ACROSS_CLASSES:
                self._check_axis(node, tensors[node.input[0]].shape, classes, has_batch)

    def _check_axis(self, node: onnx.NodeProto, shape: tuple[int, ...], classes: int, has_batch: bool) -> None:
        flattens = self.opset < 13 and node.op_type.endswith("Softmax")
        default = 0 if node.op_type in _DECIDING else 1 if flattens else -1
        axis = attributes(node).get("axis", default) % max(1, len(shape))
        covered = math.prod(shape[axis:] if flattens else shape[axis : axis + 1])
        if covered != classes or classes == 1 or (has_batch and axis == 0 and len(shape) > 1):
            raise ModelRefusedError(
                f"the trailing {describe(node)} runs over axis {axis} of {list(shape)}, which is not "
                "the axis of the classes; export the model without it"
            )

    @property
    def _operators(self) -> list[str]:
        return [node.op_type for node in self.stripped]


def find_head(model: onnx.ModelProto, options: ModelOptions, keeps_squashing: bool = False) -> Head:
    names = list(dict.fromkeys(value.name for value in model.graph.output))
    output = options.output
    if output is not None and output not in names:
        raise ModelRefusedError(f"it has no output {output[:80]!r}; {suggest(output, names)}")
    stripper = _Stripper(model, keeps_squashing)
    heads = [stripper.strip(name) for name in ([output] if output else names)]
    heads = [head for head in heads if head.gives_label] or heads  # scikit-learn's label is its prediction
    readings: list[set[object]] = [{head.scores for head in heads}, {head.decision for head in heads if head.decision}]
    if options.threshold is not None:
        readings.append({head.ends_in_sigmoid for head in heads})
    if any(len(reading) > 1 for reading in readings):
        raise ModelRefusedError(
            f"several outputs could hold the scores; set the option output to one of {', '.join(names[:20])}"
        )
    chosen = max(heads, key=lambda head: (head.decision is not None, head.ends_in_sigmoid, len(head.stripped)))
    return replace(chosen, others=tuple(head for head in heads if head is not chosen))


def find_labels(model: onnx.ModelProto, head: Head) -> tuple[list[str] | None, bool]:
    """The file's label for each of these scores, and whether it picks one, in the chosen output or in another."""
    stripper = _Stripper(model)
    maker = makers(model.graph).get(head.scores)
    ends = [node.output[0] for node in model.graph.node if node.op_type in (*_LOOKUPS, *_RENAMING, "ZipMap")]
    heads = [head, *(other for other in map(stripper.strip, ends) if other.scores == head.scores)]
    found = next(filter(None, map(stripper.labels, heads)), None)
    if maker and maker.op_type in CLASSIFIERS:
        return found or as_texts(class_labels(maker).tolist()), True
    return found, any(each.decision for each in heads)


def doubt_of_class_number(model: onnx.ModelProto, head: Head) -> str | None:
    """Says so if a single output was computed from a class. It must not be cut at 0 as if it were a score."""
    for node in nodes_behind(model.graph, [head.scores]):
        if node.op_type in (*_DECIDING, *CLASSIFIERS):
            return (
                f"its single output comes from {describe(node)}, so it may be a class and not a score; "
                "export it up to its logits, or set the option threshold"
            )
    return None


class _Stripper:
    def __init__(self, model: onnx.ModelProto, keeps_squashing: bool = False) -> None:
        self._kept = _SQUASHING if keeps_squashing else ()
        self._makers = makers(model.graph)
        self._constants = Constants(model)
        self._opset = opset(model)

    def strip(self, name: str) -> Head:
        steps: list[onnx.NodeProto] = []
        while (node := self._makers.get(name)) and len(steps) < len(self._makers) and (before := self._before(node)):
            steps.append(node)
            name = before
        labelled = node if node and node.op_type in CLASSIFIERS and name == node.output[0] else None
        stripped = [labelled] if labelled else []
        for node in reversed(steps):
            if _keeps_order(node, [each.op_type for each in stripped if each.op_type not in _REPACKING]):
                stripped.append(node)
            else:
                name = node.output[0]
                stripped = []
                labelled = None
        return Head(name, stripped, self._opset, class_labels(labelled) if labelled else None)

    def labels(self, head: Head) -> list[str] | None:
        """What each class is called once it has passed the head's steps."""
        labels: list[str] | None = None
        for node in head.stripped:
            if node.op_type in (*CLASSIFIERS, "ZipMap"):
                labels = as_texts(class_labels(node).tolist())
            elif node.op_type in (*_LOOKUPS, *_RENAMING):
                listed = self._constants.get(node.input[0]) if node.op_type in _LOOKUPS else None
                names = renamings(node) if listed is None else dict(enumerate(as_texts(listed.ravel().tolist())))
                labels = _renamed(labels, names, node)
        return labels

    def _before(self, node: onnx.NodeProto) -> str | None:
        """The tensor that a step of the head works on."""
        if node.op_type in self._kept:
            return None
        if node.op_type == _BOTH_CLASSES:
            return node.input[1] if len(node.input) == 2 and self._is_one_minus(*node.input) else None
        if node.op_type in _LOOKUPS:
            listed = self._constants.get(node.input[0]) if len(node.input) == 2 else None
            is_list = listed is not None and (listed.ndim == 1 or node.op_type != "Gather")
            return node.input[1] if is_list else None
        return node.input[0] if node.input and node.op_type in (*STRIPPED, *_REPACKING) else None

    def _is_one_minus(self, name: str, other: str) -> bool:
        node = self._makers.get(name)
        if node is None or node.op_type != "Sub" or node.input[1:] != [other]:
            return False
        one = self._constants.get(node.input[0])
        return one is not None and one.size == 1 and one.item() == 1


def _renamed(labels: list[str] | None, names: Mapping[int, str], node: onnx.NodeProto) -> list[str]:
    """Without `labels`, the classes are still their positions."""
    if labels is None:
        return [names[number] for number in takewhile(names.__contains__, range(len(names)))]
    by_text = {str(number): name for number, name in names.items()}
    if missing := [label for label in labels if label not in by_text]:
        raise ModelRefusedError(f"the trailing {describe(node)} has no label for the class {missing[0][:80]}")
    return [by_text[label] for label in labels]


def _keeps_order(node: onnx.NodeProto, earlier: list[str]) -> bool:
    is_decided = any(name in (*_DECIDING, *CLASSIFIERS) for name in earlier)
    if node.op_type == "Cast":
        return is_decided or attributes(node).get("to") in WIDE_FLOATS
    if node.op_type in _FOLLOWING:
        return bool(earlier) and earlier[-1] in _FOLLOWING[node.op_type]
    return node.op_type in _REPACKING or not is_decided
