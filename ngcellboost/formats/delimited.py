"""Read a table as people save it: any usual delimiter, a title above the header, blank rows, decimal commas."""

import csv
import io
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from itertools import islice

import polars as pl

from ngcellboost.errors import InputError
from ngcellboost.formats.choices import Decimal
from ngcellboost.formats.limits import check_point_count

DELIMITERS = ("\t", ";", ",", "|", " ")
LINES_SEARCHED = 100
NUMBER = re.compile(r"[-+\u2212]?[.,]?\d[\d.,'\u00a0\u202f]*([eE][-+]?\d+)?")
# A number with an exponent has no thousands, so the mark in 1,204E+03 is not in doubt.
WRITTEN = {
    mark: rf"^[-+]?(\d*([{point}]\d*)?([eE][-+]?\d+)?|[1-9]\d{{0,2}}([{group}'\u2019\s]\d{{3}})+([{point}]\d*)?)$"
    for mark, point, group in ((Decimal.POINT, ".", ","), (Decimal.COMMA, ",", "."))
}


@dataclass(frozen=True)
class Layout:
    delimiter: str
    header: list[str]
    """Empty names where there is no header."""
    start: int
    """The number of lines before the first row."""


def find_layout(text: str, is_header: Callable[[list[str]], bool]) -> Layout | None:
    """Find the header, or else the first row of numbers, whose header is whatever stands over each column."""
    lines = [line.rstrip("\n")[:100_000] for line in islice(io.StringIO(text[: 1 << 22]), LINES_SEARCHED)]
    split = {d: [_fields(line, d) for line in lines] for d in DELIMITERS}
    for delimiter, rows in split.items():
        for number, row in enumerate(rows):
            if is_header(row):
                return Layout(delimiter, row, number + 1)
    for number in range(len(lines)):
        for delimiter, rows in split.items():
            row = rows[number]
            filled = [index for index, field in enumerate(row) if field]
            if sum(bool(NUMBER.fullmatch(field)) for field in row) >= max(2, len(filled) / 2):
                above = (r for r in reversed(rows[:number]) if sum(map(bool, r)) >= max(2, len(filled) - 1))
                return Layout(delimiter, next(above, [""] * (filled[-1] + 1)), number)
    return None


def _fields(line: str, delimiter: str) -> list[str]:
    # NumPy writes its header as a comment.
    line = re.sub(r"^# *(?=\w)", "", line)
    return [field.strip() for field in next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))]


def read_columns(text: str, layout: Layout, wanted: Mapping[str, int], name: object) -> pl.DataFrame:
    """Return the text in some columns, given by their places, and the `line` of each row."""
    lines = io.StringIO(text)
    for _ in range(layout.start):
        next(lines)
    reader = csv.reader(lines, delimiter=layout.delimiter, skipinitialspace=True, strict=True)
    width, numbers = len(layout.header), list[int]()
    columns: dict[int, list[str]] = {place: [] for place in wanted.values()}
    try:
        for row in reader:
            if not (content := "".join(row).strip()) or row == layout.header:
                continue
            if content[0] == "#" and not any(NUMBER.fullmatch(field) for field in row):
                continue
            if len(row) != width:
                if "".join(row[width:]).strip():
                    raise InputError(
                        f"Line {layout.start + reader.line_num} of {name} has {len(row)} values for {width} columns: "
                        "mend it, or save the table with semicolons if its numbers hold commas."
                    )
                row += [""] * (width - len(row))
            numbers.append(reader.line_num)
            check_point_count(name, len(numbers))
            for place, column in columns.items():
                column.append(row[place])
    except csv.Error as error:
        line = layout.start + (numbers[-1] if numbers else 0) + 1
        raise InputError(f"{name} is damaged from line {line} on ({error}): check its quotes.") from None
    table = pl.DataFrame({key: pl.Series(columns[place], dtype=pl.String) for key, place in wanted.items()})
    return table.select(pl.all().str.strip_chars(), line=pl.Series(numbers, dtype=pl.Int64) + layout.start)


def read_numbers(text: pl.DataFrame, delimiter: str, decimal: Decimal | None, name: object) -> pl.DataFrame:
    """Return columns of text as numbers, with null where there is none. One decimal mark holds for them all."""
    text = text.select(pl.all().str.replace("\u2212", "-", literal=True))
    readings = {mark: _read_as(text, mark) for mark in ([decimal] if decimal else Decimal)}
    misses = {mark: sum(table.null_count().row(0)) for mark, table in readings.items()}
    best = min(misses, key=misses.__getitem__)
    if decimal or misses[Decimal.POINT] != misses[Decimal.COMMA]:
        return readings[best]
    for key in text.columns:
        for value in text[key].filter(readings[Decimal.POINT][key] != readings[Decimal.COMMA][key]).head(1):
            # Only semicolons hint at a country where 1.234 is a thousand and more.
            if "," in value or delimiter == ";":
                raise InputError(
                    f"In {name}, {key} is {value}, whose mark may stand for decimals or for thousands: "
                    "say which mark the decimals have with --decimal comma or --decimal point."
                )
    return readings[Decimal.POINT]


def _read_as(text: pl.DataFrame, mark: Decimal) -> pl.DataFrame:
    groups = r"[,'\u2019\s]" if mark == Decimal.POINT else r"[.'\u2019\s]"
    return text.select(
        pl.when(pl.col(key).str.contains(WRITTEN[mark])).then(
            pl.col(key).str.replace_all(groups, "").str.replace(",", ".").cast(pl.Float64, strict=False)
        )
        for key in text.columns
    )
