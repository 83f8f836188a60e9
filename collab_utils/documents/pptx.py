"""PowerPoint decks, slide by slide: the title, the other shapes, notes and comments."""

import re

from collab_utils.documents.contents import Reading
from collab_utils.documents.office import Element, Package, Part, attribute, find, find_all, relation, words
from collab_utils.documents.walker import Walker, offer_pictures

_NUMBER_AND_THUMBNAIL = ("sldNum", "sldImg")  # our heading gives the slide's number


def read(data: bytes, reading: Reading) -> None:
    package = Package(data, reading, "presentation")
    walker = Walker(reading)
    templates_seen: set[str] = set()
    for number, entry in enumerate(find_all(package.main.root, "sldIdLst/sldId"), start=1):
        slide = package.main.follow(relation(entry))
        reading.label(f"## Slide {number}" + ("" if _allows(slide, "show") else " (hidden)"))
        reading.write(_text(_shapes(slide), slide, walker))
        for template in _templates(slide, templates_seen):
            # A template's placeholders hold prompts such as "Click to add title", which no slide shows.
            fixed = [shape for shape in find_all(template.root, "cSld/spTree/*") if _placeholder(shape) is None]
            reading.write(_text(fixed, template, walker), "[From the template] ")
        for notes in slide.related("notesSlide"):
            reading.write(_text(_shapes(notes), notes, walker), "[Speaker notes] ")
        for comments in slide.related("comments"):
            for text in _comments(comments.root):
                reading.write(text, "[Comment] ")
    offer_pictures(lambda: package.copy(_with_stored_dates), "pptx", reading)


def _text(shapes: list[Element], part: Part, walker: Walker) -> str:
    return "".join(walker.text(shape, part) for shape in shapes)


def _shapes(part: Part) -> list[Element]:
    """Return the shapes in the order in which a screen reader takes them: the title, then back to front."""
    shapes = find_all(part.root, "cSld/spTree/*") + find_all(part.root, "cSld/bg")
    shapes = [shape for shape in shapes if _placeholder(shape) not in _NUMBER_AND_THUMBNAIL]
    return sorted(shapes, key=lambda shape: _placeholder(shape) not in ("title", "ctrTitle"))


def _placeholder(shape: Element) -> str | None:
    node = find(shape, "*/nvPr/ph")
    return None if node is None else attribute(node, "type", "body")


def _templates(slide: Part, seen: set[str]) -> list[Part]:
    """Return the layout and the master that show through this slide, unless an earlier slide showed them."""
    found = []
    part = slide
    for kind in ("slideLayout", "slideMaster"):
        behind = part.related(kind)
        if not behind or not _allows(part, "showMasterSp") or behind[0].name in seen:
            break
        part = behind[0]
        seen.add(part.name)
        found.append(part)
    return found


def _allows(part: Part, setting: str) -> bool:
    return part.root.get(setting) not in ("0", "false")


def _comments(root: Element) -> list[str]:
    texts = []
    for comment in find_all(root, "cm"):
        texts += [old.text or "" for old in find_all(comment, "text")]
        texts += map(words, find_all(comment, "txBody") + find_all(comment, "replyLst/reply/txBody"))
    return texts


def _with_stored_dates(name: str, data: bytes) -> bytes:
    """Keep a date field at the day that the text gives. It would otherwise be drawn as today."""
    return re.sub(rb'(<a:fld [^<>]{0,80})type="datetime\w*"', rb"\1", data) if name.endswith(".xml") else data
