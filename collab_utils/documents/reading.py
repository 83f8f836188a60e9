"""The record that a format's reader fills in for one file."""

import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from enum import IntEnum
from itertools import groupby
from typing import TYPE_CHECKING

from collab_utils.documents.limits import Budget, Unreadable

if TYPE_CHECKING:
    from PIL.Image import Image

# Control characters and lone surrogates show nothing, and the second kind cannot be sent as UTF-8.
_UNPRINTABLE = re.compile("[\x00-\x08\x0b-\x1f\x7f\ud800-\udfff\ufeff\ufffe\uffff]")


class Need(IntEnum):
    """How much a picture adds to the text, most first. It decides which ones stay when there are too many."""

    ONLY_VIEW = 0
    FIGURE = 1
    LAYOUT = 2


@dataclass(frozen=True)
class Offer:
    """A picture that is drawn only if it is chosen, such as page 3."""

    kind: str
    number: int
    need: Need
    draw: Callable[[], "Image"]


@dataclass
class Reading:
    """One file's text, warnings and pictures so far."""

    name: str
    wants_pictures: bool = False
    budget: Budget = field(default_factory=Budget)
    blocks: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    offers: list[Offer] = field(default_factory=list)
    shows_something: bool = False
    hides_something: bool = False
    failed: bool = False

    @property
    def text(self) -> str:
        return "\n\n".join(self.blocks)

    def label(self, text: str) -> None:
        """Add words of our own, such as a page heading, which do not make an empty file count as work."""
        self.budget.spend(characters=len(text))
        self.blocks.append(printable(text))

    def write(self, text: str, label: str = "") -> None:
        """Add the file's own words, after a label. Blank text adds neither."""
        text = printable(text).rstrip().lstrip("\n")
        if text:
            self.label(label + text)
            self.shows_something |= bool(_MARKER.sub("", text).strip("|-# \t\n"))

    def offer(self, kind: str, number: int, need: Need, draw: Callable[[], "Image"]) -> None:
        self.offers.append(Offer(kind, number, need, draw))

    def warn(self, message: str) -> None:
        warning = printable(f"{self.name}: {message}.")
        if warning not in self.warnings:
            self.warnings.append(warning)

    def leave_out(self, message: str) -> None:
        """Warn of content that the judge will not see. A file with nothing else is then unreadable, not empty."""
        self.warn(message)
        self.hides_something = True

    def fail(self, reason: str) -> None:
        self.warn(f"not read, since {reason}")
        self.failed = True

    @contextmanager
    def guarded(self) -> Iterator[None]:
        """Turn any error into this file's failure."""
        try:
            yield
        except Unreadable as error:
            self.fail(str(error))
        except PermissionError:
            self.fail("it is locked by another program or by its permissions")
        except ImportError:
            raise  # a broken installation is not the file's fault
        except Exception as error:
            # Parsers raise every kind of error on damaged input. Their messages can hold paths, so give only the kind.
            self.fail(f"it is corrupt ({type(error).__name__})")


_MARKER = re.compile(
    r"\[(?:Picture \d+|Linked picture|Embedded object)\]"
)  # these stand for content, and are not content


def printable(text: str) -> str:
    return _UNPRINTABLE.sub("", text.replace("\r\n", "\n").replace("\r", "\n").replace("\f", "\n"))


def numbered(kind: str, numbers: Iterable[int]) -> str:
    """Name some pages or pictures briefly: "page 2", "pages 1-3, 7"."""
    ordered = sorted(numbers)
    runs = [[number for _, number in run] for _, run in groupby(enumerate(ordered), lambda pair: pair[1] - pair[0])]
    spans = ", ".join(f"{run[0]}-{run[-1]}" if len(run) > 1 else str(run[0]) for run in runs)
    return f"{kind}{'s' if len(ordered) > 1 else ''} {spans}"


def table_row(cells: Iterable[str]) -> str:
    return "| " + " | ".join(" / ".join(filter(None, map(str.strip, cell.splitlines()))) for cell in cells) + " |"


def with_address(text: str, address: str) -> str:
    """Follow a link's text with where it leads, unless the text says so itself."""
    bare = address.removeprefix("mailto:").removeprefix("https://").removeprefix("http://").rstrip("/")
    return text if bare in text or not text.strip() else f"{text} <{address}>"
