"""Office equations on one line. Their bare text would turn a half into 12."""

from collab_utils.documents.office.xml import Element, find, find_all, tag, value

_TEMPLATES = {
    "f": "({num})/({den})",
    "sSup": "{e}^({sup})",
    "sSub": "{e}_({sub})",
    "sSubSup": "{e}_({sub})^({sup})",
    "sPre": "_({sub})^({sup}){e}",
    "rad": "{deg}√({e})",
    "func": "{fName}({e})",
    "limLow": "{e}_({lim})",
    "limUpp": "{e}^({lim})",
    "bar": "bar({e})",
}
_SLOTS = ("e", "num", "den", "sub", "sup", "deg", "fName", "lim")


def linear(node: Element | None) -> str:
    if node is None:
        return ""
    match tag(node):
        case "t":
            return node.text or ""
        case name if name in _TEMPLATES:
            return _TEMPLATES[name].format_map({slot: linear(find(node, slot)) for slot in _SLOTS})
        case "nary":
            low, high, body = (linear(find(node, slot)) for slot in ("sub", "sup", "e"))
            return f"{value(node, 'naryPr/chr', '∫')}_({low})^({high}) {body}"
        case "d":
            inside = value(node, "dPr/sepChr", "|").join(map(linear, find_all(node, "e")))
            return value(node, "dPr/begChr", "(") + inside + value(node, "dPr/endChr", ")")
        case "acc":
            return linear(find(node, "e")) + value(node, "accPr/chr", "\u0302")
        case "m" | "eqArr":
            return "; ".join(filter(None, map(linear, node)))
        case "mr":
            return ", ".join(map(linear, node))
    return "".join(map(linear, node))
