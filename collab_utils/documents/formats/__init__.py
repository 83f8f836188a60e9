"""One module per format, each with `read(data, reading)`. A module is imported when its format is first met."""

import re
from collections.abc import Callable
from importlib import import_module
from pathlib import PurePosixPath

from collab_utils.documents.limits import Unreadable
from collab_utils.documents.reading import Reading

_SUFFIXES = {
    "docx": "docx docm dotx",
    "xlsx": "xlsx xlsm xltx",
    "pptx": "pptx pptm ppsx potx",
    "converted": "doc xls xlsb ppt rtf odt ods odp",
    "pdf": "pdf",
    "html": "html htm xhtml",
    "notebook": "ipynb",
    "image": "png jpg jpeg gif bmp tif tiff webp",
    "plain": "txt md csv tsv json tex",
    "zip": "zip",
}
_BY_SUFFIX = {suffix: name for name, suffixes in _SUFFIXES.items() for suffix in suffixes.split()}
_SIGNATURES = {"pdf": rb"%PDF-\d", "image": rb"\x89PNG|\xff\xd8\xff|GIF8[79]a"}
_MAIN_PARTS = {"docx": b"word/document.xml", "xlsx": b"xl/workbook.xml", "pptx": b"ppt/presentation.xml"}


def identify(name: str, data: bytes) -> str:
    """Name the module that reads this file, or "zip". Names are often wrong or lost, so clear content wins."""
    if data.startswith(b"version https://git-lfs"):
        raise Unreadable("it is a Git LFS pointer; fetch the file itself with `git lfs pull`")
    named = _BY_SUFFIX.get(suffix_of(name), "other")
    if data.startswith(b"PK\x03\x04") and named != "zip" and b"[Content_Types].xml" in data:
        held = [kind for kind, part in _MAIN_PARTS.items() if part in data]
        return held[0] if held and named not in held else named
    if named == "converted" and re.match(rb"(?i)(\xef\xbb\xbf)?\s*<(!doctype html|html|table)", data[:1024]):
        return "html"  # many programs export a web page and call it .xls or .doc
    return next((kind for kind, signature in _SIGNATURES.items() if re.match(signature, data)), named)


def reader(name: str) -> Callable[[bytes, Reading], None]:
    return import_module(f"{__name__}.{name}").read


def suffix_of(name: str) -> str:
    return PurePosixPath(name).suffix.lower().removeprefix(".")
