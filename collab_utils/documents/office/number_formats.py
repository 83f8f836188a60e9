"""A cell's number as its format shows it: 0.125 as 12.5%, 45292 as 2024-01-01."""

import re
from datetime import datetime, time, timedelta
from decimal import ROUND_HALF_UP, Decimal

from openpyxl.styles.numbers import is_date_format, is_timedelta_format
from openpyxl.utils.datetime import from_excel

_TOKEN = re.compile(r'"[^"]*"|\[[^\]]*\]|[\\_*].|[0#?.,]+|.')
_DIGITS = re.compile(r"(?P<whole>[0#?,]*[0#?])?(?:\.(?P<decimals>[0#?]*))?(?P<thousands>,*)")


def shown(stored: str, code: str, epoch: datetime) -> str:
    """Format a stored number. Dates are in ISO form, and a format that is not understood gives the plain number."""
    try:
        number = Decimal(plain := f"{float(stored):.15g}")  # Excel keeps 15 digits, which hides 0.30000000000000004
        if code == "General":
            return plain
        if is_date_format(code):
            return _moment(from_excel(float(stored), epoch, timedelta=is_timedelta_format(code)))
        return _formatted(number, code) or plain
    except (ValueError, ArithmeticError):
        return stored


def _moment(moment: datetime | time | timedelta) -> str:
    if isinstance(moment, timedelta):
        minutes, seconds = divmod(round(abs(moment.total_seconds())), 60)
        return f"{'-' if moment.days < 0 else ''}{minutes // 60}:{minutes % 60:02}:{seconds:02}"
    return moment.isoformat(timespec="seconds").removesuffix("T00:00:00").replace("T", " ")


def _formatted(number: Decimal, code: str) -> str | None:
    sections: list[list[str]] = [[]]  # for positive numbers, negative ones and zero
    for token in _TOKEN.findall(code):
        if token == ";":
            sections.append([])
        elif token in ("/", "E", "e", "@") or token.startswith(("[<", "[>", "[=")):
            if len(sections) <= 3:  # fractions, exponents and conditions; the fourth section is for text
                return None
        else:
            sections[-1].append(token)
    own_sign = number < 0 and len(sections) > 1
    tokens = sections[1 if own_sign else 0]
    slots = [token for token in tokens if token[0] in "0#?.,"]
    digits = _DIGITS.fullmatch(slots[0]) if len(slots) == 1 else None
    if digits is None:
        return None

    whole, decimals = digits["whole"] or "", digits["decimals"] or ""
    size = abs(number).scaleb(2 * tokens.count("%") - 3 * len(digits["thousands"]))
    size = size.quantize(Decimal(1).scaleb(-len(decimals)), ROUND_HALF_UP)
    front, _, back = format(size, ",f" if "," in whole else "f").partition(".")
    back = back.rstrip("0").ljust(decimals.count("0"), "0")
    figure = front.zfill(whole.count("0")) + (f".{back}" if back else "")
    text = "".join(figure if token == slots[0] else _literal(token) for token in tokens).strip()
    # A negative section may rely on colour alone, which text cannot show.
    return f"-{text}" if number < 0 and not (own_sign and re.search("[-−(]", text)) else text


def _literal(token: str) -> str:
    if token.startswith("[$"):  # a currency and a locale, as in [$€-407]
        return token[2:-1].partition("-")[0]
    return "" if token[0] in "[_*" else token.removeprefix("\\").strip('"')
