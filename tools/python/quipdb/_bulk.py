"""Inserting many pictures."""

import os
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping, Sized
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, NamedTuple

from . import _attributes, _native
from ._attributes import Attributes, unwrapped
from ._errors import PictureError, UnsupportedFormatError
from ._observer import Observer
from ._pictures import Picture
from ._settings import Key

_COMMIT_SECONDS = 2.0
_WAITING_A_THREAD = 4


class Item(NamedTuple):
    key: Key
    picture: Picture
    value: bytes | None = None
    attributes: Attributes | None = None


def items(given: Iterable[Any], pictures: Any, values: Any, attributes: Any) -> Iterator[Item]:
    """From rows, or from columns of one length, of which `given` is the keys."""
    if pictures is None:
        if values is not None or attributes is not None:
            raise TypeError("values and attributes are columns, so they go with keys and pictures")
        yield from map(_item, given)
        return
    table = _attributes.columns(attributes) or {}
    rest = {"value": values, "attributes": None if attributes is None else _attributes.rows(attributes)}
    named = {"key": given, "picture": pictures} | {name: own for name, own in rest.items() if own is not None}
    if (
        len(
            lengths := {
                len(column) for column in (*named.values(), *table.values()) if isinstance(column, Sized)
            }
        )
        > 1
    ):
        raise ValueError(f"the columns have different lengths: {sorted(lengths)}")
    for row in zip(*named.values(), strict=True):
        yield Item(**dict(zip(named, row, strict=True)))


def _item(row: Any) -> Item:
    row = unwrapped(row)
    if isinstance(row, Mapping) and {"key", "picture"} <= row.keys() <= {*Item._fields}:
        return Item(**row)
    if isinstance(row, tuple | list) and 2 <= len(row) <= 4:
        return Item(*row)
    given = f"a dict of {list(row)}" if isinstance(row, Mapping) else f"this {type(row).__name__}"
    raise TypeError(
        f"an item is a tuple or dict of key, picture, and perhaps value and attributes, not {given}"
    )


def insert(
    writer: _native.Writer,
    source: Iterable[Item],
    convert: Callable[[Picture], _native.Picture],
    threads: int,
    total: int | None,
    observer: Observer,
) -> None:
    """Stores in the order given, so that the last item under a key wins."""
    threads = threads or os.cpu_count() or 1
    waiting: deque[tuple[Key, Future[_native.Entry], bytes | None, list[tuple[str, object]]]] = deque()
    describer, committed_at, done = writer.reader().describer(), time.monotonic(), 0

    def fail(key: Key, cause: Exception) -> None:
        observer.tally.failed += 1
        observer.problem(f"{_native.printable(key)}: {cause}")

    def store() -> None:
        nonlocal describer, committed_at
        key, entry, value, attributes = waiting.popleft()
        try:
            described = entry.result()
        except (PictureError, UnsupportedFormatError, OSError) as cause:
            fail(key, cause)
        else:
            try:
                observer(None, [], [writer.update(described, (key, {}, value, attributes))])
            except ValueError as cause:
                fail(key, cause)
        if time.monotonic() - committed_at >= _COMMIT_SECONDS:
            writer.commit()
            describer, committed_at = writer.reader().describer(), time.monotonic()

    pool = ThreadPoolExecutor(threads, "quipdb")
    try:
        for key, picture, value, attributes in source:
            settings = _attributes.settings(attributes)
            try:
                # It is copied now, since the source may close or reuse it.
                entry = pool.submit(describer.entry, convert(picture))
            except Exception as cause:  # Pillow has many ways to say that a picture is bad.
                fail(key, cause)
            else:
                waiting.append((key, entry, unwrapped(value), settings))
            if len(waiting) > _WAITING_A_THREAD * threads:
                store()
            done += 1
            observer.advance("reading", done - len(waiting), total)
    finally:
        # However the source ended, what it has given is stored.
        try:
            while waiting:
                store()
        finally:
            pool.shutdown(cancel_futures=True)
            writer.commit()
    observer.advance("reading", done, total)
