import numpy as np
import pytest

from ngcellboost.cells.linking import link_sections


def stack(spacing_um, sections, depth_um, cells=600, seed=0):
    """Return what each section shows of cells that are `depth_um` deep, and how many cells show at all."""
    rng = np.random.default_rng(seed)
    places, z = rng.uniform(0, 2000, (cells, 2)), rng.uniform(0, sections * spacing_um, cells)
    shown = {n: np.abs(z - (n + 0.5) * spacing_um) < depth_um / 2 for n in range(sections)}
    points = {n: places[rows] + rng.normal(0, 1, (rows.sum(), 2)) for n, rows in shown.items()}
    return points, np.any(list(shown.values()), axis=0).sum()


def link(sections, spacing_um, diameter_um):
    return link_sections(sections.items(), spacing_um, diameter_um)


def count(linking):
    return len(np.unique(np.concatenate(list(linking.cells()))))


@pytest.mark.parametrize(("spacing_um", "sections", "depth_um"), [(20, 10, 26), (5, 30, 22), (2, 60, 20)])
def test_each_cell_is_counted_once(spacing_um, sections, depth_um):
    points, cells = stack(spacing_um, sections, depth_um)
    assert sum(map(len, points.values())) > 1.2 * cells
    assert count(link(points, spacing_um, 12)) == pytest.approx(cells, rel=0.01)


def test_sections_that_are_not_aligned_are_not_merged():
    points, _ = stack(20, 10, 26, cells=20_000)
    linking = link({n: own + 100 * n for n, own in points.items()}, 20, 12)
    assert count(linking) == sum(map(len, points.values()))
    assert "do not seem to be aligned" in linking.note


def test_one_slipped_section_is_named_and_left_alone():
    points, _ = stack(20, 10, 26, cells=3000)
    linking = link(points | {4: points[4] + 50}, 20, 12)
    assert linking.note.endswith("not merged with it: 4, 5.")
    cells = list(linking.cells())
    assert not np.isin(cells[4], np.r_[cells[3], cells[5]]).any()


@pytest.mark.parametrize(
    ("numbers", "spacing_um", "why"),
    [((1, 2), None, "unrelated"), ((1, 3), 20, "adjacent"), ((1, 2), 100, "100 um apart")],
)
def test_only_neighbouring_tissue_is_linked(numbers, spacing_um, why):
    same = np.random.default_rng(0).uniform(0, 2000, (50, 2))
    linking = link(dict.fromkeys(numbers, same), spacing_um, 12)
    assert count(linking) == 100
    assert why in linking.note


def test_a_chain_too_deep_for_one_cell_is_several():
    same = np.random.default_rng(0).uniform(0, 2000, (50, 2))
    assert count(link(dict.fromkeys(range(4), same), 20, 12)) == 100


@pytest.mark.parametrize(
    ("strengths", "cells"),
    [
        ([5, 6, 9, 20, 60, 90, 55, 20, 9, 5, 7], 1),
        ([9, 50, 90, 50, 20, 45, 70, 30, 8], 2),
        ([9, np.nan, 50, 9], 1),
    ],
)
def test_in_optical_planes_a_glowing_cell_is_one_and_a_valley_parts_two(strengths, cells):
    same = np.random.default_rng(0).uniform(0, 2000, (50, 2))
    planes = {number: np.c_[same, np.full(50, strength)] for number, strength in enumerate(strengths)}
    assert count(link(planes, 5, 12)) == 50 * cells
