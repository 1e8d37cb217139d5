"""Describing pictures on a Ray cluster. It needs the extra `quipdb[ray]`.

The driver holds the database: it lists what is left to do, and stores what comes back. Ray Data
schedules the work, and redoes that of a worker that dies.
"""

import time
from collections.abc import Generator, Iterator, Mapping, Sequence
from contextlib import closing
from typing import Any, Unpack

try:
    import pyarrow as pa
    import ray.data
    from pyarrow.fs import FileSystem
except ModuleNotFoundError as missing:
    raise ModuleNotFoundError("quipdb.ray needs Ray Data: pip install 'quipdb[ray]'") from missing

from .._database import Database, Paths, path_list
from .._observer import Observer, Progress
from .._results import Tally
from .._settings import AddSettings, listed
from ._files import Files
from ._objects import Objects
from ._source import Outcome, Recipe, Source, Work

__all__ = ["add"]

# As in a local `add`, the most work that killing the driver can cost.
_COMMIT_SECONDS = 2.0


def add(
    db: Database,
    paths: Paths,
    *,
    filesystem: FileSystem | None = None,
    batch_size: int = 64,
    progress: Progress = False,
    map_args: Mapping[str, Any] | None = None,
    **settings: Unpack[AddSettings],
) -> Tally:
    """As `Database.add`, but Ray's workers read and describe the pictures.

    A path is a file or folder that every node sees under that name, or a URI such as
    `s3://bucket/photos`, which is read through `filesystem` if one is given. An object's key is its
    URI. A second run skips what is done, and a bad picture is logged, counted and passed over.

    Each task reads `batch_size` pictures. `map_args`, such as `memory`, go to Ray Data's `map_batches`.
    """
    if batch_size < 1:
        raise ValueError(f"a batch has at least 1 picture, not {batch_size}")
    settings["exclude"] = listed(settings.get("exclude", ()))
    recipe = Recipe(db, settings)
    named = path_list(paths)
    folders = [path for path in named if "://" not in path]
    if folders and filesystem is not None:
        raise ValueError(
            f"with a filesystem, each path is a URI such as s3://bucket/photos, not {folders[0]!r}"
        )
    with Observer(progress) as observer:
        sources: list[Source] = [
            Objects(db, uri, filesystem, recipe, observer) for uri in named if "://" in uri
        ]
        if folders:
            sources.insert(0, Files(db, folders, recipe, observer))
        for source in sources:
            if names := source.begin():
                with closing(_outcomes(names, source.work, batch_size, map_args or {})) as batches:
                    _store(batches, len(names), source, observer)
    return observer.tally


def _outcomes(
    names: Sequence[bytes], work: Work, batch_size: int, map_args: Mapping[str, Any]
) -> Generator[list[Outcome], None, None]:
    """What the workers make of each name, a task's worth at a time and in any order."""

    def describe(batch: pa.Table) -> pa.Table:
        outcomes = [outcome._asdict() for outcome in work(batch["name"].to_pylist())]
        columns = pa.schema([("name", pa.binary()), ("result", pa.binary()), ("problem", pa.string())])
        return pa.Table.from_pylist(outcomes, columns)

    tasks = -(-len(names) // batch_size)
    dataset = ray.data.from_items([{"name": name} for name in names], override_num_blocks=tasks)
    dataset = dataset.map_batches(describe, batch_size=None, batch_format="pyarrow", **map_args)
    dataset.context.enable_progress_bars = False
    table: pa.Table
    for table in dataset.iter_batches(batch_size=None, batch_format="pyarrow"):
        yield [Outcome(**row) for row in table.to_pylist()]


def _store(batches: Iterator[list[Outcome]], total: int, source: Source, observer: Observer) -> None:
    waiting: list[Outcome] = []
    done, committed_at = 0, time.monotonic()
    try:
        for batch in batches:
            waiting += batch
            done += len(batch)
            if time.monotonic() - committed_at >= _COMMIT_SECONDS:
                ready, waiting = waiting, []
                source.store(ready)
                committed_at = time.monotonic()
            observer.advance("reading", done, total)
    finally:
        source.store(waiting)
