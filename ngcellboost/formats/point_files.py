"""Read a file of points in whichever format it is, and write one in the format asked for."""

import logging
import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

import polars as pl

from ngcellboost.errors import InputError
from ngcellboost.formats import cell_counter, geojson_points, neuroglancer_points, point_tables
from ngcellboost.formats.choices import Counting, Decimal, Format, Meaning
from ngcellboost.formats.limits import checked_file, parse_json, read_text
from ngcellboost.formats.outputs import refuse_folder
from ngcellboost.formats.points import Frame, Points
from ngcellboost.formats.tables import write_csv, write_parquet

log = logging.getLogger(__name__)

LINK = re.compile(r"\s*https?://\S*(#!.*)?\s*")
SUFFIXES = {
    ".csv": Format.CSV,
    ".parquet": Format.PARQUET,
    ".tsv": Format.QUPATH,
    ".geojson": Format.GEOJSON,
    ".xml": Format.CELLFINDER,
    ".yml": Format.CELLFINDER_YAML,
    ".yaml": Format.CELLFINDER_YAML,
    ".json": Format.NEUROGLANCER,
}


def is_link(source: Path | str) -> bool:
    return isinstance(source, str) and source.startswith(("http://", "https://"))


def source_name(source: Path | str) -> str:
    """A link is too long to show, and may hold a token."""
    return "the link" if is_link(source) else str(source)


def read_points(
    source: Path | str,
    *,
    format: Format | None = None,
    columns: Sequence[str] | None = None,
    decimal: Decimal | None = None,
) -> Points:
    """Read a file, or a Neuroglancer link, which is never fetched.

    The content tells the format; `format` only settles what it leaves open. `columns` names a table's
    columns in their order, and `decimal` its decimal mark.
    """
    if is_link(source):
        return neuroglancer_points.read_link(str(source), source_name(source))
    path = checked_file(Path(source))
    with path.open("rb") as file:
        if file.read(4) == b"PAR1":
            return point_tables.read_parquet(path, columns, decimal)
    text, suffix = read_text(path), path.suffix.lower()
    if re.match(r"\s*<[?!A-Za-z]", text) and suffix != ".csv":
        return cell_counter.read_xml(text, path, format)
    if LINK.fullmatch(text):
        return neuroglancer_points.read_link(text, path)
    if suffix in (".yml", ".yaml") or f"{cell_counter.ROOT}:" in text[:1000]:
        return cell_counter.read_yaml(text, path)
    if suffix in (".json", ".geojson") or re.match(r'\s*(\{\s*"|\[\s*[\[{])', text):
        content = parse_json(text, path)
        if isinstance(content, dict) and "layers" in content:
            return neuroglancer_points.read_state(content, path)
        return geojson_points.read_geojson(content, path)
    return point_tables.read_table(text, path, columns, decimal, qupath=format == Format.QUPATH)


@dataclass(frozen=True)
class Writer:
    write: Callable[[Path, pl.DataFrame, Frame, Counting], None]
    counting: Counting
    """What the format's own tool means by z."""
    has_cant_tell: bool = True


WRITERS = {
    Format.NAPARI: Writer(point_tables.write_napari, Counting.SECTION),
    Format.QUPATH: Writer(point_tables.write_qupath, Counting.PLANE),
    Format.GEOJSON: Writer(geojson_points.write_geojson, Counting.PLANE),
    Format.CELL_COUNTER: Writer(cell_counter.write_cell_counter, Counting.SLICE),
    Format.CELLFINDER: Writer(cell_counter.write_cellfinder, Counting.PLANE, has_cant_tell=False),
    Format.CELLFINDER_YAML: Writer(cell_counter.write_yaml, Counting.PLANE, has_cant_tell=False),
    Format.NEUROGLANCER: Writer(neuroglancer_points.write_state, Counting.SECTION),
    Format.NEUROGLANCER_URL: Writer(neuroglancer_points.write_link, Counting.SECTION),
}


def format_of(path: Path, asked: Format | None) -> Format:
    refuse_folder(path)
    if not (found := asked or SUFFIXES.get(path.suffix.lower())):
        raise InputError(
            f"{path} does not end in {', '.join(SUFFIXES)}: end it in one of them, or give --format."
        )
    return Format(found)


def write_points(
    path: Path, parts: Iterable[pl.DataFrame], format: Format, frame: Frame, counting: Counting | None = None
) -> int:
    """Write tables of x, y, section and more as one file, and return the number of points written.

    A point is what its `class` or `is_cell` says, and a cell without either. Only tables keep the other columns.
    """
    if format == Format.CSV:
        return write_csv(path, parts)
    if format == Format.PARQUET:
        return write_parquet(path, parts)
    table = pl.concat(parts, how="vertical_relaxed")
    writer = WRITERS[format]
    if "class" not in table.columns:
        is_cell = pl.col("is_cell") if "is_cell" in table.columns else pl.lit(True)
        meaning = pl.when(is_cell).then(pl.lit(Meaning.CELL.value)).otherwise(pl.lit(Meaning.NOT_CELL.value))
        table = table.with_columns(meaning.alias("class"))
    if not writer.has_cant_tell and (unknown := table["class"] == Meaning.CANT_TELL.value).any():
        log.warning("cellfinder has no type for can't tell, so %d such points are left out.", unknown.sum())
        table = table.filter(~unknown)
    counting = Counting(counting or writer.counting)
    z = frame.z(counting)
    if z != frame.z(Counting.SECTION):
        log.info(
            "In this file z is the %s in a stack: section %d has z = %d. `--z section` keeps the sections' numbers.",
            counting,
            frame.sections[0],
            z[frame.sections[0]],
        )
    table = table.with_columns(
        pl.col("x", "y").cast(pl.Float64), z=pl.col("section").replace_strict(z, return_dtype=pl.Int64)
    )
    writer.write(path, table, frame, counting)
    return len(table)
