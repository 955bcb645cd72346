"""Read a registered atlas: a volume of region ids in the brain's own space, and BrainGlobe's table of names."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl
import tifffile
from numpy.typing import NDArray

from ngcellboost.errors import InputError
from ngcellboost.formats.choices import Decimal
from ngcellboost.formats.delimited import find_layout, read_columns, read_numbers
from ngcellboost.formats.limits import parse_json, read_json, read_text
from ngcellboost.formats.point_columns import plain

Ids = NDArray[np.uint32]

SUFFIXES = (".tif", ".tiff")
BRAINREG_ATLAS, BRAINREG_HEMISPHERES = "registered_atlas.tiff", "registered_hemispheres.tiff"
NAME_FILES = ("structures.json", "terminology.csv")
ATLAS_ORIENTATION = "asr"
AXES = ("ap", "si", "lr")
LARGEST_VOLUME = 4_000_000_000
EXACT_IN_FLOAT32 = 2**24
PREFIX = r"[A-Za-z]\w*:"
"""An ontology's name before an id, as in MBA:997."""


@dataclass(frozen=True)
class Region:
    id: int
    acronym: str
    name: str
    parent: int | None = None


def read_ids(path: Path) -> Ids:
    """Return a TIFF volume of ids, with the axes z, y, x."""
    if not path.is_file():
        raise InputError(f"There is no file {path}: check the path.")
    try:
        with tifffile.TiffFile(path) as tiff:
            series = tiff.series
            if sum(part.size for part in series) > LARGEST_VOLUME:
                raise InputError(
                    f"{path} is too large for a region volume: give one at the atlas's resolution."
                )
            # Three or four planes are often saved as if they were the colours of one.
            if series[0].axes.endswith("S") and series[0].dtype == np.uint8:
                raise InputError(f"{path} is a colour picture: give the volume of region ids.")
            # A stack that was written plane by plane has a series for each.
            volume = (
                series[0].asarray() if len(series) == 1 else np.stack([part.asarray() for part in series])
            )
    except InputError:
        raise
    except Exception as error:  # The decoders raise errors of many kinds.
        raise InputError(f"{path} is not a readable TIFF volume ({error}): save it again.") from None
    volume = volume.reshape([edge for edge in volume.shape[:-2] if edge > 1] + [*volume.shape[-2:]])
    if volume.ndim > 3:
        raise InputError(f"{path} has {volume.ndim} dimensions: give one channel of z, y and x.")
    if volume.dtype.kind == "f" and volume.dtype.itemsize <= 4 and float(volume.max()) > EXACT_IN_FLOAT32:
        raise InputError(
            f"{path} holds its ids as 32-bit floats, which have rounded them: save it as uint32."
        )
    if not (volume.min() >= 0 and int(volume.max()) < 2**32) or (
        volume.dtype.kind == "f" and (volume % 1).any()
    ):
        raise InputError(
            f"{path} holds values that are not ids: give whole numbers from 0, not interpolated."
        )
    return volume.astype(np.uint32, copy=False).reshape(-1, *volume.shape[-2:])


def brainreg_orientation(folder: Path) -> str | None:
    """Return the orientation that brainreg was told the images have, if the folder is its output."""
    path = folder / "brainreg.json"
    try:
        return str(read_json(path)["orientation"]) if path.exists() else None
    except (ValueError, LookupError, TypeError):
        raise InputError(
            f"{path} does not give the images' orientation: give it with --orientation."
        ) from None


def reoriented(volume: Ids, orientation: str) -> Ids:
    """Turn a volume from the atlas's axes, in which brainreg saves it, to those of the images."""
    code = orientation.lower()
    order = [axis for letter in code for axis, ends in enumerate(AXES) if letter in ends]
    if len(code) != 3 or sorted(order) != [0, 1, 2]:
        raise InputError(
            f"{orientation!r} is no orientation: give one of a/p, s/i and l/r each, such as psl."
        )
    return np.flip(
        volume.transpose(order), tuple(axis for axis in range(3) if code[axis] not in ATLAS_ORIENTATION)
    )


def read_names(path: Path) -> dict[int, Region]:
    """Return the regions of a `structures.json` or a `terminology.csv`, by id."""
    text = read_text(path)
    is_json = path.suffix.lower() == ".json" or text.lstrip()[:1] in ("[", "{")
    try:
        listed = list(_from_json(text, path) if is_json else _from_table(text, path))
    except (ValueError, LookupError, TypeError, AttributeError) as error:
        cause = f"an entry has no {error}" if isinstance(error, KeyError) else error
        raise InputError(
            f"{path} does not list regions ({cause}): give the atlas's {' or '.join(NAME_FILES)}, in UTF-8."
        ) from None
    regions: dict[int, Region] = {}
    for region in listed:
        if regions.setdefault(region.id, region) != region:
            raise InputError(f"{path} has two regions with the id {region.id}: remove one.")
    for region in listed:
        _check_ancestors(region, regions, path)
    if not regions:
        raise InputError(f"{path} lists no regions: check that it is the right file.")
    return regions


def _check_ancestors(region: Region, regions: dict[int, Region], path: Path) -> None:
    passed = {region.id}
    while region.parent is not None:
        if region.parent not in regions:
            raise InputError(f"{region.acronym} lies in region {region.parent}, which {path} lacks: add it.")
        if region.parent in passed:
            raise InputError(f"In {path}, {region.acronym} lies within itself: mend its parent.")
        passed.add(region.parent)
        region = regions[region.parent]


def _from_json(text: str, path: Path) -> Iterable[Region]:
    for entry in parse_json(text, path):
        number = _id(entry["id"])
        above = [parent for parent in map(_id, entry["structure_id_path"]) if parent != number]
        yield _region(number, entry["acronym"], entry["name"], above[-1] if above else None)


def _from_table(text: str, path: Path) -> Iterable[Region]:
    layout = find_layout(text, lambda row: "identifier" in map(plain, row))
    header = {
        plain(name).replace(" ", "_"): place for place, name in enumerate(layout.header if layout else ())
    }
    needed = ("identifier", "parent_identifier", "name", "abbreviation")
    if layout is None or not header.keys() >= set(needed):
        raise ValueError(f"its header must name {', '.join(needed)}")
    wanted = {name: header[name] for name in (*needed, "annotation_value") if name in header}
    rows = _with_ids(read_columns(text, layout, wanted, path), path).to_dicts()
    ids = {row["identifier"]: row.get("annotation_value") or row["identifier"] for row in rows}
    for row in rows:
        parent = ids.get(row["parent_identifier"], row["parent_identifier"])
        yield _region(ids[row["identifier"]], row["abbreviation"], row["name"], parent)


def _with_ids(table: pl.DataFrame, path: Path) -> pl.DataFrame:
    """Turn the columns of ids into numbers. That they are whole tells whether 1,089 has decimals or thousands."""
    written = table.drop("line", "name", "abbreviation").select(pl.all().str.replace(f"^{PREFIX}", ""))
    whole = pl.when((pl.all() % 1 == 0) & pl.all().is_between(0, 2**32 - 1)).then(
        pl.all().cast(pl.Int64, strict=False)
    )
    readings = [read_numbers(written, ",", mark, path).select(whole) for mark in Decimal]
    best, other = sorted(readings, key=lambda ids: sum(ids.null_count().row(0)))
    in_doubt = best.null_count().equals(other.null_count())
    for key in written.columns:
        for line, text, number, rival in zip(table["line"], written[key], best[key], other[key], strict=True):
            if number is None and (text or key == "identifier"):
                problem = "which is not an id"
            elif in_doubt and rival not in (None, number):
                problem = f"which may be {number} or {rival}"
            elif text and len(re.sub(r"[eE].*|\D", "", text)) < len(str(number)):
                problem = "which a spreadsheet has rounded"
            else:
                continue
            raise InputError(
                f"In line {line} of {path}, {key} is {text!r:.40}, {problem}: write it in plain digits."
            )
    return table.with_columns(best)


def _region(number: int, acronym: object, name: object, parent: int | None) -> Region:
    short, long = (" ".join(str(text or "").split()) for text in (acronym, name))
    return Region(number, short or long or str(number), long or short, parent)


def _id(value: object) -> int:
    """Take 997, "997.0" and "MBA:997" alike."""
    found = re.fullmatch(rf"(?:{PREFIX})?([0-9]{{1,10}})(?:\.0+)?", str(value).strip())
    if not found or int(found[1]) >= 2**32:
        raise ValueError(f"{value!r} is not an id")
    return int(found[1])
