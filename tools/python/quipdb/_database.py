"""Changing a database."""

import os
import threading
from collections.abc import Callable, Iterable, Iterator, Mapping, Sized
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, NoReturn, TypeAlias, Unpack

from numpy.typing import ArrayLike

from . import _attributes, _bulk, _native
from ._attributes import Attributes, Params
from ._clean import CleanReport, Plan, plan_json, report_of
from ._observer import Observer, Progress
from ._pictures import Picture
from ._results import Altered, Match, Tally
from ._schema import Descriptor, Features, numbers
from ._settings import AddSettings, Key, Keys, add_options, filter_of, listed
from ._snapshot import Loader, Readable, Snapshot

Paths: TypeAlias = Keys


def path_list(paths: Paths) -> list[str]:
    return [os.fsdecode(path) for path in listed(paths)]


def _required(where: str | None) -> str:
    # To a search, None means every record.
    if where is None:
        raise TypeError('where is a condition; "TRUE" passes every record')
    return where


class _Thread(threading.local):
    batches = 0
    """How many `batch` blocks this thread is in."""


_transactions: ContextVar[tuple[_native.Editor, ...]] = ContextVar("quipdb", default=())
"""Those that this thread or asyncio task has begun or inherited."""


class Database(Readable):
    """A database that is open for writing. Threads can share it, and other processes can open it too.

    When a call returns, its changes are committed: they survive a kill or a power cut, and reads
    see them. `batch` shares one commit between many calls, and `transaction` makes them one change.
    """

    def __init__(self, writer: _native.Writer, loader: Loader | None) -> None:
        super().__init__(writer.reader(), loader)
        self._writer = writer
        self._direct = _native.Editor(writer, False)
        self._thread = _Thread()
        self._open_transactions: set[_native.Editor] = set()

    def _transaction(self) -> _native.Editor | None:
        return next((own for own in _transactions.get() if own in self._open_transactions), None)

    @property
    def _editor(self) -> _native.Editor:
        return self._transaction() or self._direct

    def _reader(self) -> _native.Reader:
        return (self._transaction() or self._writer).reader()

    def _by_key(self) -> _native.Reader | _native.Editor:
        return self._transaction() or self._writer.reader()

    def _committing(self, call: str) -> _native.Writer:
        """The writer, for a call that commits as it goes."""
        if self._transaction():
            raise ValueError(f"{call} commits by itself, so it cannot be part of a transaction")
        return self._writer

    def _changed(self) -> None:
        if not self._thread.batches and not self._transaction():
            self._writer.commit()

    def close(self) -> None:
        """Does the maintenance that is due, which keeps searches fast, and lets go of the database."""
        self._writer.close(settle=True)

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        # Whoever pressed Ctrl-C or met an error does not want to wait for maintenance.
        self._writer.close(settle=kind is None)

    def __reduce__(self) -> NoReturn:
        raise TypeError("a database that is open for writing cannot be pickled; pass its snapshot()")

    def snapshot(self) -> Snapshot:
        """The last commit, which later changes leave as it is, and which can go to other processes."""
        return Snapshot(self._reader(), self._loader)

    @contextmanager
    def batch(self) -> Iterator[None]:
        """Commits this thread's single changes once, at the end of the block, which is far faster.

        Reads do not see them until then. It is not a transaction: what was done before an exception
        is kept, and a bulk call or another thread commits it sooner.
        """
        self._thread.batches += 1
        try:
            yield
        finally:
            self._thread.batches -= 1
            if not self._writer.is_closed():
                self._changed()

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """Commits the block's single changes together at its end, or on an exception none of them.

        It belongs to this thread or asyncio task, and nothing else can commit it. Reads by key see its
        own changes; searches and listings see the commit at which it began.

        Raises `ConflictError`, with nothing changed, if a record that it read by key, changed, renamed
        or removed has been changed by another commit meanwhile. Run the block again.
        """
        writer = self._committing("a transaction")
        # A batch's changes come first, as they were made first.
        if self._thread.batches:
            writer.commit()
        transaction = _native.Editor(writer, True)
        token = _transactions.set((*_transactions.get(), transaction))
        self._open_transactions.add(transaction)
        try:
            yield
            transaction.commit()
        finally:
            self._open_transactions.remove(transaction)
            transaction.roll_back()
            _transactions.reset(token)

    def add(
        self, paths: Paths, *, progress: Progress = False, threads: int = 0, **settings: Unpack[AddSettings]
    ) -> Tally:
        """Indexes files, and the pictures in folders, under their resolved absolute paths.

        It skips what has not changed and commits as it goes, so calling it again resumes a run that
        was interrupted. A bad picture is logged, counted and passed over. `progress` is `True` for a
        bar, or a function of the stage, the steps done and the steps in all.

        Raises `FileNotFoundError`, before any change, if a path is missing.
        """
        with Observer(progress) as observer:
            self._committing("add").add(path_list(paths), add_options(settings), threads, observer)
        return observer.tally

    def watch(
        self,
        folders: Paths,
        *,
        on_commit: Callable[[Tally], object] | None = None,
        stop: threading.Event | None = None,
        threads: int = 0,
        **settings: Unpack[AddSettings],
    ) -> Tally:
        """Keeps the index in step with folders until Ctrl-C, `close`, or `stop` is set.

        `on_commit` gets the counts of the first scan, and of each later commit.
        """

        def should_stop() -> bool:
            return self._writer.is_closed() or (stop is not None and stop.is_set())

        with Observer(False, on_commit, should_stop) as observer:
            self._committing("watch").watch(path_list(folders), add_options(settings), threads, observer)
        return observer.tally

    def insert(
        self,
        key: Key,
        picture: Picture | None = None,
        *,
        descriptor: Descriptor | None = None,
        value: bytes | None = None,
        attributes: Attributes | None = None,
    ) -> None:
        """Adds an image under a key of the caller's, or replaces the one there.

        The picture gives the built-in features, and `descriptor` the others: a dict of arrays by
        feature, or one array of the default feature. `value` is up to 64 KiB of the caller's own.
        """
        if picture is None and descriptor is None:
            raise TypeError("insert takes a picture, a descriptor or both")
        entry = None if picture is None else self._codec.describer.entry(self._picture(picture))
        self._editor.insert(entry, (key, self._encoded(descriptor), value, _attributes.settings(attributes)))
        self._changed()

    def _encoded(self, descriptor: Descriptor | None) -> dict[str, bytes]:
        return {} if descriptor is None else self._codec.encode(descriptor)

    def insert_many(
        self,
        items: Iterable[Any],
        pictures: Iterable[Picture] | None = None,
        *,
        values: Iterable[bytes | None] | None = None,
        attributes: Any = None,
        progress: Progress = False,
        threads: int = 0,
    ) -> Tally:
        """Inserts many pictures, decoding on every core and committing as it goes.

        An item is `(key, picture)`, perhaps with a value and attributes, or a dict of those. Or else
        `items` is the keys, and the other three are columns; `attributes` may be a table.

        Under a key that exists, the value, attributes and external features that are not given stay,
        as with `add`. A bad picture or attribute type is logged, counted and passed over.
        """
        writer, total = self._committing("insert_many"), len(items) if isinstance(items, Sized) else None
        with Observer(progress) as observer:
            source = _bulk.items(items, pictures, values, attributes)
            _bulk.insert(writer, source, self._picture, threads, total, observer)
        return observer.tally

    def insert_unless_copy(
        self,
        key: Key,
        picture: Picture,
        *,
        descriptor: Descriptor | None = None,
        value: bytes | None = None,
        attributes: Attributes | None = None,
    ) -> Match | None:
        """Inserts a picture, unless it is a copy of one that is here. Then it returns that one.

        Of several threads or processes that bring one picture, one inserts it. Without a `loader`, an
        earlier upload with other bytes is known by its descriptor, and the match is `unverified`.

        Raises `ValueError` if another picture has the key.
        """
        additions = key, self._encoded(descriptor), value, _attributes.settings(attributes)
        copy = self._editor.insert_unless_copy(self._picture(picture), additions)
        self._changed()
        return None if copy is None else Match._make(copy)

    def import_descriptors(
        self,
        descriptors: ArrayLike,
        keys: Iterable[Key] | None = None,
        *,
        feature: str | None = None,
        attributes: Any = None,
    ) -> Tally:
        """Adds an array shaped `(n, nodes, dims)` or `(n, nodes * dims)`, of one feature.

        Without keys, the rows take the lowest numbers that are not keys yet. Under a key that exists,
        a row replaces only that feature and the attributes that it has. `attributes` is a table, a dict
        of columns, or a dict for each row. Raises `ValueError`, before any change, for a wrong shape,
        value, key or attribute.
        """
        name, listing = self._codec.name(feature), None if keys is None else listed(keys)
        columns = [] if attributes is None else _attributes.plain_columns(attributes)
        return Tally(
            **self._committing("import_descriptors").import_rows(name, numbers(descriptors), listing, columns)
        )

    def merge(self, other: Readable | str | os.PathLike[str]) -> Tally:
        """Adds another database's records. Under a key that both have, the other's wins."""
        reader = other._reader() if isinstance(other, Readable) else _native.Reader(other)
        return Tally(**self._committing("merge").merge(reader))

    def set_value(self, key: Key, value: bytes | None) -> None:
        """Changes or clears a record's value. Raises `KeyError` if there is none."""
        self._changed_one(key, self._editor.set_value(key, value))

    def set_attributes(self, key: Key, attributes: Attributes) -> None:
        """Sets some of a record's attributes, and takes away those given `None`. Raises `KeyError`."""
        self._changed_one(key, self._editor.set_attributes(key, _attributes.settings(attributes)))

    def set_where(
        self,
        where: str,
        attributes: Attributes,
        *,
        params: Params | None = None,
        prefix: Keys | None = None,
        among: Keys | None = None,
    ) -> int:
        """As `set_attributes` for every record that passes, and counts them."""
        passing = filter_of(prefix, where=_required(where), params=params, among=among)
        count = self._editor.set_where(passing, _attributes.settings(attributes))
        self._changed()
        return count

    def remove_where(
        self,
        where: str,
        params: Params | None = None,
        *,
        prefix: Keys | None = None,
        among: Keys | None = None,
    ) -> int:
        """Forgets every record that passes, and counts them."""
        count = self._editor.remove_where(
            filter_of(prefix, where=_required(where), params=params, among=among)
        )
        self._changed()
        return count

    def alter(
        self,
        *,
        add_feature: Features = (),
        drop_feature: str | Iterable[str] = (),
        levels: int | None = None,
        add_attribute: Mapping[str, str] | None = None,
        force: bool = False,
        progress: Progress = False,
        threads: int = 0,
    ) -> Altered:
        """Changes the schema, and computes from the records' files what they now lack. Repeat it to resume.

        `add_attribute` declares names and their types, so that conditions can use them at once.
        Raises `ValueError`, unless forced, if it would discard vectors that it cannot compute again.
        """
        features = [str(feature) for feature in listed(add_feature)], listed(drop_feature)
        declared = list((add_attribute or {}).items())
        with Observer(progress) as observer:
            return Altered(
                **self._committing("alter").alter(features, levels, declared, force, threads, observer)
            )

    def rename(self, old: Key, new: Key) -> None:
        """Gives a record another key. Raises `KeyError` if there is none, `ValueError` if it is taken."""
        self._changed_one(old, self._editor.rename(old, new))

    def __delitem__(self, key: Key) -> None:
        """Forgets a record. A file is never touched."""
        self._changed_one(key, self._editor.remove(key))

    def _changed_one(self, key: Key, found: bool) -> None:
        if not found:
            raise KeyError(key)
        self._changed()

    def remove_prefix(self, prefix: Key) -> int:
        """Forgets every record under a prefix or folder, and counts them."""
        count = self._editor.remove_prefix(prefix)
        self._changed()
        return count

    def rename_prefix(self, old: Key, new: Key) -> int:
        """Re-keys every record under a prefix, as when a drive is mounted elsewhere, and counts them."""
        count = self._editor.rename_prefix(old, new)
        self._changed()
        return count

    def clean(
        self,
        plan: Plan,
        to: str | os.PathLike[str] | None = None,
        dry_run: bool = False,
        *,
        progress: Progress = False,
        threads: int = 0,
    ) -> CleanReport:
        """Moves a plan's copies to the trash, or under the folder `to`, and removes their records.

        A plan is what `duplicates` returned, the path of what `quipdb dups --json` wrote, or its groups.
        A file that fails a check stays, and is logged and reported. Nothing is deleted or overwritten.

        Raises `ValueError`, before any change, if the plan is malformed or `to` is indexed.
        """
        with Observer(progress) as observer:
            return report_of(
                *self._committing("clean").clean(plan_json(plan), to, dry_run, threads, observer)
            )

    def undo_clean(self) -> CleanReport:
        """Puts back the files and records of the last `clean`. A file whose place is taken stays away."""
        return report_of(*self._committing("undo_clean").undo_clean())

    def settle(self, *, threads: int = 0) -> None:
        """Does now, on every core, the maintenance that would follow in the background."""
        self._writer.settle(threads)

    def compact(self, *, threads: int = 0) -> None:
        """Drops removed rows, re-clusters and rebuilds the tree. It needs room for a second copy."""
        self._committing("compact").compact(threads)
