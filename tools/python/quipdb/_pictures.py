"""Paths, bytes, open files, Pillow images and arrays as the library's pictures."""

import io
import os
import sys
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, BinaryIO, Protocol, TypeAlias

import numpy as np
from numpy.typing import NDArray

from . import _native

if TYPE_CHECKING:
    from PIL import Image


class _PillowImage(Protocol):
    def getbands(self) -> tuple[str, ...]: ...


class _Array(Protocol):
    def __array__(self) -> NDArray[Any]: ...


class _Scalar(Protocol):
    def as_py(self) -> Any: ...


Picture: TypeAlias = (
    str
    | os.PathLike[str]
    | bytes
    | bytearray
    | memoryview
    | BinaryIO
    | _PillowImage
    | _Array
    | Mapping[str, Any]
    | _Scalar
)


def picture(given: Picture) -> _native.Picture:
    if isinstance(given, str | os.PathLike):
        return _native.Picture.from_file(os.fsdecode(given))
    if isinstance(given, bytes | bytearray | memoryview):
        return _native.Picture.from_bytes(bytes(given))
    if hasattr(given, "as_py"):
        return picture(given.as_py())
    if isinstance(given, Mapping) and (held := given.get("bytes") or given.get("path")):
        return picture(held)
    # Pillow is optional: whoever has one of its images has imported it.
    pillow = sys.modules.get("PIL.Image")
    if pillow and isinstance(given, pillow.Image):
        return _from_pillow(given)
    if hasattr(given, "__array__"):
        return _from_array(np.asarray(given))
    if hasattr(given, "read"):
        return _native.Picture.from_bytes(given.read())
    kind = type(given).__name__
    raise TypeError(
        f"a picture is a path, bytes, a binary file, a Pillow image, an array, "
        f"or a dict with bytes or a path, not this {kind}"
    )


def _from_pillow(image: "Image.Image") -> _native.Picture:
    """The image as a viewer shows it, which is how the library sees the image's file."""
    from PIL import ExifTags, ImageOps

    image.load()
    if image.getexif().get(ExifTags.Base.Orientation, 1) != 1:
        image = ImageOps.exif_transpose(image)
    if image.mode == "F" or image.mode.startswith("I"):
        return _native.Picture.from_bytes(_deep_file(image))
    return _from_array(_srgb(image))


def _deep_file(image: "Image.Image") -> bytes:
    """An uncompressed file of the samples, so that the library chooses their black and white."""
    from PIL import Image

    samples = np.asarray(image)
    # A new image has none of the old one's tags, and one of the byte orders that Pillow can save.
    plain = Image.fromarray(samples.astype(samples.dtype.newbyteorder("<")))
    file, profile = io.BytesIO(), image.info.get("icc_profile")
    if plain.mode == "I;16":
        clear = image.info.get("transparency")
        plain.save(file, "PNG", compress_level=0, icc_profile=profile, transparency=clear)
    else:
        plain.save(file, "TIFF", icc_profile=profile)
    return file.getvalue()


def _srgb(image: "Image.Image") -> NDArray[Any]:
    from PIL import ImageCms

    profile = image.info.get("icc_profile")
    if image.mode == "La":
        # Pillow converts this mode to no other.
        image = image.convert("LA")
    grey = image.mode in ("1", "L", "LA")
    if image.mode != "CMYK" or not profile:
        mode = ("L" if grey else "RGB") + ("A" if image.has_transparency_data else "")
        image = image if image.mode == mode else image.convert(mode)
    if profile:
        try:
            colours = ImageCms.profileToProfile(
                image.convert("L") if grey else image,
                io.BytesIO(profile),
                ImageCms.createProfile("sRGB"),
                ImageCms.Intent.RELATIVE_COLORIMETRIC,
                "RGBA" if image.mode == "RGBA" else "RGB",
                flags=ImageCms.Flags.BLACKPOINTCOMPENSATION,
            )
        except ImageCms.PyCMSError:
            # Viewers, too, pass over a profile that is damaged or does not fit.
            return np.asarray(image.convert("RGB") if image.mode == "CMYK" else image)
        assert colours is not None
        if image.mode == "LA":
            colours.putalpha(image.getchannel("A"))
        image = colours
    return np.asarray(image)


def _from_array(array: NDArray[Any]) -> _native.Picture:
    pixels = array[..., np.newaxis] if array.ndim == 2 else array
    if pixels.ndim != 3 or not 1 <= pixels.shape[2] <= 4 or pixels.size == 0:
        raise ValueError(
            f"the array has the shape {array.shape}, but a picture has (height, width) "
            "or (height, width, channels), with 1 to 4 channels"
        )
    return _native.Picture.from_pixels(np.ascontiguousarray(_as_bytes(pixels)))


def _as_bytes(pixels: NDArray[Any]) -> NDArray[np.uint8]:
    kind = pixels.dtype.kind
    if pixels.dtype == np.uint8:
        return pixels
    if kind not in "biuf":
        raise TypeError(f"a picture's array has real numbers, not {pixels.dtype}")
    white = 1 if kind in "bf" else 65535 if (kind, pixels.dtype.itemsize) == ("u", 2) else 255
    scaled = np.rint(np.multiply(pixels, 255 / white, dtype=np.float32))
    if not 0 <= scaled.min() <= scaled.max() <= 255:
        raise ValueError(
            f"pixels of {pixels.dtype} go from 0 to {white}, "
            f"but these go from {pixels.min()} to {pixels.max()}"
        )
    result: NDArray[np.uint8] = scaled.astype(np.uint8)
    return result


def thumbnail(source: Picture, longest_side: int = 256) -> bytes:
    """The upright picture as an sRGB JPEG, reduced if a side is longer than `longest_side`."""
    return picture(source).thumbnail(longest_side)
