"""What passes between the driver and the workers."""

from collections.abc import Callable, Sequence
from typing import NamedTuple, Protocol, TypeAlias

from .. import _native
from .._database import Database
from .._observer import Observer
from .._settings import AddSettings, add_options


class Outcome(NamedTuple):
    """What came of one file or object. With neither a result nor a problem, it is no picture."""

    name: bytes
    result: bytes | None = None
    problem: str | None = None


Work: TypeAlias = Callable[[Sequence[bytes]], list[Outcome]]


class Source(Protocol):
    """A place that has pictures."""

    work: Work
    """Runs on the workers, so it holds only what can be pickled."""

    def begin(self) -> list[bytes]:
        """Does all that needs no decoding, and names what does."""

    def store(self, outcomes: Sequence[Outcome]) -> None:
        """Counts and commits."""


class Recipe:
    """How to describe a picture for a database, in a form that can be pickled."""

    def __init__(self, db: Database, settings: AddSettings) -> None:
        self.settings = settings
        self._schema = db._codec.describer.to_bytes()
        self._version = _native.VERSION

    def options(self) -> _native.AddOptions:
        return add_options(self.settings)

    def describer(self) -> _native.Describer:
        if self._version != _native.VERSION:
            raise RuntimeError(f"the driver has quipdb {self._version}, but a worker has {_native.VERSION}")
        return _native.Describer.from_bytes(self._schema)


def fail(observer: Observer, key: str, problem: str) -> None:
    observer.tally.failed += 1
    observer.problem(f"{key if key.isprintable() else ascii(key)}: {problem}")
