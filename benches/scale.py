"""The command from a thousand to ten million images, under a 1 GiB limit on the heap."""

import json
import os
import resource
import statistics
import tempfile
from itertools import count
from pathlib import Path

from common import MILLION, programs, quipdb, rust_bench, seconds, write_set

# Linux counts every private writable mapping against this, and no read-only mapped file.
HEAP_BYTES = 1 << 30
COLD_QUERIES = 5
COMMITS = 21
SIZES = (1000, 100_000, MILLION, 10 * MILLION)


def limit_heap() -> None:
    """Applies the limit to a child process."""
    resource.setrlimit(resource.RLIMIT_DATA, (HEAP_BYTES, HEAP_BYTES))


def evict(database: Path) -> None:
    """Drops a database's files from the page cache."""
    for path in database.rglob("*"):
        if path.is_file():
            with path.open("rb") as file:
                os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)


def measure(folder: Path, rows: int) -> dict[str, float]:
    """Seconds for each job, and the bytes per image."""
    database, keys = folder / "db", (key % rows for key in count(0, 7919))

    def timed(*arguments: object) -> float:
        return seconds(lambda: quipdb(database, *arguments, preexec_fn=limit_heap))

    def cold() -> float:
        evict(database)
        return timed("search", "--key", next(keys))

    def warm(*arguments: object) -> float:
        timed(*arguments)
        return seconds(lambda: quipdb(database, *arguments), 11)

    write_set(folder / "set.npy", rows)
    times = {"import": timed("import", folder / "set.npy"), "compact": timed("compact")}
    times["bytes an image"] = json.loads(quipdb(database, "stats", "--json"))["bytes"] / rows
    times["open"] = warm("list", "no-such-key")
    times["search --key"] = statistics.median(warm("search", "--key", next(keys)) for _ in range(5))
    library = rust_bench("search", rows, "colour", "nearest", "within", "leaf", database=database)
    times |= {f"{line['query']} (library)": line["seconds"] for line in library}
    times |= {"list": timed("list", "--json"), "verify": timed("verify")}
    times["cold search"] = statistics.median(cold() for _ in range(COLD_QUERIES))
    write_set(folder / "one.npy", 1)
    times["remove one"] = statistics.median(timed("remove", next(keys)) for _ in range(COMMITS))
    times["import one"] = statistics.median(timed("import", folder / "one.npy") for _ in range(COMMITS))
    return times


def measure_all(folder: Path) -> dict[int, dict[str, float]]:
    """The figures at each size."""
    programs()
    results = {}
    for rows in SIZES:
        with tempfile.TemporaryDirectory(dir=folder) as scratch:
            results[rows] = measure(Path(scratch), rows)
    return results
