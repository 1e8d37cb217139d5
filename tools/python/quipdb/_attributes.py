"""Attributes and filters on their way into the library."""

import math
from collections.abc import Iterable, Mapping
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from typing import Any, TypeAlias

import numpy as np

Attribute: TypeAlias = int | float | str | bool | datetime | list[str]
Attributes: TypeAlias = Mapping[str, object]
Params: TypeAlias = Mapping[str, object] | Iterable[object]

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


def unwrapped(given: Any) -> Any:
    """What an Arrow scalar holds, and anything else as it is."""
    return given.as_py() if hasattr(given, "as_py") else given


def plain(name: object, given: object) -> object:
    """A value as the extension takes it. Whatever stands for a missing one in a table becomes `None`."""
    value = unwrapped(given)
    if isinstance(value, np.datetime64):
        value = value.astype("datetime64[us]")
    if isinstance(value, np.generic):
        value = value.item()
    if value is None or type(value).__name__ in ("NAType", "NaTType"):
        return None
    if isinstance(value, float | Decimal):
        return None if math.isnan(value) else float(value)
    if isinstance(value, int) and not -(2**63) <= value < 2**63:
        raise ValueError(f"{name}: {value} is too large for an integer of 64 bits; give it as a str")
    if isinstance(value, int | str):
        return value
    if isinstance(value, date):
        moment = value if isinstance(value, datetime) else datetime.combine(value, time())
        moment = moment if moment.tzinfo else moment.replace(tzinfo=UTC)
        return ((moment - _EPOCH) // timedelta(microseconds=1),)
    if isinstance(value, list | tuple | set | frozenset | np.ndarray):
        tags = list(value)
        if all(isinstance(tag, str) for tag in tags):
            return sorted(tags) if isinstance(value, set | frozenset) else tags
    kind, remedy = type(value).__name__, "; for numbers, write a ? for each" if name == "params" else ""
    raise TypeError(
        f"{name}: an attribute is an int, float, str, bool, datetime or list of str, not this {kind}{remedy}"
    )


def settings(attributes: Attributes | None) -> list[tuple[str, object]]:
    return [(name, plain(name, value)) for name, value in (unwrapped(attributes) or {}).items()]


def bound(params: Params | None) -> list[tuple[str | None, object]]:
    """Each value of a condition, with its name if it has one."""
    if params is None:
        return []
    if isinstance(params, Mapping):
        return [*settings(params)]
    if isinstance(params, str | bytes) or not isinstance(params, Iterable):
        raise TypeError("params is a list with a value for each ?, or a dict with one for each :name")
    return [(None, plain("params", value)) for value in params]


def columns(table: Any) -> dict[str, Iterable[object]] | None:
    """The columns of a dict, a pandas frame or an Arrow table, and `None` for anything else."""
    if hasattr(table, "column_names"):
        return {name: table[name] for name in table.column_names}
    return dict(table.items()) if hasattr(table, "items") else None


def rows(table: Any) -> Iterable[Attributes | None]:
    """Each row's attributes, from those or from columns."""
    if (named := columns(table)) is None:
        given: Iterable[Attributes | None] = table
        return given
    return (dict(zip(named, row, strict=True)) for row in zip(*named.values(), strict=True))


def plain_columns(table: Any) -> list[tuple[str, list[object]]]:
    """Columns as the extension takes them, from those or from rows."""
    if (named := columns(table)) is None:
        given = [unwrapped(row) or {} for row in table]
        named = {
            name: [row.get(name) for row in given] for name in {name: 0 for row in given for name in row}
        }
    return [(name, [plain(name, value) for value in values]) for name, values in named.items()]
