"""Users' files, as names and bytes."""

import os
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from io import BytesIO
from pathlib import Path
from typing import NamedTuple

from noisecert.errors import InvalidRequestError, NoisecertError, TooLargeError
from noisecert.schemas.limits import MAX_FILE_BYTES, MAX_INPUTS, MAX_UNPACKED_BYTES

FilePath = str | os.PathLike[str]


class File(NamedTuple):
    name: str
    content: bytes

    @property
    def is_zip(self) -> bool:
        return self.content.startswith((b"PK\x03\x04", b"PK\x05\x06"))


def file_name(path: FilePath) -> str:
    """The last part of a path, as text that JSON can hold. A name on disk need not be UTF-8."""
    return os.fsencode(os.path.basename(os.path.abspath(path))).decode(errors="replace")  # noqa: PTH100, PTH119


def read_file(path: FilePath) -> File:
    try:
        if Path(path).stat().st_size > MAX_FILE_BYTES:
            raise TooLargeError(f"{path} is past the limit of {MAX_FILE_BYTES:,} bytes")
        return File(file_name(path), Path(path).read_bytes())
    except OSError as error:
        raise InvalidRequestError(f"cannot read {path}: {error.strerror}") from None


@contextmanager
def open_zip(file: File, error_type: type[NoisecertError]) -> Iterator[zipfile.ZipFile]:
    """Its members are never written to disk, and `zipfile` holds each to the size that it declares."""
    try:
        with zipfile.ZipFile(BytesIO(file.content)) as archive:
            members = archive.infolist()
            if (size := sum(member.file_size for member in members)) > MAX_UNPACKED_BYTES:
                raise TooLargeError(f"{file.name} unpacks to {size:,} bytes, past the limit of {MAX_UNPACKED_BYTES:,}")
            if len(members) > MAX_INPUTS:
                raise TooLargeError(f"{file.name} holds {len(members):,} files, past the limit of {MAX_INPUTS:,}")
            if any(each.flag_bits & 1 or each.compress_type not in (0, zipfile.ZIP_DEFLATED) for each in members):
                raise error_type(f"{file.name} is encrypted or unusually compressed; make it a plain zip")
            yield archive
    except NoisecertError:
        raise
    except (zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError, ValueError, OverflowError) as error:
        raise error_type(f"{file.name} is damaged or cut short: {str(error)[:200]}") from None
