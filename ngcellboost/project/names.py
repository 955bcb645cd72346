"""Names that are safe as a folder on any system, in a URL and in a shader."""

import re
from collections.abc import Iterable

from ngcellboost.errors import InputError

SIGNAL = "signal"
COUNTERSTAIN = "counterstain"
WINDOWS_DEVICE = re.compile(r"(con|prn|aux|nul|com\d|lpt\d)(\..*)?", re.IGNORECASE)


def checked_name(name: str, of: str, beside: Iterable[str] = ()) -> str:
    """Return `name` if it can name a brain or a channel; `of` says which. `beside` are the others' names."""
    if not re.fullmatch(r"[A-Za-z0-9]([A-Za-z0-9_.-]{0,62}[A-Za-z0-9_-])?", name):
        raise InputError(
            f"{name!r} cannot name a {of}: use up to 64 letters, digits, '-', '_' and '.', "
            "beginning with a letter or a digit."
        )
    if WINDOWS_DEVICE.fullmatch(name):
        raise InputError(f"{name!r} cannot name a {of}, as Windows allows no such folder: use another name.")
    if twin := next((other for other in beside if other != name and other.lower() == name.lower()), None):
        raise InputError(
            f"The {of} {name} would share a folder with {twin} on macOS and Windows: "
            f"write {twin}, or use another name."
        )
    return name
