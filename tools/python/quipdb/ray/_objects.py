"""Object storage, and whatever else an Arrow file system reads.

An object is no file of this machine, so the library keeps no stamp for it. Its size and time go in
the record's value instead, unless the caller has put a value there.
"""

import os
from collections.abc import Sequence
from functools import partial
from urllib.parse import unquote, urlsplit

from pyarrow.fs import FileInfo, FileSelector, FileSystem, FileType

from .. import _native
from .._database import Database
from .._errors import PictureError
from .._observer import Observer
from ._source import Outcome, Recipe, Work, fail

_MARK = b"quipdb.ray "
_MOST_BYTES = 4 << 30


def _stamp(info: FileInfo) -> bytes:
    return _MARK + f"{info.size} {info.mtime_ns}".encode()


def _read(recipe: Recipe, filesystem: FileSystem, paths: Sequence[bytes]) -> list[Outcome]:
    describer = recipe.describer()

    def read(path: bytes) -> Outcome:
        try:
            with filesystem.open_input_file(path.decode()) as file:
                # A name can settle it, which saves a request; a film is never fetched whole.
                name = os.fsdecode(path)
                if not (
                    _native.is_picture(name, b"") or _native.is_picture(name, file.read(_native.HEAD_BYTES))
                ):
                    return Outcome(path)
                if file.size() > _MOST_BYTES:
                    return Outcome(path, problem="too large: the object is over 4 GiB")
                file.seek(0)
                picture = _native.Picture.from_bytes(file.read(), recipe.settings.get("max_megapixels"))
            return Outcome(path, describer.entry(picture).to_bytes())
        except (OSError, PictureError) as error:
            return Outcome(path, problem=str(error))

    return list(map(read, paths))


def _locate(uri: str, filesystem: FileSystem | None) -> tuple[FileSystem, str, str]:
    """The file system, the path in it, and the start of the keys."""
    if filesystem is not None:
        return filesystem, uri.partition("://")[2].rstrip("/"), uri.rstrip("/")
    filesystem, root = FileSystem.from_uri(uri)
    root = root.rstrip("/")
    # Credentials and options may be part of a URI, and must not be part of a key.
    parts = urlsplit(uri)
    place = parts.netloc.rpartition("@")[2] if parts.password is not None else parts.netloc
    return filesystem, root, f"{parts.scheme}://{place}{unquote(parts.path)}".rstrip("/")


class Objects:
    def __init__(
        self, db: Database, uri: str, filesystem: FileSystem | None, recipe: Recipe, observer: Observer
    ) -> None:
        db._committing("ingest")
        self._db, self._recipe, self._observer = db, recipe, observer
        self._filesystem, self._root, self._prefix = _locate(uri, filesystem)
        self._top = self._filesystem.get_file_info(self._root)
        if self._top.type == FileType.NotFound:
            raise FileNotFoundError(f"there is nothing at {self._prefix}")
        self._stamps: dict[str, bytes] = {}
        self.work: Work = partial(_read, recipe, self._filesystem)

    def _key(self, path: str) -> str:
        return self._prefix + path.removeprefix(self._root)

    def begin(self) -> list[bytes]:
        listing = [self._top]
        if not self._top.is_file:
            listing = self._filesystem.get_file_info(FileSelector(self._root, recursive=True))
        self._stamps = {info.path: _stamp(info) for info in listing if info.is_file}
        known = {record.key: record.value for record in self._db.records(self._prefix)}
        if self._recipe.settings.get("prune"):
            self._prune(known.keys() - map(self._key, self._stamps))
        wanted = self._recipe.options().select(self._root, sorted(self._stamps))
        changed = [path.encode() for path in wanted if known.get(self._key(path)) != self._stamps[path]]
        self._observer.tally.unchanged += len(wanted) - len(changed)
        return changed

    def _prune(self, gone: set[str]) -> None:
        if gone and not self._stamps and not self._recipe.settings.get("force"):
            self._observer.problem(
                f"{self._prefix} is empty, as when the store is the wrong one, so the records stay"
            )
            return
        with self._db.batch():
            for key in gone:
                self._db._editor.remove(key)
        self._observer.tally.removed += len(gone)

    def store(self, outcomes: Sequence[Outcome]) -> None:
        with self._db.batch():
            for name, result, problem in outcomes:
                path = name.decode()
                key = self._key(path)
                if problem is not None:
                    fail(self._observer, key, problem)
                if result is None:
                    continue
                old, value = self._db.get(key), self._stamps[path]
                if old and old.value is not None and not old.value.startswith(_MARK):
                    value = old.value
                entry = _native.Entry.from_bytes(result)
                is_same = old is not None and self._db._reader().features(key) == entry.features()
                counts = self._db._writer.update(entry, (key, {}, value, []))
                # A new stamp alone is no update.
                self._observer(None, [], [{"unchanged": 1} if is_same else counts])
