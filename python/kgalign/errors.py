"""The error that every bad input raises."""

from collections.abc import Collection


class InputError(ValueError):
    """Something is wrong with a file, a table or a setting.

    The message says what was wrong, where, and what to do. It may quote the user's text, so show it
    as plain text.
    """


def check_choice(what: str, given: str, choices: Collection[str]) -> None:
    """Raise unless `given` is one of `choices`."""
    if given not in choices:
        raise InputError(f"Unknown {what} {given!r}. Choose from {', '.join(choices)}.")
