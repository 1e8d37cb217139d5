"""Times the Python package, and prints a line of JSON for each query kind and operation.

    maturin develop --release --manifest-path tools/python/Cargo.toml
    python benches/python.py DATABASE [NAME...]

DATABASE is a `colour` database keyed "0", "1" and so on, and is only read. Each exact query is also
timed by `benches/search.rs`, on the same queries and in turns, and the quietest turn counts.
"""

import argparse
import json
import shutil
import tempfile
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import quipdb
from common import DATA, descriptors, rust_bench, seconds
from numpy.typing import NDArray

ALLOWED_SECONDS, ALLOWED_SHARE = 20e-6, 0.10

Job = Callable[[], object]

# The names and settings of `benches/search.rs`.
QUERIES: dict[str, quipdb.SearchSettings] = {
    "nearest": {"k": 10},
    "nearest-stored": {"k": 10},
    "nearest-1000": {"k": 1000},
    "within": {"within": 0.02},
    "l1": {"metric": "l1"},
    "turns-and-mirrors": {"rotate": True, "mirror": True},
    "leaf": {"region": ["012"]},
    "region": {"region": ["000", "001", "03"]},
    "translate": {"region": ["000", "001"], "translate": True},
    "sub-image": {"sub_image": True},
    "paint": {"k": 10},
}


def each(jobs: Sequence[Job]) -> float:
    """The mean time of one, on the median of three passes after one to warm up, as in Rust."""

    def run() -> None:
        for job in jobs:
            job()

    run()
    return seconds(run, 3) / len(jobs)


def report(**fields: object) -> None:
    print(json.dumps(fields), flush=True)


def example(name: str, position: int, row: NDArray[np.uint8], images: int) -> dict[str, Any]:
    if name == "nearest-stored":
        return {"key": str(position * 7919 % images)}
    if name == "paint":
        return {"paint": {"000": bytes(row[5, :3]).hex(), "03": bytes(row[4, :3]).hex()}}
    return {"descriptor": row}


def compare(db: quipdb.Snapshot, name: str, unseen: NDArray[np.uint8], turns: int) -> None:
    jobs = [partial(db.search, **example(name, *row, len(db)), **QUERIES[name]) for row in enumerate(unseen)]
    pairs = []
    for _ in range(turns):
        [line] = rust_bench("search", len(db), "colour", name, database=db.path)
        pairs.append((line["seconds"], each(jobs[: line["queries"]]), line["queries"]))
    # Rust times as many queries as fit a second, so only the two times of one turn are of the same ones.
    native, python, count = min(pairs, key=lambda pair: pair[0] + pair[1])
    overhead = python - native
    met = overhead <= max(ALLOWED_SECONDS, ALLOWED_SHARE * native)
    report(query=name, seconds=python, rust_seconds=native, overhead_seconds=overhead, queries=count, met=met)


def on_descriptors(
    db: quipdb.Snapshot, unseen: NDArray[np.uint8], folder: Path
) -> Iterator[tuple[str, int, Job]]:
    """Each operation's name, how many items it handles, and the call."""
    yield "batch", len(unseen), lambda: db.search_many(descriptors=unseen).keys
    yield "list", len(db), lambda: sum(1 for _ in db.records())
    yield "export", len(db), db.export_descriptors
    yield "verify", len(db), lambda: quipdb.verify(db.path)
    keys, array = db.export_descriptors()

    def import_and_close() -> None:
        with quipdb.open(folder / "imported", features="colour") as new:
            new.import_descriptors(array, keys)

    yield "import", len(db), import_and_close
    with quipdb.open(shutil.copytree(db.path, folder / "copy")) as copy:

        def remove(some: Sequence[str]) -> None:
            with copy.batch():
                for key in some:
                    del copy[key]

        yield "remove-one", 1, partial(remove, keys[:1])
        yield "remove", len(keys[1::100]), partial(remove, keys[1::100])
        yield "compact", len(copy), copy.compact


def on_photos(folder: Path) -> Iterator[tuple[str, int, Job]]:
    photos = sorted((DATA / "photos").rglob("*.jpg"))
    with quipdb.open(folder / "photos") as db:
        yield "add", len(photos), partial(db.add, DATA / "photos")
        db.add(DATA / "photos")
        db.settle()
        yield "add-unchanged", len(photos), partial(db.add, DATA / "photos")
        yield "duplicates", len(photos), db.duplicates

        def search(**settings: bool) -> None:
            for photo in photos[::15]:
                db.search(photo, crop=settings.get("crop", False), copies=settings.get("copies", False))

        yield "picture", len(photos[::15]), search
        yield "crop", len(photos[::15]), partial(search, crop=True)
        yield "copies", len(photos[::15]), partial(search, copies=True)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("database", type=Path)
    parser.add_argument("names", nargs="*", help="the queries and operations to time; all by default")
    parser.add_argument("--turns", type=int, default=2)
    arguments = parser.parse_args()
    db, unseen = quipdb.open(arguments.database, readonly=True), descriptors("queries")
    for name in QUERIES:
        if name in (arguments.names or QUERIES):
            compare(db, name, unseen, arguments.turns)
    if arguments.names and set(arguments.names) <= set(QUERIES):
        return
    with tempfile.TemporaryDirectory() as folder:
        for operations in [on_descriptors(db, unseen, Path(folder)), on_photos(Path(folder))]:
            for name, items, job in operations:
                if not arguments.names or name in arguments.names:
                    report(operation=name, items=items, seconds=seconds(job))


if __name__ == "__main__":
    main()
