"""What calls return. The named tuples follow the tuples of `src/convert.rs`."""

import dataclasses
from collections.abc import Iterator
from functools import cached_property
from itertools import repeat
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from . import _native
from ._attributes import Attribute
from ._notebook import MOST_PICTURES, Box, figure, more, row


class Record(NamedTuple):
    """What a database knows of one image, apart from its descriptor."""

    key: str
    width: int
    """Of the upright picture, or 0 if only a descriptor was given."""
    height: int
    value: bytes | None
    """The caller's own data."""
    is_file: bool
    """Whether the key is the path of a file that quipdb read."""
    attributes: dict[str, Attribute]
    """The caller's own, and those that quipdb read, such as `taken`."""

    def __hash__(self) -> int:
        return hash(self[:-1])

    def _repr_html_(self) -> str:
        return figure(self.key, self.is_file, f"{self.width} x {self.height}")


class Match(NamedTuple):
    """One image that a search found, at its best placement."""

    key: str
    distance: float
    """From 0 (equal) to 1."""
    box: Box
    """The part of the stored picture that matched: x, y, width and height, as fractions."""
    transform: str
    """What turns the query into the match: `none`, `rotate90`, `mirror`, `mirror-rotate90` and so on."""
    quadrant: str | None
    """The node that matched, in a sub-image search."""
    query_box: Box | None
    """The part of the query that matched, when the stored picture is the smaller of the two."""
    width: int
    height: int
    value: bytes | None
    is_file: bool
    match: str | None
    """With `copies=True`, how it is related, as for a `Duplicate`."""
    confirmed: bool | None
    """With `crop=True`, whether the pixels of both showed that one was cut from the other."""
    attributes: dict[str, Attribute]

    def __hash__(self) -> int:
        return hash(self[:-1])

    def _repr_html_(self) -> str:
        words = [f"{self.distance:.4f}", self.match, self.transform]
        note = " ".join(word for word in words if word and word != "none")
        return figure(self.key, self.is_file, note, self.box)


class Matches(list[Match]):
    """A search's matches, nearest first and then by key. A notebook draws them as thumbnails."""

    explanation: dict[str, Any] | None = None
    """With `explain=True`, the plan, and how many images each stage left in how many seconds."""
    passed_over: dict[str, Any] | None = None
    """If any were left out: how many records are `unread`, and by feature how many are `lacking` it."""

    def _repr_html_(self) -> str:
        if not self:
            return "<p>no matches</p>"
        figures = (match._repr_html_() for match in self[:MOST_PICTURES])
        return row(figures) + more(len(self) - MOST_PICTURES, "matches")


def matches_of(rows: list[tuple[Any, ...]]) -> Matches:
    # `Match._make` does the same, but runs Python code for each row.
    return Matches(map(tuple.__new__, repeat(Match), rows))


class Batch:
    """The matches of several queries: arrays with a row for each, or `batch[i]` for one query's.

    Rows are as long as the longest, and `counts` says how much of each is filled. An array is made
    when it is first used.
    """

    def __init__(self, found: _native.Found) -> None:
        self._found = found
        self.counts: NDArray[np.int64] = found.counts()
        """How many matches each query has."""

    def __len__(self) -> int:
        return len(self.counts)

    def __getitem__(self, query: int) -> Matches:
        return matches_of(self._found.matches(range(len(self))[query]))

    def __iter__(self) -> Iterator[Matches]:
        return map(self.__getitem__, range(len(self)))

    def __repr__(self) -> str:
        return f"<quipdb.Batch of {len(self)} queries and {self.counts.sum()} matches>"

    def _padded(self, values: NDArray[Any], filler: object) -> NDArray[Any]:
        filled = np.arange(self.counts.max(initial=0)) < self.counts[:, np.newaxis]
        array = np.full(filled.shape + values.shape[1:], filler, values.dtype)
        array[filled] = values
        return array

    @cached_property
    def keys(self) -> NDArray[np.object_]:
        """`(queries, k)` strings, padded with `None`."""
        return self._padded(np.array(self._found.keys(), object), None)

    @cached_property
    def distances(self) -> NDArray[np.float64]:
        """`(queries, k)`, padded with infinity."""
        return self._padded(self._found.distances(), np.inf)

    @cached_property
    def boxes(self) -> NDArray[np.float64]:
        """`(queries, k, 4)`, padded with NaN."""
        return self._padded(self._found.boxes(), np.nan)

    @cached_property
    def transforms(self) -> NDArray[np.object_]:
        """`(queries, k)` strings, padded with `None`."""
        return self._padded(np.array(self._found.transforms(), object), None)


class Duplicate(NamedTuple):
    """A spare copy or a version of the picture that its group keeps."""

    key: str
    match: str
    """`same-file` (a hard link), `identical`, `similar`, `edited`, `other-shot` or `unverified`."""
    distance: float
    transform: str
    """What turns the kept picture into this one."""
    width: int
    height: int
    bytes: int
    """The length of its file, or 0 if it has none."""
    box: Box | None
    """The part of it that the kept picture shows, if it shows more than that."""
    keep_box: Box | None
    """The part of the kept picture that it shows, if it was trimmed or cropped."""
    why: str | None
    """For a version, why it is not spare."""
    digest: str | None
    """The hash of its bytes, if they were read."""

    def _repr_html_(self) -> str:
        note = f"{'version' if self.why else 'spare'}, {self.match}, {self.width} x {self.height}"
        return figure(self.key, self.bytes > 0, note, self.box)


class Group(NamedTuple):
    """A picture to keep, the files that it makes spare, and its other relatives."""

    keep: Record
    copies: list[Duplicate]
    """The files that can go without losing anything, as long as `keep` stays."""
    spare_bytes: int
    """What deleting the copies would free."""
    versions: list[Duplicate]
    """The related pictures that are not spare."""
    why: str
    """Why `keep` is the one to keep."""
    digest: str | None

    def _repr_html_(self) -> str:
        members = self.copies + self.versions
        figures = [self.keep._repr_html_(), *(member._repr_html_() for member in members[:MOST_PICTURES])]
        return row(figures) + more(len(members) - MOST_PICTURES, "pictures")


def group_of(fields: tuple[Any, ...]) -> Group:
    keep, copies, spare_bytes, versions, why, digest = fields
    copies, versions = ([*map(Duplicate._make, members)] for members in (copies, versions))
    return Group(Record._make(keep), copies, spare_bytes, versions, why, digest)


class Groups(list[Group]):
    """Groups of copies, in the order of their keepers' keys. A notebook draws a row for each."""

    def _repr_html_(self) -> str:
        rows: list[str] = []
        pictures = 0
        for group in self:
            if pictures >= MOST_PICTURES:
                break
            rows.append(group._repr_html_())
            pictures += 1 + len(group.copies) + len(group.versions)
        return "".join(rows) + more(len(self) - len(rows), "groups") or "<p>no duplicates</p>"


@dataclasses.dataclass
class Tally:
    """What became of the files or records that were offered to a database."""

    added: int = 0
    updated: int = 0
    moved: int = 0
    unchanged: int = 0
    removed: int = 0
    failed: int = 0
    stale: int = dataclasses.field(default=0, repr=False, kw_only=True)
    """The updated records whose picture has changed, and that so lost their external features."""
    filled: int = dataclasses.field(default=0, repr=False, kw_only=True)
    """The unchanged or moved files whose records got features or metadata that they lacked."""
    problems: list[str] = dataclasses.field(default_factory=list, repr=False, compare=False)
    """A line for each thing that was left out, and why. They also go to the logger `quipdb`."""


class Altered(NamedTuple):
    """What `alter` did to the records."""

    filled: int
    """Those that got features from their files."""
    unfilled: int
    """Those that lack a built-in feature, since they have no unchanged file."""
    discarded: int
    """Those that lost vectors which cannot be computed again."""


class Fault(NamedTuple):
    """Damage to one of a database's files."""

    file: str
    problem: str


class Salvage(NamedTuple):
    """What `salvage` saved and lost."""

    saved: int
    lost: int
    faults: list[Fault]
