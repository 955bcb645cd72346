"""Folders as labs have them, from `add` to the candidates."""

import cv2
import numpy as np
import pytest
import tensorstore as ts
import tifffile

from ngcellboost.cells.pairing import match_points
from ngcellboost.errors import InputError
from ngcellboost.project.detections import Detections
from ngcellboost.project.pixels import StoredImage
from ngcellboost.workflows.add import add_brain, plan_brain
from ngcellboost.workflows.detect import detect
from ngcellboost.workflows.relay import relayed_file

SIZES = {"pixel_size_um": 1.0, "section_spacing_um": 20.0}
CELLS = np.array([(60, 50), (200, 90), (120, 170), (250, 200)])


def section(seed=0):
    """Four bright cells on dim, noisy tissue, in 12 bits."""
    image = np.zeros((256, 320), np.float32)
    for centre in CELLS.tolist():
        cv2.circle(image, centre, 6, 2500, -1)
    noise = np.random.default_rng(seed).normal(400, 20, image.shape)
    return (cv2.GaussianBlur(image, (0, 0), 1.5) + noise).astype(np.uint16)


def folder(path, names, image=None, **options):
    path.mkdir(exist_ok=True)
    for index, name in enumerate(names.split()):
        tifffile.imwrite(path / name, section(index) if image is None else image, **options)
    return path


def files(plan, channel="signal"):
    return {number: image.file for number, image in plan.brain.channel(channel).sections.items()}


def stored(brain, number, channel="signal"):
    image = StoredImage.of(brain, channel, number)
    return next(iter(image.reader(0)([(0, 0, image.image.height, image.image.width)])))


def candidates(project, number):
    detect(project)
    return Detections.open(project.brain("b"), "signal").scores(number).select("x", "y").to_numpy()


def test_a_real_folder_is_understood_and_summed_up(run, tmp_path):
    metadata = {"imagej": True, "resolution": (2, 2), "metadata": {"unit": "um"}}
    scans = folder(tmp_path / "scans [1]", "s1.tif s2.TIFF s10.tiff", **metadata)
    for litter in ("Thumbs.db", ".DS_Store", "._s1.tif", "notes.txt"):
        (scans / litter).write_text("not an image")
    command = ("-C", tmp_path / "p", "add", "b", "--signal", scans, "--section-spacing", 20)
    said = run(*command, "--dry-run")
    assert not (tmp_path / "p").exists()
    for fact in (
        "3, numbered 1 to 10; gaps at 3-9",
        "320 x 256 pixels",
        "signal: uint16, bright cells on black; s1.tif is section 1 and s10.tiff is section 10",
        "0.5 um, from the ImageJ metadata",
        "20 um, from --section-spacing",
        "up to 655.4 kB",
    ):
        assert fact in said
    assert run(*command).splitlines()[:-1] == said.splitlines()[:-1]


def test_names_without_numbers_are_taken_in_order_and_status_shows_it(run, tmp_path):
    add_brain(tmp_path / "p", "b", {"signal": folder(tmp_path / "s", "Caudal.tif anterior.tif")}, **SIZES)
    assert "section 0: anterior.tif\n  section 1: Caudal.tif" in run("-C", tmp_path / "p", "status")


def test_a_missing_folder_and_mismatched_channels_write_nothing(run, tmp_path):
    command = ("-C", tmp_path / "p", "add", "b", "--pixel-size", 1, "--section-spacing", 20, "--signal")
    assert "no folder or file" in run(*command, tmp_path / "gone", fails=True)
    signal, counterstain = folder(tmp_path / "s", "1.tif 2.tif 3.tif"), folder(tmp_path / "c", "1.tif 3.tif")
    message = run(*command, signal, "--counterstain", counterstain, fails=True)
    assert "Section 2 is in the signal channel (2.tif) but not in the counterstain" in message
    assert not (tmp_path / "p").exists()


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda c: folder(c, "02.tiff"), r"2\.tif and .*02\.tiff are both section 2"),
        (lambda c: folder(c, "2.tif", section()[:99]), r"320 x 256 pixels in 2\.tif .* 320 x 99"),
        (lambda c: folder(c, "2.tif", np.ones((256, 320), "u1")), r"2\.tif is uint8"),
        (lambda c: folder(c, "2.tif", np.stack([section()] * 2)), r"2\.tif holds several planes"),
        (lambda c: (c / "2.tif").write_bytes((c / "2.tif").read_bytes()[:9999]), r"2\.tif .*cut short"),
    ],
)
def test_a_bad_file_is_named_before_anything_is_written(tmp_path, spoil, message):
    sources = {name: folder(tmp_path / name, "1.tif 2.tif 3.tif") for name in ("signal", "counterstain")}
    spoil(sources["counterstain"])
    with pytest.raises(InputError, match=message):
        add_brain(tmp_path / "p", "b", sources, **SIZES)
    assert not (tmp_path / "p").exists()


def test_patterns_pick_the_channels_out_of_one_folder(tmp_path):
    scans = folder(tmp_path / "a [b]", "s3_ch1.tif s3_ch2.tif s4_ch1.tif s4_ch2.tif")
    with pytest.raises(InputError, match="pattern"):
        plan_brain(tmp_path, "b", {"signal": scans}, **SIZES)
    plan = plan_brain(
        tmp_path, "b", {"signal": scans / "*_ch2.tif", "counterstain": scans / "*_ch1.tif"}, **SIZES
    )
    assert files(plan) == {3: "s3_ch2.tif", 4: "s4_ch2.tif"}
    assert files(plan, "counterstain") == {3: "s3_ch1.tif", 4: "s4_ch1.tif"}


def test_numbers_that_do_not_tell_are_overruled_by_order(tmp_path):
    slides = folder(tmp_path / "s", "slide1_1.tif slide1_2.tif slide10_1.tif")
    plan = plan_brain(tmp_path, "b", {"signal": slides}, in_order=True, **SIZES)
    assert files(plan) == {0: "slide1_1.tif", 1: "slide1_2.tif", 2: "slide10_1.tif"}

    sources = {
        "signal": folder(tmp_path / "a", "1.tif 2.tif"),
        "counterstain": folder(tmp_path / "c", "0.tif 1.tif"),
    }
    with pytest.raises(InputError, match="--pair-in-order"):
        plan_brain(tmp_path, "b", sources, **SIZES)
    plan = plan_brain(tmp_path, "b", sources, pair_in_order=True, **SIZES)
    assert files(plan, "counterstain") == {1: "0.tif", 2: "1.tif"}


@pytest.mark.parametrize("options", [{"imagej": True}, {}], ids=["channels", "bare pages"])
def test_channels_are_picked_from_each_file(tmp_path, options):
    both = np.stack([section(1), section(2)])
    scans = folder(tmp_path / "s", "4.tif 5.tif", both, **options)
    for signal, counterstain in ((2, 1), (1, 2)):
        sources = {"signal": f"{scans}#{signal}", "counterstain": f"{scans}#{counterstain}"}
        brain = add_brain(tmp_path / "p", "b", sources, **SIZES).brain("b")
        np.testing.assert_array_equal(stored(brain, 5), both[signal - 1])
        np.testing.assert_array_equal(stored(brain, 4, "counterstain"), both[counterstain - 1])


def test_a_stack_brings_its_own_sizes(tmp_path):
    metadata = {"axes": "ZYX", "PhysicalSizeX": 0.65, "PhysicalSizeY": 0.65, "PhysicalSizeZ": 5}
    tifffile.imwrite(tmp_path / "a.ome.tif", np.stack([section(0), section(1)]), metadata=metadata)
    brain = add_brain(tmp_path / "p", "b", {"signal": tmp_path / "a.ome.tif"}).brain("b")
    assert (brain.sections, brain.voxel_size_um) == ([0, 1], (0.65, 0.65, 5))
    np.testing.assert_array_equal(stored(brain, 1), section(1))


@pytest.mark.parametrize(
    ("resolution", "unit", "message"),
    [((72, 72), "inch", "72 dpi"), ((96, 96), "inch", "96 dpi"), ((1e4, 5e3), "centimeter", "1 x 2 um")],
)
def test_a_resolution_that_is_no_pixel_size_is_asked_about(tmp_path, resolution, unit, message):
    scans = folder(tmp_path / "s", "1.tif", resolution=resolution, resolutionunit=unit)
    with pytest.raises(InputError, match=f"{message}.*--pixel-size"):
        plan_brain(tmp_path, "b", {"signal": scans})


def test_a_scanners_resolution_is_a_pixel_size_and_the_user_overrules_it(tmp_path):
    sources = {"signal": folder(tmp_path / "s", "1.tif", resolution=(2e4, 2e4), resolutionunit="centimeter")}
    assert plan_brain(tmp_path, "b", sources).brain.pixel_size_um == 0.5
    assert "although 1.tif states 0.5 um" in plan_brain(tmp_path, "b", sources, pixel_size_um=1).summary
    folder(tmp_path / "s", "2.tif", resolution=(1e4, 1e4), resolutionunit="centimeter")
    with pytest.raises(InputError, match=r"1\.tif states 0\.5 um and 2\.tif 1\)"):
        plan_brain(tmp_path, "b", sources)


def test_a_rerun_takes_new_and_replaced_sections_and_keeps_the_numbers(tmp_path):
    sources = {
        "signal": folder(tmp_path / "s", "s1.tif s3.tif"),
        "counterstain": folder(tmp_path / "c", "c101.tif c103.tif"),
    }
    before = add_brain(tmp_path / "p", "b", sources, **SIZES).brain("b")
    folder(tmp_path / "s", "s2.tif s3.tif", section(7))
    folder(tmp_path / "c", "c102.tif", section(8))
    add_brain(tmp_path / "p", "b", sources)
    after = add_brain(tmp_path / "p", "b", {"red": folder(tmp_path / "r", "a.tif b.tif c.tif")}).brain("b")
    assert [after.pixels("signal")[n] == before.pixels("signal")[n] for n in (1, 3)] == [True, False]
    np.testing.assert_array_equal(stored(after, 2, "counterstain"), section(8))
    np.testing.assert_array_equal(stored(after, 3, "red"), section(2))


def test_a_new_stack_replaces_the_old_one_and_the_summary_says_so(tmp_path):
    for name, planes in (("old", 2), ("new", 2), ("long", 5)):
        tifffile.imwrite(tmp_path / f"{name}.tif", np.stack([section()] * planes))
    add_brain(tmp_path / "p", "b", {"signal": tmp_path / "old.tif"}, **SIZES)
    assert "Replacing" not in plan_brain(tmp_path / "p", "b", {"signal": tmp_path / "old.tif"}).summary
    plan = plan_brain(tmp_path / "p", "b", {"signal": tmp_path / "new.tif"})
    assert "Replacing section 0 with new.tif plane 0, section 1 with" in plan.summary
    with pytest.raises(InputError, match="--in-order"):
        plan_brain(tmp_path / "p", "b", {"signal": tmp_path / "long.tif"})
    longer = plan_brain(tmp_path / "p", "b", {"signal": tmp_path / "long.tif"}, in_order=True)
    assert longer.brain.sections == list(range(7))


def test_a_missing_file_without_a_number_is_named_and_shifts_nothing(tmp_path):
    sources = {
        "signal": folder(tmp_path / "s", "a.tif b.tif c.tif"),
        "counterstain": folder(tmp_path / "c", "a.tif c.tif d.tif"),
    }
    with pytest.raises(InputError, match=r"b\.tif is in the signal channel but not"):
        plan_brain(tmp_path, "b", sources, **SIZES)


def test_small_blank_and_mostly_empty_sections_make_no_false_candidates(tmp_path):
    scans = folder(tmp_path / "s", "1.tif")
    folder(scans, "2.tif", np.zeros((300, 300), np.uint16))
    folder(scans, "3.tif", np.pad(section(), [(0, 900), (0, 1200)]))
    project = add_brain(tmp_path / "p", "b", {"signal": scans}, **SIZES)
    assert project.brain("b").size == (1520, 1156)
    assert len(candidates(project, 2)) == 0
    assert (candidates(project, 1) < (320, 256)).all()
    for number in (1, 3):
        assert (match_points(CELLS, candidates(project, number), 2) >= 0).all()


KINDS = {
    "8 bits": (section() >> 4).astype(np.uint8),
    "12 bits": section(),
    "16 bits": section() << 4,
    "float": (section() / 4096).astype(np.float32),
    "RGB": np.dstack([section() >> 4] * 3).astype(np.uint8),
}


@pytest.mark.parametrize("dark", [False, True], ids=["bright", "dark"])
@pytest.mark.parametrize("kind", KINDS)
def test_cells_are_found_and_shown_at_any_depth_bright_or_dark(tmp_path, kind, dark):
    white = {"12 bits": 4095, "16 bits": 65535, "float": 1}.get(kind, 255)
    scans = folder(tmp_path / "s", "1.tif", white - KINDS[kind] if dark else KINDS[kind])
    project = add_brain(tmp_path / "p", "b", {"signal": scans}, pixel_size_um=1)
    channel, pixels = project.brain("b").channel("signal"), stored(project.brain("b"), 1)
    assert channel.inverted == dark
    low, high = channel.display_range
    assert 0 < (np.median(pixels) - low) / (high - low) < 0.3
    assert 0.8 < (pixels[50, 60] - low) / (high - low) < 2
    assert (match_points(CELLS, candidates(project, 1), 2) >= 0).all()


def test_black_padding_round_a_white_section_stays_zero_and_a_black_cell_does_not(tmp_path):
    scan = np.pad(65535 - (section() << 4), 100)
    scan[150, 160] = 0
    sources = {"signal": folder(tmp_path / "s", "1.tif", scan)}
    pixels = stored(add_brain(tmp_path / "p", "b", sources, pixel_size_um=1).brain("b"), 1)
    assert pixels[150, 160] == 65535
    assert np.count_nonzero(pixels) == section().size

    for overrule in ({"signal": False}, None):
        brain = add_brain(tmp_path / "p", "b", sources, dark_cells=overrule).brain("b")
        np.testing.assert_array_equal(stored(brain, 1), scan)


def test_a_dark_volume_used_in_place_is_inverted_as_it_is_read(tmp_path):
    scale = {"size": [320, 256, 1], "voxel_offset": [64, 32, 5], "resolution": [1000, 1000, 20000]}
    spec = {
        "driver": "neuroglancer_precomputed",
        "kvstore": {"driver": "file", "path": f"{tmp_path}/v/"},
        "multiscale_metadata": {"type": "image", "data_type": "uint8", "num_channels": 1},
        "scale_metadata": scale | {"encoding": "raw", "chunk_size": [64, 64, 1]},
    }
    ts.open(spec, create=True).result()[:, :, 5, 0] = 255 - KINDS["8 bits"].T
    summary = plan_brain(tmp_path / "p", "b", {"signal": tmp_path / "v"}).summary
    assert f"dark cells on white; used in place at {tmp_path / 'v'}, offset by x=64, y=32" in summary
    brain = add_brain(tmp_path / "p", "b", {"signal": tmp_path / "v"}).brain("b")
    expected = np.pad(KINDS["8 bits"], [(32, 0), (64, 0)])
    np.testing.assert_array_equal(stored(brain, 5), expected)
    assert relayed_file(brain, "signal", "0/c/5/0/0") == expected[:256, :256].tobytes()


@pytest.mark.parametrize(
    ("source", "pixel_size_um", "dark"),
    [
        ("brainstem-thionin/section.png", 1.75, True),
        ("nissl-rat/images", 0.346, True),
        ("cellfinder-cortex/ch1", 2, False),
        ("cfos-hippocampus/train/images", 0.625, False),
        ("cfos-amygdala/train/images", 1, False),
    ],
)
def test_real_stains_are_told_from_fluorescence(shared, tmp_path, source, pixel_size_um, dark):
    sizes = {"pixel_size_um": pixel_size_um, "section_spacing_um": "none"}
    plan = plan_brain(tmp_path, "b", {"signal": shared / "data" / source}, **sizes)
    assert plan.brain.channel("signal").inverted == dark


def test_cellfinders_channels_are_paired_under_the_signals_numbers(shared, tmp_path):
    scans = shared / "data/cellfinder-cortex"
    plan = plan_brain(tmp_path, "b", {"counterstain": scans / "ch1", "signal": scans / "ch0"}, **SIZES)
    assert files(plan, "counterstain") == {n: f"ch1{n:04}.tif" for n in range(30)}


@pytest.mark.parametrize(
    "name", ["..", "../x", "/x", "a\\b", "a b", "a\n", 'a"}', "a#b", "a?b", "%2e", "", "NUL", "x" * 65]
)
def test_a_name_cannot_leave_the_project_or_break_an_address(tmp_path, name):
    scans = folder(tmp_path / "s", "1.tif")
    for brain, channel in ((name, "signal"), ("b", name)):
        with pytest.raises(InputError, match="cannot name a"):
            add_brain(tmp_path / "p", brain, {channel: scans}, **SIZES)
    assert list(tmp_path.iterdir()) == [scans]


def test_names_that_differ_only_in_case_are_refused(tmp_path):
    scans = folder(tmp_path / "s", "1.tif")
    add_brain(tmp_path / "p", "dk55", {"signal": scans}, **SIZES)
    for brain, channel in (("DK55", "signal"), ("dk55", "Signal")):
        with pytest.raises(InputError, match="would share a folder"):
            add_brain(tmp_path / "p", brain, {channel: scans}, **SIZES)
