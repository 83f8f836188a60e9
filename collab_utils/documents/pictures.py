"""Choosing the pictures that a judge gets, and making them fit to send."""

from collections import defaultdict
from functools import partial
from io import BytesIO
from typing import TYPE_CHECKING

from collab_utils.documents import limits
from collab_utils.documents.document import Picture
from collab_utils.documents.limits import Unreadable
from collab_utils.documents.reading import Need, Offer, Reading, numbered

if TYPE_CHECKING:
    from PIL.Image import Image

_FORMATS = ("PNG", "JPEG", "GIF", "BMP", "TIFF", "WEBP")  # Pillow knows more, and hands some of them to other programs
_LARGEST_PNG = limits.MB  # anything larger is a photograph or a scan, which JPEG suits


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


class Figures:
    """The pictures inside one file, numbered in order. One that is used twice, like a logo, is sent once."""

    def __init__(self, reading: Reading) -> None:
        self._reading = reading
        self._numbers: dict[bytes, int] = {}

    def __len__(self) -> int:
        return len(self._numbers)

    def add(self, data: bytes, description: str = "") -> str:
        """Return the marker that stands for this picture in the text."""
        number = self._numbers.setdefault(data, len(self._numbers) + 1)
        return f"[Picture {number}] {description}".strip()

    def hand_over(self) -> None:
        if self._reading.wants_pictures:
            for data, number in self._numbers.items():
                self._reading.offer("picture", number, Need.FIGURE, partial(open_image, data))
        elif self._numbers:
            self._reading.leave_out(f"{numbered('picture', self._numbers.values())} left out, since only text is read")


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
    with (reading if offer.need is Need.ONLY_VIEW else Reading(label)).guarded():
        return _encode(label, offer.draw())
    return None


def _encode(label: str, image: "Image") -> Picture:
    from PIL import Image, ImageOps

    image = ImageOps.exif_transpose(image)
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
