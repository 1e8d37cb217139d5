"""Random crops, resized and recompressed: how often the source is first, the box's overlap, and the time.

All the photos are stored, and the crops come from one half. "No files" means that the descriptors were
imported, so that no picture can be checked on its pixels, as is so for the million distractors.
"""

import json
import random
import re
import shutil
import statistics
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from harness import Database, Json, arguments, report, workspace
from photos import load, photos, same_photo, scale

Box = tuple[float, float, float, float]


@dataclass
class Crop:
    path: Path
    source: Path
    box: Box


def make_crops(folder: Path, sources: list[Path], least: float, most: float) -> list[Crop]:
    """One crop of each source, with each side between these shares of the source's."""
    folder.mkdir(exist_ok=True)
    chance = random.Random(folder.name)
    crops = []
    for source in sources:
        picture = load(source)
        width, height = (int(side * chance.uniform(least, most) + 0.999) for side in picture.size)
        x, y = chance.randint(0, picture.width - width), chance.randint(0, picture.height - height)
        part = scale(picture.crop((x, y, x + width, y + height)), chance.uniform(0.5, 1.25))
        part.save(folder / source.name, quality=chance.randint(50, 90))
        box = x / picture.width, y / picture.height, width / picture.width, height / picture.height
        crops.append(Crop(folder / source.name, source, box))
    return crops


def overlap(a: Box, b: Box) -> float:
    width, height = (max(0, min(a[i] + a[i + 2], b[i] + b[i + 2]) - max(a[i], b[i])) for i in (0, 1))
    return width * height / (a[2] * a[3] + b[2] * b[3] - width * height)


def measure(name: str, db: Database, crops: list[Crop], reverse: bool = False) -> None:
    """With `reverse`, the crops are stored and their sources are the queries."""
    queries = [crop.source if reverse else crop.path for crop in crops]
    done = db.run("search", "--crop", "--threads", 1, "-vv", *queries)
    spans = re.findall(r" copies: \S+ close time\.busy=([\d.]+)(.?)s", done.stderr)
    times = [float(number) * {"": 1e3, "m": 1, "µ": 1e-3}[unit] for number, unit in spans]
    matches: dict[str, list[Json]] = defaultdict(list)
    for match in map(json.loads, done.stdout.splitlines()):
        matches[match["query"]].append(match)
    overlaps, strangers = [], 0
    for crop, query in zip(crops, queries, strict=True):
        found = matches[str(query)]
        right = [same_photo(Path(match["key"]), crop.source) for match in found]
        if right and right[0]:
            overlaps.append(overlap(found[0].get("query_box" if reverse else "box", (0, 0, 1, 1)), crop.box))
        strangers += not all(right)
    report(
        case=name,
        queries=len(crops),
        source_first=len(overlaps) / len(crops),
        median_iou=statistics.median(overlaps),
        stranger_returned=strangers / len(crops),
        median_ms=statistics.median(times),
    )


def million(data: Path, path: Path) -> None:
    """Writes the million set: the base rows, mirrored each way, turned by a half, and transposed."""
    base = np.load(data / "descriptors/base.npy")
    views = [[0, 1, 2, 3], [1, 0, 3, 2], [2, 3, 0, 1], [3, 2, 1, 0], [0, 2, 1, 3]]
    orders = [[0, *(1 + a for a in view), *(5 + 4 * a + b for a in view for b in view)] for view in views]
    np.save(path, np.concatenate([base[:, order] for order in orders])[:1_000_000])


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--queries", type=int, default=240, help="how many crops each case has")
    parser.add_argument("--cases", default="photos,reverse,million,levels")
    args = parser.parse_args()
    half = photos(args.data.resolve(), args.half)
    sources = random.Random(0).sample(half, min(args.queries, len(half)))
    with workspace(args, "crops") as folder:

        def new(name: str, *init: object) -> Database:
            shutil.rmtree(folder / name, ignore_errors=True)
            db = Database(args.quipdb, folder / name)
            db.run("init", *init)
            return db

        def add_descriptors(db: Database) -> None:
            db.run("import", folder / "photos.npy", "--keys", folder / "photos.keys")

        crops = make_crops(folder / "halves", sources, 0.5, 1)
        files = new("files")
        files.run("add", args.data / "photos")
        files.run("export", folder / "photos.npy", "--keys", folder / "photos.keys")
        if "photos" in args.cases:
            measure("photos", files, crops)
            bare = new("bare", "--feature", "colour")
            add_descriptors(bare)
            measure("photos, no files", bare, crops)
        if "reverse" in args.cases:
            parts = new("parts")
            parts.run("add", folder / "halves", *(set(photos(args.data.resolve())) - set(half)))
            measure("the stored picture is the crop", parts, crops, reverse=True)
        if "million" in args.cases:
            million(args.data, folder / "million.npy")
            large = new("million", "--feature", "colour")
            large.run("import", folder / "million.npy")
            add_descriptors(large)
            large.run("compact")
            measure("million, no files", large, crops)
            large.run("add", args.data / "photos")
            large.run("compact")
            measure("million", large, crops)
        for levels, least in [(4, 1 / 4), (5, 1 / 8)] if "levels" in args.cases else []:
            deep = new(f"levels-{levels}", "--levels", levels)
            deep.run("add", args.data / "photos")
            details = make_crops(folder / f"details-{levels}", sources[: len(sources) // 2], least, 2 * least)
            measure(f"{levels} levels, {least} to {2 * least} of each side", deep, details)


if __name__ == "__main__":
    main()
