"""Read a file of points."""

from pathlib import Path

import polars as pl

from ngcellboost.errors import InputError

CLASS_NAMES = {"cell": True, "not-cell": False}


def read_points(path: Path) -> pl.DataFrame:
    """Return x, y, section and, if the file has classes, `is_cell`."""
    if not path.is_file():
        raise InputError(f"There is no file {path}: check the path.")
    try:
        text = pl.read_csv(path.read_bytes(), infer_schema=False).rename(lambda name: name.strip().lower())
    except pl.exceptions.PolarsError as error:
        raise InputError(
            f"{path} is not a CSV file ({str(error).splitlines()[0]}): save it as one."
        ) from None
    if missing := [name for name in ("x", "y", "section") if name not in text.columns]:
        raise InputError(f"{path} has no column {missing[0]}: its header must name x, y and section.")
    text = text.with_row_index("line", 2).filter(~pl.all_horizontal(pl.exclude("line").is_null()))
    values = {
        name: text[name].str.strip_chars().cast(pl.Float64, strict=False) for name in ("x", "y", "section")
    }
    right = {name: column.is_finite() for name, column in values.items()}
    right["section"] &= values["section"] == values["section"].round().clip(0, 2**31)
    if "class" in text.columns:
        values["is_cell"] = (
            text["class"].str.strip_chars().str.to_lowercase().replace_strict(CLASS_NAMES, default=None)
        )
        right["class"] = values["is_cell"].is_not_null()
    for name, good in right.items():
        if len(wrong := text.filter(~good.fill_null(False))):
            wanted = (
                "cell or not-cell"
                if name == "class"
                else "a whole number"
                if name == "section"
                else "a number"
            )
            raise InputError(
                f"In line {wrong['line'][0]} of {path}, {name} is {wrong[name][0] or ''!r}: write {wanted}."
            )
    return pl.DataFrame(values).cast({"section": pl.Int64})
