import numpy as np
import pytest

from precomputed.chunks import decode_chunks
from precomputed.pyramid import (
    BAND,
    CHUNK,
    SHARD_WIDTH,
    create_image,
    extend_pyramid,
    level_count,
    write_plane,
)
from precomputed.stores import VolumeError
from precomputed.volumes import open_volume


def write(folder, z, pixels, shape):
    create_image(folder, shape, pixels.dtype.name, (1, 1, 5))
    write_plane(
        folder, z, level_count(*shape[1:]), (pixels[top : top + BAND] for top in range(0, len(pixels), BAND))
    )


@pytest.mark.parametrize("dtype", ["uint8", "uint16", "float32"])
def test_each_level_holds_the_means_of_the_one_before(tmp_path, dtype):
    pixels = np.random.default_rng(0).uniform(0, 255, (2601, 1203)).astype(dtype)
    write(tmp_path, 3, pixels, (5, *pixels.shape))
    levels = [open_volume(str(tmp_path)).plane(level, 3).read().result() for level in range(3)]
    np.testing.assert_array_equal(levels[0], pixels)
    assert levels[2].shape == (651, 301)
    np.testing.assert_allclose(
        levels[2][:650, :300], pixels[:2600, :1200].reshape(650, 4, 300, 4).mean((1, 3)), atol=1
    )
    assert not open_volume(str(tmp_path)).plane(0, 2).read().result().any()


def test_a_replaced_plane_leaves_nothing_of_the_old_one(tmp_path):
    for edge in (900, 100):
        write(tmp_path, 0, np.ones((edge, edge), np.uint8), (1, 900, 900))
    assert open_volume(str(tmp_path)).plane(0, 0).read().result().sum() == 100 * 100


def test_older_planes_gain_the_levels_that_a_larger_one_brings(tmp_path):
    write(tmp_path, 0, np.full((400, 400), 7, np.uint8), (1, 400, 400))
    write(tmp_path, 1, np.full((400, 4000), 9, np.uint8), (2, 400, 4000))
    for _ in range(2):
        extend_pyramid(tmp_path, {0: 1, 1: 3}, 3)
        assert open_volume(str(tmp_path)).plane(1, 0).read().result().sum() == 7 * 200 * 200
        assert open_volume(str(tmp_path)).plane(2, 0).read().result().sum() == 7 * 100 * 100
        (tmp_path / "1/c/0/0/0").unlink()


@pytest.mark.parametrize("dtype", ["uint8", "uint16", "float32"])
def test_chunks_taken_from_the_shards_are_those_that_tensorstore_reads(tmp_path, dtype):
    pixels = np.random.default_rng(0).uniform(1, 255, (2 * CHUNK + 9, SHARD_WIDTH + 300)).astype(dtype)
    pixels[:CHUNK, CHUNK : 2 * CHUNK] = pixels[CHUNK : 2 * CHUNK, SHARD_WIDTH:] = 0
    write(tmp_path, 1, pixels, (2, *pixels.shape))
    np.testing.assert_array_equal(open_volume(str(tmp_path)).plane(0, 1).read().result(), pixels)
    places = [(row, column) for column in (0, 1, 127, 128, 129) for row in (2, 0, 1)]
    for order in (places, sorted(places)):
        chunks = np.ones((len(order), CHUNK, CHUNK), dtype)
        decode_chunks(tmp_path, 0, 1, order, list(chunks))
        for (row, column), chunk in zip(order, chunks, strict=True):
            part = pixels[row * CHUNK :, column * CHUNK :][:CHUNK, :CHUNK]
            np.testing.assert_array_equal(chunk[: part.shape[0], : part.shape[1]], part)


@pytest.mark.parametrize(
    "spoil",
    [
        lambda shard: b"",
        lambda shard: shard[:-2052] + shard[-2036:-2020] + shard[-2052:-2036] + shard[-2020:],
        lambda shard: shard[:-1],
        lambda shard: shard[: len(shard) // 2],
        lambda shard: bytes(len(shard)),
        lambda shard: bytes(4096) + shard[4096:],
        lambda shard: shard[:12] + b"\xff\xff\xff\x0f" + shard[16:],
        lambda shard: shard[:4] + b"\x00\x00\x00\x40" + shard[8:],
    ],
)
def test_a_damaged_shard_is_named(tmp_path, spoil):
    write(tmp_path, 0, np.random.default_rng(0).integers(0, 4096, (256, 512), np.uint16), (1, 256, 512))
    shard = tmp_path / "0/c/0/0/0"
    shard.write_bytes(spoil(shard.read_bytes()))
    with pytest.raises(VolumeError, match="is damaged"):
        decode_chunks(tmp_path, 0, 0, [(0, 0), (0, 1)], list(np.empty((2, CHUNK, CHUNK), np.uint16)))
