"""The calls that take a database's folder."""

import os
from typing import Literal, TypeAlias, overload

from . import _native
from ._database import Database
from ._results import Fault, Salvage
from ._schema import Features
from ._settings import listed
from ._snapshot import Loader, Snapshot, open_snapshot

Folder: TypeAlias = str | os.PathLike[str]


@overload
def open(path: Folder, *, readonly: Literal[True], loader: Loader | None = None) -> Snapshot: ...
@overload
def open(
    path: Folder,
    *,
    readonly: Literal[False] = False,
    create: bool = True,
    levels: int | None = None,
    features: Features | None = None,
    lines: int | None = None,
    loader: Loader | None = None,
    timeout: float = 30.0,
) -> Database: ...
@overload
def open(path: Folder, *, readonly: bool, loader: Loader | None = None) -> Database | Snapshot: ...
def open(
    path: Folder,
    *,
    readonly: bool = False,
    create: bool = True,
    levels: int | None = None,
    features: Features | None = None,
    lines: int | None = None,
    loader: Loader | None = None,
    timeout: float = 30.0,
) -> Database | Snapshot:
    """Opens a database for writing, creating it if need be, or with `readonly` for reading.

    `levels` (3), `features` (`colour` and `shape`) and `lines` are the schema of a new database.
    If any is given, one that exists must have that schema.

    `loader` gives the bytes of the picture under a key that has no file, or `None`, so that pixels
    decide copies and crops there too. It is called from any thread.

    Any number of processes can write, and take turns by commit. A call that has waited `timeout`
    seconds for its turn raises `LockedError`.

    Raises `FileNotFoundError` if it is missing and is not to be created.
    """
    has_schema = any(part is not None for part in (levels, features, lines))
    if readonly:
        if has_schema:
            raise TypeError("a database that is opened read-only takes no schema")
        return open_snapshot(os.fspath(path), loader)
    specs = [] if features is None else [str(feature) for feature in listed(features)]
    describer = _native.Describer(3 if levels is None else levels, specs, lines) if has_schema else None
    return Database(_native.Writer(path, create, describer, loader, timeout), loader)


def verify(path: Folder) -> list[Fault]:
    """Checks every byte and invariant, and lists the damaged files. It can run beside a writer."""
    return list(map(Fault._make, _native.verify(path)))


def salvage(damaged: Folder, new: Folder) -> Salvage:
    """Copies what is sound in a damaged database, which is only read, into a new one."""
    saved, lost, faults = _native.salvage(damaged, new)
    return Salvage(saved, lost, list(map(Fault._make, faults)))
