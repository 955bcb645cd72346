"""The manual's commands, programs and settings run, and its links lead somewhere."""

import contextlib
import json
import re
import shlex
import shutil
import tomllib
from pathlib import Path

import numpy as np
import pytest
import tifffile
import typer.main

from ngcellboost.cells.synthetic import PIXEL_SIZE_UM, paint_section
from ngcellboost.cli.app import app
from ngcellboost.formats.outlines import write_outlines
from ngcellboost.project.settings import MarkerSettings, Settings
from ngcellboost.structures.synthetic import paint_tissue
from precomputed import pyramid

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
FIRST = ROOT / "docs" / "first-brain.md"
COMMANDS = typer.main.get_command(app)
SIZE = (2200, 1500)


def blocks(page, language):
    return re.findall(rf"^```(?:{language})\n(.*?)^```", page.read_text(encoding="utf-8"), re.M | re.S)


def commands(page):
    lines = (line.removeprefix("$ ") for block in blocks(page, "sh|console") for line in block.splitlines())
    return [shlex.split(line, comments=True)[1:] for line in lines if line.startswith("ngcellboost ")]


def follow(page, folder):
    with contextlib.chdir(folder):
        for words in commands(page):
            if words[0] == "serve" or "--scheduler" in words:
                # These wait for a person or a cluster, so they are only parsed. Other tests run them.
                COMMANDS.commands[words[0]].make_context(words[0], words[1:])
            else:
                assert not COMMANDS.main(words, standalone_mode=False), words


@pytest.fixture(scope="module")
def lab(tmp_path_factory):
    """A folder with the files that the manual speaks of."""
    folder, marks = tmp_path_factory.mktemp("lab"), ["x,y,section"]
    tissues = [paint_tissue(number, *SIZE, PIXEL_SIZE_UM) for number in range(3)]
    for number, tissue in enumerate(tissues):
        section = paint_section(number, *SIZE, unmarked=2000 * tissue.somata)
        marks += [f"{x},{y},{number}" for x, y in section.cells] * (number != 1)
        for name, image in (("gfp", section.signal), ("nissl", section.counterstain)):
            (folder / "scans" / name).mkdir(parents=True, exist_ok=True)
            tifffile.imwrite(folder / "scans" / name / f"{number:03}.tif", image)
    for name in ("marks.csv", "more-marks.csv"):
        (folder / name).write_text("\n".join(marks))
    for name in ("regions.geojson", "outlines.geojson"):
        write_outlines(folder / name, [(outline, {}) for tissue in tissues for outline in tissue.outlines])
    for name, image in (("gfp", section.signal), ("nissl", section.counterstain)):
        volume = folder / "volumes" / name
        pyramid.create_image(volume, (1, 512, 512), "uint16", (0.65, 0.65, 20))
        pyramid.write_plane(volume, 0, 1, [np.ascontiguousarray(image[500:1012, 500:1012])])
    return folder


@pytest.fixture(scope="module")
def first_brain(lab, tmp_path_factory):
    folder = shutil.copytree(lab, tmp_path_factory.mktemp("first") / "lab")
    follow(FIRST, folder)
    return folder


def test_the_first_brain_ends_in_counts(first_brain):
    assert (first_brain / "cells.csv").read_text().startswith("x,y,section,status,")
    assert len((first_brain / "counts.csv").read_text().splitlines()) > 4
    assert json.loads((first_brain / "detectors" / "current.json").read_text())["markers"] == {"signal": "G1"}


@pytest.mark.parametrize("page", [p for p in PAGES if commands(p) and p != FIRST], ids=lambda page: page.name)
def test_a_pages_commands_run(page, lab, first_brain, tmp_path):
    folder = shutil.copytree(lab if page.name == "README.md" else first_brain, tmp_path / "lab")
    shutil.copytree(
        first_brain, folder / "elsewhere", ignore=shutil.ignore_patterns("*.tif", "labels.sqlite")
    )
    follow(page, folder)


def test_the_notebook_runs(lab, tmp_path, capsys):
    (program,) = blocks(ROOT / "docs" / "python.md", "python")
    with contextlib.chdir(shutil.copytree(lab, tmp_path / "lab")):
        exec(program, {})
    assert re.match(r"\d+ http://127.0.0.1:8642/at/brain1\?", capsys.readouterr().out)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_settings_are_valid_and_links_lead_somewhere(page):
    for block in blocks(page, "toml"):
        Settings.model_validate(tomllib.loads(block))
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8")):
        linked = page.parent / target if target else page
        assert linked.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", linked.read_text(encoding="utf-8"), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", text).lower().replace(" ", "-") for text in headings]


def test_every_command_and_setting_is_in_the_manual():
    reference = (ROOT / "docs" / "commands.md").read_text(encoding="utf-8")
    for name, command in COMMANDS.commands.items():
        for inner in getattr(command, "commands", [""]):
            assert f"`{f'{name} {inner}'.strip()}`" in reference
    manual = "".join(page.read_text(encoding="utf-8") for page in PAGES)
    tables = [getattr(field.annotation, "model_fields", {}) for field in Settings.model_fields.values()]
    for key in (key for table in (*tables, MarkerSettings.model_fields) for key in table):
        assert f"`{key}`" in manual or f"\n{key} = " in manual, key
