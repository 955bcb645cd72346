"""Open the place where a volume lies: a folder, or an http(s), s3 or gs address."""

import json
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import tensorstore as ts

RETRIES = {"max_retries": 5, "initial_delay": "0.1s", "max_delay": "5s"}


class VolumeError(OSError):
    """A volume cannot be understood, or a part of it cannot be read."""


def bare_address(address: str) -> str:
    """Drop what Neuroglancer adds to name the format, which the files themselves tell."""
    return re.sub(r"^(precomputed|zarr[23]?|n5)://|\|[\w-]+:$", "", address).removeprefix("file://")


def is_remote(address: str) -> bool:
    return bare_address(address).startswith(("http://", "https://", "s3://", "gs://"))


def shown(address: str) -> str:
    """Return an address without the password or signature that it may hold."""
    return re.sub(r"(?<=://)[^/]*@|\?.*", "", address) if is_remote(address) else address


@contextmanager
def explained(doing: str) -> Iterator[None]:
    """tensorstore raises ValueError for everything, with pages of detail."""
    try:
        yield
    except ValueError as error:
        cause = re.sub(r"(?<=://)[^/]*@|\?[^\s\"]*", "", re.split(r" \[[a-z]", str(error))[0].splitlines()[0])
        code = re.search(r"\[os_error_code='(\d+)'\]", str(error))
        number = [int(code[1])] if code else []
        raise VolumeError(*number, f"{doing} failed ({cause})") from None


def open_store(address: str) -> ts.KvStore:
    spec: dict[str, Any] = {"driver": "file", "path": f"{address}/"}
    if is_remote(address):
        path, mark, query = address.partition("?")
        spec = ts.KvStore.Spec(f"{path.rstrip('/')}/{mark}{query}").to_json()
    if spec["driver"] == "s3":
        # The names under which the AWS tools look for a server that is not Amazon's.
        found = {"endpoint": os.environ.get("AWS_ENDPOINT_URL"), "aws_region": os.environ.get("AWS_REGION")}
        spec |= {key: value for key, value in found.items() if value}
        if "AWS_ACCESS_KEY_ID" in os.environ:
            spec["aws_credentials"] = {"type": "environment"}
    retries = {f"{driver}_request_retries": RETRIES for driver in ("http", "s3", "gcs")}
    return ts.KvStore.open(spec, context=ts.Context(retries)).result()


def read_json(store: ts.KvStore, key: str) -> Any:
    """Return a metadata file, or None. Buckets answer "forbidden" for a missing one if they cannot be listed."""
    try:
        found = store.read(key).result()
    except ValueError as error:
        if str(error).startswith("PERMISSION_DENIED"):
            return None
        raise
    return json.loads(found.value) if found.state == "value" else None
