"""What `insert_unless_copy` refuses when it has no files, beside pHash. It needs the Python package.

All the photos are uploaded, and then copies of one half. Then come pages and receipts, all different.
"""

import io
import random
import shutil
from collections.abc import Callable
from pathlib import Path

import quipdb
from edits import SPARE, VERSIONS, encode
from harness import arguments, report, workspace
from lookalikes import page
from photos import load, photos, same_photo
from PIL import Image, ImageDraw, ImageFont
from recall import hashed, stored_hashes

KINDS = [
    "JPEG quality 30",
    "JPEG quality 75",
    "WebP",
    "Half size",
    "128 px thumbnail",
    "Enlarged 1.3x",
    "Brightness 1.25",
    "Grey",
    "2.5% off each edge",
    "5% off each edge",
    "Watermark",
]
DOCUMENTS = 200


def receipt(number: int) -> Image.Image:
    """One shop's, with other prices."""
    slip, chance = Image.new("RGB", (380, 640), "#f6f3ea"), random.Random(number)
    draw, font = ImageDraw.Draw(slip), ImageFont.load_default(18)
    for line, item in enumerate(["Bread", "Milk", "Apples", "Coffee", "Rice", "Soap", "TOTAL"]):
        draw.text((30, 120 + 40 * line), item, "#222", font)
        draw.text((280, 120 + 40 * line), f"{chance.uniform(1, 9):.2f}", "#222", font)
    return slip


def main() -> None:
    args = arguments(__doc__).parse_args()
    everything, half = photos(args.data), photos(args.data, args.half)
    bits, radius = stored_hashes("pHash", tuple(everything))
    with workspace(args, "uploads") as folder:
        shutil.rmtree(folder / "db", ignore_errors=True)
        with quipdb.open(folder / "db") as db, db.batch():
            found = [(path, db.insert_unless_copy(path, path.read_bytes())) for path in everything]
        strangers = sum(not same_photo(path, Path(match.key)) for path, match in found if match)
        report(kind="Other photos", uploads=len(everything), refused=strangers / len(everything))
        with quipdb.open(folder / "db") as db, db.batch():

            def finds(photo: Path, content: bytes) -> bool:
                match = db.insert_unless_copy("upload", content)
                if match is None:
                    del db["upload"]
                return match is not None and same_photo(photo, Path(match.key))

            def hash_finds(photo: Path, content: bytes) -> bool:
                agreement = hashed("pHash", io.BytesIO(content)) @ bits[everything.index(photo)]
                return bool((bits.shape[1] - agreement) / 2 <= radius)

            def copy(kind: str, photo: Path) -> bytes:
                if kind in SPARE:
                    return SPARE[kind](load(photo))
                return (
                    encode(VERSIONS[kind](load(photo)), quality=90)
                    if kind in VERSIONS
                    else photo.read_bytes()
                )

            for kind in ["The same bytes", *KINDS]:
                copies = [(photo, copy(kind, photo)) for photo in half]
                refused, by_hash = (sum(test(*c) for c in copies) / len(half) for test in (finds, hash_finds))
                report(kind=kind, uploads=len(half), refused=refused, pHash=by_hash)
            documents: dict[str, Callable[[int], Image.Image]] = {"pages": page, "receipts": receipt}
            for kind, draw in documents.items():
                matches = [db.insert_unless_copy(f"{kind}/{n}", encode(draw(n))) for n in range(DOCUMENTS)]
                report(kind=f"Other {kind}", uploads=DOCUMENTS, refused=1 - matches.count(None) / DOCUMENTS)


if __name__ == "__main__":
    main()
