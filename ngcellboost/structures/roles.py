"""What an outline can stand for."""

from enum import StrEnum


class Role(StrEnum):
    STRUCTURE = "structure"
    """Trains the structure's classifier, and serves as a region."""
    REGION = "region"
    """Cells are counted in it, and nothing is learned from it."""
    EXCLUDED = "excluded"
    """Damaged tissue: a fold, a tear, a bubble."""
    MIDLINE = "midline"
    """A line that parts left from right."""
