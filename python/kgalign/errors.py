"""The error that every bad input raises."""


class InputError(ValueError):
    """Something is wrong with a file, a table or a setting.

    The message says what was wrong, where, and what to do. It may quote the user's text, so show it
    as plain text.
    """
