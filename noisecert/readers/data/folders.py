"""Images in a folder or a zip, with or without a folder for each class."""

import os
import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path, PurePosixPath
from typing import BinaryIO, NamedTuple
from zipfile import ZipFile, ZipInfo

from noisecert.errors import InvalidRequestError, TooLargeError
from noisecert.readers.data.class_names import ClassList
from noisecert.readers.data.dataset import Dataset, some
from noisecert.readers.data.images import read_images
from noisecert.readers.data.labels import is_class_number, with_class_names, with_named_labels
from noisecert.readers.files import File, OpenFile, read_file
from noisecert.schemas.dataset import DatasetOptions
from noisecert.schemas.limits import MAX_FILE_BYTES

_LITTER = ("__macosx", "thumbs.db", "ehthumbs.db", "desktop.ini", "picasa.ini", "@eadir", "icon\r")
_DOCUMENT = re.compile(
    r"readme|licen[cs]e|.*\.(txt|md|rst|log|jsonl?|csv|tsv|xml|ya?ml|toml|html?|pdf|rtf|docx?|xlsx?|py|ipynb|sh"
    r"|xmp|aae|mov|mp4)",  # These four come with the photos from a camera or a phone.
    re.IGNORECASE,
)


class _Entry(NamedTuple):
    path: PurePosixPath
    read: Callable[[], bytes] | None
    """None for a folder."""


def read_zipped_folder(archive: ZipFile, name: str, options: DatasetOptions) -> Dataset:
    def content(member: ZipInfo) -> bytes:
        if member.file_size > MAX_FILE_BYTES:
            raise TooLargeError(f"{member.filename[:200]} is past the limit of {MAX_FILE_BYTES:,} bytes")
        return archive.read(member)

    entries = []
    for member in archive.infolist():
        path = member.filename.replace("\\", "/")
        entries.append(_Entry(PurePosixPath(path), None if path.endswith("/") else partial(content, member)))
    return _read(entries, name, options)


def read_folder(root: Path, options: DatasetOptions) -> Dataset:
    return _read(_walk(root), str(root), options)


def zip_folder(root: Path, content: BinaryIO) -> OpenFile:
    """Writes a zip for a server into `content`, without the hidden files and the documents that it would leave out."""
    with ZipFile(content, "w") as archive:
        for path, read in _walk(root):
            if not (_is_litter(path) or (read and _DOCUMENT.fullmatch(path.name))):
                archive.writestr(f"{path}{'' if read else '/'}", read() if read else b"")
    return OpenFile(f"{root.resolve().name}.zip", content)


def _walk(root: Path) -> list[_Entry]:
    def refuse(error: OSError) -> None:
        raise InvalidRequestError(f"cannot read {error.filename}: {error.strerror}")

    def content(path: Path) -> bytes:
        return read_file(path).content

    entries = []
    for place, folders, files in os.walk(root, onerror=refuse, followlinks=True):
        inside = PurePosixPath(Path(place).relative_to(root).as_posix())
        entries += [_Entry(inside / name, None) for name in folders]
        entries += [_Entry(inside / name, partial(content, Path(place, name))) for name in files]
    return entries


def _read(entries: Sequence[_Entry], name: str, options: DatasetOptions) -> Dataset:
    entries = sorted((each for each in entries if not _is_litter(each.path)), key=lambda each: _natural(each.path))
    documents = [str(path) for path, read in entries if read and _DOCUMENT.fullmatch(path.name)]
    images = [(path, read) for path, read in entries if read and not _DOCUMENT.fullmatch(path.name)]
    if not images:
        raise InvalidRequestError(f"{name} holds no images; send a table or an array by itself")
    folders = {path.parent for path, _ in images}
    if len({(folder.parent, len(folder.parts)) for folder in folders}) > 1:
        raise InvalidRequestError(
            f"{name} has images in folders that are not side by side ({some(sorted(map(str, folders)), 6)}); "
            "put them all in one folder, or in one folder for each class"
        )
    readers = [partial(_file, path, read) for path, read in images]
    dataset = read_images(readers, options.model_copy(update={"classes": None}))
    if documents:
        dataset = replace(dataset, notes=[*dataset.notes, f"These files were left out: {some(documents)}."])
    first = images[0][0].parent
    if len(folders) == 1 and not _is_class(first.name, options):
        cause = "one folder that is not named after a class" if options.classes else "one folder"
        dataset = dataset.noted(f"The images are all in {cause}, so they have no labels.")
        return with_class_names(dataset, options.classes)
    beside = {path.name for path, read in entries if not read and path.name and path.parent == first.parent}
    return with_named_labels(dataset, [path.parent.name for path, _ in images], options.classes, beside)


def _file(path: PurePosixPath, read: Callable[[], bytes]) -> File:
    return File(str(path), read())


def _is_class(folder: str, options: DatasetOptions) -> bool:
    """Tells whether the only folder of images is a label. A list of all classes may be there just to name them."""
    if folder and isinstance(options.classes, list) and ClassList(options.classes).candidates(folder):
        return True
    return is_class_number(folder) or bool(folder and isinstance(options.classes, dict))


def _is_litter(path: PurePosixPath) -> bool:
    return any((part.startswith(".") and part != "..") or part.lower() in _LITTER for part in path.parts)


def _natural(path: PurePosixPath) -> list[list[str]]:
    """Sorts 2.png before 10.png."""
    return [[re.sub("[0-9]+", lambda digits: digits[0].zfill(20), part), part] for part in path.parts]
