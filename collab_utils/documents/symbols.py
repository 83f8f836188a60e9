"""The fonts that draw a sign where the file stores a letter: in Wingdings, "ü" is a tick."""

_STORED_AND_SHOWN = {
    "wingdings": ("üûýþx¨opqrJLCDßàáâçèéêïðñò«l¡n§Ø(*", "✓✗☒☒☒☐☐☐☐☐☺☹👍👎←→↑↓←→↑↓⇦⇨⇧⇩★●○■▪➢☎✉"),
    "wingdings 2": ("OPQRST£*", "✗✓☒☑☒☒☐☐"),
    "wingdings 3": ("pq", "▲▼"),
    "webdings": ("arc", "✓✗☐"),
    "symbol": (
        'abcdefghijklmnopqrstuvwxyzABCDEFGHIKLMNOPQRSTUWXYZ£³¹»º±´¸°¥¬®\xad¯«ÞÛÖåÕò¶ÎÇÈ·×¢µ"$@\\',
        "αβχδεφγηιϕκλμνοπθρστυϖωξψζΑΒΧΔΕΦΓΗΙΚΛΜΝΟΠΘΡΣΤΥΩΞΨΖ≤≥≠≈≡±×÷°∞←→↑↓↔⇒⇔√∑∏∫∂∈∩∪•⋅′∝∀∃≅∴",
    ),
}
_SIGNS = {font: dict(zip(*pair, strict=True)) for font, pair in _STORED_AND_SHOWN.items()}
_PRIVATE = 0xF000  # Office moves such a font's codes up to here
_BOXES_AND_TICKS = "☐☑☒□❏❑✓✔✅✗✘✕❌"


def as_signs(text: str, font: str, *, only_private: bool = False) -> str:
    """Return a text as its font shows it. A sign that we do not know reads [symbol], and never as its letter."""
    if (signs := _SIGNS.get(font.lower())) is None:
        return text

    def shown(char: str) -> str:
        if _PRIVATE <= ord(char) <= _PRIVATE + 0xFF:
            char = chr(ord(char) - _PRIVATE)
        elif only_private or ord(char) > 0xFF:
            return char
        is_itself = char.isspace() or (font.lower() == "symbol" and char.isascii())
        return signs.get(char, char if is_itself else "[symbol]")

    return "".join(map(shown, text))


def meaningful_bullet(char: str, font: str) -> str:
    """Return a bullet that says something of its item, as a box or a tick does, or else nothing."""
    return sign if (sign := as_signs(char, font)) in _BOXES_AND_TICKS else ""
