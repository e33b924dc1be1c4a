"""Small random changes to a file."""

import numpy as np
import onnx
from google.protobuf.message import Message

from noisecert.readers.onnx import OPERATORS, STRIPPED
from noisecert.readers.onnx.contents import every

NUMBERS = [-(2**31), -2, -1, 0, 1, 2, 3, 7, 11, 2**31 - 1]
WORDS = ["", "x", "y", "s", "axis", "pads", "local", *OPERATORS, *STRIPPED]


def with_bytes_changed(content, generator):
    changed = np.frombuffer(content, np.uint8).copy()
    changed[generator.integers(len(changed), size=generator.integers(1, 3))] = generator.integers(256)
    return changed.tobytes()


def with_field_changed(content, generator):
    """It still parses, so it gets further than most changes of bytes."""

    def pick(choices):
        return choices[generator.integers(len(choices))]

    model = onnx.load_model_from_string(content)
    part, field, value = pick([(part, *each) for part in every(Message, model) for each in part.ListFields()])
    is_single = isinstance(value, Message | str | bytes | int | float)
    old = value if is_single else value[place := int(generator.integers(len(value)))]
    if isinstance(old, Message) or field.enum_type or generator.integers(4) == 0:
        part.ClearField(field.name) if is_single else value.pop(place)
    else:
        if isinstance(old, bytes):
            new = with_bytes_changed(old or b" ", generator)
        else:
            new = pick({str: WORDS, int: NUMBERS, float: [*NUMBERS, np.inf, np.nan]}[type(old)])
        setattr(part, field.name, new) if is_single else value.__setitem__(place, new)
    return model.SerializeToString()
