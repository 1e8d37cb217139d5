"""Reading a database."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any, Self, TypeAlias, Unpack

import numpy as np
from numpy.typing import ArrayLike, NDArray

from . import _native, _pictures
from ._observer import Observer, Progress
from ._pictures import Picture
from ._results import Batch, Groups, Matches, Record, group_of, matches_of
from ._schema import Codec, Descriptor, Schema, numbers
from ._settings import (
    Colour,
    Filter,
    Key,
    Keys,
    SearchSettings,
    compared,
    filter_of,
    listed,
    node,
    search_settings,
)
from ._settings import paint as paint_text

Loader: TypeAlias = Callable[[str], bytes | None]

_PAGE = 4096


class Readable(ABC):
    """What a `Snapshot` and a `Database` both do. Threads can share either.

    Keys are strings. Wherever one is looked up, any spelling of a file's path finds its record.
    """

    def __init__(self, reader: _native.Reader, loader: Loader | None) -> None:
        self._loader = loader
        self._known = reader.schema_bytes(), Codec(reader.describer())
        self._path = Path(reader.path()).absolute()

    @abstractmethod
    def _reader(self) -> _native.Reader: ...

    def _codec_of(self, reader: _native.Reader) -> Codec:
        """Any process may have altered the schema."""
        known = self._known
        if (schema := reader.schema_bytes()) != known[0]:
            known = self._known = schema, Codec(reader.describer())
        return known[1]

    @property
    def _codec(self) -> Codec:
        return self._codec_of(self._reader())

    def _by_key(self) -> _native.Reader | _native.Editor:
        return self._reader()

    @property
    def path(self) -> Path:
        """The database's folder."""
        return self._path

    @property
    def schema(self) -> Schema:
        """What the database stores for each picture."""
        try:
            return self._codec.schema
        except ValueError:  # It is closed.
            return self._known[1].schema

    @property
    def attributes(self) -> dict[str, str]:
        """The type of each attribute that a condition can test."""
        return dict(self._reader().attributes())

    def __enter__(self) -> Self:
        return self

    def __repr__(self) -> str:
        return f"<quipdb.{type(self).__name__} {str(self._path)!r}>"

    def __len__(self) -> int:
        return len(self._reader())

    def __contains__(self, key: Key) -> bool:
        return self._by_key().record(key) is not None

    def __getitem__(self, key: Key) -> Record:
        if (record := self.get(key)) is None:
            raise KeyError(key)
        return record

    def __iter__(self) -> Iterator[str]:
        return self.keys()

    def get(self, key: Key) -> Record | None:
        """The record under a key, if there is one."""
        found = self._by_key().record(key)
        return None if found is None else Record._make(found)

    def keys(self, prefix: Key | None = None, **passing: Unpack[Filter]) -> Iterator[str]:
        """The keys under a prefix or folder, or all, in order. Changes made meanwhile do not show."""
        return _pages(self._reader(), filter_of(prefix, **passing), whole=False)

    def records(self, prefix: Key | None = None, **passing: Unpack[Filter]) -> Iterator[Record]:
        """As `keys`, but whole records."""
        return map(Record._make, _pages(self._reader(), filter_of(prefix, **passing), whole=True))

    def count(self, prefix: Keys | None = None, **passing: Unpack[Filter]) -> int:
        """How many records pass."""
        return self._reader().count(filter_of(prefix, **passing))

    def failures(self) -> dict[str, str]:
        """The files that could not be decoded, and why."""
        return dict(self._reader().failures())

    def stats(self) -> dict[str, Any]:
        """Counts and sizes, as `quipdb stats --json` gives them."""
        return self._reader().stats()

    def lines(self, node: str) -> list[dict[str, Any]]:
        """The clusters of one node: each one's feature, centroid, radius and number of images."""
        return self._reader().lines(node)

    def descriptor(self, key: Key, feature: str | None = None) -> NDArray[Any]:
        """One feature of a stored image, shaped `(nodes, dims)`: bytes, or floats if it has a range."""
        name, stored = self._codec.name(feature), self._by_key().features(key)
        if stored is None:
            raise KeyError(key)
        if name not in stored:
            raise ValueError(
                f"{_native.printable(key)} lacks the feature {name}; `alter` or an import fills it"
            )
        return self._codec.decode(name, stored[name])

    def describe(self, picture: Picture) -> dict[str, NDArray[Any]]:
        """Each built-in feature of the schema for a picture, which is not stored."""
        codec = self._codec
        features = codec.describer.entry(self._picture(picture)).features()
        return {name: codec.decode(name, features[name]) for name in sorted(features)}

    def export_descriptors(
        self, feature: str | None = None, **passing: Unpack[Filter]
    ) -> tuple[list[str], NDArray[Any]]:
        """Every key in order that has a feature, and that feature of each, shaped `(n, nodes, dims)`."""
        name = self._codec.name(feature)
        keys, stored = self._reader().export(name, filter_of(**passing))
        return keys, self._codec.dequantise(name, stored)

    def search(
        self,
        picture: Picture | None = None,
        *,
        key: Key | None = None,
        descriptor: Descriptor | None = None,
        paint: Mapping[str, Colour] | None = None,
        vectors: Mapping[str, ArrayLike] | None = None,
        explain: bool = False,
        **settings: Unpack[SearchSettings],
    ) -> Matches:
        """The images nearest to one example, found on this thread. `SearchSettings` lists the settings.

        The example is a `picture`; the `key` of a stored one; a `descriptor`, which is an array of
        the feature compared or a dict of them; `paint`, the mean colours of some nodes; or
        `vectors` of the feature compared for some nodes.

        Raises `ValueError` for a query that makes no sense, `KeyError`, `PictureError` and `OSError`.
        """
        absent = (
            (picture is None) + (key is None) + (descriptor is None) + (paint is None) + (vectors is None)
        )
        if absent != 4:
            raise TypeError("search takes exactly one of a picture, key, descriptor, paint and vectors")
        reader = self._reader()
        if descriptor is not None:
            query = _native.Query.descriptor(self._codec_of(reader).encode(descriptor, compared(settings)))
        elif picture is not None:
            query = _native.Query.picture(self._picture(picture))
        elif key is not None:
            query = _native.Query.key(key)
        elif paint is not None:
            query = _native.Query.paint(paint_text(paint))
        else:
            assert vectors is not None
            name = self._codec.name(compared(settings))
            cells = [
                (node(cell), self._codec.vector(name, numbers(given))) for cell, given in vectors.items()
            ]
            query = _native.Query.vectors(cells)
        found, passed_over, explanation = reader.search(query, *search_settings(settings), explain)
        matches = matches_of(found)
        if passed_over or explanation:
            matches.passed_over, matches.explanation = passed_over, explanation
        return matches

    def search_many(
        self,
        pictures: Iterable[Picture] | None = None,
        *,
        keys: Iterable[Key] | None = None,
        descriptors: ArrayLike | None = None,
        threads: int = 0,
        **settings: Unpack[SearchSettings],
    ) -> Batch:
        """As `search` for each of many examples, on every core or on this many threads.

        `descriptors` is shaped `(n, nodes, dims)` or `(n, nodes * dims)`. If a query fails, its
        exception is raised with a note that says which.
        """
        if (pictures is None) + (keys is None) + (descriptors is None) != 2:
            raise TypeError("search_many takes exactly one of pictures, keys and descriptors")
        if descriptors is not None:
            rows = self._codec.name(compared(settings)), numbers(descriptors)
            return Batch(self._reader().search_rows(rows, *search_settings(settings), threads))
        if pictures is None:
            assert keys is not None
            queries = [_native.Query.key(key) for key in listed(keys)]
        else:
            if isinstance(pictures, np.ndarray) and pictures.ndim == 3 and pictures.shape[2] <= 4:
                raise ValueError(f"an array of the shape {pictures.shape} is one picture; put it in a list")
            queries = [_native.Query.picture(self._picture(picture)) for picture in listed(pictures)]
        return Batch(self._reader().search_many(queries, *search_settings(settings), threads))

    def duplicates(
        self,
        prefix: Keys | None = None,
        *,
        prefer: Keys = (),
        protect: Keys = (),
        identical: bool = False,
        crop: bool = False,
        transforms: bool = True,
        threads: int = 0,
        progress: Progress = False,
        **passing: Unpack[Filter],
    ) -> Groups:
        """The groups of related pictures, under a prefix or everywhere. It changes no file.

        A file under one of `prefer` is kept rather than its source elsewhere, and none under `protect`
        is spare. `identical` groups only files with equal bytes, `crop` also groups crops from any
        position with their sources, and `transforms=False` does not count mirror images and quarter turns.
        A file that cannot be checked is in no group, and is named on the logger `quipdb`.
        """
        with Observer(progress) as observer:
            places, kinds = (
                (filter_of(prefix, **passing), listed(prefer), listed(protect)),
                (identical, crop, transforms),
            )
            return Groups(map(group_of, self._reader().duplicates(*places, kinds, threads, observer)))

    def least_crop(self) -> float:
        """The least share of each side of its source that a crop must keep to be found here."""
        return self._reader().least_crop()

    def _picture(self, picture: Picture) -> _native.Picture:
        # It would pass for a tiny grey picture, and give matches that mean nothing.
        if isinstance(picture, np.ndarray) and picture.shape in self._known[1].shapes.values():
            raise ValueError(
                f"an array of the shape {picture.shape} looks like a descriptor, so give it as one; "
                "if it is a grey picture, add a third axis"
            )
        return _pictures.picture(picture)


def _pages(reader: _native.Reader, passing: _native.Filter, *, whole: bool) -> Iterator[Any]:
    after = ""
    while page := reader.page(passing, after, _PAGE, whole):
        yield from page
        after = page[-1][0] if whole else page[-1]


class Snapshot(Readable):
    """One commit of a database, which stays as it is whatever writers do.

    It takes no lock and writes nothing. It can be pickled, as its path and loader: the copy opens the commit
    that is the latest then.
    """

    def __init__(self, reader: _native.Reader, loader: Loader | None) -> None:
        super().__init__(reader, loader)
        self._open: _native.Reader | None = reader

    def _reader(self) -> _native.Reader:
        if (reader := self._open) is None:
            raise ValueError("the database is closed")
        return reader

    def refresh(self) -> bool:
        """Moves to the latest commit. Returns whether anything changed."""
        if (newer := self._reader().newer()) is not None:
            self._open = newer
        return newer is not None

    def close(self) -> None:
        """Lets go of the database's files."""
        self._open = None

    def __exit__(self, *_: object) -> None:
        self.close()

    def __reduce__(self) -> tuple[Callable[..., "Snapshot"], tuple[Path, Loader | None]]:
        return open_snapshot, (self._path, self._loader)


def open_snapshot(path: str | Path, loader: Loader | None) -> Snapshot:
    return Snapshot(_native.Reader(path, loader), loader)
