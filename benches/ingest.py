"""Times `quipdb add` beside image_hasher and Pillow with imagehash, and a second `add` beside `find`.

Run it from the project's root, with Pillow and imagehash installed:

    python benches/ingest.py [--data ../shared/data] [--runs 5]

Every program uses all cores on a warm cache. quipdb's times cover the whole process, with creating
the database, clustering and syncing; the peers store nothing.
"""

import argparse
import json
import os
import resource
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import NamedTuple

from PIL import Image

BENCHES = Path(__file__).resolve().parent
QUIPDB = BENCHES.parent / "target/release/quipdb"
HASHER = BENCHES / "image-hasher/target/release/image-hasher-peer"
FOLDERS = ("large/cameras", "large/wallpapers", "large", "photos")
UNCHANGED_FILES = 100_000
FILES_PER_FOLDER = 200


class Timing(NamedTuple):
    cpu: float
    wall: float
    files: int


def timed(*command: str | Path) -> tuple[float, float, str]:
    """The CPU seconds, wall seconds and output of a command and its children."""
    before, start = resource.getrusage(resource.RUSAGE_CHILDREN), time.perf_counter()
    output = subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout
    wall, after = time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime, wall, output


def add(folder: Path, database: Path, count: str) -> Timing:
    cpu, wall, output = timed(QUIPDB, "--db", database, "add", folder, "--json", "--quiet")
    return Timing(cpu, wall, json.loads(output)[count])


def first_add(folder: Path, database: Path) -> Timing:
    shutil.rmtree(database, ignore_errors=True)
    return add(folder, database, "added")


def image_hasher(folder: Path) -> Timing:
    cpu, wall, output = timed(HASHER, folder)
    return Timing(cpu, wall, int(output))


def pillow(folder: Path, *options: str) -> Timing:
    cpu, wall, output = timed(sys.executable, BENCHES / "pillow_peer.py", folder, str(time.time()), *options)
    files, start_cpu, start_wall = output.split()
    return Timing(cpu - float(start_cpu), wall - float(start_wall), int(files))


def find(folder: Path) -> Timing:
    """Asking for the size makes `find` stat each file."""
    cpu, wall, output = timed("find", folder, "-type", "f", "-size", "+0", "-printf", ".")
    return Timing(cpu, wall, len(output))


def compare(title: str, runs: int, programs: dict[str, Callable[[], Timing]]) -> None:
    """Prints medians of interleaved runs after one to warm up, and each time over the first program's."""
    rounds = [[program() for program in programs.values()] for _ in range(runs + 1)][1:]
    counts = {timing.files for timings in rounds for timing in timings}
    if len(counts) != 1:
        sys.exit(f"{title}: the programs handled different numbers of files: {counts}")
    print(f"\n{title}: {counts.pop()} files")
    print(f"  {'':<28}{'CPU s':>8}{'wall s':>8}{'wall range':>15}{'CPU ratio':>11}{'wall ratio':>12}")
    medians = []
    for name, timings in zip(programs, zip(*rounds, strict=True), strict=True):
        walls = [timing.wall for timing in timings]
        cpu, wall = statistics.median(timing.cpu for timing in timings), statistics.median(walls)
        medians.append((cpu, wall))
        ratios = f"{cpu / medians[0][0]:>10.2f}x{wall / medians[0][1]:>11.2f}x"
        print(f"  {name:<28}{cpu:>8.3f}{wall:>8.3f}{min(walls):>9.3f}-{max(walls):.3f}{ratios}")


def write_small_files(folder: Path) -> None:
    """Distinct bitmaps of 2 x 2 pixels: only their number matters to a second `add`."""
    for number in range(UNCHANGED_FILES):
        album = folder / f"album-{number // FILES_PER_FOLDER:04}"
        album.mkdir(parents=True, exist_ok=True)
        pixels = (number * 0x9E3779B97F4A7C15F39CC061 % 2**96).to_bytes(12, "big")
        Image.frombytes("RGB", (2, 2), pixels).save(album / f"IMG_{number:06}.bmp")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--data", type=Path, default=Path("../shared/data"))
    parser.add_argument("--runs", type=int, default=5)
    parser.add_argument("--only", choices=["first", "second"], help="time only the first or the second add")
    parser.add_argument("--no-build", action="store_true", help="use the programs as they were last built")
    args = parser.parse_args()
    if not args.no_build:
        build = ["cargo", "build", "--release", "--quiet"]
        subprocess.run([*build, "-p", "quipdb-cli"], check=True, cwd=BENCHES.parent)
        subprocess.run(build, check=True, cwd=BENCHES / "image-hasher")
    print(f"{len(os.sched_getaffinity(0))} cores; medians of {args.runs} runs")
    with tempfile.TemporaryDirectory() as scratch:
        database = Path(scratch, "db")
        for name in FOLDERS if args.only != "second" else ():
            folder = args.data / name
            programs: dict[str, Callable[[], Timing]] = {
                "quipdb add": partial(first_add, folder, database),
                "image_hasher": partial(image_hasher, folder),
                "Pillow + phash": partial(pillow, folder),
                # Not how imagehash is documented or used, but the fastest that Pillow can be made.
                "Pillow draft (grey) + phash": partial(pillow, folder, "--draft"),
            }
            compare(name, args.runs, programs)
        if args.only != "first":
            folder = Path(scratch, "pictures")
            write_small_files(folder)
            first_add(folder, database)
            again = partial(add, folder, database, "unchanged")
            compare("unchanged", args.runs, {"find": partial(find, folder), "quipdb add": again})


if __name__ == "__main__":
    main()
