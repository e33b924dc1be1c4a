"""Cuts a JSON file at its commas into short pieces, each of which pydantic's parser reads."""

import os
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import IO, Any, NamedTuple

import numpy as np
from pydantic_core import from_json

from noisecert.errors import InvalidRequestError, TooLargeError
from noisecert.schemas.limits import MAX_JSON_DEPTH, MAX_JSON_TEXT_BYTES

PIECE_BYTES = 2**15
_CLOSERS = {b"[": b"]", b"{": b"}"}
_BLANKS = b" \t\r\n"
_SCALAR = re.compile(rb'"(?:[^"\\]++|\\.)*+"?|[^ \t\r\n,:\]}]*', re.DOTALL)
_PLACED = re.compile(r"(.*) at line (\d+) column (\d+)", re.DOTALL)
_STEPS = np.array([(byte in b"[{") - (byte in b"]}") for byte in range(256)], np.int8)


class _Run(NamedTuple):
    """Some whole entries of a list or an object, with the commas between them."""

    start: int
    end: int


class _Entry(NamedTuple):
    """One entry that is longer than a piece."""

    key: _Run | None
    value: "_Run | Long"


@dataclass
class Long:
    """A list or an object that has been checked, and stays in its file."""

    _reader: "_Reader"
    _opener: bytes
    _parts: list[_Run | _Entry] = field(default_factory=list)
    length: int = 0
    """How many entries it has, if it is a list."""
    weight: int = 2
    """Roughly how many values it holds at any depth. Keys count too, and a list or an object counts twice more."""

    @property
    def is_list(self) -> bool:
        return self._opener == b"["

    def __len__(self) -> int:
        return self.length

    def pieces(self) -> Iterator[Any]:
        """Gives short lists or objects that together hold the entries. An entry that is `Long` itself comes alone."""
        parsed = self._reader.parsed
        for part in self._parts:
            if isinstance(part, _Run):
                yield parsed(part, self._opener)
            else:
                value = part.value if isinstance(part.value, Long) else parsed(part.value)
                yield [value] if part.key is None else {parsed(part.key): value}


def whole(value: Any) -> Any:
    """Gives the value as Python's own lists and dictionaries, whatever memory they take."""
    if not isinstance(value, Long):
        return value
    if value.is_list:
        return [whole(each) if isinstance(each, Long) else each for piece in value.pieces() for each in piece]
    return {key: whole(each) for piece in value.pieces() for key, each in piece.items()}


def read(file: IO[bytes], start: int = 0, piece_bytes: int = PIECE_BYTES) -> Any:
    """Checks the syntax of all the file from `start` on. A list or an object is given as a `Long`."""
    reader = _Reader(file, start, piece_bytes)
    value, end = reader.value(start, 1)
    if (end := reader.skip_blanks(end)) < file.seek(0, os.SEEK_END):
        raise reader.invalid("trailing characters", end)
    return value if isinstance(value, Long) else reader.parsed(value)


@dataclass(frozen=True)
class _Reader:
    _file: IO[bytes]
    _start: int
    _piece_bytes: int

    def value(self, at: int, depth: int) -> tuple[_Run | Long, int]:
        """Gives the value that comes next, and the place where it ends."""
        at = self.skip_blanks(at)
        if (opener := self._bytes(at, 1)) in _CLOSERS:
            return self._container(opener, at + 1, depth)
        scalar = self._scalar(at)
        return scalar, scalar.end

    def parsed(self, run: _Run, opener: bytes = b"") -> Any:
        text = opener + self._bytes(run.start, run.end - run.start) + _CLOSERS.get(opener, b"")
        try:
            return from_json(text)
        except ValueError as error:
            if not (placed := _PLACED.fullmatch(str(error))):
                raise self.invalid(str(error), run.start) from None
            cause, line, column = placed.groups()
            if "recursion limit" in cause:
                raise _too_deep() from None
            before = sum(len(each) + 1 for each in text.split(b"\n")[: int(line) - 1])
            raise self.invalid(cause, run.start - len(opener) + before + max(0, int(column) - 1)) from None

    def skip_blanks(self, at: int) -> int:
        while (window := self._bytes(at, self._piece_bytes)) and not window.lstrip(_BLANKS):
            at += len(window)
        return at + len(window) - len(window.lstrip(_BLANKS))

    def invalid(self, cause: str, at: int) -> InvalidRequestError:
        line = 1
        line_start = self._start
        for start in range(self._start, at, PIECE_BYTES):
            window = self._bytes(start, min(PIECE_BYTES, at - start))
            if b"\n" in window:
                line += window.count(b"\n")
                line_start = start + window.rindex(b"\n") + 1
        return InvalidRequestError(f"Invalid JSON: {cause} at line {line} column {at - line_start + 1}")

    def _container(self, opener: bytes, at: int, depth: int) -> tuple[Long, int]:
        if depth > MAX_JSON_DEPTH:
            raise _too_deep()
        found = Long(self, opener)
        closer = _CLOSERS[opener]
        at = self.skip_blanks(at)
        if self._bytes(at, 1) == closer:
            return found, at + 1
        while True:
            at = self.skip_blanks(self._add_part(found, at, depth))
            if (mark := self._bytes(at, 1)) == closer:
                return found, at + 1
            if mark != b",":
                raise self.invalid(f"expected `,` or `{closer.decode()}`" if mark else "EOF while parsing", at)
            at = self.skip_blanks(at + 1)
            if self._bytes(at, 1) == closer:
                raise self.invalid("trailing comma", at)

    def _add_part(self, found: Long, at: int, depth: int) -> int:
        """Adds the entries that come next, and gives the place where they end."""
        size, weight = _whole_entries(self._bytes(at, self._piece_bytes))
        if size:
            found._parts.append(run := _Run(at, at + size))
            found.length += len(self.parsed(run, found._opener))
            found.weight += weight
            return run.end
        key = None
        if not found.is_list:
            if self._bytes(at, 1) != b'"':
                raise self.invalid("key must be a string", at)
            key = self._scalar(at)
            at = self.skip_blanks(key.end)
            if self._bytes(at, 1) != b":":
                raise self.invalid("expected `:`", at)
            at += 1
        value, end = self.value(at, depth + 1)
        found._parts.append(_Entry(key, value))
        found.length += 1
        found.weight += 1 + (key is not None) + (value.weight if isinstance(value, Long) else 0)
        return end

    def _scalar(self, at: int) -> _Run:
        token = _SCALAR.match(self._bytes(at, MAX_JSON_TEXT_BYTES + 1))
        assert token
        if token.end() > MAX_JSON_TEXT_BYTES:
            raise TooLargeError(f"a text or a number in the JSON is past the limit of {MAX_JSON_TEXT_BYTES:,} bytes")
        self.parsed(run := _Run(at, at + token.end()))
        return run

    def _bytes(self, at: int, count: int) -> bytes:
        self._file.seek(at)
        return self._file.read(count)


def _whole_entries(window: bytes) -> tuple[int, int]:
    """Gives the size and the weight of the entries that end in a window, which begins where an entry does."""
    codes = np.frombuffer(window.replace(b"\\\\", b"__").replace(b'\\"', b"__"), np.uint8)
    if b'"' in window:
        codes = codes * ~np.logical_xor.accumulate(codes == ord('"'))  # Marks within a text mean nothing.
    steps = _STEPS.take(codes)
    depths = steps.cumsum(dtype=np.int32)
    is_comma = codes == ord(",")
    ends = np.flatnonzero(depths < 0)[:1]
    ends = ends if len(ends) else np.flatnonzero(is_comma & (depths == 0))
    size = int(ends[-1]) if len(ends) else 0
    values = 1 + np.count_nonzero(is_comma[:size] | (codes[:size] == ord(":")))
    return size, int(values + 2 * np.count_nonzero(steps[:size] > 0))


def _too_deep() -> InvalidRequestError:
    return InvalidRequestError(f"the JSON is nested past the limit of {MAX_JSON_DEPTH} levels")
