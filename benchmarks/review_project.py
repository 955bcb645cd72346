"""What the benchmarks of the review share: a trained project of large sections, and the tests' rig."""

import sys
from pathlib import Path

from measuring import add_command, ours, seconds, sections

from ngcellboost.project.folder import Project

sys.path.insert(0, str(Path(__file__).parents[1]))

from tests.rig import Caller, Seat, Server, chromium

__all__ = ["BRAIN", "Caller", "Seat", "Server", "chromium", "trained_project"]

BRAIN = "brain"


def trained_project(root):
    """Return a project with twelve sections of 20,000 x 10,000 pixels, far more than a page's cache holds."""
    if not (root / "detectors").exists():
        folder = sections(sections=12)
        seconds(add_command(root, BRAIN, folder))
        seconds(ours(root, "detect"))
        seconds(
            ours(root, "labels", "import", BRAIN, folder / "truth.csv", "--annotator", "truth", "--complete")
        )
        seconds(ours(root, "train"))
    return Project.open(root)
