"""The folder in which a brain's somata and maps lie.

As with the detections, files are named by a key of their inputs, and a record names the current ones.
"""

from contextlib import AbstractContextManager
from pathlib import Path
from typing import TYPE_CHECKING

from ngcellboost.errors import InputError
from ngcellboost.project.brain import Brain
from ngcellboost.project.files import locked
from ngcellboost.project.names import COUNTERSTAIN

if TYPE_CHECKING:
    from ngcellboost.structures.grid import Grid


def structures_folder(brain: Brain) -> Path:
    if COUNTERSTAIN not in brain.record.channels:
        raise InputError(
            f"Structures are found in the counterstain, and {brain.name} has none: "
            f"add it with `ngcellboost add {brain.name} --counterstain SRC`."
        )
    return brain.folder / "structures"


def structures_lock(brain: Brain) -> AbstractContextManager[None]:
    structures_folder(brain).mkdir(exist_ok=True)
    return locked(structures_folder(brain) / "lock", f"working on the structures of {brain.name}")


def section_grid(brain: Brain, section: int) -> "Grid":
    from ngcellboost.structures.grid import Grid

    image = brain.channel(COUNTERSTAIN).sections[section]
    return Grid(image.width, image.height, brain.pixel_size_um)
