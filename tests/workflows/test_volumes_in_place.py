import contextlib
import http.server
import io
import json
import os
import shutil
import socket
import subprocess
import threading
import time
import warnings
from functools import partial
from pathlib import Path
from unittest import mock
from urllib.request import urlopen

import numpy as np
import pytest
import tensorstore as ts
import tifffile

from ngcellboost.cells.synthetic import paint_section
from ngcellboost.workflows.add import add_brain
from ngcellboost.workflows.detect import detect
from ngcellboost.workflows.relay import relayed_file
from precomputed import stores
from precomputed.stores import VolumeError

with warnings.catch_warnings(action="ignore"):
    from cloudvolume import CloudVolume


@pytest.fixture(scope="module")
def stack():
    """The axes are channel, z, y, x."""
    sections = [paint_section(z, 900, 600) for z in range(2)]
    return np.array([[s.signal for s in sections], [s.counterstain for s in sections]])


def candidates(project):
    found = detect(project, preset="paper")["b"]
    return [found.candidates(number) for number in found.record.sections]


@pytest.fixture(scope="module")
def expected(stack, tmp_path_factory):
    folder = tmp_path_factory.mktemp("copied")
    for name, planes in zip(("signal", "counterstain"), stack, strict=True):
        (folder / name).mkdir()
        for z, plane in enumerate(planes):
            tifffile.imwrite(folder / name / f"{z}.tif", plane)
    sources = {name: folder / name for name in ("signal", "counterstain")}
    tables = candidates(add_brain(folder / "p", "b", sources, pixel_size_um=0.65, section_spacing_um=20))
    assert all(len(table) for table in tables)
    return tables


def write_precomputed(folder, stack, offset=(0, 0, 0), **options):
    info = CloudVolume.create_new_info(
        len(stack),
        "image",
        "uint16",
        "raw",
        [650, 650, 20000],
        offset,
        stack.shape[:0:-1],
        chunk_size=[256, 256, 1],
    )
    volume = CloudVolume(f"file://{folder}", info=info, progress=False, **options)
    volume.commit_info()
    volume[:, :, :] = stack.T


def write_sharded(folder, stack):
    layout = ts.ChunkLayout(read_chunk_shape=[128, 128, 1, 2], write_chunk_elements=10**7)
    spec = {"driver": "neuroglancer_precomputed", "kvstore": f"file://{folder}/"}
    units = ["650nm", "650nm", "20000nm", None]
    store = ts.open(
        spec, create=True, dtype="uint16", shape=stack.T.shape, chunk_layout=layout, dimension_units=units
    )
    store.result()[...] = stack.T


def write_ome_zarr(folder, stack):
    spec = {"driver": "zarr", "kvstore": f"file://{folder}/s0/"}
    ts.open(spec, create=True, dtype="uint16", shape=(1, *stack.shape)).result()[0] = stack
    axes = [{"name": "t", "type": "time"}, {"name": "c", "type": "channel"}]
    axes += [{"name": name, "type": "space", "unit": "micrometer"} for name in "zyx"]
    dataset = {
        "path": "s0",
        "coordinateTransformations": [{"type": "scale", "scale": [1, 1, 20, 0.65, 0.65]}],
    }
    (folder / ".zattrs").write_text(json.dumps({"multiscales": [{"axes": axes, "datasets": [dataset]}]}))


def write_n5(folder, stack):
    attributes = {"axes": list("xyzc"), "resolution": [650, 650, 20000, 1], "units": ["nm", "nm", "nm", ""]}
    spec = {"driver": "n5", "kvstore": f"file://{folder}/s0/", "metadata": attributes}
    ts.open(spec, create=True, dtype="uint16", shape=stack.T.shape).result()[...] = stack.T


WRITERS = {
    "gz": write_precomputed,
    "brotli": partial(write_precomputed, compress="br"),
    "plain": partial(write_precomputed, compress=False),
    "sharded": write_sharded,
    "ome-zarr": write_ome_zarr,
    "n5": write_n5,
}


def add_both(root, address):
    return add_brain(root, "b", {"signal": f"{address}#1", "counterstain": f"{address}#2"})


def assert_same(project, expected):
    assert all(a.equals(b) for a, b in zip(candidates(project), expected, strict=True))
    assert not (project.brain("b").folder / "volumes").exists()


@pytest.mark.parametrize("layout", WRITERS)
def test_a_local_volume_gives_what_its_copy_gives(layout, stack, expected, tmp_path):
    WRITERS[layout](tmp_path / "v", stack)
    project = add_both(tmp_path / "p", tmp_path / "v")
    assert project.brain("b").voxel_size_um == (0.65, 0.65, 20)
    assert_same(project, expected)


def test_channels_may_lie_in_separate_volumes(stack, expected, tmp_path):
    write_precomputed(tmp_path / "a", stack[:1])
    write_n5(tmp_path / "b", stack[1:])
    sources = {"signal": f"precomputed://file://{tmp_path / 'a'}", "counterstain": tmp_path / "b"}
    assert_same(add_brain(tmp_path / "p", "b", sources), expected)


def test_a_volume_keeps_the_coordinates_of_its_offset(stack, expected, tmp_path):
    write_precomputed(tmp_path / "v", stack, offset=(304, 200, 7))
    project = add_both(tmp_path / "p", tmp_path / "v")
    assert project.brain("b").sections == [7, 8]
    for found, unshifted in zip(candidates(project), expected, strict=True):
        np.testing.assert_allclose(
            found.select("x", "y").to_numpy() - (304, 200), unshifted.select("x", "y"), atol=0.1
        )
    chunk = np.frombuffer(relayed_file(project.brain("b"), "counterstain", "0/c/8/0/1"), "<u2").reshape(
        256, 256
    )
    assert not chunk[:200].any()
    np.testing.assert_array_equal(chunk[200:, 48:], stack[1, 1, :56, :208])


def test_the_viewer_gets_coarse_levels_that_the_volume_lacks(stack, tmp_path):
    write_precomputed(tmp_path / "v", np.tile(stack, 2))
    brain = add_both(tmp_path / "p", tmp_path / "v").brain("b")
    assert json.loads(relayed_file(brain, "signal", "1/zarr.json"))["shape"] == [2, 300, 900]
    chunk = np.frombuffer(relayed_file(brain, "signal", "1/c/1/0/0"), "<u2").reshape(256, 256)
    np.testing.assert_allclose(chunk, stack[0, 1, :512, :512].reshape(256, 2, 256, 2).mean((1, 3)), atol=0.5)
    assert relayed_file(brain, "signal", "1/c/2/0/0") is None
    assert relayed_file(brain, "signal", "../brain.json") is None


def test_a_volume_of_several_channels_asks_which(stack, tmp_path, run):
    write_n5(tmp_path / "v", stack)
    assert "#1 to #2" in run("-C", tmp_path / "p", "add", "b", "--signal", tmp_path / "v", fails=True)
    assert not (tmp_path / "p").exists()


class Files(http.server.SimpleHTTPRequestHandler):
    """Fails the first `server.failures` requests for chunks."""

    def send_head(self):
        if "_" in self.path and self.server.failures:
            self.server.failures -= 1
            self.send_error(503)
            return io.BytesIO()
        return super().send_head()

    def log_message(self, *_):
        pass


@pytest.fixture
def web(tmp_path):
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), partial(Files, directory=tmp_path)) as server:
        server.failures = 0
        server.socket.listen(128)
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield server
        server.shutdown()


@pytest.mark.parametrize("layout", ["gz", "ome-zarr"])
def test_over_http_with_passing_failures(layout, stack, expected, web, tmp_path):
    WRITERS[layout](tmp_path / "v", stack)
    web.failures = 3
    assert_same(add_both(tmp_path / "p", f"http://127.0.0.1:{web.server_port}/v"), expected)


def test_a_chunk_that_keeps_failing_is_an_error_and_not_black(stack, expected, web, tmp_path, monkeypatch):
    write_precomputed(tmp_path / "v", stack)
    project = add_both(tmp_path / "p", f"http://127.0.0.1:{web.server_port}/v")
    monkeypatch.setitem(stores.RETRIES, "initial_delay", "0.001s")
    monkeypatch.setitem(stores.RETRIES, "max_retries", 1)
    web.failures = 10**6
    with pytest.raises(VolumeError, match="Reading the volume failed"):
        candidates(project)
    with pytest.raises(VolumeError):
        relayed_file(project.brain("b"), "signal", "0/c/0/0/0")
    web.failures = 0
    assert_same(project, expected)


def test_a_volume_that_has_gone_is_an_error(stack, tmp_path):
    write_precomputed(tmp_path / "v", stack)
    project = add_both(tmp_path / "p", tmp_path / "v")
    shutil.rmtree(tmp_path / "v")
    with pytest.raises(VolumeError, match="check the address"):
        candidates(project)


@pytest.fixture(scope="module")
def s3(tmp_path_factory):
    """MinIO on loopback, with the bucket "lab", and the environment that leads a client to it."""
    if not shutil.which("minio"):
        pytest.skip("MinIO, an S3 server, is not installed")
    with socket.create_server(("127.0.0.1", 0)) as free:
        host = f"127.0.0.1:{free.getsockname()[1]}"
    folder = tmp_path_factory.mktemp("s3")
    (folder / "data" / "lab").mkdir(parents=True)
    environment = {
        "MINIO_ROOT_USER": "annotator",
        "MINIO_ROOT_PASSWORD": "not-a-secret",
        "MINIO_BROWSER": "off",
        "MINIO_UPDATE": "off",
        "AWS_ENDPOINT_URL": f"http://{host}",
        "AWS_REGION": "us-east-1",
        "AWS_ACCESS_KEY_ID": "annotator",
        "AWS_SECRET_ACCESS_KEY": "not-a-secret",
        "AWS_EC2_METADATA_DISABLED": "true",
    }
    command = [
        "minio",
        "server",
        "--quiet",
        "--address",
        host,
        "--certs-dir",
        folder / "certs",
        folder / "data",
    ]
    with mock.patch.dict(os.environ, environment), subprocess.Popen(command) as server:
        try:
            for _ in range(600):
                with contextlib.suppress(OSError), urlopen(f"http://{host}/minio/health/cluster"):
                    break
                time.sleep(0.05)
            yield
        finally:
            server.kill()


@pytest.mark.parametrize("layout", ["gz", "sharded"])
def test_in_an_s3_bucket(layout, stack, expected, s3, tmp_path):
    WRITERS[layout](tmp_path / layout, stack)
    bucket = stores.open_store("s3://lab")
    for path in filter(Path.is_file, tmp_path.rglob("*")):
        # In a bucket, cloud-volume keeps a compressed chunk under its plain name.
        bucket[path.relative_to(tmp_path).as_posix().removesuffix(".gz")] = path.read_bytes()
    assert_same(add_both(tmp_path / "p", f"s3://lab/{layout}"), expected)
