"""Paint a small two-channel brain, for the demo and the tests. It is made up, and looks like the paper's."""

from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray

from ngcellboost.cells.blocks import Floats

PIXEL_SIZE_UM = 0.65
SECTION_SPACING_UM = 20.0
STAMP = 160
# For each kind of bright thing: how many there are per megapixel, and the share that lies in a marked nucleus.
KINDS = {
    "neuron": (9, 0.85),
    "faint": (4, 0.8),
    "impostor": (3, 0.6),
    "fibre": (12, 0.6),
    "debris": (22, 0.2),
}
NUCLEI = np.array([[0.33, 0.58], [0.68, 0.42], [0.6, 0.7]])


@dataclass(frozen=True)
class Section:
    signal: NDArray[np.uint16]
    counterstain: NDArray[np.uint16]
    cells: NDArray[np.float64]
    """x and y of the marked neurons."""


def paint_section(
    section: int, width: int, height: int, seed: int = 0, unmarked: Floats | None = None
) -> Section:
    """`unmarked` replaces the counterstain's other somata, and changes nothing else."""
    rng = np.random.default_rng([seed, section])
    tissue = _tissue(section, width, height)
    signal = 500 + 110 * clouds(rng, tissue.shape, 300) + 25 * clouds(rng, tissue.shape, 14)
    neuropil, plain = 900 + 130 * clouds(rng, tissue.shape, 200), _unmarked_somata(rng, tissue.shape)
    counterstain = neuropil + (plain if unmarked is None else unmarked)
    inner = cv2.erode(tissue, np.ones((41, 41), np.uint8))
    cells: list[tuple[int, int]] = []
    somata: list[tuple[int, int]] = []
    for kind, (density, clustered) in KINDS.items():
        for _ in range(rng.poisson(density * width * height / 1e6)):
            spot = rng.normal(rng.choice(NUCLEI), 0.065) if rng.random() < clustered else rng.random(2)
            x, y = (spot * (width, height)).astype(int).tolist()
            fits = (
                STAMP <= 2 * x <= 2 * width - STAMP
                and STAMP <= 2 * y <= 2 * height - STAMP
                and inner[y, x] > 0.9
            )
            if not fits or any(np.hypot(x - other_x, y - other_y) < 28 for other_x, other_y in somata):
                continue
            bright, stained, is_cell = _thing(rng, kind)
            place = np.s_[y - STAMP // 2 : y + STAMP // 2, x - STAMP // 2 : x + STAMP // 2]
            signal[place] += bright
            counterstain[place] = np.maximum(counterstain[place], stained)
            somata += [(x, y)] if kind not in ("fibre", "debris") else []
            cells += [(x, y)] if is_cell else []
    marked, stained_all = (photographed(rng, 60 + tissue * level) for level in (signal, counterstain))
    return Section(marked, stained_all, cells=np.array(cells, float).reshape(-1, 2))


def _tissue(section: int, width: int, height: int) -> Floats:
    """A brainstem's outline: wider than high, with the ventricle as a notch on top."""
    angle = np.linspace(0, 2 * np.pi, 400)
    notch = 0.3 * np.exp(-(((angle - 1.5 * np.pi) / 0.2) ** 2))
    radius = (0.45 + 0.015 * np.sin(section / 2)) * (
        1 + 0.035 * np.cos(4 * angle) - 0.04 * np.sin(3 * angle) - notch
    )
    outline = (0.5 + radius[:, None] * np.c_[np.cos(angle), np.sin(angle)]) * (width, height)
    mask = cv2.fillPoly(np.zeros((height, width), np.float32), [outline.astype(np.int32)], 1)
    return blurred(mask, 3)


def blurred(image: NDArray[np.generic], sigma_px: float) -> Floats:
    return np.asarray(cv2.GaussianBlur(np.asarray(image, np.float32), (0, 0), sigma_px), np.float32)


def clouds(rng: np.random.Generator, shape: tuple[int, ...], scale_px: int) -> Floats:
    coarse = rng.standard_normal((shape[0] // scale_px + 2, shape[1] // scale_px + 2), np.float32)
    return np.asarray(cv2.resize(coarse, shape[::-1], interpolation=cv2.INTER_CUBIC), np.float32)


def _unmarked_somata(rng: np.random.Generator, shape: tuple[int, ...]) -> Floats:
    image = np.zeros(shape, np.float32)
    for _ in range(image.size // 1300):
        length = 2 * np.clip(rng.lognormal(1.7, 0.35), 3, 13)
        box = (
            (rng.random(2) * shape[::-1]).tolist(),
            (length, length * rng.uniform(0.6, 1)),
            rng.uniform(0, 180),
        )
        cv2.ellipse(image, box, rng.uniform(900, 3200), -1)
    return blurred(image, 1.2)


def _thing(rng: np.random.Generator, kind: str) -> tuple[Floats, Floats, bool]:
    """Return what one bright thing adds to the signal and to the counterstain, and whether it is a neuron."""
    nothing = np.zeros((STAMP, STAMP), np.float32)
    brightness, angle = 1200 + rng.lognormal(7.6, 0.6), rng.uniform(0, 180)
    if kind == "debris":
        return (
            1.4 * brightness * _oval(rng.uniform(1.2, 4.5), rng.uniform(0.6, 1), angle, 0.9),
            nothing,
            False,
        )
    if kind == "fibre":
        fibre: Floats = np.maximum(_process(rng, angle), _process(rng, angle + 180))
        return (0.7 * brightness * fibre).astype(np.float32), nothing, False
    radius, roundness = rng.uniform(10, 17), rng.uniform(0.6, 0.95)
    body = _oval(radius, roundness, angle, 3.0 if kind == "faint" else 1.6) * (
        1 + 0.08 * clouds(rng, nothing.shape, 6)
    )
    for branch in range(rng.integers(2, 5) if kind == "neuron" else rng.integers(0, 3)):
        body = np.maximum(
            body, rng.uniform(0.3, 0.6) * _process(rng, angle + 180 * branch + rng.normal(0, 40))
        )
    stain = {"neuron": rng.uniform(2800, 4600), "faint": rng.uniform(900, 2600), "impostor": 0}[kind]
    # A faint one is a neuron the more often, the clearer its soma: people would disagree on these.
    is_cell = kind == "neuron" or (kind == "faint" and stain + rng.normal(0, 350) > 1700)
    brightness *= 0.3 if kind == "faint" else 1
    return (
        brightness * body,
        stain * _oval(0.95 * radius, roundness, angle, 1.5),
        is_cell,
    )


def _oval(radius_px: float, roundness: float, angle: float, blur_px: float) -> Floats:
    box = (STAMP / 2, STAMP / 2), (2 * radius_px, 2 * radius_px * roundness), angle
    return blurred(cv2.ellipse(np.zeros((STAMP, STAMP), np.float32), box, 1, -1), blur_px)


def _process(rng: np.random.Generator, angle: float) -> Floats:
    """A wandering line from the stamp's centre that thins and fades."""
    steps = int(rng.integers(8, 18))
    heading = np.radians(angle) + np.cumsum(rng.normal(0, 0.22, steps))
    path = (STAMP / 2 + np.cumsum(4 * np.c_[np.cos(heading), np.sin(heading)], axis=0)).astype(int).tolist()
    stamp = np.zeros((STAMP, STAMP), np.float32)
    for step, (start, end) in enumerate(zip([[STAMP // 2] * 2, *path], path, strict=False)):
        cv2.line(stamp, start, end, 1 - 0.7 * step / steps, 2 if step < steps // 2 else 1)
    return blurred(stamp, 0.9)


def photographed(rng: np.random.Generator, level: Floats) -> NDArray[np.uint16]:
    noisy = level + 2 * np.sqrt(np.abs(level)) * rng.standard_normal(level.shape, np.float32)
    return np.asarray(noisy.clip(0, 65535), np.uint16)
