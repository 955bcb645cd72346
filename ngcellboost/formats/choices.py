"""What a user can say about a file of points. The command line imports this, so it loads nothing."""

from enum import StrEnum


class Format(StrEnum):
    CSV = "csv"
    PARQUET = "parquet"
    NAPARI = "napari"
    QUPATH = "qupath"
    GEOJSON = "geojson"
    CELL_COUNTER = "cell-counter"
    CELLFINDER = "cellfinder"
    CELLFINDER_YAML = "cellfinder-yaml"
    NEUROGLANCER = "neuroglancer"
    NEUROGLANCER_URL = "neuroglancer-url"


class Counting(StrEnum):
    """What a file's third coordinate is."""

    SECTION = "section"
    """The section's number."""
    PLANE = "plane"
    """Its place in a stack of the brain's sections, from 0. A stack has no gaps."""
    SLICE = "slice"
    """The same, from 1."""


class Units(StrEnum):
    PX = "px"
    UM = "um"
    MM = "mm"
    NM = "nm"


class Decimal(StrEnum):
    POINT = "point"
    COMMA = "comma"


class Meaning(StrEnum):
    """What the points of one class are."""

    CELL = "cell"
    NOT_CELL = "not-cell"
    CANT_TELL = "cant-tell"
    SKIP = "skip"
