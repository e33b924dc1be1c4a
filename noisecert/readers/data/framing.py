"""Resizes an image and crops its centre, exactly as torchvision's `Resize` and `CenterCrop` do with Pillow."""

from dataclasses import dataclass
from typing import NamedTuple

from PIL import Image

from noisecert.errors import TooLargeError
from noisecert.schemas.dataset import DatasetOptions, ImageSize
from noisecert.schemas.limits import MAX_IMAGE_PIXELS, MAX_RESIZED_SIDE


class Size(NamedTuple):
    height: int
    width: int

    @classmethod
    def of(cls, image: Image.Image) -> "Size":
        return cls(image.height, image.width)

    def __str__(self) -> str:
        return f"{self.height:,} high and {self.width:,} wide"


@dataclass(frozen=True)
class Framing:
    resize: ImageSize | None
    crop: ImageSize | None
    interpolation: str

    @classmethod
    def of(cls, options: DatasetOptions) -> "Framing":
        return cls(options.resize, options.crop, options.interpolation or "bilinear")

    def resized(self, size: Size) -> Size:
        if not isinstance(self.resize, int):
            return Size(*self.resize or size)
        longer = int(self.resize * max(size) / min(size))
        return Size(longer, self.resize) if size.width <= size.height else Size(self.resize, longer)

    def final(self, size: Size) -> Size:
        if isinstance(self.crop, int):
            return Size(self.crop, self.crop)
        return Size(*self.crop or self.resized(size))

    def pads(self, size: Size) -> bool:
        return any(wanted > held for wanted, held in zip(self.final(size), self.resized(size), strict=True))

    def checked_pixels(self, size: Size, name: str) -> int:
        """Counts the pixels of the largest image on the way, unless they are too many.

        Pillow resizes one axis at a time, so that image may have the old length on one axis and the new on the other.
        """
        resized = self.resized(size)
        pixels = max(size.height, resized.height) * max(size.width, resized.width)
        if self.resize and max(size) > MAX_RESIZED_SIDE:
            raise TooLargeError(f"{name} is {size}, past the limit of {MAX_RESIZED_SIDE:,} for resizing; crop it first")
        if pixels > MAX_IMAGE_PIXELS:
            raise TooLargeError(
                f"{name} is {size}, and making it {resized} would pass the limit of {MAX_IMAGE_PIXELS:,} pixels; "
                "crop it first, or leave it out"
            )
        return pixels

    def apply(self, image: Image.Image, name: str) -> Image.Image:
        size = Size.of(image)
        self.checked_pixels(size, name)
        resized = self.resized(size)
        if resized != size:
            image = image.resize((resized.width, resized.height), Image.Resampling[self.interpolation.upper()])
        final = self.final(size)
        if final == resized:
            return image
        top = _offset(resized.height, final.height)
        left = _offset(resized.width, final.width)
        return image.crop((left, top, left + final.width, top + final.height))

    def notes(self) -> list[str]:
        steps = []
        if self.resize:
            size = f"{self.resize} on its shorter side" if isinstance(self.resize, int) else Size(*self.resize)
            steps.append(f"resized to {size}, with {self.interpolation} interpolation")
        if self.crop:
            steps.append(f"cropped at its centre to {self.final(Size(1, 1))}")
        return [f"Before any noise, each image was {', and then '.join(steps)}."] if steps else []


def _offset(held: int, wanted: int) -> int:
    """A half is rounded to even. A negative offset pads with black, and the odd pixel of padding goes at the end."""
    return round((held - wanted) / 2) if held >= wanted else -((wanted - held) // 2)
