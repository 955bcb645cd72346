"""Points in tables: ours and the CellBoost lab's, napari's, QuPath's, the Seung lab's, and Parquet."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import polars as pl

from ngcellboost.errors import InputError
from ngcellboost.formats.cell_counter import CELLFINDER_TYPES
from ngcellboost.formats.choices import Counting, Decimal, Meaning
from ngcellboost.formats.delimited import find_layout, read_columns, read_numbers
from ngcellboost.formats.limits import check_point_count
from ngcellboost.formats.point_columns import Columns, find_columns, is_header
from ngcellboost.formats.points import FARTHEST, Frame, Points
from ngcellboost.formats.tables import write_csv

QUPATH_COLUMNS = {"x", "y", "c", "z", "t", "class", "name", "color", ""}
PREDICTIONS = {"2": Meaning.CELL, "0": Meaning.CELL, "-2": Meaning.NOT_CELL}
"""The CellBoost lab's sure detections, unsure detections and rejected candidates."""
STATUSES = {"confirmed": Meaning.CELL, "unsure": Meaning.CELL, "disputed": Meaning.NOT_CELL}
BINARY = {"1": Meaning.CELL, "0": Meaning.NOT_CELL, "-1": Meaning.NOT_CELL}


def read_table(
    text: str, name: object, given: Sequence[str] | None, decimal: Decimal | None, qupath: bool
) -> Points:
    layout = find_layout(text, is_header)
    if layout is None:
        raise InputError(
            f"{name} holds no points in a format that ngcellboost reads: a table needs the columns x, y and section."
        )
    columns = find_columns(layout.header, given, name)
    table = read_columns(text, layout, columns.places, name)
    points = _points(table, columns, name, layout.delimiter, decimal)
    names = set(columns.names)
    if qupath or (layout.delimiter == "\t" and columns.names[-1] == "" and names <= QUPATH_COLUMNS):
        return replace(points, countings=(Counting.PLANE,), from_corner=True)
    # A spreadsheet drops the tab that ends QuPath's header, and keeps the columns that only QuPath has.
    resaved = "section" not in names and ({"c", "z", "t"} <= names or {"name", "color"} <= names)
    return replace(points, from_corner=True) if resaved else points


def read_parquet(path: Path, given: Sequence[str] | None, decimal: Decimal | None) -> Points:
    try:
        scan = pl.scan_parquet(path, glob=False, hive_partitioning=False)
        columns = find_columns(scan.collect_schema().names(), given, path)
        check_point_count(path, scan.select(pl.len()).collect().item())
        wanted = {key: pl.nth(place).cast(pl.String) for key, place in columns.places.items()}
        table = scan.select(**wanted).with_row_index("line", 1).collect()
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError) as error:
        cause = str(error).partition("\n")[0]
        raise InputError(f"{path} cannot be read as Parquet ({cause:.200}): export it again.") from None
    return _points(table, columns, path, ",", decimal)


def _points(
    table: pl.DataFrame, columns: Columns, name: object, delimiter: str, decimal: Decimal | None
) -> Points:
    seung = "point" in table.columns
    if seung:
        triple = pl.col("point").str.extract_groups(r"^\((?<x>[^,]*), *(?<y>[^,]*), *(?<z>[^,]*)\)$")
        table = table.filter(pl.col("shape").str.to_lowercase().is_in(["point", ""]))
        table = table.with_columns(triple.struct.unnest()).drop("point", "shape")
    axes = [axis for axis in "xyz" if axis in table.columns]
    numbers = read_numbers(table.select(axes), delimiter, decimal, name)
    for axis in axes:
        if len(wrong := table.filter((numbers[axis].abs() >= FARTHEST).fill_null(True))):
            column = columns.names[columns.places.get(axis, columns.places.get("point", 0))]
            found = f"{wrong[axis][0]!r:.40}" if wrong[axis][0] else "empty"
            raise InputError(
                f"In line {wrong['line'][0]} of {name}, {column} is {found}: write a number, or remove the line."
            )
    table = table.with_columns(numbers).with_columns(**columns.steps_um).drop("line")
    points = Points(
        table.with_columns(pl.col("z").floor()) if seung else table,
        columns.countings,
        from_corner=seung or any(column.startswith("centroid x") for column in columns.names),
        detected=bool({"predictions", "settled by"} & set(columns.names)),
    )
    if "counting" in table.columns and (stated := set(table["counting"]) & set(Counting)):
        points = replace(points, countings=tuple(map(Counting, sorted(stated))))
    return _with_meanings(points, columns) if "class" in table.columns else points


def _with_meanings(points: Points, columns: Columns) -> Points:
    """Numbers mean something only under the headings that the tools give them."""
    table = points.table.with_columns(pl.col("class").str.replace(r"^(-?\d+)[.,]0+$", "$1"))
    points, classes = replace(points, table=table), set(table["class"].unique())
    heading = columns.names[columns.places["class"]]
    if heading == "predictions":
        return replace(points, meanings=PREDICTIONS)
    if heading == "status":
        return replace(points, meanings=STATUSES)
    if heading in ("is cell", "label") and classes <= BINARY.keys():
        return replace(points, meanings=BINARY)
    if (
        columns.names[0] == ""
        and columns.names[-4:] == ["x", "y", "z", "type"]
        and classes <= CELLFINDER_TYPES.keys()
    ):
        return replace(points, meanings=CELLFINDER_TYPES, countings=(Counting.PLANE,))
    return points


def write_napari(path: Path, table: pl.DataFrame, frame: Frame, counting: Counting) -> None:
    # A point drawn in napari copies another's properties, so none of them may name its section.
    axes = {"axis-0": "z", "axis-1": "y", "axis-2": "x"}
    rest = pl.exclude("x", "y", "z", "section")
    write_csv(
        path,
        [table.select(**axes).hstack(table.select(rest, z_counts=pl.lit(counting.value))).with_row_index()],
    )


def write_qupath(path: Path, table: pl.DataFrame, frame: Frame, counting: Counting) -> None:
    with path.open("wb") as file:
        file.write(b"x\ty\tc\tz\tt\tclass\t\n")
        table.select(
            pl.col("x", "y") + 0.5, pl.lit(-1).alias("c"), "z", pl.lit(0).alias("t"), "class"
        ).write_csv(file, separator="\t", include_header=False)
