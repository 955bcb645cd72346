"""Turn a file's coordinates into the project's: x and y in full-resolution pixels, and a section's number."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import PureWindowsPath

import polars as pl

from ngcellboost.errors import InputError
from ngcellboost.formats.choices import Counting, Decimal, Format, Units
from ngcellboost.formats.planes import MICROMETRES
from ngcellboost.formats.points import Frame, Points
from ngcellboost.project.brain import Brain

IN_WORDS = {
    Counting.SECTION: "the sections' numbers",
    Counting.PLANE: "places in a stack from 0",
    Counting.SLICE: "places in a stack from 1",
}


@dataclass(frozen=True, kw_only=True)
class Reading:
    """What the user says about a file, where the file does not or is wrong. Each is an option of `labels import`."""

    format: Format | None = None
    columns: Sequence[str] | None = None
    decimal: Decimal | None = None
    units: Units | None = None
    scale: float = 1.0
    """The points were drawn on an image this many times smaller."""
    swap_xy: bool = False
    z: Counting | None = None
    stack_channels: int = 1
    """Fiji counts every channel of a hyperstack as a slice."""
    section: int | None = None
    section_offset: int = 0
    skip_outside: bool = False
    as_given: bool = False
    """Take the points although they look misplaced, or seem to be several brains' or people's."""

    def __post_init__(self) -> None:
        if not 0 < self.scale < math.inf:
            raise InputError(f"--scale cannot be {self.scale:g}: give a factor above zero.")


def frame_of(brain: Brain) -> Frame:
    return Frame(brain.name, brain.sections, brain.voxel_size_um)


def pixel_positions(points: Points, reading: Reading, pixel_size_um: float) -> pl.DataFrame:
    """Return x and y."""

    def pixels(axis: str) -> pl.Expr:
        step = pl.lit(1.0)
        if reading.units and reading.units != Units.PX:
            step = pl.lit(MICROMETRES[reading.units] / pixel_size_um)
        elif not reading.units and f"{axis}_um" in points.table.columns:
            step = (pl.col(f"{axis}_um") / pixel_size_um).round_sig_figs(12).fill_null(1.0)
        # The centre of a smaller image's pixel is the centre of the block of pixels that it stands for.
        shift = -0.5 if points.from_corner else (reading.scale - 1) / 2
        return pl.col(axis) * step * reading.scale + shift

    x, y = "yx" if reading.swap_xy else "xy"
    return points.table.select(x=pixels(x), y=pixels(y))


def section_numbers(points: Points, reading: Reading, brain: Brain, name: str) -> pl.Series:
    """Return each point's section, all of which the brain has."""
    if (only := _only_section(points, reading, brain, name)) is not None:
        if only not in brain.sections:
            raise InputError(f"{brain.name} has no section {only} ({_range(brain)}): check --section.")
        return pl.repeat(only, len(points.table), dtype=pl.Int64, eager=True).alias("section")

    z = _whole_z(points, reading, brain, name)
    used = z.unique().sort().to_list()
    countings = (Counting(reading.z),) if reading.z else points.countings
    countings = (Counting.SECTION,) if "z_um" in points.table.columns and not reading.z else countings
    readings = {counting: _sections_of(used, counting, reading, brain) for counting in Counting}
    fitting = {counting: readings[counting] for counting in countings if None not in readings[counting]}
    if len(set(fitting.values())) > 1:
        (first, a), (second, b) = list(fitting.items())[:2]
        at = next(index for index in range(len(used)) if a[index] != b[index])
        raise InputError(
            f"In {name}, z = {used[at]} may be section {a[at]} or section {b[at]}: give --z {first} if it has "
            f"{IN_WORDS[first]}, or --z {second} if it has {IN_WORDS[second]}."
        )
    if not fitting:
        raise InputError(_no_such_section(used, readings, countings[0], reading, brain, name))
    return z.replace_strict(used, list(next(iter(fitting.values()))), return_dtype=pl.Int64).alias("section")


def _only_section(points: Points, reading: Reading, brain: Brain, name: str) -> int | None:
    """Return the section, if the points were drawn on a single section's image."""
    z = points.table.get_column("z", default=None)
    if reading.section is not None:
        if z is not None and points.countings == (Counting.SECTION,) and z.floor().n_unique() > 1:
            raise InputError(f"{name} names several sections, and --section would merge them: drop it.")
        return reading.section
    if z is not None and (reading.z or points.countings != (Counting.SLICE,)):
        return None
    image = _stem(points.image or name)
    files = {(_stem(i.file), n) for c in brain.record.channels.values() for n, i in c.sections.items()}
    named = {number for stem, number in files if stem == image}
    if len(named) == 1:
        return named.pop()
    if z is None and len(brain.sections) == 1:
        return brain.sections[0]
    # Fiji gives Z = 1 on any single image, whichever section that is.
    of_stack = named or image == brain.name.lower() or len(brain.sections) == 1
    if z is None or (z.max() == 1 and not of_stack):
        cure = "" if z is None else ", or --z slice if they are on the first slice of the whole stack"
        raise InputError(f"{name} does not say which section its points are in: give --section N{cure}.")
    return None


def _stem(file: str) -> str:
    return PureWindowsPath(file).stem.lower().removeprefix("counter window - ").removesuffix(".ome")


def _whole_z(points: Points, reading: Reading, brain: Brain, name: str) -> pl.Series:
    table, spacing = points.table, brain.record.section_spacing_um
    z = table["z"]
    if "z_um" in table.columns:
        if spacing and not (reading.z or reading.units == Units.PX):
            z = z * (table["z_um"] / spacing).fill_null(1.0)
        elif not (points.from_corner or reading.z):
            raise InputError(
                f"{name} gives z as a length, and {brain.name} has no spacing: give section numbers."
            )
        # Neuroglancer keeps float32, in which a plane's near face can fall just short of it.
        z = (z + 1e-3).floor() if points.from_corner else z
    if len(between := z.filter((z - z.round()).abs() > 0.01)):
        raise InputError(
            f"{name} has a point in section {between[0]:g}, which is not a whole number: round it, "
            "or name the columns in their order with an option like --columns section,y,x."
        )
    return z.round().clip(-(2**40), 2**40).cast(pl.Int64)


def _sections_of(
    used: list[int], counting: Counting, reading: Reading, brain: Brain
) -> tuple[int | None, ...]:
    section_at = {z: number for number, z in frame_of(brain).z(counting).items()}
    first = int(counting == Counting.SLICE)
    return tuple(
        section_at.get((z - first) // reading.stack_channels + first + reading.section_offset) for z in used
    )


def _range(brain: Brain) -> str:
    return f"it has {len(brain.sections)} sections from {brain.sections[0]} to {brain.sections[-1]}"


def _no_such_section(
    used: list[int],
    readings: dict[Counting, tuple[int | None, ...]],
    counting: Counting,
    reading: Reading,
    brain: Brain,
    name: str,
) -> str:
    missing = [z for z, section in zip(used, readings[counting], strict=True) if section is None]
    cures = [f"--z {other} if it has {IN_WORDS[other]}" for other in Counting if None not in readings[other]]
    present = frame_of(brain).z(counting).values()
    shifts = (-1, 1, min(present) - used[0])
    shift = next((shift for shift in shifts if {z + shift for z in used} <= set(present)), None)
    if len(used) == 1:
        cures.append("--section N to say which it is")
    elif shift is not None:
        cures.append(f"--section-offset {shift} if its numbers are shifted")
    if counting == Counting.SLICE and reading.stack_channels == 1:
        cures.append("--stack-channels N if the stack had N channels")
    cure = f"give {', or '.join(cures)}" if cures else "check the brain, and the columns' order (--columns)"
    more = f" and {len(missing) - 1} more" * (len(missing) > 1)
    return (
        f"{name} has points in {counting} {missing[0]}{more}, which {brain.name} does not have "
        f"({_range(brain)}): {cure}."
    )
