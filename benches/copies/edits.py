"""Recall and false pairs on twelve edits of each photo, beside pHash and PDQ.

quipdb runs with its defaults. Each hash gets the largest radius that leaves it at most one false pair
per million, chosen on these very pictures.
"""

import shutil
from collections import Counter
from collections.abc import Callable, Iterable
from functools import partial
from multiprocessing import Pool
from pathlib import Path

import imagehash
import numpy as np
import numpy.typing as npt
import pdqhash
from harness import Database, arguments, report, workspace
from photos import EDITS, load, photos, same_photo
from PIL import Image

Bits = npt.NDArray[np.float32]
HASHES: dict[str, Callable[[Image.Image], npt.ArrayLike]] = {
    "pHash": lambda picture: imagehash.phash(picture).hash.ravel(),
    "PDQ": lambda picture: pdqhash.compute(np.asarray(picture))[0],
}


def make_copies(folder: Path, photo: Path) -> None:
    shutil.copyfile(photo, folder / "originals" / photo.name)
    picture = load(photo)
    for name, edit in EDITS.items():
        edit(picture).save(folder / "edits" / name / photo.name, quality=90)


def hashed(method: str, path: Path) -> Bits:
    """The bits as 1 and -1, so that a product of matrices gives Hamming distances."""
    return np.asarray(HASHES[method](load(path)), np.float32) * 2 - 1


def score(method: str, pairs: Iterable[tuple[Path, Path]], count: int, **more: object) -> None:
    """Reports on pairs of a copy and the picture that it was matched with."""
    found: Counter[str] = Counter()
    false = []
    for copy, match in pairs:
        if not same_photo(copy, match):
            false.append(f"{copy.parent.name}/{copy.name} {match.parent.name}/{match.name}")
        elif match.parent.name == "originals" and copy.name == match.name:
            found[copy.parent.name] += 1
    recall = {name: found[name] / count for name in EDITS}
    mean = sum(recall.values()) / len(recall)
    report(
        method=method, mean_recall=mean, false_pairs=len(false), **more, recall=recall, first_false=false[:5]
    )


def score_hash(method: str, originals: list[Path], copies: list[Path]) -> None:
    with Pool() as pool:
        stored, queries = (
            np.stack(pool.map(partial(hashed, method), paths)) for paths in (originals, copies)
        )
    distances = (stored.shape[1] - queries @ stored.T) / 2
    related = np.array([[same_photo(a, b) for b in originals] for a in originals])
    strangers = distances[~np.tile(related, (len(EDITS), 1))]
    radius = np.sort(strangers)[len(strangers) // 1_000_000] - 1
    pairs = ((copies[copy], originals[match]) for copy, match in np.argwhere(distances <= radius))
    score(method, pairs, len(originals), radius=int(radius))


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--no-peers", action="store_true", help="measure only quipdb")
    args = parser.parse_args()
    chosen = photos(args.data, args.half)
    with workspace(args, "edits") as folder:
        originals = [folder / "originals" / photo.name for photo in chosen]
        copies = [folder / "edits" / name / photo.name for name in EDITS for photo in chosen]
        if not all(path.exists() for path in copies):
            for parent in {path.parent for path in originals + copies}:
                parent.mkdir(parents=True, exist_ok=True)
            with Pool() as pool:
                pool.map(partial(make_copies, folder), chosen)
        shutil.rmtree(folder / "db", ignore_errors=True)
        db = Database(args.quipdb, folder / "db")
        db.run("add", folder / "originals")
        matches = db.results("search", "--copies", folder / "edits")
        score("search --copies", ((Path(m["query"]), Path(m["key"])) for m in matches), len(chosen))

        (folder / "originals").rename(folder / "hidden")
        try:
            matches = db.results("search", "--copies", folder / "edits")
        finally:
            (folder / "hidden").rename(folder / "originals")
        score("search --copies, no files", ((Path(m["query"]), Path(m["key"])) for m in matches), len(chosen))

        db.run("add", folder / "edits")
        groups = db.results("dups", "--prefer", folder / "originals")
        score("dups", ((Path(c["key"]), Path(g["keep"])) for g in groups for c in g["copies"]), len(chosen))
        for method in [] if args.no_peers else HASHES:
            score_hash(method, originals, copies)


if __name__ == "__main__":
    main()
