import json

import numpy as np
import polars as pl
import pytest

from benchmarks.audit_staging import stage_brain, stage_detections
from ngcellboost.workflows.workbench import Workbench

SIZE = (4_000, 3_000)


@pytest.fixture
def bench(demo):
    with Workbench(demo) as bench:
        yield bench


@pytest.fixture
def staged(demo):
    """Add a brain of made-up candidates, with pixels of 1 um and cells 40 um apart or more. Return its cells.

    `counts` gives, for each class, how many candidates are cells and how many are not. None is no candidate.
    """

    def staged(counts, name="b", sections=(1, 2, 3, 4), traces=0.0, **options):
        rows = [
            (kind, cell)
            for kind, pair in counts.items()
            for cell, n in zip((True, False), pair, strict=True)
            for _ in range(n)
        ]
        # No two share a place, in any section.
        rng = np.random.default_rng(0)
        y, x = np.divmod(rng.choice(100 * 75, len(rows), replace=False), 100)
        table = pl.DataFrame(rows, {"class": str, "is_cell": bool}, orient="row").with_columns(
            x=40.0 * x + 20,
            y=40.0 * y + 20,
            section=rng.choice(sections[:-1] if traces else sections, len(rows)),
        )
        again = table.filter(pl.col("class") == "positive").sample(fraction=traces, seed=0)
        table = pl.concat([table, again.with_columns(pl.col("section") + 1)])
        brain = stage_brain(demo, name, sections, SIZE, **options)
        stage_detections(demo, brain, table.drop_nulls("class"), features=features(demo))
        return table.filter("is_cell")

    return staged


def features(project):
    return json.loads((project.root / "detectors/G1/detector.json").read_text())["features"]


@pytest.fixture
def geojson(tmp_path):
    """Write outlines, each a name, a section and left, top, right, bottom; or a line's points."""

    def geojson(*outlines):
        def geometry(*place):
            if len(place) == 1:
                return {"type": "LineString", "coordinates": place[0]}
            a, b, c, d = place
            return {"type": "Polygon", "coordinates": [[[a, b], [c, b], [c, d], [a, d], [a, b]]]}

        path = tmp_path / "outlines.geojson"
        listed = [
            {
                "type": "Feature",
                "geometry": geometry(*place),
                "properties": {"name": name, "section": section},
            }
            for name, section, *place in outlines
        ]
        path.write_text(json.dumps(listed))
        return path

    return geojson
