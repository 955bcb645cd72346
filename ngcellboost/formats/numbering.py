"""Work out which file is which section from the files' names, and pair the channels."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import count

from ngcellboost.errors import InputError
from ngcellboost.formats.limits import LARGEST_SECTION_NUMBER

SECTION_WORD = re.compile(r"(?<![a-z])(s|sec|sect|section|slice|z)[ _-]?$")
CHANNEL_WORD = re.compile(r"(?<![a-z])(c|ch|channel)[ _-]?$")
Columns = dict[str, list[int]]
"""For each place where every name has a number, those numbers. The key is the text before that place."""


def numbers_in(names: Sequence[str], known: Mapping[str, int]) -> list[int] | None:
    """Return the number that varies between the names, or None if they have none.

    `known` has the numbers that files were given before, which never change.

    >>> numbers_in(["DK55_s009_ch3.tif", "DK55_s012_ch3.TIFF"], {})
    [9, 12]
    """
    every = list(dict.fromkeys([*names, *known]))
    columns = _columns(every)
    if len(every) > 1:
        columns = {before: column for before, column in columns.items() if len(set(column)) > 1}
    else:
        columns = {b: c for b, c in columns.items() if c[0] <= LARGEST_SECTION_NUMBER}
    if not columns:
        return None

    def likelihood(before: str) -> tuple[int, ...]:
        column = columns[before]
        says = bool(SECTION_WORD.search(before)) - bool(CHANNEL_WORD.search(before))
        # Of a serial number and a time of day, which both tell the files apart, the first has fewer gaps.
        return len(set(column)), says, min(column) - max(column)

    number = dict(zip(every, columns[max(reversed(columns), key=likelihood)], strict=True))
    shifts = {section - number[name] for name, section in known.items()} or {0}
    if len(shifts) > 1:
        return None
    (shift,) = shifts
    return [number[name] + shift for name in names]


def in_order(names: Sequence[str], known: Mapping[str, int]) -> list[int]:
    fresh = count(max(known.values(), default=-1) + 1)
    return [known[name] if name in known else next(fresh) for name in names]


def _columns(names: Sequence[str]) -> Columns:
    stems = [name.rpartition(".")[0].lower() for name in names]
    found = [
        {re.sub(r"\d+", "#", stem[: run.start()]): int(run[0]) for run in re.finditer(r"\d+", stem)}
        for stem in stems
    ]
    shared = {
        before: [runs[before] for runs in found] for before in found[0] if all(before in r for r in found)
    }
    if any(len(set(column)) > 1 for column in shared.values()):
        return shared
    if len({len(runs) for runs in found}) == 1:
        return dict(
            zip(found[0], map(list, zip(*(runs.values() for runs in found), strict=True)), strict=True)
        )
    usual, often = Counter(tuple(runs) for runs in found).most_common(1)[0]
    if often > 1 and len({tuple(runs.values()) for runs in found if tuple(runs) == usual}) > 1:
        odd = next(name for name, runs in zip(names, found, strict=True) if tuple(runs) != usual)
        raise InputError(
            f"{odd} is not numbered like the other sections: rename or remove it, leave it out with a pattern, "
            "or give --in-order to number all the files in the order of their names."
        )
    return {}


def paired(own: Sequence[int], theirs: Sequence[int], by_order: bool) -> list[int]:
    """Return the section of each of a channel's numbers, given the numbers of the channel before it.

    Numbers that the two share mean the same section. Two series with none in common are laid side by side,
    so that a file missing from one shows as a gap and does not shift the rest.
    """
    if by_order and len(own) == len(theirs):
        return list(theirs)
    others = set(theirs)
    if not others.isdisjoint(own):
        return list(own)
    shifts = (theirs[0] - own[0], theirs[-1] - own[-1])
    shift = max(shifts, key=lambda shift: sum(number + shift in others for number in own))
    # A few new sections of one channel have no number in common with the other channel either.
    alike = 2 * sum(number + shift in others for number in own) > max(len(own), len(theirs))
    return [number + shift * alike for number in own]
