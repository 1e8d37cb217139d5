"""Folders that every node sees. The library does each step, so the result is that of `add`."""

import os
from collections.abc import Sequence
from functools import partial

from .._database import Database
from .._observer import Observer
from ._source import Outcome, Recipe, Work, fail


def _read(recipe: Recipe, paths: Sequence[bytes]) -> list[Outcome]:
    describer, options = recipe.describer(), recipe.options()
    return [
        Outcome(path, describer.read(os.fsdecode(path), options))
        if os.path.exists(path)
        else Outcome(
            path, problem="a worker does not see this file; mount its folder on every node, at one path"
        )
        for path in paths
    ]


class Files:
    def __init__(self, db: Database, paths: Sequence[str], recipe: Recipe, observer: Observer) -> None:
        self._writer, self._paths, self._options, self._observer = (
            db._committing("ingest"),
            paths,
            recipe.options(),
            observer,
        )
        self.work: Work = partial(_read, recipe)

    def begin(self) -> list[bytes]:
        return list(map(os.fsencode, self._writer.begin_add(self._paths, self._options, self._observer)))

    def store(self, outcomes: Sequence[Outcome]) -> None:
        for path, _, problem in outcomes:
            # One that the driver does not see either was deleted meanwhile.
            if problem and os.path.exists(path):
                fail(self._observer, os.fsdecode(path), problem)
        readings = [outcome.result for outcome in outcomes if outcome.result]
        # The library's progress would be that of these few.
        self._writer.add_readings(readings, self._options, lambda _, *news: self._observer(None, *news))
