"""From a path to a document: walk folders and zips, read each file, and judge the whole."""

from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path, PureWindowsPath
from zipfile import ZipInfo

from collab_utils._files import is_litter
from collab_utils.documents import formats, limits
from collab_utils.documents.archive import Archive, is_link, name_of
from collab_utils.documents.document import Document, Status
from collab_utils.documents.folders import list_folder
from collab_utils.documents.limits import Unreadable
from collab_utils.documents.pictures import choose
from collab_utils.documents.reading import Reading, printable


def extract(path: str | Path, *, pictures: bool = False) -> Document:
    """Return what a judge sees of a file or a folder. A bad file gives a status and warnings, never an error."""
    path = Path(path)
    top = Reading(_one_line(path.name or "."), wants_pictures=pictures)
    files: list[Reading] = []
    with top.guarded():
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
    top.budget.spend(files=len(listing.files))
    for path, what in sorted(listing.passed_over):
        top.leave_out(f"{path.relative_to(folder).as_posix()} left out, since it is {what}")
    for path in sorted(listing.locked):
        top.fail(f"the folder {path.relative_to(folder).as_posix()} is locked")
    for path in listing.files:
        reading = _beside(top, path.relative_to(folder).as_posix())
        yield from _read_file(reading, partial(_load, path, reading), depth=0)


def _read_file(reading: Reading, load: Callable[[], bytes], depth: int) -> Iterator[Reading]:
    """Yield the file's reading and, if it is a zip, those of its members."""
    yield reading
    with reading.guarded():
        data = load()
        if not data:
            reading.warn("the file is empty")
        elif (name := formats.identify(reading.name, data)) == "zip":
            yield from _read_zip(data, reading, depth + 1)
        else:
            formats.reader(name)(data, reading)


def _read_zip(data: bytes, reading: Reading, depth: int) -> Iterator[Reading]:
    if depth > limits.ZIP_DEPTH:
        raise Unreadable(f"zips are nested deeper than the limit of {limits.ZIP_DEPTH}")
    archive = Archive(data, reading.budget)
    members = [member for member in archive.members if not any(map(is_litter, name_of(member).split("/")))]
    reading.budget.spend(files=len(members))
    reading.label(f"[A zip of {len(members)} file{'' if len(members) == 1 else 's'}]")
    for member in sorted(members, key=_relative_name):
        if is_link(member):
            reading.leave_out(f"{_relative_name(member)} left out, since it is a link")
        else:
            inner = _beside(reading, f"{reading.name}/{_relative_name(member)}")
            yield from _read_file(inner, partial(archive.read, member), depth)


def _relative_name(member: ZipInfo) -> str:
    path = PureWindowsPath(name_of(member))  # this flavour knows drives as well as a leading slash
    return "/".join(part for part in path.parts if part not in (path.anchor, ".."))


def _load(path: Path, reading: Reading) -> bytes:
    size = path.stat().st_size
    limits.check_size(size, limits.FILE_BYTES)
    reading.budget.spend(size=size)
    return path.read_bytes()


def _beside(other: Reading, name: str) -> Reading:
    return Reading(_one_line(name), other.wants_pictures, other.budget)


def _one_line(name: str) -> str:
    return printable(name).replace("\n", " ")
