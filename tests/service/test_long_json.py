"""Long JSON is read in pieces, and must mean what it means to a parser that takes it whole."""

import json
import random
import tracemalloc
from io import BytesIO

import numpy as np
import pytest
from pydantic_core import from_json

from noisecert.errors import InvalidRequestError, TooLargeError
from noisecert.readers.data import Dataset
from noisecert.readers.data.frames import read_rows
from noisecert.schemas.base import to_floats
from noisecert.schemas.dataset import DatasetOptions
from noisecert.schemas.model import ModelOptions
from noisecert.schemas.request import CertifyRequest
from noisecert_service.long_json import bulk
from noisecert_service.long_json.document import Document
from noisecert_service.long_json.pieces import read, whole
from tests.support.sweeps import sweep

WORDS = ["", "a", "é😀", '"', "\\", '\\"', "\\\\", "],[", "{:,}", "\n", 'a "long" word, with [marks] \\' * 2]
NUMBERS = [0, 1, -7, 2**53 + 1, 0.1, -0.0, 1e-300, 1.2345678901234567e22, True, float("nan"), float("inf")]
ROUNDS = sweep(quick=600, full=30_000)


def any_value(rng, depth=0):
    kind = rng.random() * (1 if depth < 4 else 0.5)
    if depth and kind < 0.5:
        return rng.choice([*WORDS, *NUMBERS, None, 10**30])
    values = [any_value(rng, depth + 1) for _ in range(rng.randrange(5))]
    return values if rng.random() < 0.6 else {rng.choice(WORDS): each for each in values}


def as_text(rng, value):
    layout = rng.choice([{}, {"separators": (",", ":")}, {"indent": rng.randrange(12)}, {"separators": (" , ", " : ")}])
    return json.dumps(value, ensure_ascii=rng.random() < 0.5, **layout).encode()


def in_pieces(rng, text):
    return read(BytesIO(text), piece_bytes=rng.choice([1, 2, 3, 7, 16, 40, 200]))


def outcome(call):
    try:
        return call()
    except ValueError:
        return "refused"


def test_pieces_give_what_the_standard_parser_gives():
    rng = random.Random(0)
    for _ in range(ROUNDS):
        text = as_text(rng, any_value(rng))
        assert repr(whole(in_pieces(rng, text))) == repr(json.loads(text)), text


def test_damaged_json_is_refused_exactly_where_the_whole_would_be():
    rng = random.Random(1)
    refused = 0
    for _ in range(3 * ROUNDS):
        text = bytearray(as_text(rng, any_value(rng)))
        for _ in range(rng.randint(1, 2)):
            at = rng.randrange(len(text) + 1)
            text[at : at + rng.randrange(3)] = bytes(rng.choices(b'[]{},:"\\ 1e\x0c\xff', k=rng.randrange(2)))
        expected = outcome(lambda text=text: repr(from_json(bytes(text))))
        assert outcome(lambda text=text: repr(whole(in_pieces(rng, bytes(text))))) == expected, text
        refused += expected == "refused"
    assert ROUNDS < refused < 2.9 * ROUNDS


def test_packed_inputs_are_those_of_the_lists():
    def described(data):
        texts = (
            {each.place: [*map(each.text, range(len(data.inputs)))] for each in data.texts.columns}
            if data.texts
            else {}
        )
        return data.inputs.shape, data.inputs[:].tobytes(), data.columns, texts

    def unpacked(rows):
        numbers = outcome(lambda: to_floats(rows))
        return described(read_rows(rows, 1) if isinstance(numbers, str) else Dataset(numbers))

    def packed(text):
        found = bulk.inputs_of(in_pieces(rng, text), 100)
        return described(found if isinstance(found, Dataset) else Dataset(found))

    def filled(shape, cells):
        if rng.random() < 0.01:
            return any_value(rng, 3)
        return [filled(shape[1:], cells) for _ in range(shape[0])] if shape else rng.choice(cells)

    rng = random.Random(2)
    for _ in range(ROUNDS):
        shape = [rng.randint(1, 4) for _ in range(rng.choice([0, 1, 1, 2]))]
        cells = NUMBERS + rng.choice([[], [None, *WORDS]])
        rows = [filled(shape, cells) for _ in range(rng.randint(1, 6))]
        if len(shape) == 1 and rng.random() < 0.4:
            rows = [
                dict(rng.sample([*zip("abcd", row, strict=False)], len(row))) if isinstance(row, list) else row
                for row in rows
            ]
        text = as_text(rng, rows)
        assert outcome(lambda text=text: packed(text)) == outcome(lambda rows=rows: unpacked(rows)), text


def test_a_syntax_error_has_its_line_and_column():
    text = b'{"inputs": [\n' + b"[1, 2],\n" * 9000 + b"[1, x]]}"
    with pytest.raises(InvalidRequestError) as usual:
        CertifyRequest.parse(text)
    with pytest.raises(InvalidRequestError, match="line 9002 column 5") as long:
        Document(BytesIO(text), CertifyRequest)
    assert str(long.value) == str(usual.value)


def many(entry, count=70_000):
    return "[" + ",".join([entry] * count) + "]"


@pytest.mark.parametrize(
    ("fields", "error", "cause"),
    [
        ({"inputs": many("[1]")[:-1] + ",[1,2]]"}, InvalidRequestError, "rows differ in length"),
        ({"inputs": f"[{many('1')},{many('null')}]"}, InvalidRequestError, "inputs: must hold numbers only"),
        ({"inputs": many("{}")}, InvalidRequestError, "there are none"),
        ({"inputs": many('{"a":1}', 17_000)[:-1] + ',{"b":1}]'}, InvalidRequestError, "input 17000 does not name"),
        ({"labels": many("1")[:-1] + ",1.5]"}, InvalidRequestError, r"labels\[70000\]: must be a whole number"),
        ({"labels": many("1", 1_000_001)}, TooLargeError, "labels: 1,000,001 is past"),
        ({"q": many("[]", 200_000)}, TooLargeError, "q: has far more values"),
        ({"model": '"' + "a" * 2**20 + '"'}, TooLargeError, "a text or a number"),
        ({"noise": "[" * 40_000}, InvalidRequestError, "200 levels"),
        ({"noise": '{"scal":' + many("1") + "}"}, InvalidRequestError, "noise: unknown field 'scal'; did you mean"),
        ({"input": many("1")}, InvalidRequestError, "did you mean 'inputs'"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_long_request_is_refused_with_its_cause(fields, error, cause):
    members = (f'"{name}":{text}' for name, text in ({"model": '"m"', "inputs": "[1]"} | fields).items())
    with pytest.raises(error, match=cause):
        Document(BytesIO(("{" + ",".join(members) + "}").encode()), CertifyRequest)


def test_residuals_and_labels_are_packed_whole():
    rows = np.random.default_rng(0).integers(0, 9, (70_000, 2))
    by_name = {"b": rows[:, 0].tolist(), "a": rows[:, 1].tolist()}
    for residuals, labels in ((rows.tolist(), rows[:, 0].tolist()), (by_name, rows.tolist())):
        request = {"model": "m", "inputs": [1], "labels": labels}
        request["noise"] = {"distribution": "measured", "residuals": residuals}
        asked = Document(BytesIO(json.dumps(request).encode("utf-8-sig")), CertifyRequest).outline
        np.testing.assert_array_equal(asked.noise.residuals.values, rows)
        np.testing.assert_array_equal(asked.labels, labels)
    assert asked.noise.residuals.columns == ("b", "a")


@pytest.mark.parametrize(
    ("schema", "text"),
    [
        (CertifyRequest, '{"model":"m","inputs":[1],"labels":%s}'),
        (CertifyRequest, '{"model":"m","inputs":[1],"property":{"kind":"linear","unsafe":[%s]}}'),
        (DatasetOptions, '{"inputs":%s}'),
        (ModelOptions, '{"input_shape":%s}'),
    ],
)
def test_a_list_of_wrong_entries_makes_one_error(schema, text):
    with pytest.raises(InvalidRequestError, match=r"\[0\]") as raised:
        schema.parse(text % many("null", 50))
    assert "[1]" not in str(raised.value)


def test_a_long_word_among_numbers_does_not_widen_them_all():
    values = ["a" * 5000, *[1] * 5000]
    tracemalloc.start()
    try:
        with pytest.raises(ValueError, match="numbers only"):
            to_floats([values])
        assert tracemalloc.get_traced_memory()[1] < 10**6
    finally:
        tracemalloc.stop()
