"""`dups` on many small mosaics with 1% planted copies, beside FAISS self-joining their pHashes at radius 10.

Neither side's time includes reading the pictures once: `add` for quipdb, hashing for FAISS. quipdb's does
include starting the command, checking the files and comparing their pixels. FAISS's includes building the
index. Each FAISS index is first tried on a sample of the queries, and the fastest that finds 95% of the
planted pairs that the flat index finds then runs in full.
"""

import os
import random
import time
from collections.abc import Callable, Iterator
from functools import cache, partial
from multiprocessing import Pool
from pathlib import Path
from typing import Any

import faiss
import imagehash
import numpy as np
import numpy.typing as npt
from edits import VERSIONS, Edit, recompress
from harness import Database, arguments, members, report, workspace
from photos import load, photos, scale
from PIL import Image

SIDE = 64
RADIUS = 10
PER_FOLDER = 1000
SAMPLE = 2000
Hashes = npt.NDArray[np.uint8]
Pairs = set[tuple[int, int]]
PLANTED_VERSIONS = ["Blur", "Noise", "Brightness 1.25", "Contrast 0.7", "Grey", "Watermark"]
PLANTED: list[Edit] = [
    lambda picture: recompress(picture, 30),
    lambda picture: scale(picture, 0.5),
    *(VERSIONS[name] for name in [*PLANTED_VERSIONS, "2.5% off each edge", "5% off each edge", "3° turn"]),
]


@cache
def pieces(data: Path, half: str) -> list[npt.NDArray[np.uint8]]:
    return [np.asarray(scale(picture, 128 / min(picture.size))) for picture in map(load, photos(data, half))]


def mosaic(sources: list[npt.NDArray[np.uint8]], number: int) -> Image.Image:
    """2 x 2 to 4 x 4 pieces, each from anywhere in any photo."""
    chance = random.Random(number)
    across = chance.randint(2, 4)
    spans = [(SIDE * piece // across, SIDE * (piece + 1) // across) for piece in range(across)]
    pixels = np.empty((SIDE, SIDE, 3), np.uint8)
    for top, bottom in spans:
        for left, right in spans:
            source = chance.choice(sources)
            y, x = (chance.randrange(side - SIDE // 2) for side in source.shape[:2])
            pixels[top:bottom, left:right] = source[y : y + bottom - top, x : x + right - left]
    return Image.fromarray(pixels)


def is_planted(number: int) -> bool:
    """Each hundredth picture is an edit of the one before it, and every other one of those is also turned."""
    return number % 100 == 99


def is_turned(number: int) -> bool:
    return number % 200 == 199


def picture(sources: list[npt.NDArray[np.uint8]], number: int) -> Image.Image:
    if not is_planted(number):
        return mosaic(sources, number)
    chance = random.Random(number)
    copy = chance.choice(PLANTED)(mosaic(sources, number - 1))
    return copy.transpose(chance.choice(list(Image.Transpose))) if is_turned(number) else copy


def hashes(pictures: list[Image.Image]) -> Hashes:
    """Each picture's pHash under the transforms that a self-join needs: one quarter turn undoes the other."""
    grey = np.stack([np.asarray(p.convert("L").resize((32, 32), Image.Resampling.LANCZOS)) for p in pictures])
    cosines = np.cos(np.pi * np.outer(np.arange(8), np.arange(32) + 0.5) / 32)
    mirrored = grey[:, :, ::-1]
    views = [
        np.rot90(view, turns, (1, 2)) for view, count in ((grey, 3), (mirrored, 4)) for turns in range(count)
    ]
    low = (cosines @ np.stack(views, 1) @ cosines.T).reshape(len(grey), len(views), 64)
    bits = low > np.median(low, axis=2, keepdims=True)
    assert (bits[0, 0] != imagehash.phash(pictures[0]).hash.ravel()).sum() <= 2
    return np.packbits(bits, axis=2)


def make_folder(data: Path, half: str, root: Path, first: int) -> Hashes:
    folder = root / str(first // PER_FOLDER)
    folder.mkdir(parents=True, exist_ok=True)
    paths = [folder / f"{number}.jpg" for number in range(first, first + PER_FOLDER)]
    for path in paths:
        picture(pieces(data, half), int(path.stem)).save(path, quality=85)
    return hashes([load(path) for path in paths])


def indexes() -> Iterator[tuple[str, Any, list[dict[str, int]]]]:
    """Each kind of index, and its settings from the fastest to the most thorough."""
    yield "flat", faiss.IndexBinaryFlat(64), [{}]
    for tables, bits in [(4, 16), (3, 21)]:
        yield (
            f"multi-hash {tables} x {bits}",
            faiss.IndexBinaryMultiHash(64, tables, bits),
            [{"nflip": n} for n in range(4)],
        )
    for lists in [256, 1024, 4096]:
        probes = [{"nprobe": n} for n in (1, 2, 3, 4, 6, 8, 12, 16, 24, 32, 48, 64)]
        index = faiss.IndexBinaryIVF(faiss.IndexBinaryFlat(64), 64, lists)
        index.cp.max_points_per_centroid, index.cp.niter = 40, 5
        yield f"IVF {lists}", index, probes


def join(index: Any, codes: Hashes, numbers: npt.NDArray[np.int64]) -> tuple[Pairs, float]:
    """The pairs within the radius of these pictures, and the seconds that FAISS took to find them."""
    pairs: Pairs = set()
    seconds = 0.0
    for batch in np.array_split(numbers, 1 + len(numbers) // 20_000):
        queries = codes[batch].reshape(-1, 8)
        spent, (limits, _, found) = timed(partial(index.range_search, queries, RADIUS + 1))
        asked = np.repeat(np.repeat(batch, codes.shape[1]), np.diff(limits).astype(np.int64))
        other = asked != found
        pairs.update(
            zip(
                np.minimum(asked, found)[other].tolist(),
                np.maximum(asked, found)[other].tolist(),
                strict=True,
            )
        )
        seconds += spent
    return pairs, seconds


def clock() -> float:
    """Elapsed time, or with QUIPDB_CPU_TIME set, processor time, which other programs disturb less."""
    return (
        time.process_time() + sum(os.times()[2:4]) if "QUIPDB_CPU_TIME" in os.environ else time.perf_counter()
    )


def timed(work: Callable[[], Any]) -> tuple[float, Any]:
    start = clock()
    outcome = work()
    return clock() - start, outcome


def planted(pairs: Pairs) -> Pairs:
    return {(a, b) for a, b in pairs if is_planted(b) and a == b - 1}


def score(method: str, pairs: Pairs, count: int, transforms: bool, seconds: float) -> None:
    findable = {
        number for number in range(count) if is_planted(number) and (transforms or not is_turned(number))
    }
    recall = len({copy for _, copy in planted(pairs)} & findable) / len(findable)
    report(
        method=method,
        transforms=transforms,
        seconds=seconds,
        recall=recall,
        false_pairs=len(pairs - planted(pairs)),
    )


def run_faiss(codes: Hashes, transforms: bool) -> float:
    count, stored = len(codes), np.ascontiguousarray(codes[:, 0])
    codes = codes if transforms else codes[:, :1]
    # Both ends of some planted pairs: a self-join has two chances to find each.
    sample = np.array([end for copy in range(99, count, 100) for end in (copy - 1, copy)][:SAMPLE])
    trials, exact = [], 0
    for name, index, settings in indexes():
        building = timed(partial(index.train, stored))[0] + timed(partial(index.add, stored))[0]
        for setting in settings:
            for field, value in setting.items():
                setattr(index, field, value)
            pairs, seconds = join(index, codes, sample)
            exact = exact or len(planted(pairs))
            if len(planted(pairs)) >= 0.95 * exact:
                estimate = building + seconds * count / len(sample)
                report(method=f"FAISS {name} {setting}", transforms=transforms, estimated_seconds=estimate)
                trials.append((estimate, f"FAISS {name} {setting}", building, index))
                break
    _, name, building, index = min(trials, key=lambda trial: trial[0])
    pairs, seconds = join(index, codes, np.arange(count))
    score(name, pairs, count, transforms, building + seconds)
    return building + seconds


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--thousands", type=int, default=500, help="how many thousand mosaics")
    parser.add_argument("--threads", type=int, default=os.cpu_count())
    parser.add_argument("--no-peers", action="store_true", help="measure only quipdb")
    args = parser.parse_args()
    faiss.omp_set_num_threads(args.threads)
    count = args.thousands * PER_FOLDER
    with workspace(args, f"mosaics-{args.thousands}") as folder:
        if not (folder / "hashes.npy").exists():
            with Pool() as pool:
                make = partial(make_folder, args.data, args.half, folder / "pictures")
                np.save(folder / "hashes.npy", np.concatenate(pool.map(make, range(0, count, PER_FOLDER))))
        db = Database(args.quipdb, folder / "db")
        db.run("add", folder / "pictures")
        for transforms in (True, False):
            options = ["--threads", args.threads] + ([] if transforms else ["--no-transforms"])
            seconds, groups = timed(partial(db.results, "dups", *options))
            ends = ((int(Path(g["keep"]).stem), int(Path(c["key"]).stem)) for g in groups for c in members(g))
            score("quipdb dups", {(min(pair), max(pair)) for pair in ends}, count, transforms, seconds)
            if not args.no_peers:
                report(
                    transforms=transforms,
                    times_faster=run_faiss(np.load(folder / "hashes.npy"), transforms) / seconds,
                )


if __name__ == "__main__":
    main()
