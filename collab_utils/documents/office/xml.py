"""Office XML by local names, which the strict and the transitional dialect share."""

from typing import Any, TypeAlias

from lxml import etree

from collab_utils.documents.limits import Unreadable

Element: TypeAlias = etree._Element

# An entity could pull a file of this computer into the text.
PARSER_OPTIONS: dict[str, Any] = {"resolve_entities": False, "remove_comments": True, "remove_pis": True}
_DRAWN_BY_FALLBACK = ("{*}symEx", "{*}contentPart", "{*}model3d")  # emoji, ink and 3D models


def parse(data: bytes) -> Element:
    root = etree.fromstring(data, etree.XMLParser(**PARSER_OPTIONS))
    refuse_doctype(root)
    # New features are stored twice, for new and for old programs. Keep one, or a text box would be read twice.
    for versions in list(root.iter("{*}AlternateContent")):
        if len(versions) > 1:
            keep = versions[-1] if any(True for _ in versions[0].iter(*_DRAWN_BY_FALLBACK)) else versions[0]
            versions[:] = [keep]
    return root


def refuse_doctype(node: Element) -> None:
    if node.getroottree().docinfo.doctype:
        raise Unreadable("it is corrupt (Office files may not declare a DOCTYPE)")


def tag(node: Element) -> str:
    return node.tag.rpartition("}")[2]


def find(node: Element | None, path: str) -> Element | None:
    return None if node is None else node.find(_any_namespace(path))


def find_all(node: Element | None, path: str) -> list[Element]:
    return [] if node is None else node.findall(_any_namespace(path))


def attribute(node: Element | None, name: str, default: str = "") -> str:
    attributes = () if node is None else node.items()
    return next((value for key, value in attributes if key.rpartition("}")[2] == name), default)


def value(node: Element | None, path: str, default: str = "") -> str:
    """Return the `val` of the element at `path`, which is how Office stores most settings."""
    return attribute(find(node, path), "val", default)


def is_on(node: Element | None, path: str) -> bool:
    return find(node, path) is not None and value(node, path) not in ("0", "false", "off")


def relation(node: Element | None, name: str = "id") -> str:
    """Return the id under which `node` refers to another part or to an address."""
    attributes = () if node is None else node.items()
    return next((value for key, value in attributes if key.endswith(f"relationships}}{name}")), "")


def words(node: Element | None) -> str:
    """Return the text under `node` on one line, for titles and the like."""
    paragraphs = find_all(node, ".//p") or ([] if node is None else [node])
    pieces = ((piece.text or " " for piece in paragraph.iter("{*}t", "{*}br")) for paragraph in paragraphs)
    return " ".join(map("".join, pieces)).strip()


def _any_namespace(path: str) -> str:
    return "/".join(step if step in ("", ".", "*") else "{*}" + step for step in path.split("/"))
