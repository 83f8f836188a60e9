"""From a path to a document: walk folders and zips, find each file's reader, and give the whole a status."""

import os
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from importlib import import_module
from pathlib import Path, PurePosixPath, PureWindowsPath
from typing import NamedTuple
from zipfile import ZipInfo

from collab_utils._files import as_typed, is_litter, is_sidecar, is_system_file
from collab_utils.documents import libreoffice, limits
from collab_utils.documents.contents import Document, Reading, Status, choose, printable, read_image
from collab_utils.documents.limits import Archive, Unreadable, is_link, name_of, refuse_locked
from collab_utils.documents.textual import NotText, read_notebook, read_page, read_plain, read_unknown
from collab_utils.documents.worker import bounded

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
_SHORT = 20_000  # bytes of text that can reach no limit, and are read sooner than handed to the worker
_SIGNATURES = {"pdf": rb"%PDF-\d", "image": rb"\x89PNG|\xff\xd8\xff|GIF8[79]a"}
_MAIN_PARTS = {"docx": b"word/document.xml", "xlsx": b"xl/workbook.xml", "pptx": b"ppt/presentation.xml"}
_COMPOUND, _ZIP, _RTF = b"\xd0\xcf\x11\xe0", b"PK\x03\x04", b"{\\rtf"
_CONVERTED = {  # how the file starts, and what it becomes
    "doc": (_COMPOUND, "docx"),
    "xls": (_COMPOUND, "xlsx"),
    "ppt": (_COMPOUND, "pptx"),
    "rtf": (_RTF, "docx"),
    "odt": (_ZIP, "docx"),
    "ods": (_ZIP, "xlsx"),
    "odp": (_ZIP, "pptx"),
    "xlsb": (_ZIP, "xlsx"),
}


def extract(path: str | Path, *, pictures: bool = False) -> Document:
    """Read what a judge sees of a file or a folder. A bad file gives a status and warnings, never an error.

    Parameters
    ----------
    path
        The file or folder.
    pictures
        Whether to include images and rendered pages.

    Returns
    -------
    Document
        Its text, pictures, warnings and status.

    Examples
    --------
    >>> documents.extract("data/example/sessions/sim-s001/deliverables").status
    'ok'
    """
    path = as_typed(path)
    top = Reading(_one_line(path.name or "."), wants_pictures=pictures)
    files: list[Reading] = []
    with top.catching_errors():
        if path.is_dir():
            files += _read_folder(path, top)
        elif path.is_file():
            files += _read_file(top, partial(_load, path, top), depth=0)
    if not files and not top.failed:
        top.warn("no file is there")
        return Document("", top.warnings, "missing")

    readings = [top, *(file for file in files if file is not top)]
    chosen = choose(readings)
    sections = [top.text, *(f"=== {file.name} ===\n\n{file.text or '[No text]'}" for file in readings[1:])]
    warnings = [warning for reading in readings for warning in reading.warnings]
    return Document("\n\n".join(filter(None, sections)), warnings, _status(readings), chosen)


def _status(readings: list[Reading]) -> Status:
    if any(reading.failed for reading in readings):
        return "unreadable"  # half of the work must not be graded as the whole
    if any(reading.shows_something for reading in readings):
        return "ok"
    return "unreadable" if any(reading.hides_something for reading in readings) else "empty"


def _read_folder(folder: Path, top: Reading) -> Iterator[Reading]:
    listing = list_folder(folder)
    top.allowance.spend(files=len(listing.files))
    for path, what in sorted(listing.passed_over):
        top.leave_out(f"{path.relative_to(folder).as_posix()} left out, since it is {what}")
    for path in sorted(listing.locked):
        top.fail(f"the folder {path.relative_to(folder).as_posix()} is locked")
    for path in listing.files:
        reading = _reading_like(top, path.relative_to(folder).as_posix())
        yield from _read_file(reading, partial(_load, path, reading), depth=0)


def _read_file(reading: Reading, load: Callable[[], bytes], depth: int) -> Iterator[Reading]:
    """Yield the file's reading and, if it is a zip, those of its members."""
    yield reading
    with reading.catching_errors():
        data = load()
        if not data:
            reading.warn("the file is empty")
        elif (name := _identify(reading.name, data)) == "zip":
            yield from _read_zip(data, reading, depth + 1)
        elif name == "plain" and len(data) < _SHORT:
            _read_as(name, data, reading)
        else:
            read = bounded(_read_as, name, data, reading)
            vars(reading.allowance).update(vars(read.allowance))
            vars(reading).update(vars(read), allowance=reading.allowance)


def _read_as(kind: str, data: bytes, reading: Reading) -> Reading:
    with reading.catching_errors():
        _reader(kind)(data, reading)
        reading.offer_figures()
    return reading


def _read_zip(data: bytes, reading: Reading, depth: int) -> Iterator[Reading]:
    if depth > limits.ZIP_DEPTH:
        raise Unreadable(f"zips are nested deeper than the limit of {limits.ZIP_DEPTH}")
    archive = Archive(data, reading.allowance)
    members = [member for member in archive.members if not any(map(is_litter, name_of(member).split("/")))]
    reading.allowance.spend(files=len(members))
    reading.label(f"[A zip of {len(members)} file{'' if len(members) == 1 else 's'}]")
    for member in sorted(members, key=_relative_name):
        if is_link(member):
            reading.leave_out(f"{_relative_name(member)} left out, since it is a link")
        else:
            inner = _reading_like(reading, f"{reading.name}/{_relative_name(member)}")
            yield from _read_file(inner, partial(archive.read, member), depth)


def _relative_name(member: ZipInfo) -> str:
    path = PureWindowsPath(name_of(member))  # this flavour knows drives as well as a leading slash
    return "/".join(part for part in path.parts if part not in (path.anchor, ".."))


def _load(path: Path, reading: Reading) -> bytes:
    size = path.stat().st_size
    limits.check_size(size, limits.FILE_BYTES)
    reading.allowance.spend(size=size)
    return path.read_bytes()


def _reading_like(other: Reading, name: str) -> Reading:
    return Reading(_one_line(name), other.wants_pictures, other.allowance)


def _one_line(name: str) -> str:
    return printable(name).replace("\n", " ")


def _identify(name: str, data: bytes) -> str:
    """Name a file's kind. Names are often wrong or lost, so clear content wins."""
    if data.startswith(b"version https://git-lfs"):
        raise Unreadable("it is a Git LFS pointer; fetch the file itself with `git lfs pull`")
    suffix = _suffix_of(name)
    named = next((kind for kind, suffixes in _SUFFIXES.items() if suffix in suffixes.split()), "other")
    if data.startswith(_ZIP) and named != "zip" and b"[Content_Types].xml" in data:
        held = [kind for kind, part in _MAIN_PARTS.items() if part in data]
        return held[0] if held and named not in held else named
    if named == "converted" and re.match(rb"(?i)(\xef\xbb\xbf)?\s*<(!doctype html|html|table)", data[:1024]):
        return "html"  # many programs export a web page and call it .xls or .doc
    return next((kind for kind, signature in _SIGNATURES.items() if re.match(signature, data)), named)


def _reader(kind: str) -> Callable[[bytes, Reading], None]:
    """PDF and the Office formats each have a module, whose libraries are loaded when the format is first met."""
    return _READERS.get(kind) or import_module(f"{__package__}.{kind}").read


def _suffix_of(name: str) -> str:
    return PurePosixPath(name).suffix.lower().removeprefix(".")


def _read_converted(data: bytes, reading: Reading) -> None:
    """LibreOffice turns old Office formats, RTF and OpenDocument into their modern equivalents."""
    suffix = "rtf" if data.startswith(_RTF) else _suffix_of(reading.name)
    signature, modern = _CONVERTED[suffix]
    refuse_locked(data)
    if not data.startswith(signature):
        if suffix == "xls":
            with suppress(NotText):
                read_plain(data, reading)  # delimited text, named so that Excel opens it
                return
        raise Unreadable(f"it is corrupt (it does not start as .{suffix} files do)")
    if signature == _ZIP:
        archive = Archive(data, reading.allowance)
        for member in archive.members:
            if member.filename == "META-INF/manifest.xml" and b"encryption-data" in archive.read(member):
                raise Unreadable("it is locked with a password")
    try:
        result = libreoffice.convert(lambda: data, suffix, modern, f"let .{suffix} files be read")
    except libreoffice.NotInstalled as reason:
        reading.leave_out(f"left out; {reason}")
    except libreoffice.NotConverted as reason:
        raise Unreadable(f"{reason}; it may be corrupt or locked") from None
    else:
        _reader(modern)(result, reading)


_READERS = {
    "plain": read_plain,
    "other": read_unknown,
    "html": read_page,
    "notebook": read_notebook,
    "image": read_image,
    "converted": _read_converted,
}


class Listing(NamedTuple):
    files: list[Path]
    sidecars: list[Path]  # not read, but the keys of older replies hold them
    passed_over: list[tuple[Path, str]]  # each with what it is
    locked: list[Path]  # folders that could not be listed


def files_in(folder: Path) -> list[Path]:
    """List the files that `extract` reads of a folder.

    Parameters
    ----------
    folder
        The folder.

    Returns
    -------
    list[Path]
        The files, sorted by their relative names.

    Examples
    --------
    >>> len(documents.files_in(study.path / "sessions/sim-s001/deliverables"))
    1
    """
    return list_folder(folder).files


def list_folder(folder: Path) -> Listing:
    files, sidecars, passed_over, locked = [], [], [], []
    pending = [folder]
    while pending:
        parent = pending.pop()
        try:
            with os.scandir(parent) as found:
                kept = (entry for entry in found if not is_system_file(entry.name))
                entries = [(parent / entry.name, _kind_of_entry(entry, folder)) for entry in kept]
        except OSError:
            locked.append(parent)
            continue
        for path, what in entries:
            match what:
                case "file" if is_sidecar(path.name):
                    sidecars.append(path)
                case "file":
                    files.append(path)
                case "folder":
                    pending.append(path)
                case _:
                    passed_over.append((path, what))
    return Listing(sorted(files, key=Path.as_posix), sidecars, passed_over, locked)


def _kind_of_entry(entry: os.DirEntry[str], root: Path) -> str:
    if entry.is_file(follow_symlinks=False):
        return "file"
    path = Path(entry)
    target = Path(os.path.realpath(entry))  # unlike Path.resolve, this bears a loop of links
    if not target.is_relative_to(root.resolve()):
        return "a link that leads out of the folder"
    if path.is_dir():
        # Comparing paths also catches Windows junctions, which are not symbolic links.
        return "folder" if target == path.parent.resolve() / path.name else "a link to a folder"
    return "file" if path.is_file() else "a broken link or a special file"
