"""The photos that the copy benchmarks start from."""

from pathlib import Path

from PIL import Image


def photos(data: Path, half: str = "all") -> list[Path]:
    """Every photo, or every other one: `tune` chose the constants, and `report` did not."""
    found = sorted((data / "photos").rglob("*.jpg"))
    if not found:
        raise SystemExit(f"there are no photos under {data / 'photos'}")
    return {"all": found, "tune": found[::2], "report": found[1::2]}[half]


def load(path: Path) -> Image.Image:
    with Image.open(path) as picture:
        return picture.convert("RGB")


def scale(picture: Image.Image, factor: float) -> Image.Image:
    size = max(1, round(picture.width * factor)), max(1, round(picture.height * factor))
    return picture.resize(size, Image.Resampling.LANCZOS)


# Photos that the data holds more than once. Model-labelled, by looking at the pairs that `dups` matched.
DUPLICATES = [
    {"3316926_opo25u", "844297"},
    {"8979062599_86cac547b8", "8980273068_cf7e8b880a_n"},
]
_FIRST = {name: min(names) for names in DUPLICATES for name in names}


def same_photo(a: Path, b: Path) -> bool:
    """Whether two files that are named after photos come from one photo."""
    return _FIRST.get(a.stem, a.stem) == _FIRST.get(b.stem, b.stem)
