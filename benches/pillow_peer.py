"""Hashes every file in a folder on all cores with Pillow and imagehash, as the peer of ingest.py.

Prints how many it hashed, then the CPU and wall seconds that Python took to start, which are not
held against it.
"""

import os
import sys
import time
from multiprocessing import get_context
from pathlib import Path

import imagehash
from PIL import Image


def phash(path: Path) -> str:
    with Image.open(path) as picture:
        if "--draft" in sys.argv:
            picture.draft("L", (64, 64))
        return str(imagehash.phash(picture))


def main() -> None:
    # imagehash imports SciPy at its first use.
    imagehash.phash(Image.new("L", (32, 32)))
    start_up = time.process_time(), time.time() - float(sys.argv[2])
    files = [path for path in Path(sys.argv[1]).rglob("*") if path.is_file()]
    with get_context("fork").Pool(len(os.sched_getaffinity(0))) as pool:
        hashes = pool.map(phash, files, chunksize=max(1, len(files) // 256))
    print(len(hashes), *start_up)


if __name__ == "__main__":
    main()
