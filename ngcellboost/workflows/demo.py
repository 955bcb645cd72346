"""Make a synthetic brain, and take it through the real pipeline."""

import logging
from functools import partial
from pathlib import Path

import polars as pl
import tifffile

from ngcellboost.cells.synthetic import PIXEL_SIZE_UM, SECTION_SPACING_UM, paint_section
from ngcellboost.errors import InputError
from ngcellboost.formats.outlines import write_outlines
from ngcellboost.formats.tables import write_csv
from ngcellboost.project.detectors import Detector
from ngcellboost.project.folder import Project
from ngcellboost.project.names import COUNTERSTAIN, SIGNAL
from ngcellboost.project.settings import save_marker_settings
from ngcellboost.project.structures_maps import Maps
from ngcellboost.structures.synthetic import paint_tissue
from ngcellboost.workflows.add import add_brain
from ngcellboost.workflows.detect import detect
from ngcellboost.workflows.import_labels import import_labels
from ngcellboost.workflows.jobs import LOCAL
from ngcellboost.workflows.train import train

log = logging.getLogger(__name__)

BRAIN = "demo"
SCANS = "demo-scans"
OUTLINES = "outlines"
ANNOTATOR = "simulated"


def make_demo(
    folder: Path | str, *, sections: int = 10, width: int = 3000, height: int = 2000, structures: bool = False
) -> Project:
    """Return a project whose first detector has learned from every other section's simulated marks.

    The images and `truth.csv` are in its folder `demo-scans`. A demo that is already there is kept as it is.
    With `structures` the counterstain holds four, which are outlined in three sections and proposed in the rest.
    """
    folder = Path(folder)
    scans = folder / SCANS
    if folder.exists() and not scans.is_dir() and any(folder.iterdir()):
        raise InputError(f"{folder} already holds other files: give the demo a new folder.")
    if (folder / "detectors").is_dir() and Detector.current(project := Project.open(folder), SIGNAL):
        log.info("Going on with the demo in %s.", folder)
        detect(project)
        return _with_structures(project)

    log.info("Painting a small brain in %s. The first run also compiles the pixel loops.", folder)
    jobs = [partial(_paint, scans, number, width, height, structures) for number in range(1, sections + 1)]
    truth = LOCAL.run("Painting", jobs)
    write_csv(scans / "truth.csv", truth)
    write_csv(scans / "marks.csv", truth[::2])
    sources = {name: scans / name for name in (SIGNAL, COUNTERSTAIN)}
    project = add_brain(
        folder, BRAIN, sources, pixel_size_um=PIXEL_SIZE_UM, section_spacing_um=SECTION_SPACING_UM
    )
    # Made-up cells are easy. Strict error rates leave more of them to review.
    save_marker_settings(project.settings_file, SIGNAL, wrong_positives=0.01, missed_cells=0.01)
    project = Project.open(folder)
    detect(project)
    import_labels(project, BRAIN, scans / "marks.csv", ANNOTATOR, complete=True)
    train(project)
    return _with_structures(project)


def _with_structures(project: Project) -> Project:
    if (outlines := project.root / SCANS / OUTLINES).is_dir() and not Maps.were_made(project.brain(BRAIN)):
        from ngcellboost.workflows.structures.detect import detect_structures
        from ngcellboost.workflows.structures.outlines import import_outlines
        from ngcellboost.workflows.structures.train import train_structures

        for file in sorted(outlines.iterdir())[1::3]:
            import_outlines(project, BRAIN, file, ANNOTATOR)
        train_structures(project)
        detect_structures(project, BRAIN)
    return project


def _paint(scans: Path, number: int, width: int, height: int, structures: bool) -> pl.DataFrame:
    unmarked = None
    if structures:
        tissue = paint_tissue(number, width, height, PIXEL_SIZE_UM)
        unmarked = 2000 * tissue.somata
        (scans / OUTLINES).mkdir(parents=True, exist_ok=True)
        write_outlines(scans / OUTLINES / f"{number:03}.geojson", [(one, {}) for one in tissue.outlines])
    section = paint_section(number, width, height, unmarked=unmarked)
    for name, image in ((SIGNAL, section.signal), (COUNTERSTAIN, section.counterstain)):
        (scans / name).mkdir(parents=True, exist_ok=True)
        tifffile.imwrite(scans / name / f"{number:03}.tif", image)
    return pl.DataFrame(section.cells, ["x", "y"], orient="row").with_columns(section=number)
