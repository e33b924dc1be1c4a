"""VNN-LIB 1.0 files, which give boxes of inputs and the outputs that are unsafe in them."""

import os
from collections.abc import Sequence

from noisecert.errors import InvalidRequestError, TooLargeError, errors_after
from noisecert.readers.data.dataset import Dataset
from noisecert.readers.data.vnnlib.formulas import Assertions
from noisecert.readers.data.vnnlib.grouping import specification_of
from noisecert.readers.data.vnnlib.syntax import Expression, commands, decoded, shown, split, starts_with_a_command
from noisecert.readers.data.vnnlib.terms import INPUT, OUTPUT, Variables
from noisecert.readers.files import OpenFile
from noisecert.schemas.dataset import DatasetOptions, Origin
from noisecert.schemas.limits import MAX_VNNLIB_BYTES

HAS_BOXES = "Each input is the centre of a box of the VNN-LIB file, and the box's half-widths are its scale."
STRICT_OUTPUTS = (
    "The file compares outputs with < or >. A tie counts as unsafe in every bound and sampled share, "
    "but is never given as a counterexample."
)
_WITHOUT_EFFECT = ("set-logic", "set-info", "set-option", "check-sat", "get-model", "get-value", "exit")
_LAST_COMMANDS = ("check-sat", "exit")
_OPENING_BYTES = 2**16


def is_vnnlib(file: OpenFile) -> bool:
    """The name counts too, so that a damaged file is not refused as a table."""
    is_named_so = file.name.lower().endswith((".vnnlib", ".vnnlib.gz"))
    file.content.seek(0)
    return is_named_so or starts_with_a_command(decoded(file.content.read(_OPENING_BYTES)))


def read_vnnlib(files: Sequence[OpenFile], options: DatasetOptions) -> Dataset:
    """Gives each box's centre as an input. What the file asks about them is the dataset's `specification`."""
    if len(files) > 1:
        raise InvalidRequestError("a VNN-LIB file must be the only file of inputs; make one request for each")
    if name := next(iter(options.model_dump(exclude_defaults=True)), None):
        raise InvalidRequestError(f"the option {name} does not apply to a VNN-LIB file, which is used as written")
    (file,) = files
    if file.content.seek(0, os.SEEK_END) > MAX_VNNLIB_BYTES:
        raise TooLargeError(f"{file.name} is past the limit of {MAX_VNNLIB_BYTES:,} bytes for a VNN-LIB file")
    if file.is_zip or file.head.startswith(b"\x1f\x8b"):
        raise InvalidRequestError(f"{file.name} is compressed; unpack it first")
    variables = Variables()
    assertions = Assertions(variables)
    with errors_after(f"{file.name}, "):
        _run_commands(decoded(file.read().content), variables, assertions)
    with errors_after(f"{file.name}: "):
        specification, empty = specification_of(assertions, variables.count(INPUT), variables.count(OUTPUT))
    notes = [HAS_BOXES]
    notes += [f"Boxes that hold no point were left out: {empty:,}."] * bool(empty)
    notes += [STRICT_OUTPUTS] * assertions.has_strict_outputs
    origin = Origin(files=[file.name], file_count=1, options=options, available=specification.boxes.count)
    return Dataset(specification.boxes.centres(), notes=notes, origin=origin, specification=specification)


def _run_commands(text: str, variables: Variables, assertions: Assertions) -> None:
    ending = None
    for line, command in commands(text):
        with errors_after(f"line {line}: "):
            name, arguments = split(command, "a command such as (assert …)")
            if name in _LAST_COMMANDS:
                ending = name
            if name not in _WITHOUT_EFFECT:
                if ending:
                    raise InvalidRequestError(f"{shown(name)} after {ending} is not supported; ask one question a file")
                _run(name, arguments, variables, assertions)


def _run(name: str, arguments: list[Expression], variables: Variables, assertions: Assertions) -> None:
    match name, arguments:
        case "assert", [formula]:
            assertions.add(formula)
        case ("declare-const", [variable, sort]) | ("declare-fun", [variable, [], sort]):
            variables.declare(variable, sort)
        case "assert" | "declare-const" | "declare-fun", _:
            raise InvalidRequestError(f"{name} has the wrong arguments; check its brackets")
        case "vnnlib-version" | "declare-network", _:
            raise InvalidRequestError(f"{name} is of VNN-LIB 2, which is not supported; write it with declare-const")
        case _:
            raise InvalidRequestError(f"the command {shown(name)} is not supported; use declare-const and assert")
