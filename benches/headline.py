"""The million set against FAISS, one thread each, in one run."""

import json
from itertools import count
from pathlib import Path
from typing import Any

import faiss
import faiss_peers as peers
from common import MILLION, descriptors, one_core, output, programs, quipdb, rust_bench, seconds, write_set

WITHIN = 0.02
# The place of node 012, which the Rust benchmark's leaf query asks for.
LEAF = 11
STARTS = 101


def measure(folder: Path) -> dict[str, Any]:
    """Both sides' figures."""
    programs()
    faiss.omp_set_num_threads(1)
    rows, asked, database = write_set(folder / "set.npy", MILLION), descriptors("queries"), folder / "db"
    importing = seconds(
        lambda: quipdb(database, "--threads", 1, "import", folder / "set.npy", preexec_fn=one_core)
    )
    quipdb(database, "compact")
    stats = json.loads(quipdb(database, "stats", "--json"))
    wanted = ["nearest", "within", "leaf", "sub-image", "sub-image-scan", "batch"]
    ours = {
        line["query"]: line for line in rust_bench("search", MILLION, "colour", *wanted, database=database)
    }
    keys = count(0, 7919)
    start = seconds(lambda: quipdb(database, "search", "--key", next(keys)), STARTS)
    version = seconds(lambda: output([programs()["quipdb"], "--version"]), STARTS)
    base, queries = peers.scaled(rows), peers.scaled(asked)
    return {
        "faiss": faiss.__version__,
        "ours": ours,
        "import": importing,
        "bytes": {name: stats[name] / MILLION for name in stats if name.endswith("bytes")},
        "start": start,
        "version": version,
        "exact": peers.exact(base, queries, WITHIN),
        "leaf": peers.one_node(rows, asked, LEAF),
        "ivf": peers.approximate("IVF1024,Flat", "nprobe", base, queries),
        "hnsw": peers.approximate("HNSW32", "efSearch", base, queries),
    }
