"""Files that are made from others, and named by a key of all that they were made from."""

import hashlib
import io
import shutil
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from ngcellboost.errors import StoredDataError
from ngcellboost.project.files import FORMAT, replacing

if TYPE_CHECKING:
    import polars as pl


def key_of(*inputs: object) -> str:
    return hashlib.sha256(repr((FORMAT, inputs)).encode()).hexdigest()[:16]


def table_path(folder: Path, kind: str, section: int, key: str) -> Path:
    return folder / kind / f"{section}-{key}.parquet"


def write_table(path: Path, table: "pl.DataFrame") -> None:
    # Written straight to a file, it would fail on a full disk without saying why.
    table.write_parquet(
        buffer := io.BytesIO(), compression="lz4", statistics=False, metadata={"format": str(FORMAT)}
    )
    with replacing(path, durable=True) as temporary:
        temporary.write_bytes(buffer.getbuffer())


def read_table(path: Path, columns: Sequence[str] | None = None) -> "pl.DataFrame":
    import polars as pl

    try:
        return pl.read_parquet(path, columns=None if columns is None else list(columns), glob=False)
    except pl.exceptions.ComputeError:
        raise StoredDataError(
            f"{path} is damaged: restore it from a backup, or, if it is a brain's, delete it and detect again."
        ) from None


def remove_others(folder: Path, kinds: Iterable[str], kept: set[Path]) -> None:
    for path in {path for kind in kinds for path in folder.glob(f"{kind}/*")} - kept:
        shutil.rmtree(path) if path.is_dir() else path.unlink()
