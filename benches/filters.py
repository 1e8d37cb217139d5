"""Exact filtered search on quipdb, LanceDB, sqlite-vec and FAISS, one core each, in one run.

    maturin develop --release --manifest-path tools/python/Cargo.toml
    python benches/filters.py [--rows 1000000]

`filter_jobs.py` holds each store's settings.
"""

import argparse
import json
import statistics
import sys
import tempfile
from collections.abc import Callable, Iterator
from importlib.metadata import version
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import tables
from common import MILLION, one_core, output, write_set
from faiss_peers import NEAREST, Bytes
from numpy.typing import NDArray

Columns = dict[str, NDArray[Any]]
Mask = NDArray[np.bool_]

QUERIES = 200
SHARES = (0.0001, 0.01, 0.5, 0.99)
SELLERS = 10_000
CATEGORIES = [f"category-{number:02}" for number in range(20)]
TAGS = [f"tag-{number:02}" for number in range(30)]
TAGS_A_ROW = 3
FIRST_DAY, YEAR = np.datetime64("2024-01-01", "us"), np.timedelta64(365, "D").astype("m8[us]")
PEERS = {"LanceDB": "lancedb", "sqlite-vec": "sqlite-vec", "FAISS": "faiss-cpu"}
MOST_SLOWDOWN, LEAST_SPEED_UP = 2, 5

NOTES = """\
Times are means for the {nearest} nearest of {rows:,} rows, from Python on one core, with parsing and
filtering. The constants change with each query, and quipdb's {queries} queries alternate with the same ones
unfiltered, which take {unfiltered}. Only `red` depends on the pictures: it keeps the reddest, far from most
queries. LanceDB {LanceDB}, sqlite-vec {sqlite-vec} and FAISS {FAISS} each show their fastest setting for
that row, on as many of the queries as fit a time limit; NumPy computes FAISS's selector from the columns.
Each store's answers are checked against a scan by its own distance, after any rounding of its vectors."""

CHANGE = """\
The last column is after `set_where` has changed `listed` on {changed:,} records. That takes {set}, and
`settle` {settle}. {verdict}: the `lines-*` files are {files}, runs go from {before[runs]} to {after[runs]},
and removed rows from {before[removed]:,} to {after[removed]:,}."""


class Case(NamedTuple):
    """A condition. `params` gives its constants at a place from 0 to 1, and `mask` is NumPy's form of it."""

    where: str
    params: Callable[[float], list[Any]]
    mask: Callable[..., Mask]


def attributes(rows: Bytes) -> Columns:
    """Each column in its narrowest type: `category` as places in a list, and `tags` as a bit for each."""
    random, count = np.random.default_rng(1), len(rows)
    tags = random.random((count, len(TAGS)), np.float32).argpartition(TAGS_A_ROW)[:, :TAGS_A_ROW]
    return {
        "score": (random.permutation(count) / count).astype(np.float32),
        "category": random.integers(len(CATEGORIES), size=count, dtype=np.int8),
        "seller": (random.permutation(count) % SELLERS).astype(np.int16),
        "listed": FIRST_DAY + YEAR * random.random(count),
        "tags": (1 << tags).sum(axis=1).astype(np.uint32),
        "width": random.integers(200, 4000, count, np.int32),
        "height": random.integers(200, 4000, count, np.int32),
        "red": rows[:, 5:, 0].mean(axis=1, dtype=np.float32),
    }


def cases(columns: Columns) -> list[Case]:
    """First the ranges of `score`, then the other shapes."""
    score, category, seller, listed, tags, width, height, red = columns.values()
    # NumPy compares integers faster than times.
    ticks, reddest = listed.view(np.int64), float(np.quantile(red, 0.95))

    def single(*values: float) -> list[float]:
        """Rounded as the columns are, so that a row on the edge passes in every store or in none."""
        return [float(np.float32(value)) for value in values]

    def window(share: float) -> Case:
        return Case(
            "score >= ? AND score < ?",
            lambda at: single(at * (1 - share), at * (1 - share) + share),
            lambda low, high: (score >= low) & (score < high),
        )

    return [
        *map(window, SHARES),
        Case("seller = ?", lambda at: [int(at * SELLERS)], lambda own: seller == own),
        Case(
            "category = ? AND listed > ? AND seller <> ?",
            lambda at: [
                CATEGORIES[int(at * len(CATEGORIES))],
                (FIRST_DAY + YEAR * (0.49 + at / 50)).item(),
                int(at * SELLERS),
            ],
            lambda kind, since, own: (
                (category == CATEGORIES.index(kind))
                & (ticks > np.datetime64(since, "us").astype(np.int64))
                & (seller != own)
            ),
        ),
        Case(
            "? = ANY(tags)",
            lambda at: [TAGS[int(at * len(TAGS))]],
            lambda tag: tags & (1 << TAGS.index(tag)) != 0,
        ),
        Case(
            "width > height AND width * height > ?",
            lambda at: [4_000_000 + int(at * 100_000)],
            lambda least: (width > height) & (width * height > least),
        ),
        Case("red > ?", lambda at: single(reddest + at - 0.5), lambda least: red > least),
    ]


def constants(case: Case, query: int) -> list[Any]:
    """Steps of the golden ratio never repeat, and choose no tag twice within 20 queries."""
    return case.params(query * (5**0.5 - 1) / 2 % 1)


def check(name: str, found: list[int], passing: Mask, distances: NDArray[Any]) -> None:
    """Stops unless these are the nearest rows that pass. Rows can tie, so it goes by distance."""
    nearest = np.sort(distances[passing])[:NEAREST]
    if not len(nearest):
        sys.exit(f"{name}: no row passes, so nothing is checked")
    if len(found) != len(nearest) or len(set(found)) != len(found) or not passing[found].all():
        sys.exit(f"{name}: {found} are not {len(nearest)} different rows that pass")
    if not np.allclose(distances[found], nearest, rtol=1e-4):
        sys.exit(f"{name}: found rows at {distances[found]}, but the nearest are at {nearest}")


def measure(folder: Path, rows: int = MILLION) -> dict[str, Any]:
    """Each store has a process of its own, which stays on one core and gives its memory back."""
    source, script = folder.resolve() / "set.npy", Path(__file__).resolve().with_name("filter_jobs.py")
    write_set(source, rows)
    stores = {}
    for name in ("quipdb", *PEERS):
        with tempfile.TemporaryDirectory(dir=source.parent) as place:
            stores[name] = json.loads(
                output([sys.executable, script, name, place, source], preexec_fn=one_core)
            )
    return {"rows": rows, "versions": {name: version(package) for name, package in PEERS.items()}} | stores


def ratio(value: float, met: bool) -> str:
    return f"{value:,.{2 if value < 10 else 0}f}x{'' if met else ', **missed**'}"


def slowdown(own: dict[str, Any]) -> str:
    """quipdb with a condition against quipdb without."""
    times = own["seconds"] / own["unfiltered"]
    return ratio(times, times <= MOST_SLOWDOWN)


def compared(results: dict[str, Any]) -> Iterator[list[str]]:
    """A row for each condition."""
    ours = (results["quipdb"][when]["times"] for when in ("before", "after"))
    for own, after, *peers in zip(*ours, *(results[name] for name in PEERS), strict=True):
        speed_up = min(peer["seconds"] for peer in peers) / own["seconds"]
        yield [
            f"`{own['where']}`",
            f"{own['share'] * 100:.2g}%",
            tables.duration(own["seconds"]),
            slowdown(own),
            *(f"{tables.duration(peer['seconds'])} ({peer['setting']})" for peer in peers),
            ratio(speed_up, speed_up >= LEAST_SPEED_UP),
            f"{tables.duration(after['seconds'])}, {slowdown(after)}",
        ]


def table(results: dict[str, Any]) -> str:
    """The comparison, and what a change of attributes does."""
    ours = results["quipdb"]
    before, after = ours["before"], ours["after"]
    kept = all(before[name] == after[name] for name in ("lines", "runs", "removed"))
    words = {
        "unfiltered": tables.duration(statistics.mean(own["unfiltered"] for own in before["times"])),
        "set": tables.duration(ours["set"]),
        "settle": tables.duration(ours["settle"]),
        "verdict": "Nothing is re-clustered" if kept else "The target of no re-clustering is **missed**",
        "files": "the same" if before["lines"] == after["lines"] else "different",
    }
    header = [
        "Condition",
        "Passes",
        "quipdb",
        f"Against unfiltered (target {MOST_SLOWDOWN}x or less)",
        *PEERS,
        f"Speed-up on the best (target {LEAST_SPEED_UP}x)",
        "quipdb after a change, and against unfiltered",
    ]
    figures = ours | results["versions"] | words
    notes = NOTES.format(nearest=NEAREST, rows=results["rows"], queries=QUERIES, **figures)
    return "\n\n".join([tables.table(header, compared(results)), notes, CHANGE.format(**figures)])


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--rows", type=int, default=MILLION, help="how many rows each store has")
    arguments = parser.parse_args()
    if arguments.rows < 2 * SELLERS:
        parser.error(f"--rows must be at least {2 * SELLERS}, for a row to pass every filter")
    with tempfile.TemporaryDirectory() as folder:
        print(table(measure(Path(folder), arguments.rows)))


if __name__ == "__main__":
    main()
