"""Write a table in parts, so that it need not fit in memory."""

import tempfile
from collections.abc import Iterable
from pathlib import Path

import polars as pl


def write_csv(path: Path, parts: Iterable[pl.DataFrame]) -> int:
    """Write tables with the same columns as one that spreadsheets open safely, and return the number of rows."""
    rows = 0
    with path.open("wb") as file:
        for index, part in enumerate(parts):
            # A spreadsheet would run text that begins like a formula.
            inert = part.with_columns(pl.col(pl.String).str.replace(r"^([=+\-@\t\r])", "'$1"))
            inert.write_csv(file, include_header=index == 0)
            rows += len(part)
    return rows


def write_parquet(path: Path, parts: Iterable[pl.DataFrame]) -> int:
    """Write one or more tables with the same columns as one, and return the number of rows."""
    with tempfile.TemporaryDirectory(dir=path.parent) as folder, path.open("wb") as file:
        rows, scans = 0, []
        for index, part in enumerate(parts):
            part.write_parquet(piece := Path(folder, str(index)), compression="lz4")
            scans.append(pl.scan_parquet(piece, glob=False))
            rows += len(part)
        pl.concat(scans, how="vertical_relaxed", parallel=False).sink_parquet(file)
    return rows
