"""Users' files, as names and bytes."""

import gzip
import os
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from io import BytesIO
from pathlib import Path
from typing import BinaryIO, NamedTuple

from noisecert.errors import InvalidRequestError, ModelRefusedError, NoisecertError, TooLargeError
from noisecert.readers.other_files import SAVED_MODEL, SAVED_MODEL_NAME
from noisecert.schemas.limits import MAX_FILE_BYTES, MAX_INPUTS, MAX_UNPACKED_BYTES

FilePath = str | os.PathLike[str]
_ZIP_STARTS = (b"PK\x03\x04", b"PK\x05\x06")
_GZIP_START = b"\x1f\x8b"
_PIECE_BYTES = 2**20


class File(NamedTuple):
    name: str
    content: bytes

    @property
    def is_zip(self) -> bool:
        return self.content.startswith(_ZIP_STARTS)

    @property
    def is_gzip(self) -> bool:
        return self.content.startswith(_GZIP_START)

    def opened(self) -> "OpenFile":
        return OpenFile(self.name, BytesIO(self.content))


class OpenFile(NamedTuple):
    """A file that need not fit the memory."""

    name: str
    content: BinaryIO

    @property
    def head(self) -> bytes:
        """Gives the first bytes, which tell the format, and goes back to the start."""
        self.content.seek(0)
        head = self.content.read(16)
        self.content.seek(0)
        return head

    @property
    def is_zip(self) -> bool:
        return self.head.startswith(_ZIP_STARTS)

    @property
    def is_gzip(self) -> bool:
        return self.head.startswith(_GZIP_START)

    def opened(self) -> "OpenFile":
        return self

    def read(self) -> File:
        if self.content.seek(0, os.SEEK_END) > MAX_FILE_BYTES:
            raise TooLargeError(f"{self.name} is past the limit of {MAX_FILE_BYTES:,} bytes")
        self.content.seek(0)
        return File(self.name, self.content.read())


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


def read_model_file(path: FilePath) -> File:
    if os.path.isfile(Path(path, SAVED_MODEL_NAME)):  # noqa: PTH113 (it never raises)
        raise ModelRefusedError(f"{path} is {SAVED_MODEL.what}. {SAVED_MODEL.way_out}")
    return read_file(path)


@contextmanager
def open_file(path: FilePath) -> Iterator[OpenFile]:
    """Opens a file of any size. A pipe is read at once, since it cannot be read twice."""
    if not Path(path).is_file():
        yield read_file(path).opened()
        return
    try:
        content = Path(path).open("rb")  # noqa: SIM115
    except OSError as error:
        raise InvalidRequestError(f"cannot read {path}: {error.strerror}") from None
    with content:
        yield OpenFile(file_name(path), content)


@contextmanager
def open_zip(
    file: File | OpenFile, error_type: type[NoisecertError], most_bytes: int = MAX_UNPACKED_BYTES
) -> Iterator[zipfile.ZipFile]:
    """Its members are never written under their names, and `zipfile` holds each to the size that it declares."""
    try:
        with zipfile.ZipFile(file.opened().content) as archive:
            members = archive.infolist()
            if (size := sum(member.file_size for member in members)) > most_bytes:
                raise TooLargeError(f"{file.name} unpacks to {size:,} bytes, past the limit of {most_bytes:,}")
            if len(members) > MAX_INPUTS:
                raise TooLargeError(f"{file.name} holds {len(members):,} files, past the limit of {MAX_INPUTS:,}")
            if any(each.flag_bits & 1 or each.compress_type not in (0, zipfile.ZIP_DEFLATED) for each in members):
                raise error_type(f"{file.name} is encrypted or unusually compressed; make it a plain zip")
            yield archive
    except NoisecertError:
        raise
    except (zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError, ValueError, OverflowError) as error:
        raise error_type(f"{file.name} is damaged or cut short: {str(error)[:200]}") from None


def gunzip(file: File | OpenFile, error_type: type[NoisecertError], most_bytes: int = MAX_FILE_BYTES) -> File:
    """Gives what a gzip holds. Its size is counted first, so one that swells past the limit never fills the memory."""
    packed = file.opened().content
    packed.seek(0)
    try:
        with gzip.GzipFile(fileobj=packed, mode="rb") as stream:
            size = 0
            while piece := stream.read(_PIECE_BYTES):
                size += len(piece)
                if size > most_bytes:
                    raise TooLargeError(f"{file.name} unpacks to more than the limit of {most_bytes:,} bytes")
            stream.seek(0)
            return File(file.name, stream.read(size))
    except (gzip.BadGzipFile, zlib.error, EOFError) as error:
        raise error_type(f"{file.name} is a gzip that is damaged or cut short: {str(error)[:200]}") from None
