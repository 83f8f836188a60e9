"""One module per format, each with `read(data, reading)`. A module is imported when its format is first met."""

import re
from collections.abc import Callable
from importlib import import_module
from pathlib import PurePosixPath

from collab_utils.documents.reading import Reading

_SUFFIXES = {
    "plain": ".txt .md .csv .tsv .json .tex",
}
_BY_SUFFIX = {suffix: name for name, suffixes in _SUFFIXES.items() for suffix in suffixes.split()}


def identify(name: str, data: bytes) -> str:
    """Name the module that reads this file, or "zip"."""
    return "zip" if re.match(rb"PK\x03\x04", data) else _BY_SUFFIX.get(PurePosixPath(name).suffix.lower(), "other")


def reader(name: str) -> Callable[[bytes, Reading], None]:
    return import_module(f"{__name__}.{name}").read
