"""Zip files, unpacked in memory and within limits. No member's name ever becomes a path on disk."""

from io import BytesIO
from typing import IO
from zipfile import ZIP_DEFLATED, ZIP_STORED, ZipFile, ZipInfo

from collab_utils.documents import limits
from collab_utils.documents.limits import Budget, Unreadable

_ENCRYPTED, _UTF8_NAME = 0x1, 0x800


class Archive:
    def __init__(self, data: bytes, budget: Budget) -> None:
        self._zip = ZipFile(BytesIO(data))
        self._budget = budget
        self.members = [member for member in self._zip.infolist() if not name_of(member).endswith("/")]
        limits.check_size(sum(member.file_size for member in self.members), limits.TOTAL_BYTES, "unpacked, it")
        if any(member.flag_bits & _ENCRYPTED for member in self.members):
            raise Unreadable("it is locked with a password")

    def open(self, member: ZipInfo) -> IO[bytes]:
        # zipfile can stop deflate at a given size, but inflates bzip2 and LZMA without bound.
        if member.compress_type not in (ZIP_STORED, ZIP_DEFLATED):
            raise Unreadable("it is packed with an unusual method; zip it again with the default one")
        self._budget.spend(size=member.file_size)
        return self._zip.open(member)

    def read(self, member: ZipInfo) -> bytes:
        limits.check_size(member.file_size, limits.FILE_BYTES)
        with self.open(member) as stream:
            return stream.read(member.file_size + 1)  # a bare read() inflates everything, even if the header lies


def name_of(member: ZipInfo) -> str:
    name = member.filename
    if not member.flag_bits & _UTF8_NAME:  # macOS writes UTF-8 without saying so
        guess = name.encode("cp437", errors="replace").decode("utf-8", errors="replace")
        name = name if "\ufffd" in guess or "?" in guess else guess
    return name.replace("\\", "/")


def is_link(member: ZipInfo) -> bool:
    return member.external_attr >> 28 == 0xA  # the file type in a Unix mode
