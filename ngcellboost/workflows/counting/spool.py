"""Keep a table for each section on disk, to go through a brain several times in little memory."""

import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import IO

import polars as pl

from ngcellboost.workflows.progress import progress

ROWS_AT_ONCE = 20_000


class Spool:
    """Append all the tables, and then read them any number of times, one reader after another."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file = file
        self._sizes: list[int] = []
        self.rows = 0

    def append(self, table: pl.DataFrame) -> None:
        self._sizes.append(self._file.write(table.write_ipc_stream(None).getbuffer()))
        self.rows += len(table)

    def read(self, title: str) -> Iterator[pl.DataFrame]:
        self._file.seek(0)
        with progress(title, len(self._sizes), "sections") as advance:
            for size in self._sizes:
                yield pl.read_ipc_stream(self._file.read(size))
                advance(1)


@contextmanager
def spooling() -> Iterator[Spool]:
    with tempfile.TemporaryFile() as file:
        yield Spool(file)


def batches(tables: Iterable[pl.DataFrame]) -> Iterator[pl.DataFrame]:
    """Join successive tables, as an operation on a small one is mostly overhead."""
    held, rows = [], 0
    for table in tables:
        held.append(table)
        if (rows := rows + len(table)) >= ROWS_AT_ONCE:
            yield pl.concat(held, rechunk=True)
            held, rows = [], 0
    if held:
        yield pl.concat(held, rechunk=True)
