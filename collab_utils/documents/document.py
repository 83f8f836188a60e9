"""What a judge is shown."""

from dataclasses import dataclass, field
from typing import Literal

READER_VERSION = 1  # raise it whenever a reader would show a judge more than before

Status = Literal["ok", "empty", "unreadable", "missing"]


@dataclass(frozen=True)
class Picture:
    """A PNG or JPEG without metadata, labelled with the file and the place that it came from."""

    label: str
    media_type: str
    data: bytes = field(repr=False)


@dataclass(frozen=True)
class Document:
    """The content of a file or a folder. An unreadable one keeps what could be read, which is not fit to grade."""

    text: str
    warnings: list[str]
    status: Status
    pictures: list[Picture] = field(default_factory=list)
