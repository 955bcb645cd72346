"""Names that are safe as a folder on any system, in a URL and in a shader."""

import re

from ngcellboost.errors import InputError

SIGNAL = "signal"
COUNTERSTAIN = "counterstain"


def checked_name(name: str, of: str) -> str:
    """Return `name` if it can name a brain or a channel; `of` says which."""
    if not re.fullmatch(r"[A-Za-z0-9]([A-Za-z0-9_.-]{0,62}[A-Za-z0-9_-])?", name):
        raise InputError(
            f"{name!r} cannot name a {of}: use up to 64 letters, digits, '-', '_' and '.', "
            "beginning with a letter or a digit."
        )
    return name
