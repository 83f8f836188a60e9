"""Bounds on one extraction, set well above real work, so that a bad file costs seconds and not the machine."""

from dataclasses import dataclass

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


class Unreadable(Exception):
    """A file is corrupt, locked or over a limit. The message completes "<name>: ..."."""


def check_size(size: int, limit: int, what: str = "it") -> None:
    if size > limit:
        raise Unreadable(f"{what} takes {size / MB:,.0f} MB, over the limit of {limit / MB:,.0f} MB")


@dataclass
class Budget:
    """What an extraction has used. All its files share one, so that many small files cannot add up to a huge one."""

    size: int = 0
    files: int = 0
    characters: int = 0

    def spend(self, *, size: int = 0, files: int = 0, characters: int = 0) -> None:
        check_size(self.size + size, TOTAL_BYTES, "unpacked, the work")
        if self.files + files > FILES:
            raise Unreadable(f"the work is over the limit of {FILES:,} files")
        if self.characters + characters > CHARACTERS:
            raise Unreadable(f"the work is over the limit of {CHARACTERS:,} characters")
        self.size += size
        self.files += files
        self.characters += characters
