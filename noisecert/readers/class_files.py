"""Files that name a model's classes. Only the user's own process reads them, and a server gets their content."""

import json
import os
import re
from pathlib import Path
from typing import Any

from noisecert.errors import InvalidRequestError, NoisecertError, TooLargeError
from noisecert.readers.files import FilePath, open_file
from noisecert.readers.text import encoding_of
from noisecert.schemas.limits import MAX_CLASS_FILE_BYTES

_WORDNET_ID = re.compile(r"(n[0-9]{8})\s+(.+)")


def with_classes_read(options: dict[str, Any]) -> dict[str, Any]:
    """Gives the input options with the file's content, if `classes` is a path."""
    path = options.get("classes")
    if not isinstance(path, str | os.PathLike):
        return options
    try:
        return options | {"classes": _read(path)}
    except NoisecertError as error:
        raise type(error)(f"classes: {error}") from None


def _read(path: FilePath) -> Any:
    with open_file(path) as file:
        content = file.content.read(MAX_CLASS_FILE_BYTES + 1)
    if len(content) > MAX_CLASS_FILE_BYTES:
        raise TooLargeError(f"{path} is past the limit of {MAX_CLASS_FILE_BYTES:,} bytes for a file of classes")
    text = content.decode(encoding_of(content)).removeprefix("\ufeff")
    if not text.strip() or "\0" in text:
        raise InvalidRequestError(f"{path} holds no text; put one name on each line, or use JSON")
    if Path(path).suffix.lower() != ".json" and not re.match(r'\s*(\{|\[\s*["\'])', text):
        return _lines(text, path)
    try:
        return json.loads(text)
    except (ValueError, RecursionError) as error:
        raise InvalidRequestError(f"{path} is not JSON ({error})") from None


def _lines(text: str, path: FilePath) -> list[str]:
    names = [line.strip() for line in re.split(r"\r\n?|\n", text.rstrip())]
    if "" in names:
        raise InvalidRequestError(
            f"line {names.index('') + 1} of {path} is empty, so the numbers of the classes are unclear; "
            "put one name on each line"
        )
    numbered = [re.fullmatch(rf"{place}[\s:,]+(.+)", name) for place, name in enumerate(names)]
    if all(numbered):
        return [found[1] for found in numbered if found]
    return [f"{found[2]}, {found[1]}" if (found := _WORDNET_ID.fullmatch(name)) else name for name in names]
