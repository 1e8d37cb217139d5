"""What a database stores for each picture, and descriptors as arrays."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from . import _native

Descriptor: TypeAlias = ArrayLike | Mapping[str, ArrayLike]


@dataclass(frozen=True)
class Feature:
    """One vector of `dims` numbers for each node of the levels that it covers.

    `levels` is the first and the last; by default it covers all. With a `range` the numbers are
    floats, stored as 256 steps over it. Without one they are bytes. A built-in feature needs only its name.
    """

    name: str
    dims: int | None = None
    levels: tuple[int, int] | None = None
    range: tuple[float, float] | None = None

    def __str__(self) -> str:
        parts = [] if self.dims is None else [f"dims={self.dims}"]
        if self.levels is not None:
            parts.append("levels={}-{}".format(*self.levels))
        if self.range is not None:
            parts.append("range={}..{}".format(*map(float, self.range)))
        return f"{self.name}:{','.join(parts)}"


Features: TypeAlias = str | Feature | Iterable[str | Feature]


@dataclass(frozen=True)
class Schema:
    """The depth of the quadtree and the features of its nodes. `Database.alter` changes them."""

    levels: int
    features: Mapping[str, Feature]
    nodes: Mapping[str, tuple[str, ...]]
    """For each feature, the node of each row of its descriptor."""
    default: str
    """The feature that searches compare by default: `colour`, or else the first."""
    lines: int | None
    """The fixed number of lines in each node, if there is one."""


def numbers(given: ArrayLike) -> NDArray[Any]:
    """An array of a type that the extension reads, copied only if it is not one."""
    array = np.asarray(given)
    if array.dtype.kind not in "biuf":
        raise TypeError(f"a descriptor is an array of real numbers, not of {array.dtype}")
    if array.dtype.char in "Bfd" and array.dtype.isnative and array.flags.aligned:
        return array
    return array.astype(np.float32 if array.dtype.itemsize <= 2 else np.float64)


class Codec:
    """Turns arrays into a schema's bytes, and back."""

    def __init__(self, describer: _native.Describer) -> None:
        levels, rows, lines, default = describer.schema()
        self.describer = describer
        self.schema = Schema(
            levels,
            {name: Feature(name, dims, covered, span) for name, dims, covered, span, _ in rows},
            {name: tuple(nodes) for name, *_, nodes in rows},
            default,
            lines,
        )
        self.shapes = {name: (len(nodes), dims) for name, dims, *_, nodes in rows}

    def name(self, feature: str | None) -> str:
        """The feature's name, or the default one's."""
        if feature is None:
            return self.schema.default
        if feature not in self.shapes:
            if feature == "color":
                return self.name("colour")
            raise ValueError(
                f"the database has no feature {feature!r}; it has {', '.join(self.shapes)}, "
                "and `alter` adds others"
            )
        return feature

    def vector(self, feature: str, array: NDArray[Any]) -> bytes:
        if self.schema.features[feature].range is None and array.dtype.char == "B":
            return array.tobytes()
        return self.describer.quantise(feature, array)

    def encode(self, descriptor: Descriptor, feature: str | None = None) -> dict[str, bytes]:
        """Each feature's bytes. A lone array is of `feature`."""
        if not isinstance(descriptor, np.ndarray) and isinstance(descriptor, Mapping):
            return dict(self.encode(array, name).popitem() for name, array in descriptor.items())
        name, array = self.name(feature), numbers(descriptor)
        nodes, dims = shape = self.shapes[name]
        if array.shape not in (shape, (nodes * dims,), (1, nodes, dims), (1, nodes * dims)):
            raise ValueError(f"the array has the shape {array.shape}, but the feature {name} takes {shape}")
        return {name: self.vector(name, array)}

    def decode(self, feature: str, stored: bytes) -> NDArray[Any]:
        return self.dequantise(feature, np.frombuffer(stored, np.uint8).reshape(self.shapes[feature]).copy())

    def dequantise(self, feature: str, stored: NDArray[np.uint8]) -> NDArray[Any]:
        """The bytes themselves, or floats that give the same bytes again."""
        if self.schema.features[feature].range is None:
            return stored
        exact = np.array(self.describer.numbers(feature))
        with np.errstate(over="ignore"):
            single = exact.astype(np.float32)
        survives = np.abs(single - exact).max() < (exact[1] - exact[0]) / 4
        return (single if survives else exact)[stored]
