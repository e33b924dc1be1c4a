"""Reads a model of a table, whose columns may be categories or blank, and lowers it for one input's own."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property, partial

import numpy as np
import onnx
from onnx import helper

from noisecert.network.builder import NOTHING, Builder, Traced
from noisecert.readers.onnx import precision
from noisecert.readers.onnx.call import Value
from noisecert.readers.onnx.carriers import ENCODERS, Carriers
from noisecert.readers.onnx.column_inputs import WHOLE_TYPES, ColumnInput, ColumnPort
from noisecert.readers.onnx.graph import describe, fresh_name, nodes_behind, reads
from noisecert.readers.onnx.lowering import lower_from
from noisecert.readers.onnx.roles import accept_any_category, find_kinds
from noisecert.readers.onnx.runtime import Runtime
from noisecert.readers.onnx.session import Session, extract
from noisecert.readers.onnx.signature import Signature
from noisecert.readers.onnx.whole_numbers import add_twins, spell_out_casts
from noisecert.readers.source import Source, UnboundableError
from noisecert.schemas.base import Floats, Mask
from noisecert.schemas.column_kinds import ColumnKind, are_readings
from noisecert.schemas.wording import listed_names

_TELLING = (*ENCODERS, "Imputer", "IsNaN")


class Table:
    """Making one changes the graph, so it must come before the runtime."""

    def __init__(self, model: onnx.ModelProto, inputs: Sequence[ColumnInput], scores: str) -> None:
        self._model = model
        self._scores = scores
        self._front: tuple[Session, list[str]] | None = None
        carriers = Carriers(model, inputs, scores)
        if spell_out_casts(model, carriers):
            carriers = Carriers(model, inputs, scores)
        self.kinds = find_kinds(inputs, carriers)
        self.names = [name for each in inputs for name in each.names] if len(inputs) > 1 else None
        accept_any_category(carriers)
        self._carriers = carriers
        whole = [each for each in inputs if each.type in WHOLE_TYPES]
        self._inputs = [*inputs, *(add_twins(model, whole, carriers) if whole else ())]

    @property
    def signature(self) -> Signature:
        read = {self._scores, *(name for node in self._nodes for name in reads(node))}
        ports = [ColumnPort(each, self.kinds) for each in self._inputs if each.name in read]
        return Signature(ports, (1, len(self.kinds)), is_first_axis_free=True)

    def described(self, source: Source, runtime: Runtime) -> Source:
        """Gives the source with what is known of its columns."""
        features = source.meaning.features or self.names
        holding = partial(self._trace, runtime)
        return replace(
            source,
            trace=partial(holding, np.zeros(len(self.kinds)), np.zeros(len(self.kinds), bool)),
            trace_holding=holding,
            intermediates=lambda builder, x, row: {},  # Only a whole graph can be compared node by node.
            notes=[*source.notes, *self._notes(features or ())],
            meaning=replace(source.meaning, features=features, column_kinds=self.kinds),
        )

    def _notes(self, features: Sequence[str]) -> list[str]:
        notes = []
        for role, start in (("category", "These are categories, and carry no noise"), ("unused", "These are not used")):
            places = [place for place, kind in enumerate(self.kinds) if kind.role == role]
            notes += [f"{start}: {listed_names(places, features)}."] if places else []
        return notes

    def _trace(self, runtime: Runtime, held: Floats, is_still: Mask, builder: Builder, x: Traced) -> Traced:
        """Lowers the model with the marked features as they are in `held`, a flat input. It ignores them in `x`."""
        self._check_boundable()
        graph, entries = self._rest
        values: dict[str, Value] = dict(zip(entries, self._values(runtime, held), strict=True))
        for name in self._noisy.intersection(entries):
            columns = self._carriers.by_name[name].columns
            own = is_still[columns]
            readings = builder.select(x, np.where(own, NOTHING, columns))
            values[name] = builder.shift(readings, np.where(own, np.asarray(values[name]), 0.0))
        return lower_from(self._model, graph, values, self._scores, builder)

    @cached_property
    def _nodes(self) -> list[onnx.NodeProto]:
        return nodes_behind(self._model.graph, [self._scores])

    @cached_property
    def _noisy(self) -> set[str]:
        """The carriers that hold a reading."""
        is_reading = are_readings(self.kinds)
        return {name for name, carrier in self._carriers.by_name.items() if is_reading[carrier.columns].any()}

    @cached_property
    def _rest(self) -> tuple[onnx.GraphProto, list[str]]:
        """Gives what is left to lower, and the tensors that enter it: the carriers, and what no reading affects."""
        weights = self._model.graph.initializer
        constant = {tensor.name for tensor in weights}
        varying = set(self._noisy)
        kept = []
        for node in self._nodes:
            if constant.issuperset(reads(node)):
                constant.update(node.output)
            elif self._only_carries(node) or varying.isdisjoint(reads(node)):
                continue
            else:
                varying.update(node.output)
            kept.append(node)
        kept = nodes_behind(onnx.GraphProto(node=kept), [self._scores])
        read = {self._scores, *(name for node in kept for name in reads(node))}
        graph = onnx.GraphProto(node=kept, initializer=[tensor for tensor in weights if tensor.name in read])
        return graph, sorted(read - constant - {name for node in kept for name in node.output})

    def _only_carries(self, node: onnx.NodeProto) -> bool:
        """Noise makes no NaN, so whether a column holds one is a constant too."""
        carriers = self._carriers.by_name
        return node.output[0] in carriers or (node.op_type == "IsNaN" and node.input[0] in carriers)

    def _check_boundable(self) -> None:
        for place, kind in enumerate(self.kinds):
            for number, imputer in self._carriers.blank_numbers.get(place, {}).items():
                if kind.role == "reading":
                    raise UnboundableError(
                        f"{describe(imputer)} (it replaces a number, so the model jumps at {number:g})"
                    )
        if not self._noisy.intersection(self._rest[1]):
            raise UnboundableError("its encoders, since it has no column of readings")

    def _values(self, runtime: Runtime, held: Floats) -> list[np.ndarray]:
        """Has the reference runtime compute the tensors that enter the rest."""
        if self._front is None:
            entries = self._rest[1]
            graph = extract(self._model, runtime.signature.declared, entries)
            names = [fresh_name("entry") for _ in entries]
            graph.graph.node.extend(helper.make_node("Identity", [a], [b]) for a, b in zip(entries, names, strict=True))
            del graph.graph.output[:]
            graph.graph.output.extend(onnx.ValueInfoProto(name=name) for name in names)
            if runtime.is_narrowed:
                precision.narrow(graph)
            self._front = Session(graph), names
        session, names = self._front
        return session.run(names, runtime.feed(held[None]))


def table_of_matrix(model: onnx.ModelProto, signature: Signature, scores: str) -> Table | None:
    """Gives the table that a model with one input of real numbers takes, if some column is more than a reading."""
    if (whole := signature.whole) is None:
        return None
    is_rows = len(signature.shape) == 2 and signature.shape[0] == 1
    if not is_rows or not any(node.op_type in _TELLING for node in nodes_behind(model.graph, [scores])):
        return None
    table = Table(model, [ColumnInput(whole.name, whole.type.tensor_type.elem_type, signature.shape, 0)], scores)
    return None if all(kind in (ColumnKind(), ColumnKind(role="unused")) for kind in table.kinds) else table
