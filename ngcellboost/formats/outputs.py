"""Check the name of a file that is to be written, before the work that fills it."""

from pathlib import Path

from ngcellboost.errors import InputError


def refuse_folder(path: Path) -> None:
    if path.is_dir():
        raise InputError(f"{path} is a folder: give the name of a file in it.")


def checked_output(path: Path | str, content: str, *suffixes: str) -> Path:
    """Return `path` if it ends in one of `suffixes`. `content` completes "... cannot be written to"."""
    refuse_folder(path := Path(path))
    if path.suffix.lower() not in suffixes:
        raise InputError(f"{content} cannot be written to {path}: end the name in {' or '.join(suffixes)}.")
    return path
