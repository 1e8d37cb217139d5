"""The photos that the copy benchmarks start from, and the edits that make copies of them."""

import io
from collections.abc import Callable
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageEnhance, ImageFilter, ImageFont

Edit = Callable[[Image.Image], Image.Image]


def photos(data: Path, half: str = "all") -> list[Path]:
    """Every photo, or every other one: `tune` chose the constants, and `report` did not."""
    found = sorted((data / "photos").rglob("*.jpg"))
    if not found:
        raise SystemExit(f"there are no photos under {data / 'photos'}")
    return {"all": found, "tune": found[::2], "report": found[1::2]}[half]


def load(path: Path) -> Image.Image:
    with Image.open(path) as picture:
        return picture.convert("RGB")


def recompress(picture: Image.Image, quality: int) -> Image.Image:
    encoded = io.BytesIO()
    picture.save(encoded, "JPEG", quality=quality)
    return Image.open(encoded)


def scale(picture: Image.Image, factor: float) -> Image.Image:
    size = max(1, round(picture.width * factor)), max(1, round(picture.height * factor))
    return picture.resize(size, Image.Resampling.LANCZOS)


def noise(picture: Image.Image) -> Image.Image:
    pixels = np.asarray(picture, np.float32)
    grain = np.random.default_rng(int(pixels.sum())).standard_normal(pixels.shape, np.float32)
    return Image.fromarray((pixels + 10 * grain).round().clip(0, 255).astype(np.uint8))


def watermark(picture: Image.Image) -> Image.Image:
    marked = picture.copy()
    font = ImageFont.load_default(max(6, min(picture.size) // 10))
    corner = picture.width * 0.05, picture.height * 0.82
    ImageDraw.Draw(marked).text(corner, "(c) example.org", fill="white", font=font)
    return marked


def trim(picture: Image.Image, share: float) -> Image.Image:
    x, y = round(picture.width * share), round(picture.height * share)
    return picture.crop((x, y, picture.width - x, picture.height - y))


EDITS: dict[str, Edit] = {
    "jpeg-30": lambda picture: recompress(picture, 30),
    "half-size": lambda picture: scale(picture, 0.5),
    "thumbnail": lambda picture: scale(picture, min(1, 128 / max(picture.size))),
    "blur": lambda picture: picture.filter(ImageFilter.GaussianBlur(min(2, max(picture.size) / 128))),
    "noise": noise,
    "brightness": lambda picture: ImageEnhance.Brightness(picture).enhance(1.25),
    "contrast": lambda picture: ImageEnhance.Contrast(picture).enhance(0.7),
    "grey": lambda picture: picture.convert("L"),
    "watermark": watermark,
    "trim-2.5": lambda picture: trim(picture, 0.025),
    "trim-5": lambda picture: trim(picture, 0.05),
    "turn-3": lambda picture: picture.rotate(3, Image.Resampling.BICUBIC),
}

# Photos that the data holds more than once. Model-labelled, by looking at the pairs that `dups` matched.
DUPLICATES = [
    {"3316926_opo25u", "844297"},
    {"8979062599_86cac547b8", "8980273068_cf7e8b880a_n"},
]
_FIRST = {name: min(names) for names in DUPLICATES for name in names}


def same_photo(a: Path, b: Path) -> bool:
    """Whether two files that are named after photos come from one photo."""
    return _FIRST.get(a.stem, a.stem) == _FIRST.get(b.stem, b.stem)
