"""Files that would exhaust a careless reader, given to the command line under a cap on memory and time."""

import os
import struct
import subprocess
import sys
import zlib

import imagecodecs
import numpy as np
import polars as pl
import pytest
import tifffile

from ngcellboost.errors import InputError
from ngcellboost.formats import limits
from ngcellboost.formats.point_files import read_points
from tests.formats.brains import empty_brain

CAPPED = (
    "import resource; resource.setrlimit(resource.RLIMIT_DATA, (2 << 30,) * 2); "
    "resource.setrlimit(resource.RLIMIT_CPU, (20, 20)); from ngcellboost.cli import main; main()"
)
ONE_THREAD = dict.fromkeys(("OPENBLAS_NUM_THREADS", "POLARS_MAX_THREADS", "OMP_NUM_THREADS"), "1")
SMALL = np.ones((16, 16), np.uint16)
ENTITIES = '<!ENTITY e0 "lol">' + "".join(f'<!ENTITY e{n + 1} "{f"&e{n};" * 10}">' for n in range(10))
ALIASES = "a0: &a0 [lol]\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n},' * 10}]\n" for n in range(12))
TEXTS = {
    "bomb.xml": (
        f"<!DOCTYPE r [{ENTITIES}]><CellCounter_Marker_File>&e10;</CellCounter_Marker_File>",
        "entities",
    ),
    "deep.xml": ("<CellCounter_Marker_File>" + "<a>" * 10**6, "nested"),
    "deep.json": ('{"layers":' + "[" * 10**6, "nested"),
    "deep.yml": ("CellCounter_Marker_File: true\na:\n" + "- " * 10**6, "nested"),
    "bomb.yml": (f"CellCounter_Marker_File: true\n{ALIASES}candidate_cells: [*a12]", "x is missing"),
}

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces the cap on memory")


def refusal(*arguments):
    command = [sys.executable, "-c", CAPPED, *map(str, arguments)]
    result = subprocess.run(command, capture_output=True, text=True, timeout=300, env=os.environ | ONE_THREAD)
    (line,) = result.stderr.splitlines()
    assert result.returncode == 1
    assert line.startswith("Error: ")
    return line


@pytest.mark.parametrize("name", TEXTS)
def test_a_hostile_file_of_points(tmp_path, name):
    empty_brain(tmp_path, [0])
    (tmp_path / name).write_text(TEXTS[name][0])
    assert TEXTS[name][1] in refusal(
        "-C", tmp_path, "labels", "import", "b", tmp_path / name, "--annotator", "a"
    )


def claiming_tiff(path, edge):
    tifffile.imwrite(path, SMALL, compression="zlib", metadata=None)
    with tifffile.TiffFile(path, mode="r+") as tiff:
        for tag in ("ImageWidth", "ImageLength", "RowsPerStrip"):
            tiff.pages.first.tags[tag].overwrite(edge, dtype=4)


def claiming_png(path, edge):
    content = bytearray(imagecodecs.png_encode(SMALL))
    content[16:24] = struct.pack(">II", edge, edge)
    content[29:33] = struct.pack(">I", zlib.crc32(content[12:29]))
    path.write_bytes(content)


def described_tiff(path, description):
    tifffile.imwrite(path, SMALL, description=description, metadata=None)


@pytest.mark.parametrize(
    ("name", "write", "claim", "message"),
    [
        ("a.tif", claiming_tiff, 4 * 10**9, "claims to be 4,000,000,000 x"),
        ("a.tif", claiming_tiff, 60_000, "too small for the 60,000 x"),
        ("a.png", claiming_png, 60_000, "too small for the 60,000 x"),
        ("a.tif", described_tiff, "ImageJ=1.53\nimages=2000000000\nslices=2000000000\n", "million planes"),
        (
            "a.tif",
            described_tiff,
            f'<?xml version="1.0"?><!DOCTYPE r [{ENTITIES}]><OME>&e10;</OME>',
            "Entities",
        ),
    ],
    ids=["absurd size", "hollow TIFF", "hollow PNG", "absurd stack", "OME bomb"],
)
def test_a_hostile_image(tmp_path, name, write, claim, message):
    write(tmp_path / name, claim)
    assert message in refusal(
        "-C", tmp_path / "p", "add", "b", "--signal", tmp_path / name, "--pixel-size", 1
    )
    assert not (tmp_path / "p").exists()


def test_a_file_over_the_size_limit_is_not_read(tmp_path):
    with (tmp_path / "a.csv").open("wb") as file:
        file.truncate(limits.LARGEST_TEXT_BYTES + 1)
    with pytest.raises(InputError, match="the limit is 1"):
        read_points(tmp_path / "a.csv")


def test_a_small_parquet_file_of_too_many_points_is_not_unpacked(tmp_path):
    zeros = pl.repeat(0, limits.MOST_POINTS + 1, dtype=pl.Int8)
    pl.select(x=zeros, y=zeros).write_parquet(tmp_path / "a.parquet")
    with pytest.raises(InputError, match="over 20,000,000 points"):
        read_points(tmp_path / "a.parquet")


def test_the_stated_depth_is_the_json_parsers():
    assert limits.parse_json("[" * limits.DEEPEST_NESTING + "]" * limits.DEEPEST_NESTING, "a")
    with pytest.raises(InputError, match="nested"):
        limits.parse_json("[" * (limits.DEEPEST_NESTING + 2) + "]" * (limits.DEEPEST_NESTING + 2), "a")
