"""Fiji's Cell Counter XML, and cellfinder's XML and YAML, which grew out of it. All hold whole pixels."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any
from xml.parsers import expat
from xml.sax.saxutils import escape

import polars as pl
import yaml

from ngcellboost.errors import InputError
from ngcellboost.formats.choices import Counting, Format, Meaning
from ngcellboost.formats.limits import DEEPEST_NESTING, too_deep
from ngcellboost.formats.points import Frame, Points, point_table

ROOT = "CellCounter_Marker_File"
CELLFINDER_IMAGE = "placeholder.tif"
"""cellfinder gives this as the image's name, and Fiji the real one."""
CELLFINDER_TYPES = {"2": Meaning.CELL, "1": Meaning.NOT_CELL, "-1": Meaning.NOT_CELL}
TYPE_OF = {Meaning.CELL: 2, Meaning.NOT_CELL: 1, Meaning.CANT_TELL: 3}
AXES = {"MarkerX": "x", "MarkerY": "y", "MarkerZ": "z"}


def read_xml(text: str, name: object, written_by: Format | None) -> Points:
    columns, image = _markers(text, name)
    if "z" in columns and not any(columns["z"]):
        del columns["z"]
    table = point_table(columns, name)
    if written_by not in (Format.CELLFINDER, Format.CELL_COUNTER):
        if not image and table["class"].equals(table["code"]) and len(table):
            raise InputError(
                f"{name} may be Fiji's, whose Z counts from 1, or cellfinder's, whose Z counts from 0: "
                "give --format cell-counter or --format cellfinder."
            )
        written_by = Format.CELLFINDER if image == CELLFINDER_IMAGE else Format.CELL_COUNTER
    if written_by == Format.CELLFINDER:
        return Points(
            table.drop("class").rename({"code": "class"}), (Counting.PLANE,), meanings=CELLFINDER_TYPES
        )
    return Points(table, (Counting.SLICE,), image=image)


def _markers(text: str, name: object) -> tuple[dict[str, list[Any]], str]:
    """Stream the file, as a tree of a million markers would take gigabytes."""
    columns: dict[str, list[Any]] = {key: [] for key in ("x", "y", "z", "class", "code")}
    found: dict[str, str] = {}
    pieces: list[str] = []
    depth = 0

    def start(tag: str, _: object) -> None:
        nonlocal depth
        if depth == 0 and tag != ROOT:
            raise InputError(
                f"{name} is XML, but not Cell Counter's or cellfinder's: check that it is the right file."
            )
        if (depth := depth + 1) > DEEPEST_NESTING:
            raise too_deep(name)
        pieces.clear()

    def end(tag: str) -> None:
        nonlocal depth
        depth -= 1
        if tag == "Marker":
            for key, axis in AXES.items():
                columns[axis].append(found.pop(key, None))
        elif tag == "Marker_Type":
            count, code = len(columns["x"]) - len(columns["code"]), found.pop("Type", "").strip()
            columns["code"] += [code] * count
            columns["class"] += [found.pop("Name", "").strip() or code] * count
        else:
            found[tag] = "".join(pieces)

    def refuse_entities(*_: object) -> None:
        raise InputError(
            f"{name} declares XML entities, as no file of markers does: check that it is the right file."
        )

    parser = expat.ParserCreate()
    parser.buffer_text = True
    parser.StartElementHandler, parser.EndElementHandler = start, end
    parser.CharacterDataHandler, parser.EntityDeclHandler = pieces.append, refuse_entities
    try:
        parser.Parse(text.lstrip(), True)
    except expat.ExpatError as error:
        raise InputError(f"{name} is not valid XML ({error}): export it again.") from None
    if len(columns["code"]) != len(columns["x"]):
        raise InputError(f"{name} has markers outside any Marker_Type: export it again.")
    return columns, found.get("Image_Filename", "").strip()


def read_yaml(text: str, name: object) -> Points:
    columns: dict[str, list[Any]] = {key: [] for key in ("x", "y", "z", "type")}
    top: dict[str, str] = {}
    try:
        for cell in _candidate_cells(text, top, name):
            for key, column in columns.items():
                column.append(cell.get(key))
    except yaml.YAMLError as error:
        raise InputError(
            f"{name} is not valid YAML ({' '.join(str(error).split()):.200}): export it again."
        ) from None
    if ROOT not in top:
        raise InputError(f"{name} is YAML, but not cellfinder's: check that it is the right file.")
    if (stated := top.get("num_candidates")) not in (None, str(len(columns["x"]))):
        raise InputError(
            f"{name} says that it has {stated:.20} points and has {len(columns['x'])}, so it may be cut short: "
            "export it again, or correct num_candidates."
        )
    columns["class"] = columns.pop("type")
    return Points(point_table(columns, name), (Counting.PLANE,), meanings=CELLFINDER_TYPES)


def _candidate_cells(text: str, top: dict[str, str], name: object) -> Iterator[dict[str, str]]:
    """Yield each cell's plain values, and put the file's own in `top`.

    Following the parser's events is several times faster than loading, and never expands an alias.
    """
    parser = getattr(yaml, "CSafeLoader", yaml.SafeLoader)(text)
    depth, in_cells, values, key = 0, False, top, None
    while event := parser.get_event():
        kind = type(event)
        if kind is yaml.ScalarEvent or kind is yaml.AliasEvent:
            if depth == 1 or (depth == 3 and in_cells):
                if key is None:
                    key = getattr(event, "value", "")
                else:
                    values[key], key = getattr(event, "value", ""), None
            elif depth == 2 and in_cells:
                yield {}
        elif kind is yaml.MappingStartEvent or kind is yaml.SequenceStartEvent:
            if (depth := depth + 1) > DEEPEST_NESTING:
                raise too_deep(name)
            if depth == 2:
                in_cells = key == "candidate_cells"
            if depth == 3:
                values = {}
            key = None
        elif kind is yaml.MappingEndEvent or kind is yaml.SequenceEndEvent:
            if depth == 3 and in_cells:
                yield values
            if (depth := depth - 1) == 1:
                values = top


def _whole(table: pl.DataFrame) -> pl.DataFrame:
    pixel = (pl.col("x", "y") + 0.5).floor().cast(pl.Int64)
    return table.select(pixel, "z", "class")


def write_cell_counter(path: Path, table: pl.DataFrame, frame: Frame, counting: Counting) -> None:
    _write_xml(path, table, f"{frame.name}.tif", named=True)


def write_cellfinder(path: Path, table: pl.DataFrame, frame: Frame, counting: Counting) -> None:
    _write_xml(path, table, CELLFINDER_IMAGE, named=False)


def _write_xml(path: Path, table: pl.DataFrame, image: str, *, named: bool) -> None:
    with path.open("w", encoding="utf-8") as file:
        file.write(
            f'<?xml version="1.0" encoding="UTF-8"?>\n<{ROOT}>\n'
            f"  <Image_Properties>\n    <Image_Filename>{escape(image)}</Image_Filename>\n  </Image_Properties>\n"
            "  <Marker_Data>\n    <Current_Type>1</Current_Type>\n"
        )
        # Fiji takes the types by their order.
        for meaning, code in sorted(TYPE_OF.items(), key=lambda item: item[1])[: 3 if named else 2]:
            file.write(
                f"    <Marker_Type>\n      <Type>{code}</Type>\n" + f"      <Name>{meaning}</Name>\n" * named
            )
            file.writelines(
                f"      <Marker><MarkerX>{x}</MarkerX><MarkerY>{y}</MarkerY><MarkerZ>{z}</MarkerZ></Marker>\n"
                for x, y, z, _ in _whole(table).filter(pl.col("class") == meaning).iter_rows()
            )
            file.write("    </Marker_Type>\n")
        file.write(f"  </Marker_Data>\n</{ROOT}>\n")


def write_yaml(path: Path, table: pl.DataFrame, frame: Frame, counting: Counting) -> None:
    with path.open("w", encoding="utf-8") as file:
        file.write(
            f"{ROOT}: true\nnum_candidates: {len(table)}\ncandidate_cells:{'' if len(table) else ' []'}\n"
        )
        file.writelines(
            f"  - x: {x}\n    y: {y}\n    z: {z}\n    type: {TYPE_OF[meaning]}\n    metadata: {{}}\n"
            for x, y, z, meaning in _whole(table).iter_rows()
        )
