"""Errors that a user can act on. Each message is one line that names the cause and the fix."""


class OrchardError(Exception):
    """Shown to the user as one line, without a traceback."""

    exit_code = 1


class InputError(OrchardError):
    """A file or message can't be read."""


class ServerError(OrchardError):
    """A broker or database can't be reached, or refuses us."""


class UsageError(OrchardError):
    """The call or the settings are wrong."""

    exit_code = 2
