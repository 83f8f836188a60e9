"""An Office file as a zip of XML parts, read by the local names that the strict and the transitional dialect share.

The XML is read directly. The libraries that write these files show only the elements that they model, and pass over
text boxes, tracked changes, equations and diagrams without a word.
"""

import posixpath
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache, cached_property
from io import BytesIO
from typing import Any, NamedTuple, TypeAlias
from urllib.parse import unquote
from zipfile import ZipFile, ZipInfo

from lxml import etree

from collab_utils.documents import limits
from collab_utils.documents.contents import Reading
from collab_utils.documents.limits import Archive, Unreadable, name_of, refuse_locked

Element: TypeAlias = etree._Element
# An entity could pull a file of this computer into the text.
PARSER_OPTIONS: dict[str, Any] = {"resolve_entities": False, "remove_comments": True, "remove_pis": True}
NOTHING = etree.Element("nothing")  # stands for a missing element: it has no text, attributes or children
_DRAWN_BY_FALLBACK = ("{*}symEx", "{*}contentPart", "{*}model3d")  # emoji, ink and 3D models


def parse_xml(data: bytes) -> Element:
    root = etree.fromstring(data, etree.XMLParser(**PARSER_OPTIONS))
    refuse_doctype(root)
    # New features are stored twice, for new and for old programs. Keep one, or a text box would be read twice.
    for versions in list(root.iter("{*}AlternateContent")):
        if len(versions) > 1:
            keep = versions[-1] if list(versions[0].iter(*_DRAWN_BY_FALLBACK)) else versions[0]
            versions[:] = [keep]
    return root


def refuse_doctype(node: Element) -> None:
    if node.getroottree().docinfo.doctype:
        raise Unreadable("it is corrupt (Office files may not declare a DOCTYPE)")


def tag(node: Element) -> str:
    return node.tag.rpartition("}")[2]


def find(node: Element, path: str) -> Element:
    return next(node.iterfind(_any_namespace(path)), NOTHING)


def find_all(node: Element, path: str) -> list[Element]:
    return node.findall(_any_namespace(path))


def texts(node: Element, path: str) -> list[str]:
    return [found.text or "" for found in find_all(node, path)]


def attribute(node: Element, name: str, default: str = "") -> str:
    return next((value for key, value in node.items() if key.rpartition("}")[2] == name), default)


def value(node: Element, path: str, name: str = "val", *, default: str = "") -> str:
    """Return an attribute of the element at `path`. Office stores most settings in one called `val`."""
    return attribute(find(node, path), name, default)


def relation(node: Element, name: str = "id") -> str:
    """Return the id under which `node` refers to another part or to an address."""
    return next((value for key, value in node.items() if key.endswith(f"relationships}}{name}")), "")


def words(node: Element) -> str:
    """Return the text under `node` on one line, for titles and the like."""
    paragraphs = find_all(node, ".//p") or [node]
    pieces = ((piece.text or " " for piece in paragraph.iter("{*}t", "{*}br")) for paragraph in paragraphs)
    return " ".join(map("".join, pieces)).strip()


def _any_namespace(path: str) -> str:
    return "/".join(step if step in ("", ".", "*") else "{*}" + step for step in path.split("/"))


class Link(NamedTuple):
    kind: str
    target: str
    external: bool


class Package:
    def __init__(self, data: bytes, reading: Reading, root_tag: str) -> None:
        refuse_locked(data)
        self.archive = Archive(data, reading.allowance)
        self.read_picture = cache(self.archive.read)  # a logo on every slide is unpacked once
        self.members = {name_of(member).lower(): member for member in self.archive.members}
        self.main = Part(self, "").related("officeDocument")[0]
        if tag(self.main.root) != root_tag:
            raise Unreadable("it is another kind of Office file than its name says")
        if any(name.endswith("vbaproject.bin") for name in self.members):
            reading.leave_out("macros left out")

    def __contains__(self, name: str) -> bool:
        return name.lower() in self.members

    def copy(self, edit: Callable[[str, bytes], bytes | None]) -> bytes:
        """Return the file with each part passed through `edit`, which is given its name and bytes. None drops it."""
        with ZipFile(buffer := BytesIO(), "w") as copy:
            for member in self.members.values():
                if (data := edit(name := name_of(member), self.archive.read(member))) is not None:
                    copy.writestr(name, data, member.compress_type)
        return buffer.getvalue()


@dataclass
class Part:
    package: Package
    name: str

    @property
    def member(self) -> ZipInfo:
        if self.name not in self.package:
            raise Unreadable("it is corrupt (one of its parts is missing)")
        return self.package.members[self.name.lower()]

    def read(self) -> bytes:
        return self.package.archive.read(self.member)

    @cached_property
    def root(self) -> Element:
        limits.check_size(self.member.file_size, limits.XML_BYTES, "one of its parts")
        return parse_xml(self.read())

    def stream(self, name: str) -> Iterator[Element]:
        """Yield each element of a name and then drop it, for parts too large to hold. What is left becomes `root`."""
        held = 0
        with self.package.archive.open(self.member) as source:
            events = etree.iterparse(source, **PARSER_OPTIONS)
            for _, node in events:
                if not held:
                    refuse_doctype(node)
                held += 1
                if tag(node) == name:
                    yield node
                    held -= sum(1 for _ in node.iter())
                    node.clear()
                    node.getparent().remove(node)
                elif held > limits.CELLS:
                    raise Unreadable(f"one of its parts is over the limit of {limits.CELLS:,} elements")
            self.root = events.root

    @property
    def listing(self) -> "Part":
        """The part that lists this one's links."""
        folder, name = posixpath.split(self.name)
        return Part(self.package, posixpath.join(folder, "_rels", f"{name}.rels"))

    @cached_property
    def links(self) -> dict[str, Link]:
        if self.listing.name not in self.package:
            return {}
        links = {}
        for node in self.listing.root:
            target = node.get("Target", "")
            external = node.get("TargetMode") == "External"
            if not external:
                target = posixpath.normpath(posixpath.join("/", posixpath.dirname(self.name), target)).lstrip("/")
                target = target if target in self.package else unquote(target)
            links[node.get("Id", "")] = Link(posixpath.basename(node.get("Type", "")), target, external)
        return links

    def follow(self, link_id: str) -> "Part":
        return Part(self.package, self.links[link_id].target)

    def related(self, kind: str) -> list["Part"]:
        return [self.follow(link_id) for link_id, link in self.links.items() if link.kind == kind and not link.external]

    def related_root(self, kind: str) -> Element:
        return next((part.root for part in self.related(kind)), NOTHING)

    def address(self, hyperlink: Element) -> str:
        """Return where a hyperlink leads, or nothing if it stays inside the file."""
        link = self.links.get(relation(hyperlink))
        return link.target if link and link.external else ""
