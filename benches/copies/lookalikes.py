"""`dups` on pictures that all look alike: pages of text, and frames from a fixed camera.

None is a copy of another, so none may be spare. The target is at most ten times the time of `add`.
"""

import random
import shutil
import string
import time
from collections.abc import Callable
from functools import partial
from multiprocessing import Pool
from pathlib import Path

import numpy as np
from edits import mapped
from harness import Database, arguments, report, workspace
from photos import load, photos
from PIL import Image, ImageDraw, ImageFont

RUNS = 3


def page(number: int) -> Image.Image:
    """A4 at 100 dots an inch, in one layout."""
    sheet, chance = Image.new("L", (827, 1169), "white"), random.Random(number)
    draw, font = ImageDraw.Draw(sheet), ImageFont.load_default(14)
    for line in range(48):
        words = ("".join(chance.choices(string.ascii_lowercase, k=chance.randint(2, 9))) for _ in range(20))
        draw.text((90, 100 + 20 * line), " ".join(words)[:96], "black", font)
    return sheet


def frame(scene: Path, number: int) -> Image.Image:
    """One scene with a sensor's noise, and in every other frame a passer-by."""
    picture, chance = load(scene).resize((640, 480)), np.random.default_rng(number)
    if number % 2:
        x, y = int(chance.integers(620)), int(chance.integers(200, 420))
        ImageDraw.Draw(picture).ellipse((x, y, x + 18, y + 50), "#302828")
    return mapped(picture, lambda pixels: pixels + 2 * chance.standard_normal(pixels.shape, np.float32))


def save(draw: Callable[[int], Image.Image], folder: Path, number: int) -> None:
    draw(number).save(folder / f"{number}.jpg", quality=85)


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--count", type=int, default=2000, help="how many pictures of each kind")
    args = parser.parse_args()
    kinds: dict[str, Callable[[int], Image.Image]] = {
        "pages": page,
        "fixed-camera frames": partial(frame, photos(args.data, args.half)[0]),
    }
    with workspace(args, f"lookalikes-{args.count}") as folder:
        for kind, draw in kinds.items():
            pictures, db = folder / kind, Database(args.quipdb, folder / "db")
            if not pictures.exists():
                pictures.mkdir()
                with Pool() as pool:
                    pool.map(partial(save, draw, pictures), range(args.count))
            times = []
            for _ in range(RUNS):
                shutil.rmtree(db.path, ignore_errors=True)
                start = time.perf_counter()
                db.run("add", pictures)
                added = time.perf_counter()
                groups = db.results("dups")
                times.append((added - start, time.perf_counter() - added))
            add, dups = np.median(times, axis=0)
            spare = sum(len(group["copies"]) for group in groups)
            report(lookalikes=f"{args.count:,} {kind}", add=add, dups=dups, spare=spare)


if __name__ == "__main__":
    main()
