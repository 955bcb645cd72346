"""What the columns of a table of points mean, by their names."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field

from ngcellboost.errors import InputError
from ngcellboost.formats.choices import Counting

UNITS_UM = {"um": 1.0, "micron": 1.0, "microns": 1.0, "mm": 1e3, "nm": 1e-3}
AXIS = re.compile(
    r"(?:(?:centroid|center|centre|position|pos|location) ?)?(?P<axis>[xyz])(?: ?(?:pos|position|coord|coordinate))?"
    r"(?: (?P<unit>um|microns?|mm|nm|px|pixels?))?"
)
Z_COLUMNS = {
    **dict.fromkeys(
        ("section", "sections", "section number", "section no", "section id", "sec"), (Counting.SECTION,)
    ),
    **dict.fromkeys(("z", "plane"), (Counting.SECTION, Counting.PLANE)),
    "slice": (Counting.SECTION, Counting.SLICE),
}
CLASS_COLUMNS = (
    "class",
    "is cell",
    "classification",
    "verdict",
    "kind",
    "type",
    "label",
    "status",
    "counter",
)
OTHERS = {"brain": ("brain", "animal"), "annotator": ("annotator",), "counting": ("z counts",)}
SEUNG_POINT = "coordinate 1"


@dataclass(frozen=True)
class Columns:
    names: list[str]
    """The header, in lower case and with single spaces between words."""
    places: dict[str, int]
    """Where x, y, z, class and the rest are."""
    countings: tuple[Counting, ...] = (Counting.SECTION,)
    steps_um: dict[str, float] = field(default_factory=dict)
    """`x_um`, `y_um` and `z_um`, for the axes whose names give a unit."""


def plain(name: str) -> str:
    """Return "centroid x um" for "Centroid_X (µm)". A µ that was not saved in UTF-8 is still one."""
    name = re.sub("[µ\u03bc\ufffd](?=m)", "u", name.lower())
    return " ".join(re.findall(r"[^\W_]+", name))


def _axis(name: str) -> str:
    found = AXIS.fullmatch(name)
    return found["axis"] if found else name


def is_header(row: Sequence[str]) -> bool:
    names = {_axis(plain(name)) for name in row}
    pairs = ({"x", "y"}, {"row", "col"}, {"row", "column"}, {"axis 0", "axis 1"}, {SEUNG_POINT, "type"})
    return any(pair <= names for pair in pairs)


def find_columns(header: Sequence[str], given: Sequence[str] | None, name: object) -> Columns:
    """`given` has the user's names for the first columns, which replace the header."""
    if given and len(given) > len(header):
        raise InputError(f"{name} has {len(header)} columns, and --columns names {len(given)}: drop some.")
    if given and not is_header(given):
        raise InputError(
            "--columns must name x and y: write it like y,x,section, with - for a column to pass over."
        )
    if not (given or any(header)) and len(header) in (2, 3):
        given = ("x", "y", "section")[: len(header)]
    if not is_header(given or header):
        found = (
            f"its columns are {', '.join(header):.200}"
            if any(header)
            else f"{len(header)} columns, no header"
        )
        raise InputError(
            f"{name} does not say which columns are x and y ({found}): name them in a header, "
            "or in their order with an option like --columns -,x,y,section."
        )
    names = [plain(column) for column in given or header]
    axes = [_axis(column) for column in names]
    if {"record", "uid"} <= set(names):
        raise InputError(f"{name} is a history that was saved again: import it as `labels export` wrote it.")

    def place(*choices: str) -> int | None:
        chosen = next((choice for choice in choices if choice in axes), None)
        places = [index for index, axis in enumerate(axes) if axis == chosen]
        if len(places) > 1 and len({names[index] for index in places}) == len(places):
            # The same position in several units: pixels need no conversion.
            places = [index for index in places if names[index].split()[-1] not in UNITS_UM] or places[:1]
        if len(places) > 1:
            raise InputError(f"{name} has {len(places)} columns for {chosen}: remove or rename all but one.")
        return places[0] if places else None

    places = {key: place(*choices) for key, choices in OTHERS.items()} | {"class": place(*CLASS_COLUMNS)}
    countings = Z_COLUMNS["z"]
    if {"axis 0", "axis 1"} <= set(names):
        if "shape type" in names or "axis 3" in names:
            raise InputError(
                f"{name} holds napari shapes, or points with over three axes: save a layer of points, "
                "or name the columns with an option like --columns -,-,z,y,x."
            )
        order = "zyx" if "axis 2" in names else "yx"
        places |= {"z": place("section")} | {axis: place(f"axis {n}") for n, axis in enumerate(order)}
        countings = countings if "z" in order else Z_COLUMNS["section"]
    elif SEUNG_POINT in names:
        places |= {"point": place(SEUNG_POINT), "shape": place("type"), "class": place("tags")}
        countings = Z_COLUMNS["section"]
    else:
        x, y = (("x",), ("y",)) if {"x", "y"} <= set(axes) else (("col", "column"), ("row",))
        places |= {"x": place(*x), "y": place(*y), "z": place(*Z_COLUMNS)}
        countings = countings if places["z"] is None else Z_COLUMNS[axes[places["z"]]]
    if "predictions" in names:
        # Beside its predictions, the CellBoost lab's `label` only says whether a person had marked the place.
        places["class"] = place("predictions")
    found_places = {key: index for key, index in places.items() if index is not None}
    units = {axis: names[found_places[axis]].split()[-1] for axis in "xyz" if axis in found_places}
    steps = {f"{axis}_um": UNITS_UM[unit] for axis, unit in units.items() if unit in UNITS_UM}
    return Columns(names, found_places, countings, steps)
