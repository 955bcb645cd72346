"""Write a brain's whole history of labels as one CSV file, and restore it in another project.

The column `record` says what a row is: an `entry` of the log, or the `annotator`, `task`, `assignment`
or `item` that entries refer to. Columns that do not apply to a row are empty.
"""

import csv
import json
import logging
import math
import re
from collections.abc import Iterator, Mapping
from itertools import groupby, islice
from pathlib import Path
from typing import Any

import sqlalchemy as sa

from ngcellboost.errors import InputError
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
NEEDS_QUOTE = re.compile(r"[=+\-@\t\r\n']")
PAGE = 20_000
LONGEST_OUTLINE = 2**30


def export_history(project: Project, brain: str, path: Path | str) -> int:
    """Write every entry, undone ones too, in the log's order. Return how many there are."""
    project.brain(brain, unfinished=True)
    path, count = Path(path), 0
    if path.suffix.lower() != ".csv":
        raise InputError(f"A history is a CSV file: name it {path.stem or 'labels'}.csv.")
    with (
        LabelStore(project.labels_url) as store,
        replacing(path, durable=True) as temporary,
        temporary.open("w", encoding="utf-8", newline="") as file,
    ):
        writer = csv.DictWriter(file, COLUMNS)
        writer.writeheader()
        for record, row in _rows(store, brain):
            writer.writerow(
                {c.name: _text(row[c.name]) for c in OWN[record]} | {"record": record, "format": FORMAT}
            )
            count += record == "entry"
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
                rows = (_parsed(record, row, path) for row in group)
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


def _rows(store: LabelStore, brain: str) -> Iterator[tuple[str, Mapping[Any, Any]]]:
    """Yield what the store held at the start, in short reads that keep no annotator waiting."""
    entries, tasks, assigned = schema.entries, schema.tasks, schema.task_annotators
    with store.reading() as connection:
        last = connection.scalar(sa.select(sa.func.max(entries.c.id))) or 0
        uids = list(
            connection.scalars(
                sa.select(tasks.c.uid).where(tasks.c.brain == brain, tasks.c.size.is_not(None))
            )
        )
        joined = connection.execute(sa.select(assigned).where(assigned.c.task.in_(uids))).mappings().all()
        names = {row["annotator"] for row in joined}
        names.update(connection.scalars(sa.select(entries.c.annotator).filter_by(brain=brain).distinct()))

    def pages(table: sa.Table, key: str, *where: sa.ColumnElement[bool]) -> Iterator[Mapping[Any, Any]]:
        after: list[sa.ColumnElement[bool]] = []
        while True:
            with store.reading() as connection:
                query = sa.select(table).where(*where, *after).order_by(table.c[key]).limit(PAGE)
                page = connection.execute(query).mappings().all()
            if not page:
                return
            yield from page
            after = [table.c[key] > page[-1][key]]

    yield from (("annotator", row) for row in pages(schema.annotators, "name") if row["name"] in names)
    yield from (("task", row) for row in pages(tasks, "uid", tasks.c.uid.in_(uids)))
    yield from (("assignment", row) for row in sorted(joined, key=lambda row: tuple(row.values())))
    for uid in sorted(uids):
        yield from (
            ("item", row) for row in pages(schema.task_items, "item", schema.task_items.c.task == uid)
        )
    yield from (
        ("entry", row) for row in pages(entries, "id", entries.c.brain + "" == brain, entries.c.id <= last)
    )


def _text(value: object) -> object:
    if isinstance(value, bool | dict):
        return json.dumps(value)
    return f"'{value}" if isinstance(value, str) and NEEDS_QUOTE.match(value) else value


def _parsed(record: str, row: dict[str, str], path: Path) -> dict[str, Any]:
    require_known_format(int(row["format"]), path)
    if record in KINDS:
        KINDS[record](row["kind"])
    return {column.name: _value(row[column.name], column.type) for column in OWN[record]}


def _value(text: str, kind: sa.types.TypeEngine[Any]) -> object:
    if text == "":
        return None
    if isinstance(kind, sa.Boolean):
        return {"true": True, "false": False}[text.lower()]
    if isinstance(kind, sa.JSON):
        return dict(json.loads(text))
    if isinstance(kind, sa.Text):
        return text.removeprefix("'")
    if not math.isfinite(number := kind.python_type(text)):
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
