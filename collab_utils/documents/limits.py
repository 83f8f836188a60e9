"""Bounds on one extraction, set well above real work, so that a bad file costs seconds and not the machine.

Zips are unpacked in memory and within them. No member's name ever becomes a path on disk.
"""

from dataclasses import dataclass
from io import BytesIO
from typing import IO
from zipfile import ZIP_DEFLATED, ZIP_STORED, ZipFile, ZipInfo

from collab_utils._text import decode, encoding_of

MB = 1_000_000
FILE_BYTES = 200 * MB
TOTAL_BYTES = 500 * MB  # all files, plus all that is unpacked from them
XML_BYTES = 30 * MB  # a part of an Office file that is held as a tree, which takes many times its size
CHARACTERS = 50_000_000
FILES = 10_000
ZIP_DEPTH = 3
CELLS = 2_000_000  # in one workbook
PDF_PAGES = 5_000
PIXELS = 80_000_000
PICTURES = 20
PICTURE_SIDE = 1568
LIBREOFFICE_SECONDS = 120
SECONDS = 120  # of processor time, to read one file or to draw one picture
MEMORY_BYTES = 1_500 * MB
_ENCRYPTED, _UTF8_NAME = 0x1, 0x800


class Unreadable(Exception):
    """A file is corrupt, locked or over a limit. The message completes "<name>: ..."."""


def check_size(size: int, limit: int, what: str = "it") -> None:
    if size > limit:
        raise Unreadable(f"{what} takes {size / MB:,.0f} MB, over the limit of {limit / MB:,.0f} MB")


def check_count(count: int, limit: int, unit: str, what: str = "it") -> None:
    if count > limit:
        raise Unreadable(f"{what} is over the limit of {limit:,} {unit}")


@dataclass
class Allowance:
    """What an extraction has used. All its files share one, so that many small files cannot add up to a huge one."""

    size: int = 0
    files: int = 0
    characters: int = 0

    def spend(self, *, size: int = 0, files: int = 0, characters: int = 0) -> None:
        check_size(self.size + size, TOTAL_BYTES, "unpacked, the work")
        check_count(self.files + files, FILES, "files", "the work")
        check_count(self.characters + characters, CHARACTERS, "characters", "the work")
        self.size += size
        self.files += files
        self.characters += characters


class Archive:
    def __init__(self, data: bytes, allowance: Allowance) -> None:
        self._zip = ZipFile(BytesIO(data))
        self._allowance = allowance
        self.members = [member for member in self._zip.infolist() if not name_of(member).endswith("/")]
        check_size(sum(member.file_size for member in self.members), TOTAL_BYTES, "unpacked, it")
        if any(member.flag_bits & _ENCRYPTED for member in self.members):
            raise Unreadable("it is locked with a password")

    def open(self, member: ZipInfo) -> IO[bytes]:
        # zipfile can stop deflate at a given size, but inflates bzip2 and LZMA without bound.
        if member.compress_type not in (ZIP_STORED, ZIP_DEFLATED):
            raise Unreadable("it is packed with an unusual method; zip it again with the default one")
        self._allowance.spend(size=member.file_size)
        return self._zip.open(member)

    def read(self, member: ZipInfo) -> bytes:
        check_size(member.file_size, FILE_BYTES)
        with self.open(member) as stream:
            return stream.read(member.file_size + 1)  # a bare read() inflates everything, even if the header lies


def name_of(member: ZipInfo) -> str:
    name = member.filename
    if not member.flag_bits & _UTF8_NAME and not name.isascii():  # macOS writes UTF-8 without saying so
        raw = name.encode("cp437", errors="replace")  # as zipfile read it
        name = decode(raw, encoding_of(raw, ["utf-8", "cp437"]))
    return name.replace("\\", "/")


def is_link(member: ZipInfo) -> bool:
    return member.external_attr >> 28 == 0xA  # the file type in a Unix mode


def refuse_locked(data: bytes) -> None:
    """Refuse an Office file that has a password, which is no zip but an encrypted stream."""
    if not data.startswith(b"PK") and "EncryptedPackage".encode("utf-16-le") in data:
        raise Unreadable("it is locked with a password")
