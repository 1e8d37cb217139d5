"""The photos that the copy benchmarks start from."""

from pathlib import Path
from typing import BinaryIO

from PIL import Image


def photos(data: Path, half: str = "all") -> list[Path]:
    """Every photo, or every other one: `tune` chose the constants, and `report` did not."""
    found = sorted((data / "photos").rglob("*.jpg"))
    if not found:
        raise SystemExit(f"there are no photos under {data / 'photos'}")
    return {"all": found, "tune": found[::2], "report": found[1::2]}[half]


def load(path: Path | BinaryIO) -> Image.Image:
    with Image.open(path) as picture:
        return picture.convert("RGB")


def scale(picture: Image.Image, factor: float) -> Image.Image:
    size = max(1, round(picture.width * factor)), max(1, round(picture.height * factor))
    return picture.resize(size, Image.Resampling.LANCZOS)


# Photos that the data holds twice, or as two shots. Model-labelled, by looking at what `dups` matched.
DUPLICATES = [
    {"3316926_opo25u", "844297"},
    {"17482158576_86c5ebc2f8", "23192507093_2e6ec77bef_n"},
    {"18996760154_58d3c48604", "19586799286_beb9d684b5"},
    {"6606809995_edee55b770_m", "6606813305_c992231d29_m"},
    {"8979062599_86cac547b8", "8980273068_cf7e8b880a_n"},
]
_FIRST = {name: min(names) for names in DUPLICATES for name in names}


def same_photo(a: Path, b: Path) -> bool:
    """Whether two files that are named after photos come from one photo."""
    return _FIRST.get(a.stem, a.stem) == _FIRST.get(b.stem, b.stem)
