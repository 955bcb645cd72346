"""Learn the average cell of each channel from the labelled cells."""

from functools import partial

import numpy as np
import polars as pl

from ngcellboost.cells.blocks import Floats
from ngcellboost.cells.likeness import STORED_SIZE, resized, standardised
from ngcellboost.cells.planes import patches
from ngcellboost.cells.recipe import Recipe
from ngcellboost.project.brain import channel_roles
from ngcellboost.project.pixels import StoredImage
from ngcellboost.workflows.examples import Gathered
from ngcellboost.workflows.jobs import Runner

MOST_CELLS = 2000


def learn_average_cells(gathered: Gathered, marker: str, recipe: Recipe, runner: Runner) -> dict[str, Floats]:
    cells = gathered.rows.filter(pl.col("settled") > 0)
    cells = cells.sample(min(len(cells), MOST_CELLS), seed=0).sort("brain", "section", "y", "x")
    roles, jobs = [], []
    for (name, section), own in cells.partition_by("brain", "section", as_dict=True).items():
        brain = gathered.brains[str(name)]
        for role, channel in channel_roles(brain, marker).items():
            roles.append(role)
            jobs.append(
                partial(_sum_of_cells, StoredImage.of(brain, channel, section), recipe, own.select("x", "y"))
            )
    sums = runner.run("Learning the average cell", jobs, unit="images")
    return {
        role: standardised(
            np.sum([total for own, total in zip(roles, sums, strict=True) if own == role], axis=0)
        )
        for role in dict.fromkeys(roles)
    }


def _sum_of_cells(image: StoredImage, recipe: Recipe, cells: pl.DataFrame) -> Floats:
    """Each section's mean is standardised, so that a bright brain does not outweigh a dim one."""
    plane = image.plane(recipe)
    x, y = (cells.to_numpy().T + 0.5) * image.pixel_size_um / plane.pixel_size_um - 0.5
    size = recipe.patch_size(plane.pixel_size_um)
    total = sum(patches(plane, x, y, size), np.zeros((size, size), np.float32))
    return standardised(resized(total, STORED_SIZE)) * np.float32(len(cells))
