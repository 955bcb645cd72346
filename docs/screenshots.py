"""Make the pictures in docs/images from the demo, in a real browser: `python docs/screenshots.py`.

The verdicts in them are simulated from the demo's truth.
"""

import argparse
import shutil
import sys
import tempfile
from pathlib import Path

import numpy as np
import polars as pl

sys.path.insert(0, str(Path(__file__).parents[1]))

from ngcellboost.project.folder import Project
from ngcellboost.workflows.demo import BRAIN, SCANS, make_demo
from tests.rig import Caller, Seat, Server, chromium

LAPTOP = (1366, 768)


def shoot(project: Project, folder: Path) -> None:
    truth = pl.read_csv(project.root / SCANS / "truth.csv")

    def cells(section: int) -> np.ndarray:
        return truth.filter(section=section).select("x", "y").to_numpy()

    def answer(seat: Seat, count: int) -> None:
        for _ in range(count):
            assert seat.item is not None
            section, *place = seat.place
            seat.press("c" if np.hypot(*(cells(section) - place).T).min() < 10 else "d")
        seat.saved()

    def save(seat: Seat, name: str) -> None:
        seat.page.wait_for_timeout(800)
        seat.page.screenshot(path=folder / f"{name}.png")

    with Server(project) as server, chromium() as browser:
        call = Caller(server, "Ben")
        seat = Seat(browser, server.invite("Ada"), LAPTOP)
        both = {"brain": BRAIN, "annotators": ["Ada", "Ben"]}
        quality = call("api/tasks", both | {"kind": "quality", "positives": 40, "unsure": 40, "seed": 1})[
            "uid"
        ]
        unaided = call("api/tasks", both | {"kind": "unaided", "sections": "4"})["uid"]

        answer(seat.open(quality), 14)
        save(seat.drawn(), "quality")

        seat.open(unaided)
        counts = []
        while seat.item is not None and (not counts or counts[-1] < 4):
            if counts:
                seat.drawn().press("y")
                seat.loaded(item=True)
            section, *middle = seat.drawn().place
            zoom = seat.page.evaluate("() => viewer.crossSectionScale.value")
            field = call(f"api/tasks/{unaided}/trail?item={seat.item}")["linked"]
            inside = (np.abs(cells(section) - middle) < [field["width"] / 2, field["height"] / 2]).all(axis=1)
            for cell in cells(section)[inside]:
                seat.page.mouse.click(*(seat.centre() + (cell - middle) / zoom))
            counts.append(inside.sum())
        seat.saved()
        save(seat.drawn(), "unaided")

        here = cells(2)
        crowded = here[np.argmax((np.linalg.norm(here[:, None] - here, axis=2) < 200).sum(axis=1))]
        seat.open().look_at(2, *crowded, zoom=0.6).page.mouse.move(*seat.centre())
        seat.page.locator("#why summary").dispatch_event("click")
        seat.press("c")
        seat.page.wait_for_selector("#why li")
        save(seat.drawn(), "review")

        seat.page.goto(f"{seat.root}v/{BRAIN}/structures")
        seat.loaded()
        seat.page.select_option("#structure", "oblique")
        seat.page.locator(".reason").first.click()
        save(seat.drawn(), "structures")

        seat.page.goto(seat.root)
        seat.page.wait_for_selector(".task")
        save(seat, "home")
        assert not seat.errors, seat.errors


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--demo", type=Path, help="a demo to copy, instead of making one")
    parser.add_argument("--out", type=Path, default=Path(__file__).with_name("images"))
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary) / "demo"
        if arguments.demo:
            shutil.copytree(arguments.demo, folder)
        shoot(make_demo(folder, structures=True), arguments.out)


if __name__ == "__main__":
    main()
