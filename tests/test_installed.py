"""Install the package as a stranger would, far from the checkout, and run the demo in a browser."""

import os
import subprocess
import sys
import venv

import pytest

from ngcellboost.project.folder import Project
from ngcellboost.workflows.view import CLASS_RINGS
from tests.rig import CHROMIUM, Seat, Server, candidates, chromium, rings

pytestmark = [pytest.mark.installed, pytest.mark.skipif(CHROMIUM is None, reason="Chromium is not installed")]


@pytest.fixture(scope="module")
def scripts(tmp_path_factory):
    folder = tmp_path_factory.mktemp("environment")
    venv.create(folder, with_pip=True)
    return folder / ("Scripts" if os.name == "nt" else "bin")


def wheel(checkout, folder):
    subprocess.run(
        [sys.executable, "-m", "hatchling", "build", "--target", "wheel", "-d", folder],
        cwd=checkout,
        check=True,
    )
    return next(folder.glob("*.whl"))


def git_url(checkout, _):
    return f"git+{checkout.as_uri()}"


@pytest.mark.parametrize("source", [wheel, git_url])
def test_the_demo_runs_from_a_fresh_installation(source, scripts, pytestconfig, tmp_path):
    checkout, pip = pytestconfig.rootpath, [scripts / "python", "-m", "pip", "--quiet"]
    subprocess.run([*pip, "uninstall", "--yes", "ngcellboost"], check=True)
    subprocess.run(
        [*pip, "install", "--constraint", checkout / "constraints.txt", source(checkout, tmp_path)],
        check=True,
    )
    # `true` stands in for the browser that the demo would open.
    environment = os.environ | {"BROWSER": "true", "NUMBA_CACHE_DIR": str(tmp_path / "compiled")}
    with subprocess.Popen(
        [scripts / "ngcellboost", "demo"], cwd=tmp_path, env=environment, stdout=subprocess.PIPE, text=True
    ) as demo:
        try:
            with chromium() as browser:
                seat = Seat(browser, demo.stdout.readline().strip())
                project = Project.open(tmp_path / "ngcellboost-demo")
                x, y, _ = candidates(project, 2, "positive")[0]
                assert len(rings(seat.loaded().look_at(2, x, y), CLASS_RINGS["positive"][0])) > 50
                seat.page.mouse.move(*seat.centre())
                seat.press("c")
                seat.saved()
                assert [(entry.kind, entry.x) for entry in Server(project).entries()] == [
                    ("cell", pytest.approx(x))
                ]
                assert seat.errors == []
        finally:
            demo.terminate()
    assert "labels: " in subprocess.check_output(
        [scripts / "ngcellboost", "-C", tmp_path / "ngcellboost-demo", "status"], text=True
    )
    assert list(scripts.parent.glob("**/site-packages/ngcellboost/py.typed"))
