import warnings

import numpy as np
import pytest
from neuroglancer.read_precomputed_annotations import AnnotationReader

from ngcellboost.project.detections import Detections
from precomputed import annotations
from precomputed.annotations import PointLayer, write_layer

with warnings.catch_warnings(action="ignore"):
    import cloudvolume


def by_neuroglancer(folder):
    """Return x, y, z and the properties by id: from the spatial index, and checked against the id index."""
    reader, rows = AnnotationReader(f"file://{folder}/"), {}
    for level in reader.spatial:
        for cell in filter(level.__contains__, np.ndindex(*level.metadata["grid_shape"])):
            for point in level[cell]:
                corner = np.multiply(cell, level.metadata["chunk_size"]) + reader.lower_bound
                assert np.all(
                    (corner <= point.point) & (point.point <= corner + level.metadata["chunk_size"])
                )
                assert int(point.id) not in rows
                rows[int(point.id)] = [*point.point, *point.props]
    for key in list(rows)[:: 1 + len(rows) // 500]:
        np.testing.assert_array_equal([*reader.by_id[key].point, *reader.by_id[key].props], rows[key])
    return np.array([rows[key] for key in range(len(rows))])


def by_cloud_volume(folder):
    layer = cloudvolume.from_cloudpath(f"file://{folder}", progress=False)
    levels = [layer.reader.get_all(mip=level) for level in range(len(layer.meta.info["spatial"]))]
    rows = np.concatenate([np.c_[part.ids, part.geometry, *part.properties.values()] for part in levels])
    by_id = layer.reader.get_by_id(list(range(len(rows))))
    for key, *values in rows:
        np.testing.assert_array_equal(
            np.r_[by_id[key].geometry.ravel(), *by_id[key].properties.values()], values
        )
    return rows[np.argsort(rows[:, 0]), 1:]


@pytest.mark.parametrize("read", [by_neuroglancer, by_cloud_volume])
@pytest.mark.parametrize("whole_plane", [10_000, 2000])
def test_every_point_and_property_reads_back(tmp_path, monkeypatch, read, whole_plane):
    monkeypatch.setattr(annotations, "WHOLE_PLANE", whole_plane)
    layer, rng = (
        PointLayer((0.325, 0.325, 20), (6000, 3000), range(7, 13), ("score", "spread")),
        np.random.default_rng(0),
    )
    planes = {
        z: rng.random((count, 4)) ** 2 * (5999, 2999, 9, 1)
        for z, count in {7: 3000, 8: 0, 9: 1, 12: 1500}.items()
    }
    records = (
        layer.records(z, v[:, 0], v[:, 1], {"score": v[:, 2], "spread": v[:, 3]}) for z, v in planes.items()
    )
    write_layer(tmp_path / "layer", layer, records)
    expected = np.concatenate(
        [np.c_[v[:, :2] + 0.5, np.full(len(v), z + 0.5), v[:, 2:]] for z, v in planes.items()]
    )
    np.testing.assert_array_equal(read(tmp_path / "layer"), expected.astype(np.float32))


def test_only_a_crowded_plane_is_thinned(tmp_path):
    layer, rng = PointLayer((1, 1, 1), (1000, 1000), range(2), ()), np.random.default_rng(0)
    planes = (layer.records(z, *rng.uniform(0, 999, (2, n)), {}) for z, n in enumerate((10_000, 10_001)))
    write_layer(tmp_path / "layer", layer, planes)
    coarsest = AnnotationReader(f"file://{tmp_path}/layer/").spatial[0]
    assert [len(coarsest[0, 0, z]) for z in range(2)] == [10_000, annotations.CELL_LIMIT]


def test_a_zoomed_out_view_keeps_the_contrast_between_dense_and_sparse_places(tmp_path):
    layer, rng = PointLayer((1, 1, 1), (729, 729), range(1), ()), np.random.default_rng(0)
    points = np.r_[rng.uniform(0, 240, (20_000, 2)), rng.uniform(490, 720, (2000, 2))]
    write_layer(tmp_path / "layer", layer, [layer.records(0, *points.T, {})])
    level = AnnotationReader(f"file://{tmp_path}/layer/").spatial[1]
    assert len(level[0, 0, 0]) / len(level[2, 2, 0]) == pytest.approx(10, rel=0.05)


def test_ids_run_on_across_shards(tmp_path):
    layer, count = PointLayer((1, 1, 1), (1000, 1000), range(3), ("n",)), 200_000
    planes = (
        layer.records(z, np.zeros(count), np.zeros(count), {"n": z * count + np.arange(count)})
        for z in range(3)
    )
    write_layer(tmp_path / "layer", layer, planes)
    reader = AnnotationReader(f"file://{tmp_path}/layer/")
    for key in (0, annotations.IDS_PER_SHARD - 1, annotations.IDS_PER_SHARD, 3 * count - 1):
        assert list(reader.by_id[key].props) == [key]
    assert 3 * count not in reader.by_id


def test_an_empty_layer_opens(tmp_path):
    write_layer(tmp_path / "layer", PointLayer((1, 1, 1), (10, 10), range(2), ()), [])
    assert len(by_neuroglancer(tmp_path / "layer")) == 0


@pytest.mark.parametrize("read", [by_neuroglancer, by_cloud_volume])
def test_a_brains_layers_hold_its_scored_candidates(demo_template, read):
    detections = Detections.open(demo_template.brain("demo"), "signal")
    for name in ("positive", "unsure", "negative"):
        expected = [
            [row["x"] + 0.5, row["y"] + 0.5, number + 0.5, row["score"], row["spread"], row["radius_px"]]
            for number in detections.record.sections
            for row in detections.scores(number).filter(**{"class": name}).to_dicts()
        ]
        assert expected
        np.testing.assert_array_equal(read(detections.layers_folder / name), np.array(expected, np.float32))
