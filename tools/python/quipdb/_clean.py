"""Plans for `Database.clean`, and its reports."""

import json
import os
import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias

from ._observer import logger
from ._results import Group

Plan: TypeAlias = str | os.PathLike[str] | Group | Mapping[str, Any] | Iterable[Group | Mapping[str, Any]]


class CleanedFile(NamedTuple):
    """One file of a plan."""

    key: str
    outcome: str
    """`moved`, `would-move`, `restored`, `stayed`, or `gone` if neither it nor its record was there."""
    bytes: int
    """Its length, or 0 if it did not move."""
    to: str | None
    """Its new path, if it goes under a folder."""
    why: str | None
    """Why it stayed."""


class CleanReport(NamedTuple):
    """What `clean` or `undo_clean` did."""

    files: list[CleanedFile]
    not_copies: int
    """The pairs that were newly remembered as not copies, or that an undo forgot."""

    @property
    def stayed(self) -> list[CleanedFile]:
        """The files that were left where they were."""
        return [file for file in self.files if file.outcome == "stayed"]


def report_of(files: list[tuple[Any, ...]], not_copies: int) -> CleanReport:
    report = CleanReport([CleanedFile._make(file) for file in files], not_copies)
    for file in report.stayed:
        logger.warning("%r stays: %s", file.key, file.why)
    return report


def plan_json(plan: Plan) -> bytes:
    """A group on each line, so that an error's line is the group's number."""
    if isinstance(plan, str | os.PathLike):
        return Path(plan).read_bytes()
    groups = [plan] if isinstance(plan, Group | Mapping) else plan
    return "\n".join(json.dumps(_plain(_fields(group))) for group in groups).encode()


def _fields(group: object) -> Mapping[str, Any]:
    if isinstance(group, Mapping):
        return group
    if isinstance(group, Group):
        copies = [{"key": copy.key, "digest": copy.digest} for copy in group.copies]
        return {"keep": group.keep.key, "digest": group.digest, "copies": copies}
    raise TypeError(f"a plan is a path or groups, and a group is not {type(group).__name__}")


def _plain(value: object) -> object:
    """The same in JSON's types, with a path that is not UTF-8 in the quotes that a plan has for it."""
    if isinstance(value, Mapping):
        return {name: _plain(field) for name, field in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    if isinstance(value, os.PathLike):
        value = os.fsdecode(value)
    if isinstance(value, str) and re.search("[\udc80-\udcff]", value):
        return "$'" + "".join(f"\\x{byte:02x}" for byte in os.fsencode(value)) + "'"
    return value
