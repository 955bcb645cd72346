"""Settle what each point of a file is: a cell, not a cell, or something to leave out."""

from collections.abc import Mapping

import polars as pl

from ngcellboost.errors import InputError
from ngcellboost.formats.choices import Meaning
from ngcellboost.formats.point_columns import plain
from ngcellboost.formats.points import Points

WORDS = {
    **dict.fromkeys(("cell", "cells", "positive", "yes", "true"), Meaning.CELL),
    **dict.fromkeys(
        ("not cell", "not a cell", "non cell", "non cells", "no cell", "negative", "no", "false"),
        Meaning.NOT_CELL,
    ),
    **dict.fromkeys(("cant tell", "can t tell"), Meaning.CANT_TELL),
}
NO_CLASS = "unclassified"
MOST_CLASSES_SHOWN = 8


def meanings_of(
    points: Points, name: str, given: Mapping[str, Meaning], rest: Meaning | None, lists_cells: bool
) -> pl.Series:
    """Return each point's meaning.

    `given` has the user's word on single classes, and `rest` on all others. `lists_cells` says that the file
    is a list of cells, which settles a class of unknown meaning if it is the only one.
    """
    table = points.table
    classes = table["class"] if "class" in table.columns else pl.repeat("", len(table), eager=True)
    classes = classes.fill_null("").replace("", NO_CLASS).alias("class")
    codes = table["code"] if "code" in table.columns else classes.alias("code")
    groups = pl.DataFrame([classes, codes])
    counts = groups.group_by("class", "code", maintain_order=True).len()
    keys = counts.select("class", "code").rows()

    asked = {key.strip().casefold(): Meaning(meaning) for key, meaning in given.items()}
    if absent := asked.keys() - {word.casefold() for key in keys for word in key}:
        raise InputError(f"{name} has no class {min(absent)}: its classes are {_listed(counts)}.")
    chosen = {key: asked.get(key[0].casefold()) or asked.get(key[1].casefold()) for key in keys}
    own = {key: points.meanings.get(key[0]) or WORDS.get(plain(key[0])) for key in keys if not chosen[key]}
    if rest and len(said := set(own.values())) > 1 and said - {None, rest}:
        raise InputError(
            f"{name} tells its points apart itself ({_listed(counts)}), and --as would make them all the same: "
            "drop --as, or say what each class is with --class NAME=cell, not-cell or skip."
        )
    if points.detected and not (given or rest or lists_cells):
        raise InputError(
            f"{name} holds a detector's output: give --machine, or --as cell or --complete "
            "if a person has checked every point."
        )
    if len(keys) == 1 and lists_cells and not any(own.values()):
        rest = rest or Meaning.CELL
    meanings = [chosen[key] or rest or own[key] for key in keys]
    if None in meanings and [key[0] for key in keys] == [NO_CLASS]:
        raise InputError(
            f"{name} does not say what its points are: give --as cell, --as not-cell or --complete."
        )
    if None in meanings:
        unknown = counts.filter(pl.Series([meaning is None for meaning in meanings]))
        raise InputError(
            f"Only you know what these classes of {name} mean: {_listed(unknown)}; say so for each "
            "with --class NAME=cell, not-cell or skip, or for all with --as."
        )
    counts = counts.with_columns(kind=pl.Series([str(meaning) for meaning in meanings]))
    return groups.join(counts, on=["class", "code"], maintain_order="left")["kind"]


def _listed(counts: pl.DataFrame) -> str:
    shown = ", ".join(
        f"{name!r:.42} ({count:,})" for name, _, count in counts.head(MOST_CLASSES_SHOWN).rows()
    )
    return shown + f" and {len(counts) - MOST_CLASSES_SHOWN:,} more" * (len(counts) > MOST_CLASSES_SHOWN)
