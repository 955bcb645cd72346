"""Every kind of image file gives the pixels that were saved in it."""

import pickle
import random

import imagecodecs
import numpy as np
import pytest
import tifffile
from PIL import Image
from pylibCZIrw import czi

from ngcellboost.errors import InputError
from ngcellboost.formats.images import inspect_image

STACK = np.random.default_rng(0).integers(0, 4096, (3, 2, 70, 90), np.uint16)
"""Sections, channels, rows, columns."""
GREY = STACK[0, 0]
RGB = (np.moveaxis(STACK[:, 0], 0, -1) >> 4).astype(np.uint8)
TIFFS = {
    "plain": {},
    "big-endian": {"byteorder": ">"},
    "BigTIFF": {"bigtiff": True},
    "LZW strips": {"compression": "lzw", "rowsperstrip": 7, "predictor": True, "byteorder": ">"},
    "one strip": {"compression": "zlib", "rowsperstrip": 70},
    "tiles": {"tile": (48, 32)},
    "zstd tiles": {"tile": (16, 16), "compression": "zstd"},
    "JPEG 2000 tiles": {"tile": (32, 32), "compression": "jpeg2000", "compressionargs": {"reversible": True}},
    "packed 12 bits": {"bitspersample": 12},
}


def pixels(path, pick=None):
    """Return each section as a worker on another machine would read it."""
    images = pickle.loads(pickle.dumps(inspect_image(path, pick)))
    sections = []
    for image in images:
        bands = list(image.bands(32))
        assert {len(band) for band in bands[:-1]} <= {32}
        assert {band.dtype.name for band in bands} == {image.dtype}
        sections.append(np.concatenate(bands))
        assert sections[-1].shape == (image.height, image.width)
        np.testing.assert_array_equal(next(image.bands(20, 9)), sections[-1][9:29])
    return sections


def write_czi(path, scenes):
    with czi.create_czi(str(path)) as file:
        for scene, channels in enumerate(scenes):
            for channel, plane in enumerate(channels):
                file.write(plane, location=(200 * scene - 50, 30), plane={"C": channel}, scene=scene)
        file.write_metadata(channel_names={0: "DAPI", 1: "GFP"}, scale_x=3.25e-7, scale_y=3.25e-7)


@pytest.mark.parametrize("options", TIFFS.values(), ids=TIFFS)
def test_tiff_layouts_alone_and_as_stacks(tmp_path, options):
    for saved in (STACK[:1, 0], STACK[:, 0]):
        tifffile.imwrite(tmp_path / "a.tif", saved.squeeze(), photometric="minisblack", **options)
        np.testing.assert_array_equal(pixels(tmp_path / "a.tif"), saved)


@pytest.mark.parametrize(
    ("dtype", "stored"),
    [("u1", "uint8"), ("?", "uint8"), ("i2", "float32"), ("u4", "float32"), ("f8", "float32")],
)
def test_every_depth_keeps_its_values(tmp_path, dtype, stored):
    tifffile.imwrite(tmp_path / "a.tif", GREY.astype(dtype))
    (found,) = pixels(tmp_path / "a.tif")
    assert found.dtype == stored
    np.testing.assert_array_equal(found, GREY.astype(dtype))


def test_floats_that_are_no_numbers_become_padding(tmp_path):
    tifffile.imwrite(tmp_path / "a.tif", np.where(GREY > 99, GREY, np.nan).astype(np.float32))
    np.testing.assert_array_equal(pixels(tmp_path / "a.tif")[0], GREY * (GREY > 99))


@pytest.mark.parametrize("suffix", ["png", "jp2", "j2k"])
@pytest.mark.parametrize("saved", [GREY, RGB, RGB.astype(np.uint16) * 200], ids=["grey", "RGB", "deep RGB"])
def test_lossless_pictures(tmp_path, suffix, saved):
    path = tmp_path / f"a.{suffix}"
    saved = np.ascontiguousarray(saved)
    encoded = (
        imagecodecs.png_encode(saved)
        if suffix == "png"
        else imagecodecs.jpeg2k_encode(saved, codecformat=suffix)
    )
    path.write_bytes(encoded)
    found = pixels(path, "green" if saved.ndim == 3 else None)[0]
    np.testing.assert_array_equal(found, saved[..., 1] if saved.ndim == 3 else saved)


@pytest.mark.parametrize("name", ["a.jpg", "a.tif"])
def test_jpeg_in_colour(tmp_path, name):
    ramp = np.add.outer(np.arange(70), np.arange(90))
    saved = np.dstack([ramp, 200 - ramp, ramp // 2]).astype(np.uint8)
    Image.fromarray(saved).convert("YCbCr").save(tmp_path / name, compression="jpeg", quality=95)
    np.testing.assert_allclose(pixels(tmp_path / name, "2")[0], saved[..., 1], atol=4)


@pytest.mark.parametrize("planar", ["contig", "separate"])
@pytest.mark.parametrize("compression", [None, "lzw"])
def test_colour_is_made_grey_unless_one_is_picked(tmp_path, planar, compression):
    saved = RGB if planar == "contig" else np.moveaxis(RGB, -1, 0)
    tifffile.imwrite(
        tmp_path / "a.tif", saved, photometric="rgb", planarconfig=planar, compression=compression
    )
    np.testing.assert_allclose(pixels(tmp_path / "a.tif")[0], RGB @ [0.299, 0.587, 0.114], atol=1)
    np.testing.assert_array_equal(pixels(tmp_path / "a.tif", "Blue")[0], RGB[..., 2])


@pytest.mark.parametrize("name", ["a.png", "a.tif"])
def test_a_palette_gives_its_colours_and_not_its_indices(tmp_path, name):
    picture = Image.fromarray(np.ascontiguousarray(RGB)).quantize(50)
    picture.save(tmp_path / name)
    found = pixels(tmp_path / name, "red")[0]
    np.testing.assert_array_equal(
        found >> 8 * (found.itemsize - 1), np.asarray(picture.convert("RGB"))[..., 0]
    )


@pytest.mark.parametrize("truncate", [False, True], ids=["paged", "over 4 GB"])
def test_an_imagej_hyperstack(tmp_path, truncate):
    path, metadata = tmp_path / "a.tif", {"axes": "ZCYX", "unit": "micron", "spacing": 20}
    tifffile.imwrite(path, STACK, imagej=True, resolution=(2, 2), metadata=metadata, truncate=truncate)
    with pytest.raises(InputError, match=r"2 channels.*#1 to #2"):
        inspect_image(path)
    np.testing.assert_array_equal(pixels(path, "2"), STACK[:, 1])
    last = inspect_image(path, "1")[-1]
    assert (last.name, last.pixel_size_um, last.section_spacing_um) == ("a.tif plane 2", 0.5, 20)


def test_an_ome_pyramid_with_named_channels(tmp_path):
    path, saved = tmp_path / "a.ome.tif", STACK.swapaxes(0, 1)
    metadata = {
        "axes": "CZYX",
        "Channel": {"Name": ["DAPI", "GFP"]},
        "PhysicalSizeX": 325,
        "PhysicalSizeXUnit": "nm",
    }
    with tifffile.TiffWriter(path) as tiff:
        options = {"tile": (32, 32), "compression": "zlib", "photometric": "minisblack"}
        tiff.write(saved, subifds=1, metadata=metadata, **options)
        tiff.write(saved[..., ::2, ::2], subfiletype=1, **options)
        tiff.write(RGB, metadata={"Name": "label"})
    np.testing.assert_array_equal(pixels(path, "gfp"), STACK[:, 1])
    assert inspect_image(path, "1")[0].pixel_size_um == pytest.approx(0.325)
    with pytest.raises(InputError, match=r"\(DAPI, GFP\), and none is RFP"):
        inspect_image(path, "RFP")


@pytest.mark.parametrize("planes", [1, 3])
def test_a_file_of_an_ome_set_gives_only_its_own_planes(tmp_path, planes):
    data = "".join(
        f'<TiffData FirstC="{c}" FirstZ="{z}" IFD="{z}" PlaneCount="1">'
        f'<UUID FileName="{c}.ome.tif">urn:uuid:{c}</UUID></TiffData>'
        for c in range(2)
        for z in range(planes)
    )
    for c in range(2):
        description = (
            f'<?xml version="1.0"?><OME xmlns="http://www.openmicroscopy.org/Schemas/OME/2016-06" UUID="urn:uuid:{c}">'
            '<Image ID="Image:0"><Pixels DimensionOrder="XYZCT" Type="uint16" SizeX="90" SizeY="70" '
            f'SizeZ="{planes}" SizeC="2" SizeT="1">{data}</Pixels></Image></OME>'
        )
        options = {"description": description, "metadata": None, "photometric": "minisblack"}
        tifffile.imwrite(tmp_path / f"{c}.ome.tif", STACK[:planes, c], **options)
    for c in range(2):
        np.testing.assert_array_equal(pixels(tmp_path / f"{c}.ome.tif"), STACK[:planes, c])


@pytest.mark.parametrize("metadata", [None, {}], ids=["bare", "shaped"])
def test_pages_of_different_sizes_keep_their_order(tmp_path, metadata):
    saved = [GREY, GREY[:50], STACK[1, 0], GREY[:35, :45]]
    for page in saved:
        tifffile.imwrite(tmp_path / "a.tif", page, append=True, metadata=metadata)
    assert [page.tolist() for page in pixels(tmp_path / "a.tif")] == [page.tolist() for page in saved]


def test_a_time_series_of_stacks_is_refused(tmp_path):
    tifffile.imwrite(tmp_path / "a.tif", STACK, imagej=True, metadata={"axes": "TZYX"})
    with pytest.raises(InputError, match="axes TZYX"):
        inspect_image(tmp_path / "a.tif")


def test_the_scenes_of_a_czi_slide_are_sections(tmp_path):
    write_czi(tmp_path / "a.czi", STACK)
    np.testing.assert_array_equal(pixels(tmp_path / "a.czi", "GFP"), STACK[:, 1])
    last = inspect_image(tmp_path / "a.czi", "1")[-1]
    assert (last.name, last.pixel_size_um) == ("a.czi scene 3", 0.325)


def test_czi_keeps_its_colours_backwards(tmp_path):
    write_czi(tmp_path / "a.czi", [[np.ascontiguousarray(RGB[..., ::-1])]])
    np.testing.assert_array_equal(pixels(tmp_path / "a.czi", "red")[0], RGB[..., 0])


SAMPLES = {
    "plain.tif": lambda path: tifffile.imwrite(path, GREY),
    "lzw.tif": lambda path: tifffile.imwrite(path, GREY, compression="lzw", tile=(32, 32)),
    "pages.tif": lambda path: tifffile.imwrite(path, STACK[0], metadata=None),
    "imagej.tif": lambda path: tifffile.imwrite(path, STACK[0], imagej=True, metadata={"axes": "ZYX"}),
    "a.ome.tif": lambda path: tifffile.imwrite(path, STACK[0], metadata={"axes": "ZYX"}),
    "a.png": lambda path: Image.fromarray(GREY).save(path),
    "a.jpg": lambda path: Image.fromarray(RGB[..., 0].copy()).save(path),
    "a.jp2": lambda path: Image.fromarray(GREY).save(path),
    "a.czi": lambda path: write_czi(path, STACK[:1, :1]),
}


@pytest.mark.parametrize("name", SAMPLES)
@pytest.mark.parametrize("kept", [0, 0.01, 0.6, 0.985])
def test_a_file_that_is_cut_short_is_named_from_its_header(tmp_path, name, kept):
    SAMPLES[name](path := tmp_path / name)
    path.write_bytes(path.read_bytes()[: int(kept * path.stat().st_size)])
    with pytest.raises(InputError, match=f"{name} cannot be read"):
        inspect_image(path)


@pytest.mark.parametrize("name", [name for name in SAMPLES if name != "a.czi"])
def test_a_mutated_header_gives_one_sentence_or_an_image(tmp_path, name):
    SAMPLES[name](path := tmp_path / name)
    whole, chance, refusals = path.read_bytes(), random.Random(name), []
    for _ in range(80):
        content = bytearray(whole)
        content[chance.randrange(260)] = chance.choice([0, 1, 255, chance.randrange(256)])
        path.write_bytes(content)
        try:
            for image in inspect_image(path):
                assert next(image.bands(8)).shape == (min(8, image.height), image.width)
        except InputError as error:
            refusals.append(str(error))
    assert refusals
    assert all(name in message and "\n" not in message for message in refusals)
