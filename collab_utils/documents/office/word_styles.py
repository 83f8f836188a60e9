"""Word's headings and list numbers, which a reader sees but the text does not hold."""

import re
from collections import defaultdict

from collab_utils.documents.office.package import Part
from collab_utils.documents.office.xml import Element, attribute, find, find_all, is_on, value

_LEVELS = 9
_NUMERALS = ("m", "cm", "d", "cd", "c", "xc", "l", "xl", "x", "ix", "v", "iv", "i")
_ROMAN = dict(zip(_NUMERALS, (1000, 900, 500, 400, 100, 90, 50, 40, 10, 9, 5, 4, 1), strict=True))


class Styles:
    def __init__(self, document: Part) -> None:
        numbering = document.related_root("numbering")
        self._styles = _by("styleId", find_all(document.related_root("styles"), "style"))
        self._lists = _by("numId", find_all(numbering, "num"))
        self._schemes = _by("abstractNumId", find_all(numbering, "abstractNum"))
        self._counts: dict[str, dict[int, int]] = defaultdict(dict)
        self._begun: set[tuple[str, int]] = set()

    def prefix(self, paragraph: Element) -> str:
        """Return "## " for a heading, "2.1 " for a list item. Lists count on, so ask once for each paragraph."""
        styles = self._lineage(value(paragraph, "pPr/pStyle"))
        names = (re.fullmatch(r"heading (\d)|title", value(style, "name").lower()) for style in styles)
        heading = next(("#" * int(name[1] or 1) + " " for name in names if name), "")
        list_id, level = (_first([paragraph, *styles], f"pPr/numPr/{setting}") for setting in ("numId", "ilvl"))
        depth = min(int(level or 0), _LEVELS - 1)
        mark = self._next_mark(list_id, depth) if list_id in self._lists else ""
        return (heading or "  " * depth) + f"{mark} " if mark else heading

    def has(self, run: Element, effect: str) -> bool:
        """Say whether a run has an effect such as `strike`, directly or through its style."""
        holders = [run, *self._lineage(value(run, "rPr/rStyle")), *self._lineage(value(run.getparent(), "pPr/pStyle"))]
        path = f"rPr/{effect}"
        return next((is_on(holder, path) for holder in holders if find(holder, path) is not None), False)

    def _lineage(self, style_id: str) -> list[Element]:
        styles: list[Element] = []
        while style_id in self._styles and len(styles) < 20:  # a damaged style can be based on itself
            styles.append(self._styles[style_id])
            style_id = value(styles[-1], "basedOn")
        return styles

    def _next_mark(self, list_id: str, depth: int) -> str:
        scheme_id = value(self._lists[list_id], "abstractNumId")
        overrides = find_all(self._lists[list_id], "lvlOverride")
        own = [level for override in overrides for level in find_all(override, "lvl")]
        levels = _by("ilvl", find_all(self._schemes.get(scheme_id), "lvl") + own)
        level = levels.get(str(depth))

        counts = self._counts[scheme_id]  # lists of one scheme count on from each other unless told to restart
        restart = value(_by("ilvl", overrides).get(str(depth)), "startOverride")
        if restart and (list_id, depth) not in self._begun:
            counts[depth] = int(restart)
        else:
            counts[depth] = counts[depth] + 1 if depth in counts else int(value(level, "start", "1"))
        self._begun.add((list_id, depth))
        for deeper in range(depth + 1, _LEVELS):
            counts.pop(deeper, None)

        def spelt(placeholder: re.Match[str]) -> str:
            index = int(placeholder[1]) - 1
            named = levels.get(str(index))
            return _spell(counts.get(index, int(value(named, "start", "1"))), value(named, "numFmt"))

        return "-" if value(level, "numFmt") == "bullet" else re.sub(r"%(\d)", spelt, value(level, "lvlText")[:100])


def _spell(number: int, style: str) -> str:
    text = str(number)
    if style.endswith("Letter") and 0 < number < 4000:
        repeats, letter = divmod(number - 1, 26)
        text = chr(ord("a") + letter) * (repeats + 1)
    elif style.endswith("Roman") and 0 < number < 4000:
        text = ""
        for numeral, worth in _ROMAN.items():
            repeats, number = divmod(number, worth)
            text += numeral * repeats
    return text.upper() if style.startswith("upper") else text


def _by(key: str, nodes: list[Element]) -> dict[str, Element]:
    return {attribute(node, key): node for node in nodes}


def _first(holders: list[Element], path: str) -> str:
    return next(filter(None, (value(holder, path) for holder in holders)), "")
