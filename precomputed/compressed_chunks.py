"""Read an unsharded precomputed volume whose chunks may be compressed files, as cloud-volume writes them.

tensorstore does not look for `<chunk>.gz`, and would take the whole volume for empty.
"""

from typing import Any

import imagecodecs
import tensorstore as ts
from numpy.typing import NDArray

DECODERS = {".gz": "gzip", ".br": "brotli", ".zstd": "zstd", ".xz": "lzma", ".bz2": "bz2"}


def with_compressed_chunks(plain: ts.TensorStore, store: ts.KvStore, scale: dict[str, Any]) -> ts.TensorStore:
    """Return the scale that `plain` opened, with its chunks found under any of their names."""
    suffixes = ["", *DECODERS]
    spec = plain.spec().to_json() | {"kvstore": "memory://"}

    def fetch(key: str) -> tuple[str, bytes] | None:
        for suffix in list(suffixes):
            found = store.read(key + suffix).result()
            if found.state == "value":
                # One suffix serves a whole scale, so an empty chunk need not be sought under the others.
                suffixes[:] = [suffix, "" if suffix else ".gz"]
                return suffix, found.value
        return None

    def read(domain: ts.IndexDomain, out: NDArray[Any], _: object) -> None:
        key = f"{scale['key']}/" + "_".join(
            f"{domain[i].inclusive_min}-{domain[i].exclusive_max}" for i in range(3)
        )
        found = fetch(key)
        if found is None:
            out[...] = 0
            return
        suffix, data = found
        # In a bucket the chunk keeps its name, and only its Content-Encoding says gzip.
        if not suffix and data.startswith(b"\x1f\x8b\x08") and len(data) != out.nbytes:
            suffix = ".gz"
        if suffix:
            data = getattr(imagecodecs, f"{DECODERS[suffix]}_decode")(data)
        decoder = ts.open(spec, open=True, assume_metadata=True).result()
        assert decoder.kvstore is not None
        decoder.kvstore[key] = data
        out[...] = decoder[domain].read().result()

    # The callback waits for other reads, so it must not take their threads.
    context = ts.Context({"data_copy_concurrency": {"limit": 16}})
    return ts.virtual_chunked(
        read, dtype=plain.dtype, domain=plain.domain, chunk_layout=plain.chunk_layout, context=context
    )
