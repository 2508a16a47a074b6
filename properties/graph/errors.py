"""The one error that the suite shows to its user."""


class UsageError(Exception):
    """The call, a file or the set-up is wrong: commands print the message and exit with 2."""
