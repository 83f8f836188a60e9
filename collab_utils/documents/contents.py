"""What a judge is shown, the record that a format's reader fills in for one file, and the choice of pictures."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from enum import IntEnum
from functools import partial
from io import BytesIO
from itertools import groupby
from typing import TYPE_CHECKING, Literal, NamedTuple

from collab_utils.documents import limits
from collab_utils.documents.limits import Allowance, Unreadable
from collab_utils.documents.worker import bounded

if TYPE_CHECKING:
    from PIL.Image import Image

READER_VERSION = 2  # raise it whenever a reader would show a judge more than before
Status = Literal["ok", "empty", "unreadable", "missing"]
# Control characters and lone surrogates show nothing, and the latter cannot be sent as UTF-8.
_UNPRINTABLE = re.compile("[\x00-\x08\x0b-\x1f\x7f\ud800-\udfff\ufeff\ufffe\uffff]")
_MARKER = re.compile(r"\[(?:Picture \d+|Linked picture|Embedded object)\]")  # stands for content, and is not content
_FORMATS = ("PNG", "JPEG", "GIF", "BMP", "TIFF", "WEBP")  # Pillow knows more, and hands some of them to other programs
_LARGEST_PNG = limits.MB  # anything larger is a photograph or a scan, which JPEG suits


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


class Need(IntEnum):
    """How much a picture adds to the text, most first. It decides which ones stay when there are too many."""

    ONLY_VIEW = 0
    FIGURE = 1
    LAYOUT = 2


class Offer(NamedTuple):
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
    allowance: Allowance = field(default_factory=Allowance)
    blocks: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    offers: list[Offer] = field(default_factory=list)
    figures: dict[bytes, int] = field(default_factory=dict)  # the pictures inside the file, each with its number
    shows_something: bool = False
    hides_something: bool = False
    failed: bool = False

    @property
    def text(self) -> str:
        return "\n\n".join(self.blocks)

    def label(self, text: str) -> None:
        """Add words of our own, such as a page heading, which do not make an empty file count as work."""
        self.allowance.spend(characters=len(text))
        self.blocks.append(printable(text))

    def write(self, text: str, label: str = "") -> None:
        """Add the file's own words, after a label. Blank text adds neither."""
        text = printable(text).rstrip().lstrip("\n")
        if text:
            self.label(label + text)
            self.shows_something |= bool(_MARKER.sub("", text).strip("|-# \t\n"))

    def figure(self, data: bytes, description: str = "") -> str:
        """Return a picture's marker for the text. One that is used twice, like a logo, is sent once."""
        number = self.figures.setdefault(data, len(self.figures) + 1)
        return f"[Picture {number}] {description}".strip()

    def offer_figures(self) -> None:
        if self.wants_pictures:
            for data, number in self.figures.items():
                self.offers.append(Offer("picture", number, Need.FIGURE, partial(open_image, data)))
        elif self.figures:
            self.leave_out(f"{numbered('picture', self.figures.values())} left out, since only text is read")
        self.figures.clear()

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
    def catching_errors(self) -> Iterator[None]:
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
            # Parsers raise any error on damaged input. Their messages can hold paths, so give only the type.
            self.fail(f"it is corrupt ({type(error).__name__})")


def printable(text: str) -> str:
    return _UNPRINTABLE.sub("", text.replace("\r\n", "\n").replace("\r", "\n").replace("\f", "\n"))


def numbered(kind: str, numbers: Iterable[int]) -> str:
    """Name some pages or pictures briefly: "page 2", "pages 1-3, 7"."""
    ordered = sorted(numbers)
    runs = [[number for _, number in run] for _, run in groupby(enumerate(ordered), lambda pair: pair[1] - pair[0])]
    spans = ", ".join(f"{run[0]}-{run[-1]}" if len(run) > 1 else str(run[0]) for run in runs)
    return f"{kind}{'s' if len(ordered) > 1 else ''} {spans}"


def with_address(text: str, address: str) -> str:
    """Follow a link's text with where it leads, unless the text says so itself."""
    bare = address.removeprefix("mailto:").removeprefix("https://").removeprefix("http://").rstrip("/")
    return text if bare in text or not text.strip() else f"{text} <{address}>"


def open_image(data: bytes, frame: int = 0) -> "Image":
    from PIL import Image

    too_large = Unreadable(f"it is over the limit of {limits.PIXELS:,} pixels")
    try:
        image = Image.open(BytesIO(data), formats=_FORMATS)
        if frame:
            image.seek(frame)
    except Image.DecompressionBombError:
        raise too_large from None
    if image.width * image.height > limits.PIXELS:
        raise too_large
    return image


def choose(readings: list[Reading]) -> list[Picture]:
    """Draw the pictures that add most, in reading order, and warn of the rest.

    Among equals the files take turns, so a long report does not crowd out the slides beside it.
    """
    queue = sorted(
        (offer.need, turn, file) for file, reading in enumerate(readings) for turn, offer in enumerate(reading.offers)
    )
    drawn: dict[tuple[int, int], Picture] = {}
    lost: dict[tuple[int, str, str], list[int]] = defaultdict(list)
    for _, turn, file in queue:
        reading = readings[file]
        offer = reading.offers[turn]
        if len(drawn) == limits.PICTURES:
            lost[file, offer.kind, f"at most {limits.PICTURES} pictures are sent"].append(offer.number)
        elif picture := _draw(reading, offer):
            drawn[file, turn] = picture
            reading.shows_something = True
        else:
            lost[file, offer.kind, "the data are damaged or in a format that is not read"].append(offer.number)
    for (file, kind, reason), numbers in lost.items():
        readings[file].leave_out(f"{numbered(kind, numbers) if kind else 'the image'} not shown, since {reason}")
    return [drawn[place] for place in sorted(drawn)]


def _draw(reading: Reading, offer: Offer) -> Picture | None:
    label = f"{reading.name}, {offer.kind} {offer.number}" if offer.kind else reading.name
    # A scan or an image file is the work itself, so damage to it fails the file. A bad figure is only left out.
    with (reading if offer.need is Need.ONLY_VIEW else Reading(label)).catching_errors():
        return bounded(_encode, label, offer.draw)
    return None


def _encode(label: str, draw: Callable[[], "Image"]) -> Picture:
    from PIL import Image, ImageOps

    image = ImageOps.exif_transpose(draw())
    if image.mode.startswith("I"):  # converting 16-bit grey would clip nearly all of it to white
        image = image.convert("I").point(lambda level: level / 256).convert("L")
    image = image.convert("RGBA")
    image.thumbnail((limits.PICTURE_SIDE, limits.PICTURE_SIDE))
    # A new canvas has no metadata, which can name the author. White keeps dark lines on transparency visible.
    canvas = Image.new("RGB", image.size, "white")
    canvas.paste(image, mask=image)
    canvas.save(png := BytesIO(), "PNG", compress_level=3)
    if png.tell() <= _LARGEST_PNG:
        return Picture(label, "image/png", png.getvalue())
    canvas.save(jpeg := BytesIO(), "JPEG", quality=85)
    return Picture(label, "image/jpeg", jpeg.getvalue())


def read_image(data: bytes, reading: Reading) -> None:
    """Each page of a TIFF counts, since scanners write them; of an animation, only the first frame."""
    if not reading.wants_pictures:
        reading.leave_out("left out, since it is an image and only text is read")
        return
    image = open_image(data)
    frames = getattr(image, "n_frames", 1)
    if image.format == "TIFF" and frames > 1:
        for index in range(frames):
            reading.offers.append(Offer("page", index + 1, Need.ONLY_VIEW, partial(open_image, data, index)))
        return
    if frames > 1:
        reading.warn("all frames but the first left out")
    reading.offers.append(Offer("", 1, Need.ONLY_VIEW, partial(open_image, data)))
