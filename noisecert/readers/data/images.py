"""PNG, JPEG, WebP and BMP. An image whose pixels cannot be had exactly is refused."""

import math
import re
import struct
import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from io import BytesIO

import numpy as np
from PIL import ExifTags, Image, ImageFile, ImageOps, UnidentifiedImageError

from noisecert.errors import InvalidRequestError, NoisecertError, TooLargeError
from noisecert.readers.data.dataset import Dataset, check_spooled_size, refuse_options, some
from noisecert.readers.data.framing import Framing, Size
from noisecert.readers.data.labels import with_class_names
from noisecert.readers.data.layout import SET_SIZE
from noisecert.readers.data.spool import Spool
from noisecert.readers.files import File
from noisecert.schemas.dataset import DatasetOptions
from noisecert.schemas.limits import MAX_DATASET_PIXELS, MAX_IMAGE_PIXELS
from noisecert.schemas.streams import Stream

_DAMAGE = (OSError, ValueError, TypeError, SyntaxError, LookupError, EOFError, struct.error, zlib.error)
_DIVIDED = "Pixels were divided by {:,}."
_FORMATS = ["PNG", "JPEG", "WEBP", "BMP"]
# A table may begin with the letters BM too, so the zeros in a BMP's header are part of its signature.
_SIGNATURE = re.compile(rb"\x89PNG|\xff\xd8\xff|RIFF.{4}WEBP|BM.{10}\0\0.\0", re.DOTALL)


def is_image(content: bytes) -> bool:
    return _SIGNATURE.match(content) is not None


def as_applied(options: DatasetOptions, notes: Sequence[str]) -> DatasetOptions:
    """Fills in the default of `divide_by`. The notes tell it, even of an earlier version's dataset."""
    default = next((white for white in (255, 65535) if _DIVIDED.format(white) in notes), 1)
    return options.model_copy(update={"divide_by": options.divide_by or float(default)})


def read_images(readers: Sequence[Callable[[], File]], options: DatasetOptions) -> Dataset:
    """Each file is read twice, so that all are checked before any is decoded, and only one is held at a time."""
    refuse_options(options, ("inputs", "labels", "header", "decimal"), "images")
    framing = Framing.of(options)
    _check_headers(readers, framing)
    names = []
    turned = []
    converted = []
    padded = []
    kept = None
    for read in readers:
        file = read()
        with _opened(file) as image:
            if image.getexif().get(ExifTags.Base.Orientation) in range(2, 9):
                turned.append(file.name)
            if image.mode == "CMYK":
                converted.append(file.name)
            ImageOps.exif_transpose(image, in_place=True)
            if framing.pads(Size.of(image)):
                padded.append(file.name)
            pixels = np.atleast_3d(np.asarray(framing.apply(_opaque(image, file.name), file.name)))
        kept = kept or _Images(pixels, file.name, framing)
        kept.add(pixels, file.name)
        names.append(file.name)
    assert kept is not None
    inputs = kept.stream()
    changes = {
        "Turned upright by their EXIF orientation": turned,
        "Converted from CMYK as Pillow does it, without a colour profile": converted,
        "Smaller than the crop, and so padded with black": padded,
    }
    notes = framing.notes() + [f"{change}: {some(files)}." for change, files in changes.items() if files]
    if options.divide_by is None:
        white = np.iinfo(inputs.source.dtype).max
        inputs = inputs.scaled(np.array([float(white)]), np.zeros(1))
        notes.append(_DIVIDED.format(white))
    if options.channels == "last":
        inputs = inputs.picked(np.moveaxis(np.arange(inputs.width).reshape(inputs.input_shape), 0, -1))
    dataset = Dataset(inputs, notes=notes, channels=options.channels or "either", files=names)
    return with_class_names(dataset, options.classes)


def _check_headers(readers: Sequence[Callable[[], File]], framing: Framing) -> None:
    pixels = 0
    for read in readers:
        file = read()
        with _opened(file) as image:
            size = Size.of(image)
            pixels += framing.checked_pixels(size, file.name)
            shape = (len(readers), 3 if _has_colour(image) else 1, *framing.final(size))
            check_spooled_size(shape, np.dtype(np.uint16 if image.mode == "I;16" else np.uint8))
            _check_kind(image, file.name)
            image.verify()  # Decoding skips a PNG's checksums.
        if pixels > MAX_DATASET_PIXELS:
            raise TooLargeError(f"the images together are past the limit of {MAX_DATASET_PIXELS:,} pixels; split them")


class _Images:
    """Keeps images that are like the first, with their channels first. Once one has colour, all get three channels."""

    def __init__(self, first: np.ndarray, name: str, framing: Framing) -> None:
        self._framing = framing
        self._first = first
        self._first_name = name
        self._channels = first.shape[2]
        self._spool = Spool(first.dtype)

    def add(self, pixels: np.ndarray, name: str) -> None:
        first = self._first
        if (pixels.shape[:2], pixels.dtype) != (first.shape[:2], first.dtype):
            advice = SET_SIZE if pixels.dtype == first.dtype else "make the images alike, as in training"
            raise InvalidRequestError(
                f"{'once resized, ' * bool(self._framing.resize)}{name} is {_describe(pixels)}, "
                f"but {self._first_name} is {_describe(first)}; {advice}"
            )
        if pixels.shape[2] > self._channels:
            grey = self.stream().source
            self._channels = pixels.shape[2]
            self._spool = Spool(first.dtype)
            for block in grey.blocks():
                self._spool.add(np.tile(block, self._channels))
        self._spool.add(np.broadcast_to(np.moveaxis(pixels, -1, 0), self._shape))

    def stream(self) -> Stream:
        return Stream(self._spool.rows(math.prod(self._shape)), self._shape)

    @property
    def _shape(self) -> tuple[int, ...]:
        return (self._channels, *self._first.shape[:2])


@contextmanager
def _opened(file: File) -> Iterator[ImageFile.ImageFile]:
    """Opens an image without decoding it."""
    if not is_image(file.content):
        raise InvalidRequestError(
            f"{file.name} is not a PNG, JPEG, WebP or BMP image, and only such images can come together; "
            "convert it, or leave it out"
        )
    too_large = TooLargeError(f"{file.name} is past the limit of {MAX_IMAGE_PIXELS:,} pixels; scale it down")
    try:
        with Image.open(BytesIO(file.content), formats=_FORMATS) as image:
            if image.height * image.width > MAX_IMAGE_PIXELS:
                raise too_large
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
    # The further frames of a phone's MPO file are previews or depth maps, and the first is the photo.
    if image.format != "MPO" and getattr(image, "is_animated", False):
        raise InvalidRequestError(f"{name} is animated; save each frame as an image")
    if image.format == "PNG" and image.tile[0].args in ("LA;16B", "RGB;16B", "RGBA;16B"):  # Pillow drops the low byte
        raise InvalidRequestError(f"{name} has several channels of 16 bits; save it with 8 bits, or as an .npy array")


def _has_colour(image: Image.Image) -> bool:
    return image.mode in ("P", "RGB", "RGBA", "CMYK")


def _opaque(image: Image.Image, name: str) -> Image.Image:
    """Gives a grey or an RGB image. A palette must go before resizing, which would only pick the nearest pixels."""
    mode = "RGB" if _has_colour(image) else "L"
    is_opaque = True
    if image.mode == "I;16":
        mode = image.mode
        is_opaque = not (np.asarray(image) == image.info.get("transparency", -1)).any()
    elif image.has_transparency_data:
        image = image.convert("RGBA")
        is_opaque = image.getchannel("A").getextrema() == (255, 255)
    if not is_opaque:
        raise InvalidRequestError(
            f"{name} has transparent pixels, whose colour depends on the background; flatten it as in training"
        )
    return image if image.mode == mode else image.convert(mode)


def _describe(pixels: np.ndarray) -> str:
    return f"{pixels.shape[0]} high and {pixels.shape[1]} wide, with {8 * pixels.itemsize} bits"
