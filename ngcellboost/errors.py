"""Errors that a user can act on. Each message names the cause and the cure."""


class NgcellboostError(Exception):
    """Base of every error that is reported without a traceback."""


class InputError(NgcellboostError):
    """An argument, a setting or a user's file is wrong."""


class StoredDataError(NgcellboostError):
    """Something in the project folder is damaged, unfinished or from a newer version."""


class BusyError(NgcellboostError):
    """Another process is at the same work."""
