"""PNG and JPEG. An image whose pixels cannot be had exactly is refused."""

import struct
import zlib
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from io import BytesIO

import numpy as np
from PIL import ExifTags, Image, ImageFile, ImageOps, UnidentifiedImageError

from noisecert.errors import InvalidRequestError, NoisecertError, TooLargeError
from noisecert.readers.data.dataset import Dataset, check_size, refuse_options, some
from noisecert.readers.files import File
from noisecert.schemas.dataset import DatasetOptions
from noisecert.schemas.limits import MAX_IMAGE_PIXELS

_DAMAGE = (OSError, ValueError, TypeError, SyntaxError, LookupError, EOFError, struct.error, zlib.error)
_DIVIDED = "Pixels were divided by {:,}."


def is_image(content: bytes) -> bool:
    return content.startswith((b"\x89PNG", b"\xff\xd8\xff"))


def as_applied(options: DatasetOptions, notes: Sequence[str]) -> DatasetOptions:
    """With the default of `divide_by` filled in. The notes tell it, even of an earlier version's dataset."""
    default = next((white for white in (255, 65535) if _DIVIDED.format(white) in notes), 1)
    return options.model_copy(update={"divide_by": options.divide_by or float(default)})


def read_images(files: Iterable[File], count: int, options: DatasetOptions) -> Dataset:
    refuse_options(options, ("inputs", "labels", "header", "decimal"), "images")
    refuse_options(options, ("classes",), "images outside class folders")
    names: list[str] = []
    images: list[np.ndarray] = []
    turned = []
    for file in files:
        with _opened(file, count) as image:
            if image.getexif().get(ExifTags.Base.Orientation) in range(2, 9):
                turned.append(file.name)
            pixels = _pixels(image, file.name)
        if images and (pixels.shape[:2], pixels.dtype) != (images[0].shape[:2], images[0].dtype):
            raise InvalidRequestError(
                f"{file.name} is {_describe(pixels)}, but {names[0]} is {_describe(images[0])}; "
                "make the images alike, as in training"
            )
        names.append(file.name)
        images.append(pixels)
    x = np.empty((count, max(each.shape[2] for each in images), *images[0].shape[:2]))
    for row, pixels in zip(x, images, strict=True):
        row[:] = np.moveaxis(pixels, -1, 0)
    notes = [f"Turned upright by their EXIF orientation: {some(turned)}."] if turned else []
    if options.divide_by is None:
        x /= (white := np.iinfo(images[0].dtype).max)
        notes.append(_DIVIDED.format(white))
    x = np.moveaxis(x, 1, -1) if options.channels == "last" else x
    return Dataset(x, notes=notes, channels=options.channels or "either", files=names)


@contextmanager
def _opened(file: File, count: int) -> Iterator[ImageFile.ImageFile]:
    """One of `count` images. Their size is checked before any is decoded."""
    if not is_image(file.content):
        raise InvalidRequestError(f"{file.name} is not a PNG or JPEG image, and only such images can come together")
    too_large = TooLargeError(f"{file.name} is past the limit of {MAX_IMAGE_PIXELS:,} pixels; scale it down")
    try:
        with Image.open(BytesIO(file.content), formats=["PNG", "JPEG"]) as image:
            if image.height * image.width > MAX_IMAGE_PIXELS:
                raise too_large
            check_size((count, 3 if _has_colour(image) else 1, image.height, image.width))
            _check_kind(image, file.name)
            image.verify()  # decoding skips a PNG's checksums, and this leaves the image unusable
        with Image.open(BytesIO(file.content), formats=["PNG", "JPEG"]) as image:
            yield image
    except NoisecertError:
        raise
    except (Image.DecompressionBombError, Image.DecompressionBombWarning):
        raise too_large from None
    except UnidentifiedImageError:
        raise InvalidRequestError(f"{file.name} is damaged or cut short: its header cannot be read") from None
    except _DAMAGE as error:
        raise InvalidRequestError(f"{file.name} is damaged or cut short: {str(error)[:200]}") from None


def _check_kind(image: ImageFile.ImageFile, name: str) -> None:
    if image.mode == "CMYK":
        raise InvalidRequestError(f"{name} has CMYK colours; save it as RGB")
    if image.format == "PNG" and getattr(image, "is_animated", False):
        raise InvalidRequestError(f"{name} is animated; save each frame as an image")
    if image.format == "PNG" and image.tile[0].args in ("LA;16B", "RGB;16B", "RGBA;16B"):  # Pillow drops the low byte
        raise InvalidRequestError(f"{name} has several channels of 16 bits; save it with 8 bits, or as an .npy array")


def _has_colour(image: Image.Image) -> bool:
    return image.mode in ("P", "RGB", "RGBA")


def _pixels(image: Image.Image, name: str) -> np.ndarray:
    """Height × width × 1 or 3."""
    ImageOps.exif_transpose(image, in_place=True)
    if image.mode == "I;16":
        pixels = np.asarray(image, np.uint16)[..., None]
        is_opaque = not (pixels == image.info.get("transparency", -1)).any()
    else:
        layers = np.asarray(image.convert("RGBA"))
        pixels, is_opaque = layers[..., : 3 if _has_colour(image) else 1].copy(), (layers[..., 3] == 255).all()
    if not is_opaque:
        raise InvalidRequestError(
            f"{name} has transparent pixels, whose colour depends on the background; flatten it as in training"
        )
    return pixels


def _describe(pixels: np.ndarray) -> str:
    return f"{pixels.shape[0]} high and {pixels.shape[1]} wide, with {8 * pixels.itemsize} bits"
