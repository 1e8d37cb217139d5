"""For each kind of copy: what `dups` and `search --copies` make of it, beside pHash and PDQ.

Each kind is looked for by itself, among all the photos, so that no copy is found through another. The
copies are dated before their sources. quipdb runs with its defaults. Each hash gets the largest radius
that leaves it at most one false pair per million, chosen on these very pictures.
"""

import os
import re
import shutil
from collections.abc import Callable
from functools import cache, partial
from multiprocessing import Pool
from pathlib import Path
from typing import BinaryIO

import imagehash
import numpy as np
import numpy.typing as npt
import pdqhash
from edits import SPARE, UNSEEN_SPARE, UNSEEN_VERSIONS, VERSIONS, encode
from harness import Database, Json, arguments, members, report, workspace
from photos import load, photos, same_photo
from PIL import Image

Bits = npt.NDArray[np.float32]
HASHES: dict[str, Callable[[Image.Image], npt.ArrayLike]] = {
    "pHash": lambda picture: imagehash.phash(picture).hash.ravel(),
    "PDQ": lambda picture: pdqhash.compute(np.asarray(picture))[0],
}
ENCODINGS, EDITS = SPARE | UNSEEN_SPARE, VERSIONS | UNSEEN_VERSIONS


def make(kind: str, folder: Path, photo: Path) -> None:
    picture = load(photo)
    content = ENCODINGS[kind](picture) if kind in ENCODINGS else encode(EDITS[kind](picture), quality=90)
    (folder / photo.name).write_bytes(content)
    os.utime(folder / photo.name, (0, 0))


def hashed(method: str, path: Path | BinaryIO) -> Bits:
    """The bits as 1 and -1, so that a product of matrices gives Hamming distances."""
    return np.asarray(HASHES[method](load(path)), np.float32) * 2 - 1


@cache
def stored_hashes(method: str, originals: tuple[Path, ...]) -> tuple[Bits, float]:
    """The photos' hashes, and the radius."""
    bits = np.stack([hashed(method, path) for path in originals])
    distances = (bits.shape[1] - bits @ bits.T) / 2
    strangers = distances[~np.array([[same_photo(a, b) for b in originals] for a in originals])]
    return bits, float(np.sort(strangers)[len(strangers) // 1_000_000] - 1)


def hash_recall(method: str, originals: tuple[Path, ...], copies: list[Path]) -> float:
    bits, radius = stored_hashes(method, originals)
    own = dict(zip((path.name for path in originals), bits, strict=True))
    return float(np.mean([(bits.shape[1] - hashed(method, c) @ own[c.name]) / 2 <= radius for c in copies]))


def score_groups(groups: list[Json], copies: list[Path], originals: Path) -> Json:
    """The shares that are grouped with their source and that are its spare, and what would be lost."""
    group_of = {member["key"]: group["keep"] for group in groups for member in group["versions"]}
    spare_of = {member["key"]: group["keep"] for group in groups for member in group["copies"]}

    def head(path: Path) -> str:
        key = spare_of.get(str(path), str(path))
        return str(group_of.get(key, key))

    pairs = [(Path(group["keep"]), Path(member["key"])) for group in groups for member in members(group)]
    return {
        "grouped": np.mean([head(copy) == head(originals / copy.name) for copy in copies]),
        "spare": np.mean([spare_of.get(str(copy)) == str(originals / copy.name) for copy in copies]),
        "sources_listed_as_spare": sum(Path(key).parent == originals for key in spare_of),
        "strangers": sorted(f"{a.name} {b.name}" for a, b in pairs if not same_photo(a, b)),
    }


def score_search(matches: list[Json], copies: list[Path]) -> tuple[float, int]:
    """The share that find their source, and the number of strangers."""
    pairs = [(Path(match["query"]), Path(match["key"])) for match in matches]
    return sum(a.name == b.name for a, b in pairs) / len(copies), sum(not same_photo(*pair) for pair in pairs)


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--photos", type=int, default=240, help="how many photos are copied in each way")
    parser.add_argument("--kinds", default="", help="only the kinds whose names match this expression")
    parser.add_argument("--no-peers", action="store_true", help="measure only quipdb")
    args = parser.parse_args()
    half = photos(args.data, args.half)
    chosen = half[:: max(1, len(half) // args.photos)][: args.photos]
    unseen = [*UNSEEN_SPARE, *UNSEEN_VERSIONS] if args.half == "report" else []
    with workspace(args, "recall") as folder:
        originals = folder / "originals"
        originals.mkdir(exist_ok=True)
        stored = tuple(Path(shutil.copyfile(photo, originals / photo.name)) for photo in photos(args.data))
        sources, both = Database(args.quipdb, folder / "sources"), Database(args.quipdb, folder / "both")
        for db in sources, both:
            shutil.rmtree(db.path, ignore_errors=True)
            db.run("add", originals)
        for kind in filter(re.compile(args.kinds).search, [*SPARE, *VERSIONS, *unseen]):
            made = folder / re.sub(r"\W+", "-", kind)
            if not made.exists():
                made.mkdir()
                with Pool() as pool:
                    pool.map(partial(make, kind, made), chosen)
            copies = sorted(made.iterdir())
            both.run("add", made)
            row = score_groups(
                both.results("dups", "--prefix", originals, "--prefix", made), copies, originals
            )
            row["search"], row["search_strangers"] = score_search(
                sources.results("search", "--copies", made), copies
            )
            originals.rename(folder / "hidden")
            try:
                without_files = sources.results("search", "--copies", made)
            finally:
                (folder / "hidden").rename(originals)
            row["no_files"], row["no_files_strangers"] = score_search(without_files, copies)
            row |= {method: hash_recall(method, stored, copies) for method in HASHES if not args.no_peers}
            report(kind=kind, unseen=kind in unseen, is_spare=kind in ENCODINGS, **row)


if __name__ == "__main__":
    main()
