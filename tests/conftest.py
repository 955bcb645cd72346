import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from ngcellboost.labels.log import Entry, append, register_annotator
from ngcellboost.labels.schema import Kind
from ngcellboost.labels.store import LabelStore
from ngcellboost.project.folder import Project
from ngcellboost.workflows.demo import make_demo

settings.register_profile(
    "quick",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=25,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("quick")


@pytest.fixture(scope="session")
def demo_template(tmp_path_factory):
    """A small demo, trained to G1, with the brain "demo". Sections 1, 3 and 5 of 1 to 6 are marked. Read only."""
    return make_demo(tmp_path_factory.mktemp("template") / "demo", sections=6, width=2200, height=1500)


@pytest.fixture
def demo(demo_template, tmp_path):
    """A copy of the demo, without its scans, that a test may change."""
    shutil.copytree(demo_template.root, tmp_path / "demo", ignore=shutil.ignore_patterns("*.tif"))
    return Project.open(tmp_path / "demo")


@pytest.fixture(scope="session")
def run():
    """Run the command line as users do. With `fails`, expect one sentence and return it; else return the output."""

    def run(*arguments, fails=False):
        command = [sys.executable, "-m", "ngcellboost", *map(str, arguments)]
        result = subprocess.run(command, capture_output=True, text=True, encoding="utf-8", timeout=600)
        assert "Traceback" not in result.stderr, result.stderr
        assert (result.returncode != 0) == fails, result.stderr
        if not fails:
            return result.stdout
        assert result.stderr.splitlines()[-1].startswith("Error: "), result.stderr
        return result.stderr.splitlines()[-1]

    return run


@pytest.fixture(scope="session")
def shared():
    folder = Path(__file__).parents[2] / "shared"
    if not (folder / "data").is_dir():
        pytest.skip("the real data are not beside this checkout, in ../shared")
    return folder


@pytest.fixture(scope="session")
def say():
    """Store one entry about the brain "demo", and return it."""

    def say(project, annotator, kind, **fields):
        pixels = project.brain("demo").pixels("signal").get(fields.get("section"))
        entry = Entry(
            kind=Kind(kind), annotator=annotator, brain="demo", marker="signal", pixels=pixels, **fields
        )
        with LabelStore(project.labels_url) as store, store.writing() as connection:
            register_annotator(connection, annotator)
            append(connection, [entry])
        return entry

    return say


def pytest_addoption(parser):
    parser.addoption("--forbid-skips", action="store_true", help="fail a test that would be skipped")
    parser.addoption(
        "--installed", action="store_true", help="also install the package afresh, which takes minutes"
    )


def pytest_collection_modifyitems(config, items):
    if not config.getoption("--installed"):
        slow = [item for item in items if item.get_closest_marker("installed")]
        config.hook.pytest_deselected(items=slow)
        items[:] = [item for item in items if item not in slow]


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    report = yield
    if report.skipped and item.config.getoption("--forbid-skips"):
        report.outcome, report.longrepr = "failed", f"This test may not be skipped: {report.longrepr[-1]}"
    return report


@pytest.fixture
def scheduler():
    """The address of a Dask cluster in this process. Its web servers take free ports, as tests run side by side."""
    distributed = pytest.importorskip("distributed")
    with distributed.LocalCluster(
        1,
        threads_per_worker=1,
        processes=False,
        protocol="tcp",
        host="127.0.0.1",
        dashboard_address=None,
        worker_dashboard_address="127.0.0.1:0",
        scheduler_kwargs={"dashboard_address": "127.0.0.1:0"},
    ) as cluster:
        yield cluster.scheduler_address
