"""Named arrays in one file of the project."""

from pathlib import Path
from typing import Any
from zipfile import BadZipFile

from ngcellboost.errors import StoredDataError
from ngcellboost.project.files import FORMAT, replacing, require_known_format


def save_arrays(path: Path, arrays: dict[str, Any]) -> None:
    import numpy as np

    with replacing(path, durable=True) as temporary:
        np.savez(temporary, format=FORMAT, **arrays)


def load_arrays(path: Path) -> dict[str, Any]:
    import numpy as np

    try:
        with path.open("rb") as file, np.load(file) as stored:
            arrays = dict(stored)
        require_known_format(int(arrays.pop("format")), path)
    except (ValueError, EOFError, KeyError, BadZipFile):
        raise StoredDataError(f"{path} is damaged: restore it from a backup.") from None
    return arrays
