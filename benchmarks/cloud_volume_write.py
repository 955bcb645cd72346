"""The baseline for `add`: cloud-volume's default write of full resolution alone, in two processes.

python benchmarks/cloud_volume_write.py SECTIONS OUT
"""

import sys
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import tifffile
from cloudvolume import CloudVolume


def write(path, address, z):
    CloudVolume(address, progress=False)[:, :, z] = tifffile.imread(path).T[..., None]


if __name__ == "__main__":
    source, out = map(Path, sys.argv[1:])
    jobs = []
    for channel in ("signal", "counterstain"):
        paths, address = sorted((source / channel).glob("*.tif")), f"file://{out.resolve() / channel}"
        with tifffile.TiffFile(paths[0]) as first:
            size = [*first.pages.first.shape[::-1], len(paths)]
        info = CloudVolume.create_new_info(
            1, "image", "uint16", "raw", [325, 325, 20000], [0, 0, 0], size, chunk_size=[1024, 1024, 1]
        )
        CloudVolume(address, info=info).commit_info()
        jobs += [(path, address, z) for z, path in enumerate(paths)]
    with ProcessPoolExecutor(2) as pool:
        list(pool.map(write, *zip(*jobs, strict=True)))
