"""The stores that `stores.py` compares, and the two jobs that it runs on each. A job prints JSON."""

import json
import os
import statistics
import sys
import time
import warnings
from collections.abc import Callable, Iterator
from datetime import timedelta
from functools import partial
from pathlib import Path
from typing import Any

import apsw
import lancedb
import numpy as np
import pyarrow as pa
import quipdb
import sqlite_vec
from common import descriptors, seconds
from faiss_peers import NEAREST, PADDED_DIMS, Bytes, scaled
from lancedb.index import IvfFlat, IvfSq
from numpy.typing import NDArray
from stores import distances

Job = Callable[[], object]
Scorer = Callable[[], dict[str, float]]


def vectors(rows: Bytes, element: str) -> NDArray[Any]:
    """What a peer stores. Floats are padded for SIMD, and integers stretched to lose less in rounding."""
    if element == "int8":
        return np.asarray((scaled(rows) * np.sqrt(3)).round() - 128, element)
    return np.pad(scaled(rows), ((0, 0), (0, PADDED_DIMS - rows[0].size))).astype(element)


class Quipdb:
    def __init__(self, folder: Path) -> None:
        self.db = quipdb.open(folder / "db", features=["colour"])
        self.tidy, self.close = self.db.settle, self.db.close

    def adder(self, keys: list[str], rows: Bytes) -> Job:
        if len(keys) == 1:
            return partial(self.db.insert, keys[0], descriptor=rows[0])
        return partial(self.db.import_descriptors, rows, keys)

    def searcher(self, query: Bytes) -> Callable[[], list[str]]:
        return lambda: [match.key for match in self.db.search(descriptor=query, k=NEAREST)]


class SqliteVec:
    """Through APSW, since many builds of Python's own module cannot load extensions."""

    def __init__(self, folder: Path, element: str, page_size: int) -> None:
        self.db, self.element = apsw.Connection(str(folder / "db")), element
        self.db.enable_load_extension(True)
        self.db.load_extension(sqlite_vec.loadable_path())
        self.db.pragma("page_size", page_size)
        # A log with `synchronous = full` is durable at one sync a commit; `normal` is not durable.
        settings = {"locking_mode": "exclusive", "journal_mode": "wal", "synchronous": "full"}
        for name, value in (settings | {"cache_size": -(1 << 20), "mmap_size": 1 << 30}).items():
            self.db.pragma(name, value)
        column, self.value = ("int8[189]", "vec_int8(?)") if element == "int8" else ("float[192]", "?")
        # Chunks of a quarter of the default write less, and are searched as fast.
        self.db.execute(
            f"create virtual table if not exists images using vec0(+key text, v {column}, chunk_size=256)"
        )
        self.tidy, self.close = partial(self.db.pragma, "wal_checkpoint", "truncate"), self.db.close

    def adder(self, keys: list[str], rows: Bytes) -> Job:
        pairs = list(zip(keys, map(bytes, vectors(rows, self.element)), strict=True))

        def add() -> None:
            with self.db:
                self.db.executemany(f"insert into images(key, v) values (?, {self.value})", pairs)

        return add

    def searcher(self, query: Bytes) -> Callable[[], list[str]]:
        sql = f"select key from images where v match {self.value} and k = {NEAREST}"
        vector = vectors(query[None], self.element).tobytes()
        return lambda: [str(key) for (key,) in self.db.execute(sql, (vector,))]


class Lance:
    """Appends, since its write-ahead log is slower, and a local table cannot be merged with it."""

    # Each commit writes out the list of all fragments, so tidying on the way saves most of the bytes.
    TIDY_EVERY = 100

    def __init__(self, folder: Path, element: str, synced: bool) -> None:
        self.element, self.commits, self.probes, self.refine = element, 0, 1, False
        column = pa.list_(pa.from_numpy_dtype(np.dtype(element)), PADDED_DIMS)
        schema = pa.schema({"key": pa.string(), "vector": column})
        # It must go to the table: given only to `connect`, it is ignored and nothing is synced.
        options = {"local_fsync": str(synced).lower()}
        db = lancedb.connect(folder)
        if (folder / "images.lance").exists():
            self.table = db.open_table("images", storage_options=options)
        else:
            self.table = db.create_table("images", schema=schema, storage_options=options)

    def adder(self, keys: list[str], rows: Bytes) -> Job:
        column = pa.FixedSizeListArray.from_arrays(vectors(rows, self.element).ravel(), PADDED_DIMS)
        batch = pa.table({"key": keys, "vector": column})

        def add() -> None:
            self.table.add(batch)
            self.commits += 1
            if self.commits == self.TIDY_EVERY:
                self.tidy()

        return add

    def tidy(self) -> None:
        # The default target, a million rows, would rewrite the whole table every time.
        options = {"target_rows_per_fragment": 50_000, "compaction_mode": "try_binary_copy"}
        # It warns of other readers, and there are none.
        with warnings.catch_warnings(action="ignore", category=UserWarning):
            self.table.optimize(cleanup_older_than=timedelta(0), compaction_options=options)
        self.commits = 0

    def close(self) -> None:
        """It holds nothing back."""

    def searcher(self, query: Bytes) -> Callable[[], list[str]]:
        search = self.table.search(vectors(query[None], self.element)[0]).select(["key", "_distance"])
        search = search.limit(NEAREST).nprobes(self.probes)
        search = search.refine_factor(2) if self.refine else search
        return lambda: list(search.to_arrow()["key"].to_pylist())

    def indexes(self, score: Scorer) -> Iterator[dict[str, Any]]:
        """An exact index, and the quicker of two approximate ones. HNSW takes too long to build."""

        def tuned(name: str, kind: Any, partitions: int) -> dict[str, Any]:
            config = kind(num_partitions=partitions, sample_rate=64, max_iterations=10)
            build = seconds(lambda: self.table.create_index("vector", config=config))
            self.probes, self.refine = 1, kind is IvfSq
            while (found := score())["recall"] < 0.99 and self.probes < partitions:
                self.probes += 1 + self.probes // 4
            return {"name": name, "build": build, "exact": partitions == 1, **found}

        # One partition is a scan of vectors that stay in memory, which beats a scan of the table.
        yield tuned("flat index", IvfFlat, 1)
        if self.element == "float32":
            partitions = max(2, self.table.count_rows() // 2000)
            tried = [tuned("IVF_FLAT", IvfFlat, partitions), tuned("IVF_SQ", IvfSq, partitions)]
            yield min(tried, key=lambda found: (found["recall"] < 0.99, found["search"]))


def open_store(name: str, folder: Path) -> Quipdb | SqliteVec | Lance:
    if name == "quipdb":
        return Quipdb(folder)
    peer, element = name.split(",")[0].split()
    if peer == "LanceDB":
        return Lance(folder, element, synced="not synced" not in name)
    return SqliteVec(folder, element, page_size=512 if "small pages" in name else 4096)


def written() -> int:
    """The bytes that this process has sent towards a disk."""
    return int(
        dict(line.split(": ") for line in Path("/proc/self/io").read_text().splitlines())["write_bytes"]
    )


def ingest(name: str, folder: Path, rows: Bytes, preloaded: int, size: int) -> dict[str, Any]:
    """Batches are put into each store's own form before the clock starts."""
    store, keys = open_store(name, folder), [f"images/{row:08}" for row in range(len(rows))]
    store.adder(keys[:preloaded], rows[:preloaded])()
    store.tidy()
    jobs = [
        store.adder(keys[at : at + size], rows[at : at + size]) for at in range(preloaded, len(rows), size)
    ]
    # Or the first sync would pay for what others left unwritten.
    os.sync()
    before, start = written(), time.perf_counter()
    for job in jobs:
        job()
    store.tidy()
    elapsed, added = time.perf_counter() - start, len(rows) - preloaded
    store.close()
    if written() == before:
        sys.exit(f"the kernel counted no writes to {folder}; choose a folder on a disk")
    disk = sum(path.stat().st_blocks * 512 for path in folder.rglob("*"))
    return {"rate": added / elapsed, "written": (written() - before) / added, "disk": disk}


def search(name: str, folder: Path, rows: Bytes, radii: list[list[float]]) -> dict[str, Any]:
    """The median time and the recall, of the store as it is and of each index it can add."""
    store, queries = open_store(name, folder), descriptors("queries")[: len(radii)]
    metric = 0 if name == "quipdb" else 1

    def score() -> dict[str, float]:
        jobs, times, hits = [store.searcher(query) for query in queries], [], 0
        for job, query, radius in zip(jobs, queries, radii, strict=True):
            start = time.perf_counter()
            keys = job()
            times.append(time.perf_counter() - start)
            found = rows[[int(key.removeprefix("images/")) for key in keys]]
            hits += int((distances(found, query)[metric] <= radius[metric] * (1 + 1e-5)).sum())
        # A scan is warm after one query, but a search that reads little needs a whole pass.
        if sum(times) < 1:
            times = [seconds(job) for job in jobs]
        return {"search": statistics.median(times), "recall": hits / NEAREST / len(jobs)}

    scan = score()
    indexes = list(store.indexes(score)) if isinstance(store, Lance) and "not synced" not in name else []
    store.close()
    return {**scan, "indexes": indexes}


def main() -> None:
    work, name, folder, source, *numbers = sys.argv[1:]
    if work == "ingest":
        print(json.dumps(ingest(name, Path(folder), np.load(source), *map(int, numbers))))
    else:
        print(json.dumps(search(name, Path(folder), np.load(source), json.loads(numbers[0]))))


if __name__ == "__main__":
    main()
