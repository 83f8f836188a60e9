"""PowerPoint decks, slide by slide: the title, the other shapes, notes and comments."""

import re
from collections.abc import Iterator

from collab_utils.documents.contents import Reading
from collab_utils.documents.office import (
    Element,
    Package,
    Part,
    find_all,
    relation,
    texts,
    value,
    words,
)
from collab_utils.documents.walker import Walker, offer_pictures

_PLACEHOLDER = "*/nvPr/ph"
_NUMBER_AND_THUMBNAIL = ("sldNum", "sldImg")  # our heading gives the slide's number


def read(data: bytes, reading: Reading) -> None:
    package = Package(data, reading, "presentation")
    templates_seen: set[str] = set()
    for number, entry in enumerate(find_all(package.main.root, "sldIdLst/sldId"), start=1):
        slide = package.main.follow(relation(entry))
        reading.label(f"## Slide {number}" + ("" if _allows(slide, "show") else " (hidden)"))
        reading.write(Walker(slide, reading).inside(_shapes(slide)))
        for template in _templates(slide, templates_seen):
            # A template's placeholders hold prompts such as "Click to add title", which no slide shows.
            fixed = [shape for shape in find_all(template.root, "cSld/spTree/*") if not find_all(shape, _PLACEHOLDER)]
            reading.write(Walker(template, reading).inside(fixed), "[From the template] ")
        for notes in slide.related("notesSlide"):
            reading.write(Walker(notes, reading).inside(_shapes(notes)), "[Speaker notes] ")
        for comments in slide.related("comments"):
            for comment in find_all(comments.root, "cm"):
                thread = find_all(comment, "txBody") + find_all(comment, "replyLst/reply/txBody")
                for text in (*texts(comment, "text"), *map(words, thread)):  # the old form, and the new
                    reading.write(text, "[Comment] ")
    offer_pictures(lambda: package.copy(_with_stored_dates), "pptx", reading)


def _shapes(part: Part) -> list[Element]:
    """Return the shapes in the order in which a screen reader takes them: the title, then back to front."""
    shapes = find_all(part.root, "cSld/spTree/*") + find_all(part.root, "cSld/bg")
    shapes = [shape for shape in shapes if value(shape, _PLACEHOLDER, "type") not in _NUMBER_AND_THUMBNAIL]
    return sorted(shapes, key=lambda shape: value(shape, _PLACEHOLDER, "type") not in ("title", "ctrTitle"))


def _templates(part: Part, seen: set[str]) -> Iterator[Part]:
    """Yield the layout and the master that show through a slide, unless an earlier slide showed them."""
    for kind in ("slideLayout", "slideMaster"):
        behind = part.related(kind)
        if not behind or not _allows(part, "showMasterSp") or behind[0].name in seen:
            break
        part = behind[0]
        seen.add(part.name)
        yield part


def _allows(part: Part, setting: str) -> bool:
    return part.root.get(setting) not in ("0", "false")


def _with_stored_dates(name: str, data: bytes) -> bytes:
    """Keep a date field at the day that the text gives. It would otherwise be drawn as today."""
    return re.sub(rb'(<a:fld [^<>]{0,80})type="datetime\w*"', rb"\1", data) if name.endswith(".xml") else data
