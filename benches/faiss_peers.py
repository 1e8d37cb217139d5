"""FAISS on the same descriptors, one thread, as the peer of the search benchmark."""

import statistics
import time
from collections.abc import Callable
from typing import Any

import faiss
import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float32]
Bytes = NDArray[np.uint8]

NEAREST = 10
NODE_WEIGHTS = np.array([1] + [1 / 4] * 4 + [1 / 16] * 16, dtype=np.float32) / 3
# With nodes scaled by the roots of their weights, a Euclidean distance of this is a distance of 1.
FULL_SCALE = 765
# Panorama and the 8-bit scan are quickest on a multiple of their steps, so the 189 components are padded.
PADDED_DIMS = 192
PANORAMA_LEVELS = (6, 12, 24)


def scaled(rows: Bytes) -> Floats:
    """The rows as vectors whose Euclidean distance weighs the nodes as quipdb does."""
    weighted: Floats = rows.astype(np.float32) * np.sqrt(NODE_WEIGHTS)[:, None]
    return weighted.reshape(len(rows), -1)


def per_query(search: Callable[[Floats], Any], queries: Floats) -> float:
    """Mean seconds for one query at a time, timed as the Rust benchmark times its own."""
    start, count = time.perf_counter(), 0
    while count < len(queries) and time.perf_counter() - start < 1:
        search(queries[count : count + 1])
        count += 1
    passes = []
    for _ in range(3):
        start = time.perf_counter()
        for position in range(count):
            search(queries[position : position + 1])
        passes.append((time.perf_counter() - start) / count)
    return statistics.median(passes)


def exact(base: Floats, queries: Floats, within: float) -> dict[str, dict[str, float]]:
    """Seconds for the nearest and for a range, by each exact index."""
    radius = (within * FULL_SCALE) ** 2

    def measure(index: Any, rows: Floats, asked: Floats) -> dict[str, float]:
        index.add(rows)
        return {
            "nearest": per_query(lambda query: index.search(query, NEAREST), asked),
            "within": per_query(lambda query: index.range_search(query, radius), asked),
        }

    def padded(rows: Floats) -> Floats:
        return np.pad(rows, ((0, 0), (0, PADDED_DIMS - dims)))

    dims = base.shape[1]
    results = {"Flat": measure(faiss.IndexFlatL2(dims), base, queries)}
    # Its range search decodes every row to floats, and is far slower than Flat's.
    as_bytes = faiss.IndexScalarQuantizer(PADDED_DIMS, faiss.ScalarQuantizer.QT_8bit_direct)
    as_bytes.add(padded(base).round())
    results["8-bit scan"] = {
        "nearest": per_query(lambda query: as_bytes.search(query, NEAREST), padded(queries).round())
    }
    pca = faiss.PCAMatrix(dims, dims)
    pca.train(base[:: max(1, len(base) // 100_000)].copy())
    turned, asked = padded(pca.apply(base)), padded(pca.apply(queries))
    tried = [
        measure(faiss.IndexFlatL2Panorama(PADDED_DIMS, levels), turned, asked) for levels in PANORAMA_LEVELS
    ]
    results["PCA + Panorama"] = {work: min(times[work] for times in tried) for work in tried[0]}
    return results


def one_node(base: Bytes, queries: Bytes, node: int) -> float:
    """Seconds for the nearest by one node alone."""
    index = faiss.IndexFlatL2(base.shape[2])
    index.add(base[:, node].astype(np.float32))
    return per_query(lambda query: index.search(query, NEAREST), queries[:, node].astype(np.float32))


def approximate(factory: str, knob: str, base: Floats, queries: Floats) -> dict[str, float]:
    """The build time of an approximate index, and its speed at the least effort that reaches 99% recall."""
    start = time.perf_counter()
    index = faiss.index_factory(base.shape[1], factory)
    index.train(base)
    index.add(base)
    build = time.perf_counter() - start
    truth = faiss.knn(queries, base, NEAREST)[1]
    effort, recall = 8, 0.0
    while recall < 0.99 and effort < 2048:
        effort += max(1, effort // 12)
        faiss.ParameterSpace().set_index_parameter(index, knob, effort)
        found = index.search(queries, NEAREST)[1]
        recall = float((found[:, :, None] == truth[:, None, :]).any(axis=1).mean())
    nearest = per_query(lambda query: index.search(query, NEAREST), queries)
    return {"build": build, "nearest": nearest, "recall": recall, knob: effort}
