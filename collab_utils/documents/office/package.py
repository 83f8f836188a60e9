"""An Office file as a zip of parts that refer to each other."""

import posixpath
from collections.abc import Callable, Iterator
from functools import cached_property
from io import BytesIO
from typing import NamedTuple
from urllib.parse import unquote
from zipfile import ZipFile, ZipInfo

from lxml import etree

from collab_utils.documents import limits
from collab_utils.documents.archive import Archive, name_of
from collab_utils.documents.limits import Unreadable
from collab_utils.documents.office import xml
from collab_utils.documents.office.xml import Element
from collab_utils.documents.reading import Reading

_ENCRYPTED = "EncryptedPackage".encode("utf-16-le")


class Link(NamedTuple):
    kind: str
    target: str
    external: bool


def refuse_locked(data: bytes) -> None:
    if not data.startswith(b"PK") and _ENCRYPTED in data:
        raise Unreadable("it is locked with a password")


class Package:
    def __init__(self, data: bytes, reading: Reading, root_tag: str) -> None:
        refuse_locked(data)
        self.archive = Archive(data, reading.budget)
        self._members = {name_of(member).lower(): member for member in self.archive.members}
        self.main = Part(self, "").related("officeDocument")[0]
        if xml.tag(self.main.root) != root_tag:
            raise Unreadable("it is another kind of Office file than its name says")
        if any(name.endswith("vbaproject.bin") for name in self._members):
            reading.leave_out("macros left out")

    def __contains__(self, name: str) -> bool:
        return name.lower() in self._members

    def member(self, name: str) -> ZipInfo:
        if name not in self:
            raise Unreadable("it is corrupt (one of its parts is missing)")
        return self._members[name.lower()]

    def copy(self, edit: Callable[[str, bytes], bytes]) -> bytes:
        """Return the file with each part passed through `edit`, which is given its name and bytes."""
        with ZipFile(buffer := BytesIO(), "w") as copy:
            for member in self._members.values():
                copy.writestr(name_of(member), edit(name_of(member), self.archive.read(member)))
        return buffer.getvalue()


class Part:
    def __init__(self, package: Package, name: str) -> None:
        self.package = package
        self.name = name

    def read(self) -> bytes:
        return self.package.archive.read(self.package.member(self.name))

    @cached_property
    def root(self) -> Element:
        limits.check_size(self.package.member(self.name).file_size, limits.XML_BYTES, "one of its parts")
        return xml.parse(self.read())

    def stream(self, tag: str) -> Iterator[Element]:
        """Yield each `tag` element and then drop it, for parts too large to hold. What is left becomes `root`."""
        held = 0
        with self.package.archive.open(self.package.member(self.name)) as source:
            events = etree.iterparse(source, **xml.PARSER_OPTIONS)
            for _, node in events:
                if not held:
                    xml.refuse_doctype(node)
                held += 1
                if xml.tag(node) == tag:
                    yield node
                    held -= sum(1 for _ in node.iter())
                    node.clear()
                    node.getparent().remove(node)
                elif held > limits.CELLS:
                    raise Unreadable(f"one of its parts is over the limit of {limits.CELLS:,} elements")
            self.root = events.root

    @cached_property
    def links(self) -> dict[str, Link]:
        folder, name = posixpath.split(self.name)
        listing = posixpath.join(folder, "_rels", f"{name}.rels")
        if listing not in self.package:
            return {}
        links = {}
        for node in Part(self.package, listing).root:
            target, external = node.get("Target", ""), node.get("TargetMode") == "External"
            if not external:
                target = posixpath.normpath(posixpath.join("/", folder, target)).lstrip("/")
                target = target if target in self.package else unquote(target)
            links[node.get("Id", "")] = Link(posixpath.basename(node.get("Type", "")), target, external)
        return links

    def follow(self, link_id: str) -> "Part":
        return Part(self.package, self.links[link_id].target)

    def related(self, kind: str) -> list["Part"]:
        return [self.follow(link_id) for link_id, link in self.links.items() if link.kind == kind and not link.external]

    def related_root(self, kind: str) -> Element | None:
        return next((part.root for part in self.related(kind)), None)

    def address(self, link_id: str) -> str:
        """Return where a hyperlink leads, or nothing if it stays inside the file."""
        link = self.links.get(link_id)
        return link.target if link and link.external else ""
