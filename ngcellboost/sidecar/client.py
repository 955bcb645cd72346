"""Find the Neuroglancer client that ships in the `neuroglancer` wheel, without importing the package."""

import re
from functools import cache
from importlib.metadata import distribution
from pathlib import Path


@cache
def client_folder() -> Path:
    return Path(str(distribution("neuroglancer").locate_file("neuroglancer/static/client")))


@cache
def client_files() -> dict[str, list[str]]:
    """Return the scripts and the style sheets that the client's own page loads."""
    page = (client_folder() / "index.html").read_text(encoding="utf-8")
    return {
        "scripts": re.findall(r'src="([^"]+\.js)"', page),
        "styles": re.findall(r'href="([^"]+\.css)"', page),
    }
