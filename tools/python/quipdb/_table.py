"""Results as flat tables."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any, NamedTuple

from . import _native
from ._results import Batch, Duplicate, Group, Groups, Match, Matches, Record

_BOXES = frozenset({"box", "query_box", "keep_box"})
_KEYS = frozenset({"key", "keep"})


def table(results: Batch | Iterable[Match | Record | Group]) -> dict[str, list[Any]]:
    """Matches, records or groups as a dict of columns, which pandas, Arrow and Polars all take.

    A box becomes four columns, and each attribute one. A batch's rows start with `query` and `rank`.
    Groups give a row for each pair of a keeper and a member, with `keep` and `spare`.
    """
    rows = list(_rows(results))
    names = {name: None for row in rows or _blank(results) for name in row}
    return {name: [row.get(name) for row in rows] for name in names}


def _rows(results: Batch | Iterable[Match | Record | Group]) -> Iterator[dict[str, Any]]:
    if isinstance(results, Batch):
        for query, matches in enumerate(results):
            for rank, match in enumerate(matches):
                yield _flat({"query": query, "rank": rank} | match._asdict())
        return
    for result in results:
        if isinstance(result, Group):
            for spare, members in ((True, result.copies), (False, result.versions)):
                for member in members:
                    yield _flat({"keep": result.keep.key, "spare": spare} | member._asdict())
        elif isinstance(result, Match | Record):
            yield _flat(result._asdict())
        else:
            raise TypeError(f"a table is made of matches, records or groups, not of {type(result).__name__}")


def _blank(results: object) -> list[dict[str, Any]]:
    """A row with the columns that there would be."""
    kinds: list[tuple[type, tuple[str, ...], type[NamedTuple]]] = [
        (Batch, ("query", "rank"), Match),
        (Matches, (), Match),
        (Groups, ("keep", "spare"), Duplicate),
        (object, (), Record),
    ]
    names = next((*first, *row._fields) for kind, first, row in kinds if isinstance(results, kind))
    return [_flat(dict.fromkeys(names))]


def _flat(fields: dict[str, Any]) -> dict[str, Any]:
    attributes: Mapping[str, Any] = fields.pop("attributes", None) or {}
    row: dict[str, Any] = {}
    for name, value in fields.items():
        if name in _BOXES:
            sides = (f"{name}_{side}" for side in ("x", "y", "width", "height"))
            row |= zip(sides, value or (None,) * 4, strict=True)
        else:
            # Parquet's text is UTF-8, which a file's name need not be.
            is_odd = name in _KEYS and value is not None and not value.isprintable()
            row[name] = _native.printable(value) if is_odd else value
    return row | {f"attributes.{name}" if name in row else name: value for name, value in attributes.items()}
