"""Durable ingest and then search, on quipdb, LanceDB and sqlite-vec in one run.

    maturin develop --release --manifest-path tools/python/Cargo.toml
    python benches/stores.py [--rows 200000] [--folder ON_THE_DISK_TO_MEASURE]

`store_jobs.py` holds each store's settings.
"""

import argparse
import json
import sys
import tempfile
from collections.abc import Iterator, Mapping
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
import tables
from common import descriptors, one_core, output, write_set
from faiss_peers import NEAREST, NODE_WEIGHTS, Bytes, Floats

PRELOADED = 200_000
# How many batches there are of each size.
BATCHES = {1: 1000, 1000: 200}
QUERIES = 50
TARGET = 2
# No one setting is best at everything: compact elements and small pages write less, but can be slower.
PEERS = (
    "LanceDB float16",
    "LanceDB float32",
    "sqlite-vec int8",
    "sqlite-vec int8, small pages",
    "sqlite-vec float32",
)
STORES = ("quipdb", *PEERS, "LanceDB float16, not synced")

NOTES = """\
Each store starts with {rows:,} rows. Rates and bytes include the upkeep after the last batch. Searches are
for the {nearest} nearest on one core, and recall is by each store's own distance before any rounding.
LanceDB {lancedb} does not sync by default, so it is given `local_fsync`; the row without it is in no ratio.
Its indexes are built afterwards on one core, and are not counted in its rate, bytes or size.
sqlite-vec {sqlite-vec} syncs its write-ahead log at each commit. Only quipdb keeps the keys unique."""


def distances(rows: Bytes, query: Bytes) -> Floats:
    """Two rows: quipdb's sum of the nodes' distances, and the Euclidean one that the peers have instead."""
    apart = np.subtract(rows, query, dtype=np.float32)
    squares = np.einsum("rnd,rnd->rn", apart, apart)
    return np.stack([np.sqrt(squares) @ NODE_WEIGHTS, np.sqrt(squares @ NODE_WEIGHTS)])


def radii(rows: Bytes, query: Bytes) -> list[float]:
    """Both distances to the last true neighbour. Rows can tie, so recall goes by distance."""
    each = np.hstack([distances(rows[at : at + 1000], query) for at in range(0, len(rows), 1000)])
    return list(map(float, np.partition(each, NEAREST - 1)[:, NEAREST - 1]))


def job(*arguments: object, **options: Any) -> dict[str, Any]:
    """Each job has a process of its own, since the kernel counts bytes by process."""
    script = Path(__file__).resolve().with_name("store_jobs.py")
    return dict(json.loads(output([sys.executable, script, *arguments], **options)))


def measure(folder: Path, rows: int = PRELOADED, batches: Mapping[int, int] = BATCHES) -> dict[str, Any]:
    """Every store's figures at each batch size."""
    source, runs = folder.resolve() / "set.npy", []
    for size, count in batches.items():
        base = np.asarray(write_set(source, rows + size * count))
        truth = json.dumps([radii(base, query) for query in descriptors("queries")[:QUERIES]])
        stores = {}
        for name in STORES:
            with tempfile.TemporaryDirectory(dir=source.parent) as place:
                stores[name] = job("ingest", name, place, source, rows, size)
                stores[name] |= job("search", name, place, source, truth, preexec_fn=one_core)
        runs.append({"size": size, "count": count, "stores": stores})
    return {"rows": rows, "runs": runs} | {name: version(name) for name in ("lancedb", "sqlite-vec")}


def figures(name: str, own: dict[str, Any]) -> Iterator[list[str]]:
    """A store's row, and one for each index built on it."""

    def search(found: dict[str, Any]) -> list[str]:
        return [tables.duration(found["search"]), f"{found['recall']:.1%}"]

    yield [
        name,
        f"{own['rate']:,.0f}",
        f"{own['written']:,.0f}",
        f"{own['disk'] / 1e6:,.1f} MB",
        *search(own),
    ]
    for index in own["indexes"]:
        yield [f"+ {index['name']}, built in {tables.duration(index['build'])}", "", "", "", *search(index)]


def verdicts(stores: dict[str, dict[str, Any]]) -> Iterator[list[str]]:
    """quipdb against whichever durable peer is best at each figure."""
    ours, peers = stores["quipdb"], {name: stores[name] for name in PEERS}
    exact = {
        f"{name}, {index['name']}": index
        for name, own in peers.items()
        for index in own["indexes"]
        if index["exact"]
    }
    for title, figure, rivals in (
        ("Rows a second", "rate", peers),
        ("Bytes written a row", "written", peers),
        ("Size on disk", "disk", peers),
        ("Exact search", "search", peers | exact),
    ):
        ratio, name = min(
            (ours[figure] / own[figure] if figure == "rate" else own[figure] / ours[figure], name)
            for name, own in rivals.items()
        )
        yield [title, name, f"{ratio:.3g}x", f"{TARGET}x, {'met' if ratio >= TARGET else '**missed**'}"]


def table(results: dict[str, Any]) -> str:
    """The figures and the ratios at each batch size."""
    parts = []
    for run in results["runs"]:
        title, stores = f"{run['count']:,} batches of {run['size']:,}", run["stores"]
        header = [title, "Rows a second", "Bytes written a row", "Size on disk", "Search", "Recall"]
        parts += [
            tables.table(header, (row for name, own in stores.items() for row in figures(name, own))),
            tables.table([title, "Best peer", "quipdb is better by", "Target"], verdicts(stores)),
        ]
    return "\n\n".join([*parts, NOTES.format(nearest=NEAREST, **results)])


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--rows", type=int, default=PRELOADED, help="how many rows each store starts with")
    parser.add_argument("--share", type=float, default=1, help="the share of the batches to run")
    parser.add_argument("--folder", type=Path, help="where the stores go; the temporary folder by default")
    arguments = parser.parse_args()
    if arguments.rows < NEAREST:
        parser.error(f"--rows must be at least {NEAREST}")
    batches = {size: max(1, round(count * arguments.share)) for size, count in BATCHES.items()}
    with tempfile.TemporaryDirectory(dir=arguments.folder) as folder:
        print(table(measure(Path(folder), arguments.rows, batches)))


if __name__ == "__main__":
    main()
