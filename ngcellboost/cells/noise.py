"""How much a section's unmarked tissue varies."""

import numpy as np

from ngcellboost.cells.planes import Plane, Window, tiles


def noise_level(plane: Plane) -> float:
    """Return a robust standard deviation of pixels minus background, from a fixed sample of the tissue."""
    boxes = [
        b for b in tiles(plane.height, plane.width, 256) if plane.tops[b.coarser(plane.block).slices()].any()
    ]
    window = Window(plane)
    spreads = []
    for box in boxes[:: 1 + len(boxes) // 32]:
        window.move(box)
        excess = window.excess(box)
        spreads.append(1.4826 * np.median(np.abs(excess - np.median(excess))))
    return max(float(np.median(spreads or [0])), 0.5)
