"""Brains for tests of points."""

from ngcellboost.labels.log import standing
from ngcellboost.labels.store import LabelStore
from ngcellboost.project.brain import Brain, BrainRecord, Channel, SectionImage
from ngcellboost.project.folder import Project


def empty_brain(root, sections=range(470), width=60_000, height=30_000):
    """Return a project whose brain "b" has the record of one that was added, and no pixels."""
    project = Project.create(root)
    images = {
        n: SectionImage(
            file=f"s{n:03}.tif", stamp="", pixels=f"{n}", width=width, height=height, low=0, high=1
        )
        for n in sections
    }
    channels = {"signal": Channel(dtype="uint16", sections=images)}
    record = BrainRecord(pixel_size_um=0.325, section_spacing_um=20, channels=channels, finished=True)
    Brain(Project.brain_folder_in(project.root, "b"), record).save()
    return project


def labels_of(project, annotator=None, brain="b"):
    """Return x, y, section and kind of every label that stands, sorted."""
    with LabelStore(project.labels_url) as store, store.reading() as connection:
        table = standing(connection, brain, "signal", project.brain(brain).pixels("signal"))
    table = table.filter(annotator=annotator) if annotator else table
    return sorted(
        (round(x, 4), round(y, 4), n, kind) for x, y, n, kind in table["x", "y", "section", "kind"].rows()
    )
