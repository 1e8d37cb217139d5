"""Following a long call: its progress, problems and commits."""

import logging
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, Self, TypeAlias

from ._results import Tally

if TYPE_CHECKING:
    from tqdm import tqdm

Progress: TypeAlias = bool | Callable[[str, int, int | None], object]

logger = logging.getLogger("quipdb")


class Observer:
    """The extension calls this on the caller's thread, 20 times a second and once at the end."""

    def __init__(
        self,
        progress: Progress = False,
        on_commit: Callable[[Tally], object] | None = None,
        should_stop: Callable[[], bool] | None = None,
    ) -> None:
        self.tally = Tally()
        self._progress = progress
        self._on_commit = on_commit
        self._should_stop = should_stop
        self._bar: tqdm[Any] | None = None
        self._stage = ""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._bar is not None:
            self._bar.close()

    def __call__(
        self,
        progress: tuple[str, int, int | None] | None,
        problems: Sequence[str],
        commits: Sequence[Mapping[str, Any]],
    ) -> bool:
        for problem in problems:
            self.problem(problem)
        for counts in commits:
            for name, count in counts.items():
                setattr(self.tally, name, getattr(self.tally, name) + count)
            if self._on_commit:
                self._on_commit(Tally(**counts))
        if progress:
            self.advance(*progress)
        return bool(self._should_stop and self._should_stop())

    def problem(self, line: str) -> None:
        self.tally.problems.append(line)
        if self._bar is not None:
            self._bar.clear()
        logger.warning("%s", line)

    def advance(self, stage: str, done: int, total: int | None) -> None:
        if callable(self._progress):
            self._progress(stage, done, total)
        elif self._progress:
            if self._bar is None or stage != self._stage:
                from tqdm.auto import tqdm  # Slow to import, and most runs show no bar.

                self.__exit__()
                self._bar, self._stage = tqdm(desc=stage, total=total, leave=False), stage
            self._bar.total = total
            self._bar.update(done - self._bar.n)
