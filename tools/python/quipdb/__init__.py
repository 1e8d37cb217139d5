"""An embedded, exact image index: find whole pictures, sub-images, regions and copies.

with quipdb.open("pictures.db") as db:
    db.add("Pictures", progress=True)
    for match in db.search("query.jpg", k=5):
        print(match.key, match.distance)
"""

from ._clean import CleanedFile, CleanReport
from ._database import Database
from ._errors import (
    ConflictError,
    DamagedError,
    Error,
    LockedError,
    MustReopenError,
    NewerFormatError,
    NotADatabaseError,
    PictureError,
    UnsupportedFormatError,
)
from ._folders import open, salvage, verify
from ._native import VERSION as __version__
from ._pictures import thumbnail
from ._results import Altered, Batch, Duplicate, Fault, Group, Groups, Match, Matches, Record, Salvage, Tally
from ._schema import Feature, Schema
from ._settings import AddSettings, Filter, SearchSettings
from ._snapshot import Snapshot
from ._table import table

__all__ = [
    "AddSettings",
    "Altered",
    "Batch",
    "CleanReport",
    "CleanedFile",
    "ConflictError",
    "DamagedError",
    "Database",
    "Duplicate",
    "Error",
    "Fault",
    "Feature",
    "Filter",
    "Group",
    "Groups",
    "LockedError",
    "Match",
    "Matches",
    "MustReopenError",
    "NewerFormatError",
    "NotADatabaseError",
    "PictureError",
    "Record",
    "Salvage",
    "Schema",
    "SearchSettings",
    "Snapshot",
    "Tally",
    "UnsupportedFormatError",
    "__version__",
    "open",
    "salvage",
    "table",
    "thumbnail",
    "verify",
]
