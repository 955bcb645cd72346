import shutil

import numpy as np
import pytest
import tifffile

from ngcellboost.formats.outlines import write_outlines
from ngcellboost.project.folder import Project
from ngcellboost.structures.patches import measure
from ngcellboost.structures.shape_space import learn_space
from ngcellboost.structures.somata import Levels, segment
from ngcellboost.structures.synthetic import paint_tissue, stained
from ngcellboost.workflows.add import add_brain
from ngcellboost.workflows.structures.detect import detect_structures
from ngcellboost.workflows.structures.outlines import import_outlines
from ngcellboost.workflows.structures.train import train_structures

UM = 1.3


@pytest.fixture(scope="session")
def painted():
    """A fluorescent picture at 1.3 um, what was painted in it, and its grey levels."""
    tissue = paint_tissue(1, 900, 700, UM, seed=5)
    return stained(tissue.somata, "fluorescent", UM), tissue, Levels(1400.0, 15.0)


@pytest.fixture(scope="session")
def measured(painted):
    pixels, _, levels = painted
    return measure(segment(pixels, UM, levels), UM, levels.typical)


@pytest.fixture(scope="session")
def space(measured):
    return learn_space(measured)


@pytest.fixture(scope="session")
def add_images():
    def add_images(root, name, images, pixel_size_um=UM):
        (scans := root / f"{name}-scans").mkdir(parents=True, exist_ok=True)
        for number, image in images.items():
            tifffile.imwrite(scans / f"{number}.tif", np.asarray(image))
        return add_brain(
            root, name, {"counterstain": scans}, pixel_size_um=pixel_size_um, section_spacing_um=40
        )

    return add_images


@pytest.fixture(scope="session")
def atlas_template(tmp_path_factory, add_images):
    """Brain "a" in thionin, outlined in sections 1 and 2 of 3, and "b", fluorescent with no outlines. Read only."""
    root = tmp_path_factory.mktemp("atlas")
    for name, stain, seed in (("a", "thionin", 7), ("b", "fluorescent", 8)):
        tissues = {number: paint_tissue(number, 1400, 1000, UM, seed) for number in (1, 2, 3)}
        project = add_images(root, name, {n: stained(t.somata, stain, UM, n) for n, t in tissues.items()})
        for number, tissue in tissues.items():
            write_outlines(root / f"{name}{number}.geojson", [(one, {}) for one in tissue.outlines])
    for number in (1, 2):
        import_outlines(project, "a", root / f"a{number}.geojson", "simulated")
    train_structures(project)
    for name in "ab":
        detect_structures(project, name)
    return project


@pytest.fixture
def atlas(atlas_template, tmp_path):
    """A copy of it that a test may change."""
    return Project.open(shutil.copytree(atlas_template.root, tmp_path / "atlas"))
