"""What every format of points must do."""

import itertools
import random

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ngcellboost.errors import InputError
from ngcellboost.formats.choices import Counting, Format
from ngcellboost.formats.point_files import write_points
from ngcellboost.workflows.export_labels import export_labels
from ngcellboost.workflows.import_labels import import_labels
from ngcellboost.workflows.imports import list_imports, withdraw_import
from ngcellboost.workflows.point_positions import Reading, frame_of
from tests.formats.brains import empty_brain, labels_of

pytestmark = pytest.mark.parametrize("format", Format)

SECTIONS = [3, 4, 7, 12]
WHOLE_PIXELS = (Format.CELL_COUNTER, Format.CELLFINDER, Format.CELLFINDER_YAML)
ROWS = [(10.0, 29_000.0, 3, "cell"), (0.0, 0.0, 4, "cell"), (59_999.0, 7.0, 12, "not-cell")]
NAMES = (f"annotator {n}" for n in itertools.count())


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    """Shared by the examples, which each import under a new name."""
    return empty_brain(tmp_path_factory.mktemp("contract"), SECTIONS)


def written(project, rows, format, counting=None):
    path = project.root / "points"
    table = pl.DataFrame(rows, ["x", "y", "section", "class"], orient="row")
    assert write_points(path, [table], format, frame_of(project.brain("b")), counting) == len(rows)
    return path


@given(
    st.lists(
        st.tuples(
            st.integers(0, 59_999_000).map(lambda n: n / 1000),
            st.integers(0, 29_999_000).map(lambda n: n / 1000),
            st.sampled_from(SECTIONS),
            st.sampled_from(["cell", "not-cell"]),
        ),
        min_size=1,
        max_size=9,
    )
)
def test_points_come_back_where_they_were(project, format, rows):
    name = next(NAMES)
    assert import_labels(project, "b", written(project, rows, format), name) == len(rows)
    if format in WHOLE_PIXELS:
        rows = [(int(x + 0.5), int(y + 0.5), *rest) for x, y, *rest in rows]
    assert labels_of(project, name) == sorted(rows)


@pytest.mark.parametrize("counting", Counting)
def test_z_can_be_counted_another_way(project, format, counting):
    name, plain = next(NAMES), format in (Format.CSV, Format.PARQUET, Format.GEOJSON)
    reading = Reading(z=None if plain else counting)
    import_labels(project, "b", written(project, ROWS, format, counting), name, reading=reading)
    assert labels_of(project, name) == sorted(ROWS)


def test_a_second_import_adds_nothing_until_the_first_is_withdrawn(project, format):
    name, path = next(NAMES), written(project, ROWS, format)
    assert [import_labels(project, "b", path, name) for _ in range(2)] == [3, 0]
    withdraw_import(project, "b", list_imports(project, "b")[-1].id)
    assert labels_of(project, name) == []
    assert import_labels(project, "b", path, name) == 3
    assert labels_of(project, name) == sorted(ROWS)


def test_standing_labels_go_out_and_are_known_again(project, format):
    name = next(NAMES)
    import_labels(project, "b", written(project, ROWS, Format.CSV), name)
    assert export_labels(project, "b", project.root / "out", format=format, annotator=name) == 3
    assert import_labels(project, "b", project.root / "out", name) == 0


def test_one_bad_point_keeps_all_out(project, format):
    name = next(NAMES)
    with pytest.raises(InputError, match=r"1 of the 4 points .* outside"):
        import_labels(project, "b", written(project, [*ROWS, (70_000.0, 70_000.0, 7, "cell")], format), name)
    assert labels_of(project, name) == []


def test_swapped_axes_are_named_and_mended(project, format):
    name, path = next(NAMES), written(project, [(y, x, *rest) for x, y, *rest in ROWS], format)
    with pytest.raises(InputError, match=r"x and y are swapped \(give --swap-xy\)"):
        import_labels(project, "b", path, name)
    import_labels(project, "b", path, name, reading=Reading(swap_xy=True))
    assert labels_of(project, name) == sorted(ROWS)


def test_a_mutated_file_gives_one_sentence_or_points_in_the_brain(project, format):
    chance, name, path = random.Random(format.value), next(NAMES), written(project, ROWS, format)
    whole, refusals = path.read_bytes(), []
    scraps = [
        b"",
        b"",
        b"-",
        b"1e999",
        b"nan",
        b"null",
        b'"',
        b",",
        b"\t",
        b"\n",
        b"[",
        b"{}",
        b"<",
        b"\xff",
        b"9" * 30,
    ]
    for _ in range(60):
        content = bytearray(whole)
        for _ in range(chance.choice([1, 1, 3])):
            at = chance.randrange(len(content) + 1)
            scrap = chance.choice([*scraps, chance.randbytes(1), chance.randbytes(1)])
            content[at : at + chance.choice([0, len(scrap), len(scrap), 8, len(content)])] = scrap
        path.write_bytes(content)
        try:
            import_labels(project, "b", path, name)
        except InputError as error:
            refusals.append(str(error))
    assert len(refusals) > 15
    assert not [message for message in refusals if "\n" in message]
    for x, y, section, _ in labels_of(project, name):
        assert -0.5 <= x <= 60_000
        assert -0.5 <= y <= 30_000
        assert section in SECTIONS
