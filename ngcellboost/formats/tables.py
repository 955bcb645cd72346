"""Write tables that spreadsheets open safely."""

from collections.abc import Iterable
from pathlib import Path

import polars as pl


def write_csv(path: Path, parts: Iterable[pl.DataFrame]) -> int:
    """Write tables with the same columns as one, and return the number of rows."""
    rows = 0
    with path.open("wb") as file:
        for index, part in enumerate(parts):
            # A spreadsheet would run text that begins like a formula.
            inert = part.with_columns(pl.col(pl.String).str.replace(r"^([=+\-@\t\r])", "'$1"))
            inert.write_csv(file, include_header=index == 0)
            rows += len(part)
    return rows
