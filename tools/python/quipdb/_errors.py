"""The exceptions for which Python has none of its own."""


class Error(Exception):
    """The base of quipdb's own exceptions."""


class PictureError(Error, ValueError):
    """A picture is damaged, too large, or not a picture."""


class UnsupportedFormatError(PictureError):
    """A picture is in a format that quipdb does not read."""


class NotADatabaseError(Error):
    """The path holds something else, which is left untouched."""


class LockedError(Error):
    """The time-out ran out while other writers had the turn. Try again, or give `open` a longer one."""


class ConflictError(Error):
    """Another commit has changed what a transaction read, so it was rolled back. Run it again."""


class NewerFormatError(Error):
    """A later release wrote the database."""


class DamagedError(Error):
    """Stored bytes are missing or fail their checks. `salvage` copies out what is sound."""


class MustReopenError(Error):
    """An earlier write failed, so what the disk holds is unknown until the database is reopened."""
