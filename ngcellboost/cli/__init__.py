"""The command line. Progress and messages go to standard error, results to standard output."""

from ngcellboost.cli import add, cells, counts, detectors, labels, structures, team  # noqa: F401  (each registers its commands)
from ngcellboost.cli.app import main

__all__ = ["main"]
