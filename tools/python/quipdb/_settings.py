"""The keyword arguments of searches and of `add`, and their way into the library."""

import os
from collections.abc import Iterable, Mapping
from typing import Any, Literal, SupportsIndex, TypeAlias, TypedDict

from . import _native
from ._attributes import Params, bound

Key: TypeAlias = str | bytes | os.PathLike[str] | os.PathLike[bytes] | SupportsIndex
Keys: TypeAlias = Key | Iterable[Key]
Colour: TypeAlias = str | Iterable[int]


class Filter(TypedDict, total=False):
    """Which records a call looks at. They must pass all that are given."""

    where: str | None
    """A SQL condition on attributes, as in `"price < ? AND 'sale' = ANY(tags)"`."""
    params: Params | None
    """A list with a value for each `?` in it, or a dict with one for each `:name`."""
    among: Keys | None
    """Only these keys."""
    lacking: str | None
    """Only the records that lack this feature."""


class SearchSettings(Filter, total=False):
    """How a search compares. `None` leaves a setting at its default."""

    k: int | None
    """The most matches: by default 10, or all that a threshold lets through."""
    offset: int | None
    """Skip this many of the nearest."""
    within: float | None
    """The furthest that a match may be, from 0 to 1. Unrelated pictures are about 0.17 apart."""
    region: str | Iterable[str] | None
    """Compare only these nodes, as in `["000", "001", "03"]`."""
    translate: bool
    """Also try the region at every position of its grid."""
    rotate: bool
    """Also try quarter turns."""
    mirror: bool
    """Also try mirror images."""
    sub_image: bool
    """Compare the whole query with every quadrant below the root."""
    level: int | None
    """With `sub_image`, only the quadrants of this level."""
    quadrant: str | None
    """Use this part of the example as the whole query."""
    crop: bool
    """Find the pictures that the query was cut from, at any position. A heuristic."""
    copies: bool
    """Only the copies and versions of the query. A heuristic."""
    prefix: Keys | None
    """Only the keys under this prefix or folder, or under any of several."""
    by: str | Iterable[str] | Mapping[str, float] | None
    """The features to compare, or their weights by name."""
    metric: str | None
    """`l1`, `l2`, `linf`, or `lR` for any R of at least 1."""
    weights: Iterable[float] | None
    """The weight of each node of each level, from the root down."""
    node_weights: Mapping[str, float] | None
    """The weights of single nodes, in place of their level's."""
    dimension_weights: Iterable[float] | None
    """The weight of each component of the one feature compared."""
    level_thresholds: Iterable[float] | None
    """For each level, the most that it and those above may add to the distance."""
    node_thresholds: Mapping[str, float] | None
    """The furthest that single nodes may be."""
    plan: Literal["auto", "lines", "scan", "paper"] | None
    """It changes the time taken, never the matches."""


class AddSettings(TypedDict, total=False):
    """Which files are indexed, and which are forgotten."""

    prune: bool
    """Forget the files that are gone."""
    force: bool
    """Forget them even if their drive seems to be unplugged."""
    retry: bool
    """Decode again the files that failed before and have not changed."""
    hidden: bool
    """Look at files and folders whose names start with a dot."""
    exclude: str | Iterable[str]
    """Pass over what has a name, or an end of its path, that matches one of these globs."""
    max_megapixels: int | None
    """Refuse larger pictures. The default is 500."""


_FILTER = frozenset({"prefix", *Filter.__annotations__})
_SEARCH_SETTINGS = frozenset(name.replace("-", "_") for name in [*_native.search_settings(), *_FILTER])
_PLAIN = frozenset({str, int, float, bool})


def listed(given: object) -> list[Any]:
    """One key, path or name, or several, as a list."""
    if isinstance(given, str | bytes | os.PathLike) or not isinstance(given, Iterable):
        return [given]
    return list(given)


def node(given: object) -> str:
    # As a number, 00 and 000 would both be the root.
    if not isinstance(given, str):
        raise TypeError(f'a node is a str such as "03", not {given!r}')
    return given


def _text(name: str, value: object) -> str:
    if name in ("region", "quadrant"):
        return ",".join(map(node, listed(value)))
    if type(value) in _PLAIN:
        return str(value)
    if isinstance(value, Mapping):
        return ",".join(f"{key if name == 'by' else node(key)}={number}" for key, number in value.items())
    return ",".join(map(str, listed(value)))


def search_settings(settings: Mapping[str, Any]) -> tuple[list[tuple[str, str]], _native.Filter | None]:
    """The settings in the text form that the library parses, and the filter."""
    texts: list[tuple[str, str]] = []
    filters = {}
    for name, value in settings.items():
        if name not in _SEARCH_SETTINGS:
            raise TypeError(
                f"{name!r} is not a search setting; there are {', '.join(sorted(_SEARCH_SETTINGS))}"
            )
        if name in _FILTER:
            filters[name] = value
        elif value is not None:
            texts.append((name, _text(name, value)))
    return texts, filter_of(**filters) if filters else None


def filter_of(
    prefix: Keys | None = None,
    *,
    where: str | None = None,
    params: Params | None = None,
    among: Keys | None = None,
    lacking: str | None = None,
) -> _native.Filter:
    if (values := bound(params)) and where is None:
        raise TypeError("params are the values of where, which is missing")
    return _native.Filter(prefixes(prefix), where, values, None if among is None else listed(among), lacking)


def prefixes(given: Keys | None) -> list[Key]:
    if given is None:
        return []
    # To the library, no prefixes means every key, which is the opposite of what an empty list says.
    if not (found := listed(given)):
        raise ValueError("the list of prefixes is empty; to look at every key, give None")
    return found


def compared(settings: SearchSettings) -> str | None:
    """The first feature that `by` names."""
    by = settings.get("by")
    if by is None:
        return None
    if not isinstance(by, str | Mapping):
        by = settings["by"] = list(by)  # An iterator could not be read again.
    return _text("by", by).split(",")[0].split("=")[0].strip() or None


def paint(cells: Mapping[str, Colour]) -> str:
    """Painted cells in the text form that the library parses."""

    def text(colour: Colour) -> str:
        if isinstance(colour, str):
            return colour
        channels = list(colour)
        if len(channels) != 3 or not all(0 <= value <= 255 and value == int(value) for value in channels):
            raise ValueError(f"{colour!r} is not a colour: give three whole numbers from 0 to 255")
        return bytes(map(int, channels)).hex()

    return ",".join(f"{node(cell)}={text(colour)}" for cell, colour in cells.items())


def add_options(settings: AddSettings) -> _native.AddOptions:
    given: dict[str, Any] = {**settings, "exclude": listed(settings.get("exclude", ()))}
    return _native.AddOptions(**given)
