import numpy as np
import pytest

from ngcellboost.cells.background import background_grid
from ngcellboost.cells.blocks import block_size, summarise
from ngcellboost.cells.candidates import find_candidates
from ngcellboost.cells.planes import Plane, chunk_box


def as_plane(pixels, pixel_size_um, recipe, skipping=True):
    block = block_size(pixel_size_um)
    means, tops = summarise(pixels, block)

    def fill(places, chunks):
        for place, chunk in zip(places, chunks, strict=True):
            part = pixels[chunk_box(*place).slices()]
            chunk[: part.shape[0], : part.shape[1]] = part

    return Plane(
        *pixels.shape,
        pixel_size_um,
        pixels.dtype.name,
        fill,
        block,
        tops if skipping else np.where(tops != 0, np.float32(1e9), tops),
        background_grid(means, recipe.background_sigma_um / pixel_size_um, block),
    )


@pytest.fixture(scope="session")
def plane_of():
    return as_plane


@pytest.fixture(scope="session")
def find():
    """Find the candidates of arrays, at their own resolution."""

    def find(signal, counterstain, pixel_size_um, recipe, tile_edge=None, skipping=True, average_cells=None):
        images = {"signal": signal} | ({} if counterstain is None else {"counterstain": counterstain})
        planes = {role: as_plane(pixels, pixel_size_um, recipe, skipping) for role, pixels in images.items()}
        return find_candidates(planes, recipe, average_cells or {}, tile_edge)

    return find
