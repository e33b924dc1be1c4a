"""ONNX files."""

from collections.abc import Mapping
from functools import partial

from noisecert.readers.onnx.accelerator import on_device
from noisecert.readers.onnx.column_inputs import find_column_inputs
from noisecert.readers.onnx.export_faults import advising_on_export, check_linear_widths
from noisecert.readers.onnx.external import external_files
from noisecert.readers.onnx.fast import fast_run
from noisecert.readers.onnx.file import parse
from noisecert.readers.onnx.head import STRIPPED, HalfTiesError, find_head
from noisecert.readers.onnx.intermediates import intermediates
from noisecert.readers.onnx.lowering import OPERATORS, lower
from noisecert.readers.onnx.meaning import find_meaning
from noisecert.readers.onnx.runtime import Runtime
from noisecert.readers.onnx.screening import refuse_random
from noisecert.readers.onnx.signature import find_signature
from noisecert.readers.onnx.table import Table, table_of_matrix
from noisecert.readers.onnx.work import count_work
from noisecert.readers.source import Source
from noisecert.schemas.model import ModelOptions

__all__ = ["OPERATORS", "STRIPPED", "external_files", "read_onnx"]


def read_onnx(content: bytes, options: ModelOptions, data: Mapping[str, bytes]) -> Source:
    model = parse(content, data)
    head = find_head(model, options)
    table: Table | None
    if inputs := None if options.fixed else find_column_inputs(model):
        table = Table(model, inputs, head.scores)
        signature = table.signature
    else:
        signature = find_signature(model.graph, options)
        table = None if options.fixed else table_of_matrix(model, signature, head.scores)
    refuse_random(model, head.scores)
    try:
        with advising_on_export(model):
            runtime = Runtime(model, signature, head, options.input_shape)
    except HalfTiesError:
        if table:
            raise
        head = find_head(model, options, keeps_squashing=True)  # Its ties are then sampled as they fall.
        runtime = Runtime(model, signature, head, options.input_shape)
    check_linear_widths(model, runtime, head.scores)
    source = Source(
        input_shape=runtime.input_shape,
        trace=partial(lower, model, runtime, head.scores),
        intermediates=partial(intermediates, model, runtime, head.scores),
        run=runtime.run,
        runtime="onnxruntime",
        ends_in_sigmoid=head.ends_in_sigmoid,
        ends_in_softmax=head.ends_in_softmax,
        decision=head.decision,
        head=head.function(runtime.gives_doubles),
        notes=[*head.notes, *runtime.notes],
        fast=partial(fast_run, model, runtime, head.scores),
        work=partial(count_work, model, runtime, head.scores),
        on_device=partial(on_device, model, runtime, head),
        input_type=signature.input_type,
        meaning=find_meaning(model, head, runtime),
    )
    return table.described(source, runtime) if table else source
