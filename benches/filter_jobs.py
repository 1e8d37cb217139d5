"""The stores that `filters.py` compares. A job builds one, checks and times it, and prints JSON."""

import json
import statistics
import sys
import time
from collections.abc import Callable, Iterator
from datetime import datetime
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import apsw
import faiss
import lancedb
import numpy as np
import pyarrow as pa
import quipdb
import sqlite_vec
from common import descriptors, seconds
from faiss_peers import NEAREST, PADDED_DIMS, PANORAMA_LEVELS, Bytes, Floats
from filters import (
    CATEGORIES,
    FIRST_DAY,
    QUERIES,
    SELLERS,
    TAGS,
    YEAR,
    Case,
    Columns,
    attributes,
    cases,
    check,
    constants,
)
from lancedb.index import Bitmap, BTree, IvfFlat, LabelList
from numpy.typing import NDArray
from store_jobs import vectors
from stores import distances

Search = Callable[[], list[int]]

ASKED = descriptors("queries")
# The queries after the timed ones are checked, which also warms a peer.
CHECKED = range(QUERIES, QUERIES + 2)
PEER_SECONDS, LEAST_QUERIES = 1, 5
HAS_TAG = "? = ANY(tags)"


class Setting(NamedTuple):
    """One way for a peer to search. `searcher` puts a query into the peer's form before the clock starts."""

    name: str
    element: str
    searcher: Callable[[Case, list[Any], Bytes], Search]
    # Whether it can express a condition, and has a chance at the share that passes.
    suits: Callable[[str, float], bool] = lambda where, share: True


def spelt(columns: Columns) -> dict[str, Any]:
    """The columns with their texts."""
    bits = columns["tags"].tolist()
    lists = {own: [tag for place, tag in enumerate(TAGS) if own >> place & 1] for own in set(bits)}
    texts = [CATEGORIES[place] for place in columns["category"].tolist()]
    return columns | {"category": texts, "tags": [lists[own] for own in bits]}


def chunked(rows: Bytes, work: Callable[[Bytes], NDArray[Any]]) -> NDArray[Any]:
    """Small temporaries stay in the cache."""
    return np.concatenate([work(rows[at : at + 1000]) for at in range(0, len(rows), 1000)])


def stored(rows: Bytes, element: str) -> NDArray[Any]:
    return chunked(rows, partial(vectors, element=element))


def share(case: Case) -> float:
    return statistics.mean(float(case.mask(*constants(case, query)).mean()) for query in range(20))


def lance(folder: Path, rows: Bytes, columns: Columns) -> Iterator[Setting]:
    """It returns row ids, since reading a column as well can double the time of a selective search."""

    def searcher(table: Any, element: str, scan: bool, case: Case, params: list[Any], query: Bytes) -> Search:
        words = (f"timestamp '{own}'" if isinstance(own, datetime) else repr(own) for own in params)
        where = case.where.replace(HAS_TAG, "array_has(tags, ?)").replace("?", "{}").format(*words)
        search = table.search(vectors(query[None], element)[0]).where(where, prefilter=True)
        search = search.select(["_distance"]).with_row_id(True).limit(NEAREST)
        search = search.bypass_vector_index() if scan else search.nprobes(1)
        return lambda: ids.searchsorted(search.to_arrow()["_rowid"].to_numpy()).tolist()

    scalars = pa.table(spelt(columns))
    # An index on `listed`, which half the rows pass, only slows the condition that names it.
    kinds = {"score": BTree, "seller": BTree, "red": BTree, "category": Bitmap, "tags": LabelList}
    for element in ("float32", "float16"):
        column = pa.FixedSizeListArray.from_arrays(stored(rows, element).ravel(), PADDED_DIMS)
        table = lancedb.connect(folder).create_table(element, scalars.append_column("vector", column))
        ids = table.search().select([]).with_row_id(True).limit(None).to_arrow()["_rowid"].to_numpy()
        # One partition is a scan of vectors that stay in memory.
        table.create_index("vector", config=IvfFlat(num_partitions=1, sample_rate=64, max_iterations=10))
        flat, scan = (partial(searcher, table, element, bypass) for bypass in (False, True))
        yield Setting(f"{element}, flat", element, flat)
        for name, kind in kinds.items():
            table.create_index(name, config=kind())
            table.prewarm_index(f"{name}_idx")
        yield Setting(f"{element}, flat, indexes", element, flat)
        yield Setting(f"{element}, scan, indexes", element, scan, lambda _, share: share < 0.005)


def sqlite(folder: Path, rows: Bytes, columns: Columns) -> Iterator[Setting]:
    """In memory, with the rows both in `vec0` and in a plain table that has indexes."""

    def searcher(db: Any, element: str, sql: str, case: Case, params: list[Any], query: Bytes) -> Search:
        sql = sql.format(case.where.replace(HAS_TAG, "id in (select id from tagged where tag = ?)"))
        values = [
            np.datetime64(own).view(np.int64).item() if type(own) is datetime else own for own in params
        ]
        values.append(vectors(query[None], element).tobytes())
        return lambda: [row for (row,) in db.execute(sql, values)]

    names = "score, category, seller, listed, width, height, red"
    typed = "score float, category text, seller int, listed int, width int, height int, red float"
    given = spelt(columns) | {"listed": columns["listed"].view(np.int64)}
    cells = [np.asarray(given[name]).tolist() for name in names.split(", ")]
    for element, column, cast in (("int8", "int8[189]", "vec_int8"), ("float32", "float[192]", "")):
        db = apsw.Connection(":memory:")
        db.enable_load_extension(True)
        db.load_extension(sqlite_vec.loadable_path())
        db.execute(f"begin; create table plain(id integer primary key, {typed}, v blob)")
        records = zip(range(len(rows)), *cells, map(bytes, stored(rows, element)), strict=True)
        db.executemany("insert into plain values (?, ?, ?, ?, ?, ?, ?, ?, ?)", records)
        db.execute("create table tagged(tag text, id int, primary key (tag, id)) without rowid")
        for place, tag in enumerate(TAGS):
            having = np.flatnonzero(columns["tags"] >> place & 1).tolist()
            db.executemany("insert into tagged values (?, ?)", ((tag, row) for row in having))
        for place, key in enumerate(("score", "seller", "category, listed, seller", "red")):
            db.execute(f"create index index{place} on plain({key})")
        partitioned = typed.replace("category text", "category text partition key")
        db.execute(f"""
            create table narrow(id integer primary key, {typed});
            insert into narrow select id, {names} from plain;
            create virtual table images using vec0(v {column}, {partitioned});
            insert into images(rowid, v, {names}) select id, {cast}(v), {names} from plain;
            commit""")
        match = f"v match {cast}(?) and k = {NEAREST}"
        order = f"order by vec_distance_l2({cast}(v), {cast}(?)) limit {NEAREST}"
        listed = "select rowid from images where rowid in (select id from narrow where {}) and " + match
        # Metadata columns have neither arithmetic nor lists. Where they apply, they beat a list of rows.
        ways: dict[str, tuple[str, Callable[[str, float], bool]]] = {
            "plain table": (f"select id from plain where {{}} {order}", lambda _, share: share < 0.4),
            "plain table, in order": (
                f"select id from plain where id in (select id from plain where {{}}) {order}",
                lambda _, share: share < 0.2,
            ),
            "metadata": (
                f"select rowid from images where {{}} and {match}",
                lambda where, _: "*" not in where and where != HAS_TAG,
            ),
            "`rowid in`": (listed, lambda where, _: "*" in where or where == HAS_TAG),
        }
        for name, (sql, suits) in ways.items():
            yield Setting(f"{element}, {name}", element, partial(searcher, db, element, sql), suits)
        db.close()


def selectors(folder: Path, rows: Bytes, columns: Columns) -> Iterator[Setting]:
    """FAISS. Only Flat goes straight to the rows of an array, and a bitmap beats `IDSelectorBatch` on all."""

    def searcher(
        index: Any, form: Callable[[Bytes], Floats], array: bool, case: Case, params: list[Any], query: Bytes
    ) -> Search:
        vector = form(query[None])
        # FAISS's stubs lack the constructors that its Python layer adds.
        selector: Any = faiss.IDSelectorArray if array else faiss.IDSelectorBitmap
        options: Any = faiss.SearchParameters

        def search() -> list[int]:
            mask = case.mask(*params)
            chosen = np.flatnonzero(mask) if array else np.packbits(mask, bitorder="little")
            found = index.search(vector, NEAREST, params=options(sel=selector(chosen)))[1][0]
            return [row for row in found.tolist() if row >= 0]

        return search

    def as_bytes(some: Bytes) -> Floats:
        unsigned = stored(some, "int8").astype(np.float32) + 128
        return np.pad(unsigned, ((0, 0), (0, PADDED_DIMS - unsigned.shape[1])))

    def turned(some: Bytes) -> Floats:
        return np.asarray(pca.apply(floats(some)))

    faiss.omp_set_num_threads(1)
    floats, pca = partial(stored, element="float32"), faiss.PCAMatrix(PADDED_DIMS, PADDED_DIMS)
    pca.train(floats(rows[:: max(1, len(rows) // 100_000)]))
    base = turned(rows)
    for levels in PANORAMA_LEVELS:
        index: Any = faiss.IndexFlatL2Panorama(PADDED_DIMS, levels)
        index.add(base)
        yield Setting(f"Panorama {levels}, bitmap", "float32", partial(searcher, index, turned, False))
    index = faiss.IndexFlatL2(PADDED_DIMS)
    index.add(floats(rows))
    yield Setting("Flat, array", "float32", partial(searcher, index, floats, True))
    yield Setting("Flat, bitmap", "float32", partial(searcher, index, floats, False))
    index = faiss.IndexScalarQuantizer(PADDED_DIMS, faiss.ScalarQuantizer.QT_8bit_direct)
    index.add(as_bytes(rows))
    yield Setting("8-bit, bitmap", "int8", partial(searcher, index, as_bytes, False))


def race(setting: Setting, case: Case, best: list[float]) -> list[float] | None:
    """The time of each query, unless it falls far behind the best so far."""
    times: list[float] = []
    while len(times) < QUERIES and (len(times) < LEAST_QUERIES or sum(times) < PEER_SECONDS):
        query = len(times)
        times.append(seconds(setting.searcher(case, constants(case, query), ASKED[query])))
        if 2 <= len(times) <= len(best) and sum(times) > 2 * sum(best[: len(times)]):
            return None
    return times if not best or statistics.mean(times) < statistics.mean(best) else None


def peer(settings: Iterator[Setting], rows: Bytes, columns: Columns) -> list[dict[str, Any]]:
    """The fastest setting for each condition."""

    def euclidean(element: str, query: int) -> NDArray[Any]:
        vector = vectors(ASKED[query, None], element).astype(np.float32)
        return chunked(rows, lambda some: np.linalg.norm(vectors(some, element) - vector, axis=1))

    shares = {case: share(case) for case in cases(columns)}
    best: dict[Case, tuple[str, list[float]]] = {case: ("", []) for case in shares}
    truths: dict[str, dict[int, NDArray[Any]]] = {}
    for setting in settings:
        if setting.element not in truths:
            truths[setting.element] = {query: euclidean(setting.element, query) for query in CHECKED}
        for case in (case for case in shares if setting.suits(case.where, shares[case])):
            for query, truth in truths[setting.element].items():
                params = constants(case, query)
                found = setting.searcher(case, params, ASKED[query])()
                check(f"{setting.name}: {case.where}", found, case.mask(*params), truth)
            if times := race(setting, case, best[case][1]):
                best[case] = setting.name, times
    return [
        {"setting": name, "seconds": statistics.mean(times), "queries": len(times)}
        for name, times in best.values()
    ]


def timed(snapshot: quipdb.Snapshot, case: Case, truths: dict[int, NDArray[Any]]) -> dict[str, Any]:
    """quipdb with and without a condition, by turns."""

    def search(query: int) -> Callable[[], quipdb.Matches]:
        params = constants(case, query)
        return partial(snapshot.search, descriptor=ASKED[query], k=NEAREST, where=case.where, params=params)

    for query, truth in truths.items():
        found = [int(match.key) for match in search(query)()]
        check(f"quipdb: {case.where}", found, case.mask(*constants(case, query)), truth)
    # The warm-up ends with the query before the first, so the constants go on as they would.
    for query in range(-QUERIES // 4, 0):
        search(query)()
    filtered, unfiltered = [], []
    for query in range(QUERIES):
        filtered.append(seconds(search(query)))
        # Half the list away, or one search would leave its rows in the processor's cache for the other.
        other = ASKED[(query + QUERIES // 2) % QUERIES]
        unfiltered.append(seconds(partial(snapshot.search, descriptor=other, k=NEAREST)))
    means = {"seconds": statistics.mean(filtered), "unfiltered": statistics.mean(unfiltered)}
    return {"where": case.where, "share": share(case), **means}


def ours(folder: Path, rows: Bytes, columns: Columns) -> dict[str, Any]:
    """Every condition, before and after a tenth of the records get a new `listed`."""

    def exact(query: int) -> NDArray[Any]:
        return chunked(rows, lambda some: distances(some, ASKED[query])[0])

    def state() -> dict[str, Any]:
        files = sorted((path.name, path.stat().st_mtime_ns) for path in folder.glob("lines-*"))
        if not files:
            sys.exit(f"{folder} has no lines-* files to compare")
        with quipdb.open(folder, readonly=True) as snapshot:
            stats = snapshot.stats()
            for query in ASKED:
                snapshot.search(descriptor=query, k=NEAREST)
            times = [timed(snapshot, case, truths) for case in cases(columns)]
        return {"times": times, "lines": files, "runs": stats["runs"], "removed": stats["removed"]}

    truths = {query: exact(query) for query in range(QUERIES, QUERIES + 5)}
    with quipdb.open(folder, features=["colour"]) as db:
        db.import_descriptors(rows, attributes=spelt(columns))
        db.compact()
    before, now = state(), FIRST_DAY + YEAR
    with quipdb.open(folder) as db:
        start = time.perf_counter()
        changed = db.set_where("seller < ?", {"listed": now}, params=[SELLERS // 10])
        change = {"changed": changed, "set": time.perf_counter() - start, "settle": seconds(db.settle)}
        chosen = columns["seller"] < SELLERS // 10
        if not changed == db.count(where="listed = ?", params=[now]) == chosen.sum():
            sys.exit("set_where changed the wrong number of records")
    columns["listed"][chosen] = now
    return {"before": before, "after": state(), **change}


def main() -> None:
    name, folder, source = sys.argv[1:]
    rows = np.load(source)
    columns = attributes(rows)
    if name == "quipdb":
        print(json.dumps(ours(Path(folder) / "db", rows, columns)))
    else:
        settings = {"LanceDB": lance, "sqlite-vec": sqlite, "FAISS": selectors}[name]
        print(json.dumps(peer(settings(Path(folder), rows, columns), rows, columns)))


if __name__ == "__main__":
    main()
