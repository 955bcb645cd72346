"""Write a brain's whole history of labels as one CSV file, and restore it in another project.

The column `record` says what a row is: an `entry` of the log, or the `annotator`, `task`, `assignment`
or `item` that entries refer to. Columns that do not apply to a row are empty.
"""

import csv
import json
import logging
import math
from collections.abc import Callable, Iterator, Sequence
from itertools import groupby, islice
from pathlib import Path
from typing import Any

import polars as pl
import sqlalchemy as sa

from ngcellboost.errors import InputError
from ngcellboost.formats.outputs import checked_output
from ngcellboost.labels import schema
from ngcellboost.labels.log import insert_new, register_annotator
from ngcellboost.labels.store import LabelStore
from ngcellboost.project.files import FORMAT, replacing, require_known_format
from ngcellboost.project.folder import Project

log = logging.getLogger(__name__)

TABLES = {
    "annotator": schema.annotators,
    "task": schema.tasks,
    "assignment": schema.task_annotators,
    "item": schema.task_items,
    "entry": schema.entries,
}
FIRST = ("x", "y", "section", "record", "kind", "annotator")
OWN = {record: [c for c in table.c if c.name not in ("id", "brain")] for record, table in TABLES.items()}
COLUMNS = list(dict.fromkeys([*FIRST, *(c.name for own in reversed(OWN.values()) for c in own), "format"]))
KINDS = {"entry": schema.Kind, "task": schema.TaskKind}
# A spreadsheet would run text that begins like a formula. Escaping the escape makes it reversible.
NEEDS_QUOTE = r"^([=+\-@\t\r\n'])"
PAGE = 20_000
LONGEST_OUTLINE = 2**30

Rows = Sequence[sa.Row[Any]]


def export_history(project: Project, brain: str, path: Path | str) -> int:
    """Write every entry, undone ones too, in the log's order. Return how many there are."""
    project.brain(brain, unfinished=True)
    path, count = checked_output(path, "A history", ".csv"), 0
    with (
        LabelStore(project.labels_url) as store,
        replacing(path, durable=True) as temporary,
        temporary.open("wb") as file,
    ):
        file.write(",".join(COLUMNS).encode() + b"\r\n")
        for record, rows in _pages(store, brain):
            file.write(_as_text(record, rows).encode())
            count += len(rows) * (record == "entry")
    log.info("Wrote %s entries to %s.", f"{count:,}", path)
    return count


def is_history(path: Path | str) -> bool:
    with Path(path).open("rb") as file:
        return file.read(200).removeprefix(b"\xef\xbb\xbf").startswith(",".join(FIRST).encode())


def import_history(project: Project, brain: str, path: Path | str) -> int:
    """Restore a history, whole or not at all. Return the number of entries that were not there yet."""
    project.brain(brain)
    path = Path(path)
    count = sa.select(sa.func.count()).where(schema.entries.c.brain == brain)
    with (
        path.open(encoding="utf-8-sig", newline="") as file,
        LabelStore(project.labels_url) as store,
        store.writing() as connection,
    ):
        before = connection.execute(count).scalar_one()
        csv.field_size_limit(LONGEST_OUTLINE)
        reader = csv.DictReader(file)
        try:
            for record, group in groupby(reader, lambda row: row["record"]):
                rows = _parsed(record, group, path)
                while some := list(islice(rows, PAGE)):
                    _restore(connection, TABLES[record], some, brain)
        except (
            ValueError,
            LookupError,
            TypeError,
            OverflowError,
            csv.Error,
            sa.exc.IntegrityError,
            sa.exc.DataError,
        ):
            raise InputError(
                f"{path} is damaged at or before line {reader.line_num}: import it as `labels export` wrote it."
            ) from None
        added = connection.execute(count).scalar_one() - before
    log.info("Restored %s entries of %s.", f"{added:,}", brain)
    return added


def _pages(store: LabelStore, brain: str) -> Iterator[tuple[str, Rows]]:
    """Yield what the store held at the start, in short reads that keep no annotator waiting."""
    entries, tasks, assigned = schema.entries, schema.tasks, schema.task_annotators
    with store.reading() as connection:
        last = connection.scalar(sa.select(sa.func.max(entries.c.id))) or 0
        uids = list(
            connection.scalars(
                sa.select(tasks.c.uid).where(tasks.c.brain == brain, tasks.c.size.is_not(None))
            )
        )
        joined = connection.execute(sa.select(assigned).where(assigned.c.task.in_(uids))).all()
        names = {row.annotator for row in joined}
        names.update(connection.scalars(sa.select(entries.c.annotator).filter_by(brain=brain).distinct()))

    def pages(record: str, key: str, *where: sa.ColumnElement[bool]) -> Iterator[tuple[str, Rows]]:
        table, after = TABLES[record], list[sa.ColumnElement[bool]]()
        while True:
            with store.reading() as connection:
                query = sa.select(table).where(*where, *after).order_by(table.c[key]).limit(PAGE)
                page = connection.execute(query).all()
            if not page:
                return
            yield record, page
            after = [table.c[key] > getattr(page[-1], key)]

    yield from pages("annotator", "name", schema.annotators.c.name.in_(names))
    yield from pages("task", "uid", tasks.c.uid.in_(uids))
    yield "assignment", sorted(joined)
    for uid in sorted(uids):
        yield from pages("item", "item", schema.task_items.c.task == uid)
    yield from pages("entry", "id", entries.c.brain + "" == brain, entries.c.id <= last)


def _as_text(record: str, rows: Rows) -> str:
    """Return the lines of whole rows of one table."""
    if not rows:
        return ""
    columns = [
        pl.Series(column.name, list(map(json.dumps, values)))
        if isinstance(column.type, sa.JSON)
        else pl.Series(column.name, values, pl.DataType.from_python(column.type.python_type))
        for column, values in zip(TABLES[record].c, zip(*rows, strict=True), strict=True)
    ]
    escaped = pl.col(pl.String).str.replace(NEEDS_QUOTE, "'$1")
    table = pl.DataFrame(columns).with_columns(escaped, record=pl.lit(record), format=FORMAT)
    shown = (name if name in table else pl.lit(None, pl.String).alias(name) for name in COLUMNS)
    return table.select(shown).write_csv(include_header=False, line_terminator="\r\n")


def _parsed(record: str, rows: Iterator[dict[str, str]], path: Path) -> Iterator[dict[str, Any]]:
    parsers = [(str(column.name), _parser(column.type)) for column in OWN[record]]
    for row in rows:
        require_known_format(int(row["format"]), path)
        if record in KINDS:
            KINDS[record](row["kind"])
        yield {name: None if row[name] == "" else parse(row[name]) for name, parse in parsers}


def _parser(kind: sa.types.TypeEngine[Any]) -> Callable[[str], object]:
    if isinstance(kind, sa.Boolean):
        return lambda text: {"true": True, "false": False}[str.lower(text)]
    if isinstance(kind, sa.JSON):
        return lambda text: dict(json.loads(text))
    if isinstance(kind, sa.Text):
        return lambda text: str.removeprefix(text, "'")
    return int if isinstance(kind, sa.Integer) else _finite


def _finite(text: str) -> float:
    if not math.isfinite(number := float(text)):
        raise ValueError(text)
    return number


def _restore(connection: sa.Connection, table: sa.Table, rows: list[dict[str, Any]], brain: str) -> None:
    if table is schema.annotators:
        for row in rows:
            register_annotator(connection, row["name"], machine=row["machine"])
        return
    if "brain" in table.c:
        elsewhere = table.c.uid.in_([row["uid"] for row in rows]) & (table.c.brain != brain)
        if other := connection.scalar(sa.select(table.c.brain).where(elsewhere).limit(1)):
            raise InputError(
                f"This project already holds that history, for the brain {other}: import it there."
            )
        rows = [row | {"brain": brain} for row in rows]
    connection.execute(insert_new(connection, table), rows)
